package cluster_test

import (
	"context"
	"fmt"
	"strings"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nri-envfile/nri-envfile/test/internal/cluster"
)

// lastNode is a worker, or the only node.
func lastNode() cluster.Node { return theNodes[len(theNodes)-1] }

// pinTo makes the scheduler put a pod on the node.
func pinTo(n cluster.Node, pod *core.Pod) *core.Pod {
	pod.Spec.NodeSelector = map[string]string{core.LabelHostname: n.Name()}
	return pod
}

// system is the space that the chart is installed in.
func (s space) system() space {
	s.Namespace = "kube-system"
	return s
}

// plugins also works in a cleanup, when the test's context has ended.
func (s space) plugins(namespace string) []core.Pod {
	s.Helper()
	pods, err := s.CoreV1().Pods(namespace).List(context.Background(), meta.ListOptions{LabelSelector: "app.kubernetes.io/name=nri-envfile"})
	must(s, err)
	return pods.Items
}

// pluginOn waits until a node has one plugin pod, and returns its space and its name.
func (s space) pluginOn(n cluster.Node) (system space, name string) {
	s.Helper()
	system = s.system()
	s.Until(func() error {
		count := 0
		for _, pod := range s.plugins(system.Namespace) {
			if pod.Spec.NodeName == n.Name() {
				name, count = pod.Name, count+1
			}
		}
		if count != 1 {
			return fmt.Errorf("%d plugin pods on %s", count, n.Name())
		}
		return nil
	})
	return system, name
}

// pluginLogs returns the logs of every node's plugin.
func (s space) pluginLogs() (all string) {
	s.Helper()
	for _, n := range theNodes {
		system, name := s.pluginOn(n)
		all += system.Kubectl("logs", name)
	}
	return all
}

// pluginMetrics returns the page /metrics of a node's plugin.
func (s space) pluginMetrics(n cluster.Node) (string, error) {
	s.Helper()
	system, name := s.pluginOn(n)
	page, err := s.CoreV1().Pods(system.Namespace).ProxyGet("http", name, "9797", "/metrics", nil).DoRaw(s.Context())
	return string(page), err
}

// signal sends a signal, such as KILL, to a running container's process, as the node's root.
func (s space) signal(n cluster.Node, pod, container, signal string) {
	s.Helper()
	status := s.await(pod, container, running)
	_, err := n.Exec("ctr", "--namespace=k8s.io", "tasks", "kill", "--signal=SIG"+signal, strings.TrimPrefix(status.ContainerID, "containerd://"))
	must(s, err)
}

// signalPlugin sends a signal to a node's plugin. After KILL, the kubelet starts it again.
func (s space) signalPlugin(n cluster.Node, signal string) {
	s.Helper()
	system, name := s.pluginOn(n)
	system.signal(n, name, "plugin", signal)
}

// expectNoneMissed checks that no plugin knows of a container that runs without its variables.
func (s space) expectNoneMissed() {
	s.Helper()
	for _, n := range theNodes {
		var metrics string
		s.Until(func() (err error) {
			metrics, err = s.pluginMetrics(n)
			return err
		})
		if !strings.Contains(metrics, "\nnri_envfile_missed_containers 0\n") {
			s.Errorf("the plugin on %s counts missed containers", n.Name())
		}
	}
}
