//go:build soak

package cluster_test

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"testing"
	"time"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nri-envfile/nri-envfile/test/internal/cases"
)

const burstSize = 30

// Each Job has no retries, and succeeds only if its app has the right values.
func TestSoakStandInsInABurst(t *testing.T) {
	s := install(t)
	s.awaitGatePolicy(true)
	s.createSecret("db", map[string]string{"db-password": cases.Canary})
	must(t, lastNode().WithDistantAPIServer(300*time.Millisecond, func(port string) {
		s.system().Kubectl("set", "env", "daemonset/nri-envfile", "KUBERNETES_SERVICE_PORT="+port)
		defer s.system().Kubectl("set", "env", "daemonset/nri-envfile", "KUBERNETES_SERVICE_PORT-")
		s.awaitPlugins("kube-system")

		s.awaitJobs(s.submitBurst("control", burstSize, "twin", "other"))
		s.awaitJobs(s.submitBurst("far", burstSize, "twin", "stand-in"))
		t.Logf("a Job with a Secret takes %v beside stand-ins and %v beside other such Jobs, and one with a stand-in takes %v",
			s.medianTime("far-twin"), s.medianTime("control-twin"), s.medianTime("far-stand-in"))
		if refused := s.logLockTime(); refused != "0" {
			t.Errorf("%s starts were refused while the API server answered", refused)
		}

		jobs := s.submitBurst("down", burstSize, "twin", "stand-in")
		s.await(s.podOfJob(jobs[1]), "writer", started)
		must(t, lastNode().WithoutAPIServer(func() { time.Sleep(time.Minute) })) // The length of the outage is the test's input.
		s.awaitJobs(jobs)
		s.logLockTime()
	}))
}

// submitBurst submits count Jobs of each kind. Jobs of the kind "stand-in" have a stand-in, and the others read
// the real Secret.
func (s space) submitBurst(name string, count int, kinds ...string) (jobs []string) {
	for i := range count {
		for _, kind := range kinds {
			c := cases.StandIn(fmt.Sprint(name, "-", kind, "-", i))
			if kind != "stand-in" {
				c.StandIn = ""
			}
			pod := c.Pod()
			pod.Labels = map[string]string{"burst": name + "-" + kind}
			pod.Spec.RestartPolicy = core.RestartPolicyNever
			pod.Spec.Containers[0].Args = []string{"expect", "PASSWORD=" + c.Want["PASSWORD"], "URL=" + c.Want["URL"]}
			s.submitJob(pod)
			jobs = append(jobs, c.Name)
		}
	}
	return jobs
}

func (s space) awaitJobs(jobs []string) {
	for _, job := range jobs {
		s.awaitJobSuccess(job)
	}
}

// medianTime returns the median time from the creation of a burst's pods to the start of their apps.
func (s space) medianTime(burst string) time.Duration {
	pods, err := s.CoreV1().Pods(s.Namespace).List(s.Context(), meta.ListOptions{LabelSelector: "burst=" + burst})
	must(s, err)
	var times []time.Duration
	for _, pod := range pods.Items {
		times = append(times, pod.Status.ContainerStatuses[0].State.Terminated.StartedAt.Sub(pod.CreationTimestamp.Time))
	}
	slices.Sort(times)
	return times[len(times)/2]
}

// logLockTime logs how long the plugin has held the node's lock so far, and returns its count of PodUnavailable.
func (s space) logLockTime() (refused string) {
	s.Until(func() error {
		metrics, err := s.pluginMetrics(lastNode())
		found := regexp.MustCompile(`(?s)injection_duration_seconds_sum (\S+).*reason="PodUnavailable",result="error"\} (\d+)`).FindStringSubmatch(metrics)
		if found == nil {
			return errors.Join(err, errors.New("no metrics"))
		}
		refused = found[2]
		s.Logf("so far the plugin has held the lock for %.5s s, and refused %s starts for want of the Pod", found[1], refused)
		return nil
	})
	return refused
}
