//go:build soak

package cluster_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nri-envfile/nri-envfile/test/internal/cases"
)

// The node is full, a pod on it takes 15 s to terminate, and Jobs without retries keep arriving.
func TestSoakUpgradeOnAFullNode(t *testing.T) {
	s, n := install(t), lastNode()
	expectEvicted := s.fill(n)
	s.Create(endingIn("slow", 15, 30))
	s.prints("slow", "slow", "ready")

	const jobs = 12
	inits := func(i int) time.Duration { return time.Duration(20-i%4*5) * time.Second }
	_, old := s.pluginOn(n)
	for i := range jobs {
		if i == 4 {
			// The Job controller can be seconds behind, and the upgrade must begin with the first Jobs past the gate.
			for earlier := range i {
				s.await(s.podOfJob(fmt.Sprint("job-", earlier)), "init", started)
			}
			helmInstall(t, "podAnnotations.restarted=yes")
		}
		job := checkingPod(fmt.Sprint("job-", i))
		job.Spec.InitContainers = append(job.Spec.InitContainers, cases.Shell("init", fmt.Sprint("sleep ", inits(i).Seconds())))
		s.submitJob(job)
		time.Sleep(time.Second)
	}
	// The slow pod begins to terminate just as the last Job that has passed the gate starts its app. That delays the
	// new plugin's registration.
	s.system().prints(old, "plugin", "serving until the pods that have passed the gate")
	s.awaitJobSuccess("job-1")
	s.Kubectl("delete", "pod", "slow", "--wait=false")
	s.Until(func() error {
		if plugins := s.plugins("kube-system"); slices.ContainsFunc(plugins, func(pod core.Pod) bool { return pod.Name == old && pod.Status.Phase == core.PodRunning }) {
			return errors.New("the old plugin still runs")
		}
		return nil
	})
	guarded := s.Create(pinTo(n, cases.Basic("guarded").Pod()))

	var delays []time.Duration
	for i := range jobs {
		name := fmt.Sprint("job-", i)
		s.awaitJobSuccess(name)
		pod, err := s.CoreV1().Pods(s.Namespace).Get(t.Context(), s.podOfJob(name), meta.GetOptions{})
		must(t, err)
		delays = append(delays, pod.Status.ContainerStatuses[0].State.Terminated.StartedAt.Sub(pod.CreationTimestamp.Time)-inits(i))
	}
	s.expect(guarded.Name, "app", cases.Basic(""))
	t.Logf("from creation to the app's start, less the init containers' sleep: the Jobs %v, and a pod with the guard alone %v",
		delays, s.await(guarded.Name, "app", running).State.Running.StartedAt.Sub(guarded.CreationTimestamp.Time))
	s.awaitPlugins("kube-system")
	s.expectNoneMissed()
	expectEvicted(false)
}
