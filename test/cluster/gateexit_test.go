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
		if cells := strings.Fields(line); cells[0] == s.Namespace {
			lines += strings.Join(append([]string{cells[1], cells[3], cells[5]}, cells[7:]...), " ") + "\n"
		}
	}
	return lines
}

// leaveTheGate calls leave, which takes the driver away from pods that use it. It then tries each fix in docs/upgrading.md.
func leaveTheGate(s space, leave func()) {
	s.awaitGatePolicy(true)
	for _, name := range []string{"forced", "patient"} {
		s.Create(batchPod(name))
	}
	s.Create(watchedPod("service"))
	s.Create(pinTo(lastNode(), cases.Basic("survivor").Pod()))
	s.Create(cases.Case{Name: "bystander"}.Pod())
	must(s, errors.Join(tools.Contains(require.Read(s, tools.Repo("docs/upgrading.md")), "kubectl envfile status -A\n"),
		tools.Contains(run(s, "helm", "get", "notes", "nri-envfile", "--namespace=kube-system"), "kubectl envfile status -A\n")))
	s.Until(func() error {
		return tools.Contains("^"+s.listedPods()+"$", "^forced injected gate -\npatient injected gate -\nservice current guard -\nsurvivor injected guard -\n$")
	})

	leave()
	s.awaitGatePolicy(false)
	s.Kubectl("delete", "pod", "forced", "patient", "--wait=false")
	s.Until(func() error { // The containers stop, but the Pods remain.
		return tools.Contains(s.listedPods(), "forced injected gate its pod has ended\npatient injected gate its pod has ended\n", "service injected guard changes go unreported")
	})
	s.Kubectl("delete", "pod", "forced", "--force")
	s.awaitPodGone("forced")
	s.Kubectl("get", "pod", "patient")

	install(s, "mutatingPolicy.addGate=false")
	s.awaitPodGone("patient")
	s.awaitGatePolicy(false)
}

func TestUninstall(t *testing.T) {
	s := install(t)
	leaveTheGate(s, func() {
		must(t, tools.Contains(run(t, "sh", "-c", "helm uninstall nri-envfile -n kube-system 2>&1"), "new pods start without their variables", "guarded containers cannot restart"))
		s.awaitNoPlugin("kube-system")
		left := run(t, "kubectl", "get", "--output=name", "validatingadmissionpolicies,validatingadmissionpolicybindings,mutatingadmissionpolicies,mutatingadmissionpolicybindings")
		if strings.Contains(left, "nri-envfile") {
			t.Errorf("left behind: %s", left)
		}
		s.signal(lastNode(), "survivor", "app", "TERM") // It still runs, but cannot restart.
		s.await("survivor", "app", blockedByGuard)
	})
}
