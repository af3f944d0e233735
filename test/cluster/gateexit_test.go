package cluster_test

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/nri-envfile/nri-envfile/test/internal/cases"
	"github.com/nri-envfile/nri-envfile/test/internal/require"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

// listedPods runs the command that the notes of the release and the docs give for an uninstall. It
// returns the pod, the state, the guard and the message of each row for this namespace.
func (s space) listedPods() (lines string) {
	s.Helper()
	out, _, _ := s.status(os.Getenv("KUBECONFIG"), "-A")
	for line := range strings.Lines(out) {
		if cells := strings.Fields(line); cells[0] == s.name {
			lines += strings.Join(append([]string{cells[1], cells[3], cells[5]}, cells[7:]...), " ") + "\n"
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
	s.create(watchedPod("service"))
	s.create(cases.Case{Name: "bystander"}.Pod())
	must(s, errors.Join(contains(require.Read(s, tools.Repo("docs/upgrading.md")), "kubectl envfile status -A\n"),
		contains(run(s, "helm", "get", "notes", "nri-envfile", "--namespace=kube-system"), "kubectl envfile status -A\n")))
	s.until(func() error {
		return contains("^"+s.listedPods()+"$", "^forced injected gate -\npatient injected gate -\nservice current guard -\n$")
	})

	leave()
	s.awaitGatePolicy(false)
	s.kubectl("delete", "pod", "forced", "patient", "--wait=false")
	s.until(func() error { // They stop, and stay.
		return contains(s.listedPods(), "forced injected gate its pod has ended\npatient injected gate its pod has ended\n", "service injected guard changes go unreported")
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
