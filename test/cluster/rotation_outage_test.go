package cluster_test

import (
	"errors"
	"fmt"
	"testing"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Each outage has a workload whose file changes during the outage, and which must roll out once. The file of one
// more workload never changes. A plugin that starts reports every change again, which could hide a report that an
// earlier outage lost. So the outages that restart the plugin come first.
func TestRotationInOutages(t *testing.T) {
	s, n := installRestarter(t, "logLevel=debug"), lastNode()
	rollOuts := map[string]int{"upgrade": 1, "kill": 1, "runtime": 1, "restarter": 1, "api-server": 1, "unchanged": 0}
	workloads, old := map[string]*workload{}, map[string]core.Pod{}
	for name := range rollOuts {
		workloads[name] = s.withEmptyDir(name)
		workloads[name].template.Spec.NodeSelector = map[string]string{core.LabelHostname: n.Name()}
		workloads[name].submit("Deployment")
	}
	for name, w := range workloads {
		old[name] = w.awaitServing(oldPassword)[0]
		w.setSecret(newPassword) // Only a new pod copies it.
	}
	change := func(name string) { s.inVolume(old[name], "put app.env PASSWORD="+newPassword) }

	s.system().Kubectl("rollout", "restart", "daemonset/nri-envfile")
	change("upgrade")
	s.awaitPlugins("kube-system")

	system, plugin := s.pluginOn(n)
	s.signalPlugin(n, "STOP")
	change("kill")
	s.signalPlugin(n, "KILL")
	system.await(plugin, "plugin", func(status core.ContainerStatus) bool { return status.Ready && status.RestartCount > 0 })

	s.scaleRestarter(0)
	must(t, n.WithoutRuntime(func() { change("runtime") }))
	change("restarter")
	s.awaitReason("EnvOutdated", old["restarter"])
	s.expectRollOuts(map[string]int{"restarter": 0})
	s.scaleRestarter(1)
	for _, name := range []string{"upgrade", "kill", "runtime", "restarter"} {
		workloads[name].awaitServing(newPassword)
	}

	must(t, theNodes[0].WithoutAPIServer(func() {
		change("api-server")
		s.Until(func() error {
			_, err := n.Exec("sh", "-c", `grep -q "$1" /var/log/pods/kube-system_"$0"_*/plugin/*.log`, plugin, "an event is lost")
			return err
		})
	}))
	workloads["api-server"].awaitServing(newPassword)

	s.expectRollOuts(rollOuts)
	workloads["unchanged"].expectUndisturbed(old["unchanged"])
	s.expectNoValueShown()
}

// scaleRestarter returns once the restarter has the given number of pods.
func (s space) scaleRestarter(replicas int) {
	s.Helper()
	s.system().Kubectl("scale", restarterDeployment, fmt.Sprint("--replicas=", replicas))
	s.Until(func() error {
		pods, err := s.CoreV1().Pods("kube-system").List(s.Context(), meta.ListOptions{LabelSelector: "app.kubernetes.io/name=nri-envfile-restarter"})
		if len(pods.Items) != replicas {
			return errors.Join(err, fmt.Errorf("the restarter has %d pods", len(pods.Items)))
		}
		return err
	})
}
