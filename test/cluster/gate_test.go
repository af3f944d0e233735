package cluster_test

import (
	"fmt"
	"testing"

	core "k8s.io/api/core/v1"

	"github.com/nri-envfile/nri-envfile/test/internal/cases"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

// noDriver is what the kubelet says of a pod that waits on a node without the plugin.
const noDriver = "driver name envfile.nri not found in the list of registered CSI drivers"

// Every namespace of the tests enforces Pod Security's restricted level, and no cluster has NRI's validator on.
func TestGate(t *testing.T) {
	s := installNowhere(t, allTypes)
	s.step("no plugin", func(s space) {
		s.submitJob(checkingPod("early"))
		s.submitJob(cases.Gate(checkingPod("by-hand")))
		s.submitJob(cases.Guard(checkingPod("own-guard")))
		s.submitJob(cases.GuardAt(cases.ShortGuardPath, cases.Guard(checkingPod("own-guards"))))
		s.submitJob(drainablePod("unwanted"))
		s.submitJob(cases.GateAsInArgo(checkingPod("argo"), true))
		once := checkingPod("once")
		once.Spec.RestartPolicy, once.Spec.Containers[0].RestartPolicy = core.RestartPolicyAlways, new(core.ContainerRestartPolicyNever)
		s.Create(once)
		s.Kubectl("apply", "--filename", tools.Repo("examples/job.yaml"))
		for _, job := range []string{"early", "by-hand", "own-guard", "own-guards", "unwanted", "migrate"} {
			s.awaitAtGate(job, noDriver)
		}
		s.Until(func() error {
			return tools.Contains(s.Kubectl("describe", "pod", "once"), "Pending", "FailedMount", noDriver)
		})
		s.drainJob("unwanted")
	})
	s.step("a plugin that is not ready", func(s space) {
		helmInstall(s, allTypes, "nriSocket=/var/run/nri/absent.sock")
		s.submitJob(checkingPod("later"))
		s.awaitAtGate("later", "waiting for nri-envfile on this node: ")
	})
	s.step("a ready plugin", func(s space) {
		install(s, allTypes)
		s.submitJob(drainablePod("long"))
		for _, job := range []string{"early", "by-hand", "own-guard", "own-guards", "migrate", "later", "argo"} {
			s.awaitJobSuccess(job)
		}
		s.await("once", "app", func(status core.ContainerStatus) bool {
			return status.State.Terminated != nil && status.State.Terminated.ExitCode == 0
		})
		s.expect(s.podOfJob("long"), "app", cases.Basic(""))
	})
	s.step("two upgrades", func(s space) {
		for n := range 2 {
			helmInstall(s, allTypes, fmt.Sprint("podAnnotations.upgrade=number-", n))
			s.submitJob(checkingPod(fmt.Sprint("during-", n)))
			s.awaitPlugins("kube-system")
			s.awaitJobSuccess(fmt.Sprint("during-", n))
		}
		s.runCheckingJob("upgraded")
	})
	s.step("SIGKILL", func(s space) {
		s.signalPlugin(lastNode(), "KILL")
		s.runCheckingJob("killed")
	})
	s.step("a kubelet restart", func(s space) {
		must(s, lastNode().RestartKubelet())
		s.runCheckingJob("restarted")
	})
	s.step("a drain", func(s space) { s.drainJob("long") }) // The plugin and the kubelet have both restarted since its volume was published.
}

func (s space) runCheckingJob(name string) {
	s.Helper()
	s.submitJob(checkingPod(name))
	s.awaitJobSuccess(name)
}

// drainablePod reads its file from the downward API, as an emptyDir would stop a drain by itself.
func drainablePod(name string) *core.Pod {
	pod := batchPod(name)
	pod.Annotations["file"] = "A=" + cases.Canary
	pod.Spec.Containers[0].VolumeMounts, pod.Spec.InitContainers = pod.Spec.InitContainers[0].VolumeMounts, nil
	pod.Spec.Volumes[0].VolumeSource = core.VolumeSource{DownwardAPI: &core.DownwardAPIVolumeSource{
		Items: []core.DownwardAPIVolumeFile{{Path: "app.env", FieldRef: &core.ObjectFieldSelector{FieldPath: "metadata.annotations['file']"}}},
	}}
	return pod
}

// drainJob drains the node of one Job's pod, with no flag that forces anything.
func (s space) drainJob(job string) {
	s.Helper()
	pod := s.podOfJob(job)
	defer s.Kubectl("uncordon", lastNode().Name())
	s.Until(func() error {
		_, err := tools.Run("kubectl", "drain", lastNode().Name(), "--pod-selector=job-name="+job, "--timeout=20s")
		return err
	})
	s.awaitPodGone(pod)
}
