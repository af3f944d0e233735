package cluster_test

import (
	"slices"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nri-envfile/nri-envfile/test/internal/cases"
)

func testWebhooks(s space) {
	s.AddWebhook(changeAsNamed)
	testPodKeyAndAWebhooksProxy(s)
	testCopiedGuards(s)
	testVaultsInjector(s)
}

// changeAsNamed is a webhook that does what a pod's name asks for.
func changeAsNamed(pod *core.Pod) {
	switch pod.Name {
	case "add-a-container", "add-with-a-key", "add-and-strip":
		pod.Spec.Containers = append([]core.Container{cases.Probe("proxy", "wait")}, pod.Spec.Containers...)
		if pod.Name == "add-and-strip" {
			pod.ManagedFields = []meta.ManagedFieldsEntry{}
		}
	case "vault", "vault-job", "vault-namesake", "vault-own-guard":
		injectAgent(pod)
	default:
		injectLikeVault(pod)
	}
}

// injectAgent does what Vault's injector does for agent-copy-volume-mounts: app. It adds an init
// container and a sidecar, each with all of the app's mounts.
func injectAgent(pod *core.Pod) {
	first, agent := cases.Probe("agent-init", "report"), cases.Probe("agent", "wait")
	first.VolumeMounts, agent.VolumeMounts = pod.Spec.Containers[0].VolumeMounts, pod.Spec.Containers[0].VolumeMounts
	pod.Spec.InitContainers, pod.Spec.Containers = append(pod.Spec.InitContainers, first), append(pod.Spec.Containers, agent)
}

func testCopiedGuards(s space) {
	const strayGuard = "the container has the guard mount"
	bare := cases.Case{Absent: []string{"A"}}
	for name, change := range map[string]func(*core.Pod){
		"vault":           func(*core.Pod) {},
		"vault-job":       func(pod *core.Pod) { pod.Spec.RestartPolicy = core.RestartPolicyNever },
		"vault-own-guard": func(pod *core.Pod) { cases.Guard(pod) },
		"vault-namesake": func(pod *core.Pod) {
			pod.Spec.Volumes = append(pod.Spec.Volumes, core.Volume{Name: cases.GuardVolume})
		},
	} {
		s.parallel("lifts a copied guard in "+name, func(s space) {
			c := cases.Basic(name)
			pod := c.Pod()
			change(pod)
			if guarded := cases.Guarded(s.Create(pod)); !slices.Equal(guarded, []string{"agent-init", "app", "agent"}) {
				s.Fatalf("the guard is in %q", guarded)
			}
			s.expect(name, "app", c)
			s.expect(name, "agent-init", bare)
			s.expect(name, "agent", bare)
		})
	}
	s.parallel("keeps a guard that the author gave to a container without a key", func(s space) {
		pod := cases.Basic("stray-guard").Pod()
		pod.Spec.InitContainers[0].VolumeMounts = append(pod.Spec.InitContainers[0].VolumeMounts, core.VolumeMount{Name: "config", MountPath: cases.GuardPath})
		s.expectWaiting(s.Create(pod).Name, "writer", strayGuard)
	})
	s.parallel("keeps a guard that an ephemeral container copied", func(s space) {
		c := cases.Basic("debugged")
		s.Create(c.Pod())
		s.expect(c.Name, "app", c)
		s.Until(func() error {
			pod, err := s.CoreV1().Pods(s.Namespace).Get(s.Context(), c.Name, meta.GetOptions{})
			if err != nil {
				return err
			}
			plain, copied := cases.Probe("plain", "report"), cases.Probe("copied", "report")
			copied.VolumeMounts = pod.Spec.Containers[0].VolumeMounts
			pod.Spec.EphemeralContainers = []core.EphemeralContainer{
				{EphemeralContainerCommon: core.EphemeralContainerCommon(plain)}, {EphemeralContainerCommon: core.EphemeralContainerCommon(copied)},
			}
			_, err = s.CoreV1().Pods(s.Namespace).UpdateEphemeralContainers(s.Context(), c.Name, pod, meta.UpdateOptions{})
			return err
		})
		s.expect(c.Name, "plain", bare)
		s.expectWaiting(c.Name, "copied", strayGuard)
	})
}
