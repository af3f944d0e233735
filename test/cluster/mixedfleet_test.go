//go:build kind

package cluster_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	core "k8s.io/api/core/v1"

	"github.com/nri-envfile/nri-envfile/test/internal/cases"
	"github.com/nri-envfile/nri-envfile/test/internal/cluster"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

// onNode runs a script as a node's root.
func onNode(t testing.TB, n cluster.Node, script string) {
	t.Helper()
	_, err := n.Exec("sh", "-ec", script)
	must(t, err)
}

func TestANodeWithoutNRIHaltsNoUpgrade(t *testing.T) {
	s, served, unserved := install(t), theNodes[0], lastNode()
	// The plugin cannot tell this from a runtime that has NRI turned off. containerd makes the socket anew when it starts.
	onNode(t, unserved, "rm /var/run/nri/nri.sock")
	t.Cleanup(func() { must(t, unserved.WithoutRuntime(func() {})) })
	s.signalPlugin(unserved, "KILL")
	s.system().Kubectl("wait", "daemonset/nri-envfile", "--for=jsonpath={.status.numberUnavailable}=1", "--timeout=5m")

	for _, version := range []string{"second", "third"} {
		must(t, inCheckout(strings.Replace(strings.TrimSpace(s.upgradeCommand()), "--wait", "--wait=legacy", 1)+" --timeout=3m --set podAnnotations.version="+version))
		s.Until(func() error {
			plugins := s.plugins("kube-system")
			isAsWanted := func(pod core.Pod) bool {
				return pod.Annotations["version"] == version && podReady(pod) == (pod.Spec.NodeName == served.Name())
			}
			if len(slices.DeleteFunc(plugins, isAsWanted)) > 0 {
				return errors.New("not every plugin is upgraded, and ready only where it serves")
			}
			return tools.Contains(s.system().Kubectl("get", "daemonset/nri-envfile", "--output=jsonpath={.status.numberAvailable}"), "1")
		})
	}
	s.await(s.Create(pinTo(unserved, cases.Basic("blocked").Pod())).Name, "app", blockedByGuard)
	s.expect(s.Create(pinTo(served, cases.Basic("served").Pod())).Name, "app", cases.Basic(""))
}
