package cluster_test

import (
	"errors"
	"fmt"
	"testing"

	core "k8s.io/api/core/v1"

	"github.com/nri-envfile/nri-envfile/test/internal/cases"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

// noDriver is what the kubelet says of a pod that waits on a node without the plugin.
const noDriver = "driver name envfile.nri not found in the list of registered CSI drivers"

// Every namespace of the tests enforces restricted, and no cluster has NRI's validator on.
func TestGate(t *testing.T) {
	s := installNowhere(t, allTypes)
	step := func(name string, test func(space)) {
		if !t.Run(name, func(t *testing.T) { test(space{t, s.Clientset, s.name}) }) {
			t.FailNow() // Each step starts from the last one's state.
		}
	}
	step("no plugin", func(s space) {
		s.submitJob(checkingPod("early"))
		s.submitJob(withHandWrittenGate(checkingPod("by-hand")))
		s.submitJob(cases.Guard(checkingPod("own-guard")))
		s.submitJob(cases.GuardAt(cases.ShortGuardPath, cases.Guard(checkingPod("own-guards"))))
		s.submitJob(drainablePod("unwanted"))
		s.submitJob(withArgoCopy(checkingPod("argo"), true))
		once := checkingPod("once")
		once.Spec.RestartPolicy, once.Spec.Containers[0].RestartPolicy = core.RestartPolicyAlways, new(core.ContainerRestartPolicyNever)
		s.create(once)
		s.kubectl("apply", "--filename", tools.Repo("examples/job.yaml"))
		for _, job := range []string{"early", "by-hand", "own-guard", "own-guards", "unwanted", "migrate"} {
			s.awaitAtGate(job, noDriver)
		}
		s.until(func() error {
			return contains(s.kubectl("describe", "pod", "once"), "Pending", "FailedMount", noDriver)
		})
		s.drainJob("unwanted")
	})
	step("a plugin that is not ready", func(s space) {
		helmInstall(s, allTypes, "nriSocket=/var/run/nri/absent.sock")
		s.submitJob(checkingPod("later"))
		s.awaitAtGate("later", "waiting for nri-envfile on this node: ")
	})
	step("a ready plugin", func(s space) {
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
	step("two upgrades", func(s space) {
		for n := range 2 {
			helmInstall(s, allTypes, fmt.Sprint("podAnnotations.upgrade=number-", n))
			s.submitJob(checkingPod(fmt.Sprint("during-", n)))
			s.awaitPlugins("kube-system")
			s.awaitJobSuccess(fmt.Sprint("during-", n))
		}
		s.runCheckingJob("upgraded")
	})
	step("SIGKILL", func(s space) {
		s.signalPlugin(lastNode(), "KILL")
		s.runCheckingJob("killed")
	})
	step("a kubelet restart", func(s space) {
		must(s, lastNode().RestartKubelet())
		s.runCheckingJob("restarted")
	})
	step("a drain", func(s space) { s.drainJob("long") }) // Another plugin published its volume, for another kubelet.
	step("other mounts are refused", refusesOtherGateMounts)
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
	defer s.kubectl("uncordon", lastNode().Name())
	s.until(func() error {
		_, err := tools.Run("kubectl", "drain", lastNode().Name(), "--pod-selector=job-name="+job, "--timeout=20s")
		return err
	})
	s.awaitPodGone(pod)
}

// withArgoCopy adds a hand-written gate, and what Argo Workflows makes of it: a container that has the
// app's mounts beneath /mainctrfs, none of them read-only. That container fails if it could write there.
func withArgoCopy(pod *core.Pod, readOnly bool) *core.Pod {
	pod = withHandWrittenGate(pod)
	pod.Spec.Volumes[len(pod.Spec.Volumes)-1].CSI.ReadOnly = &readOnly
	copied := "/mainctrfs" + cases.GuardPath
	wait := cases.Shell("wait", "grep ' "+copied+" ro,' /proc/self/mountinfo")
	wait.VolumeMounts = []core.VolumeMount{{Name: "nri-envfile-guard", MountPath: copied}}
	pod.Spec.Containers = append(pod.Spec.Containers, wait)
	return pod
}

func refusesOtherGateMounts(s space) {
	_, _, err := s.admit(withArgoCopy(batchPod("argo"), false))
	must(s, contains(fmt.Sprint(err), "write csi: {driver: envfile.nri, readOnly: true}"))
	subPath := withArgoCopy(batchPod("argo"), true)
	subPath.Spec.Containers[1].VolumeMounts[0].SubPath = "x"
	_, _, err = s.admit(subPath)
	must(s, contains(fmt.Sprint(err), "with no subPath"))

	short := withHandWrittenGate(batchPod("short-path"))
	short.Spec.Containers[0].VolumeMounts[0].MountPath = cases.ShortGuardPath
	s.admitQuietly(short)

	for name, mount := range map[string]core.VolumeMount{
		"another path": {MountPath: "/data"},
		"a subPath":    {MountPath: cases.GuardPath, SubPath: "x"},
	} {
		pod := withHandWrittenGate(batchPod("writer"))
		mount.Name = "nri-envfile-guard"
		pod.Spec.InitContainers[0].VolumeMounts = append(pod.Spec.InitContainers[0].VolumeMounts, mount)
		_, _, err := s.admit(pod)
		if err == nil {
			err = errors.New("admitted")
		}
		if err := contains(err.Error(), "mount it only at "+cases.GuardPath); err != nil {
			s.Errorf("%s: %v", name, err)
		}
	}
}
