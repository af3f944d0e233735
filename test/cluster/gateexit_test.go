package cluster_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/nri-envfile/nri-envfile/test/internal/cases"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

// guardedPodsCommand returns the command that the notes of the release give, which the docs must too.
func guardedPodsCommand(s space) string {
	s.Helper()
	command := regexp.MustCompile(`kubectl get pods -A .*\|\n.*`)
	notes := command.FindString(run(s, "helm", "get", "notes", "nri-envfile", "--namespace=kube-system"))
	page, err := os.ReadFile(tools.Repo("docs/upgrading.md"))
	must(s, err)
	if docs := command.FindString(string(page)); notes == "" || strings.Replace(notes, "\n  ", "\n", 1) != docs {
		s.Fatalf("the notes have %q, and the docs %q", notes, docs)
	}
	return notes
}

// listedPods runs that command, and returns its lines for this namespace, without the namespace.
func (s space) listedPods(command string) (lines string) {
	s.Helper()
	for line := range strings.Lines(run(s, "sh", "-c", command)) {
		if rest, found := strings.CutPrefix(line, s.name+" "); found {
			lines += rest
		}
	}
	return lines
}

// leaveTheGate has leave take the driver away from pods that use it, and follows each way out of docs/upgrading.md.
func leaveTheGate(s space, leave func()) {
	s.awaitGatePolicy(true)
	for _, name := range []string{"forced", "patient"} {
		s.create(batchPod(name))
	}
	s.create(cases.Basic("service").Pod())
	s.create(cases.Case{Name: "bystander"}.Pod())
	command := guardedPodsCommand(s)
	s.until(func() error {
		return contains("^"+s.listedPods(command)+"$", "^forced Running gate\npatient Running gate\nservice Running guard\n$")
	})

	leave()
	s.awaitGatePolicy(false)
	s.kubectl("delete", "pod", "forced", "patient", "--wait=false")
	s.until(func() error { // They stop, and stay.
		return contains(s.listedPods(command), "forced Succeeded gate\npatient Succeeded gate\n")
	})
	s.kubectl("delete", "pod", "forced", "--force")
	s.awaitPodGone("forced")
	s.kubectl("get", "pod", "patient")

	install(s, "mutatingPolicy.addGate=false")
	s.awaitPodGone("patient")
	s.awaitGatePolicy(false)
}

func TestUninstallWithGatedPods(t *testing.T) {
	s := install(t)
	leaveTheGate(s, func() {
		s.until(func() error { // The API server takes a moment to load a policy.
			return contains(run(t, "sh", "-c", "kubectl delete daemonset nri-envfile -n kube-system --dry-run=server 2>&1"), "Warning")
		})
		must(t, contains(run(t, "sh", "-c", "helm uninstall nri-envfile -n kube-system 2>&1"), "new pods start without their variables", "guarded containers cannot restart"))
		s.awaitNoPlugin("kube-system")
	})
}
