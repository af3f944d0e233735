package cluster_test

import (
	"testing"

	core "k8s.io/api/core/v1"

	"github.com/nri-envfile/nri-envfile/test/internal/cases"
	"github.com/nri-envfile/nri-envfile/test/internal/cluster"
)

// The victim's app restarts after the plugin has been killed and the kubelet has restarted, so the plugin must
// find its Pod again. Each decoy claims to be the victim's mirror pod, and has an init container with the app's
// name. If the plugin took a decoy for the victim's Pod, the pod-wide annotation would not cover the app.
func TestAContainerRestartsAfterThePluginAndTheKubelet(t *testing.T) {
	other, s := install(t), newSpace(t)
	if other.Namespace > s.Namespace { // The decoys come first in a list.
		other, s = s, other
	}
	c := cases.Basic("victim")
	pod := pinTo(lastNode(), c.Pod())
	pod.Annotations = map[string]string{"envfile.nri": c.Annotation}
	uid := s.Create(pod).UID
	for _, at := range []space{other, s} {
		for name, key := range map[string]string{"miscased": "kubernetes.io/Config.Mirror", "exact": "kubernetes.io/config.mirror"} {
			decoy := cases.Case{Name: name}.Pod()
			decoy.Annotations[key], decoy.Spec.NodeName = string(uid), lastNode().Name()
			decoy.Spec.InitContainers[0].Name, decoy.Spec.Containers[0].Name = "app", "main"
			at.Create(decoy)
		}
	}
	s.expect(c.Name, "app", c)
	plugin := s.crashPlugin()
	must(t, lastNode().RestartKubelet())
	s.awaitPage(plugin, "/metrics", "\nnri_envfile_connected 1\n")
	s.expectAfterRestart(lastNode(), c)
}

// expectAfterRestart ends a case's app, and checks what its next run sees.
func (s space) expectAfterRestart(n cluster.Node, c cases.Case) {
	s.Helper()
	before := s.await(c.Name, "app", running)
	s.signal(n, c.Name, "app", "TERM")
	s.await(c.Name, "app", func(status core.ContainerStatus) bool {
		return running(status) && status.ContainerID != before.ContainerID
	})
	s.expect(c.Name, "app", c)
}
