package cluster_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	core "k8s.io/api/core/v1"

	"github.com/nri-envfile/nri-envfile/test/internal/cases"
)

// hog returns a pod of 20 containers, each of which names 31 directories of 1,024 files and then a bad
// file. The directories are links to one, or copies of it.
func hog(name, makeDirectory string) *core.Pod {
	pod := cases.Case{Name: name}.Pod()
	pod.Spec.InitContainers[0] = cases.Shell("writer", `cd /config; mkdir d; for i in $(seq 1024); do echo x >d/V$i; done
		for i in $(seq 31); do `+makeDirectory+` d d$i; done; echo not a variable >bad`)
	var sources strings.Builder
	for i := range 31 {
		fmt.Fprintf(&sources, "config/d%d,", i+1)
	}
	pod.Spec.Containers = nil
	for i := range 20 {
		container := cases.Probe(fmt.Sprint("app-", i), "wait")
		pod.Spec.Containers = append(pod.Spec.Containers, container)
		pod.Annotations["envfile.nri/"+container.Name] = sources.String() + "config/bad"
	}
	return pinTo(lastNode(), pod)
}

// heldSeconds returns how long the last node's plugin has worked under the lock.
func (s space) heldSeconds() (seconds float64) {
	page, err := s.pluginMetrics(lastNode())
	must(s, err)
	_, sum, _ := strings.Cut(page, "\nnri_envfile_injection_duration_seconds_sum ")
	_, err = fmt.Sscan(sum, &seconds)
	must(s, err)
	return seconds
}

// BenchmarkLockShare reports the plugin's share of the node's lock during the first minute of costly pods, which
// is the worst minute. An ordinary pod must still start beside them.
func BenchmarkLockShare(b *testing.B) {
	install(b)
	for _, c := range []struct {
		name, makeDirectory string
		pods                int
	}{{"1-links", "ln -s", 1}, {"5-links", "ln -s", 5}, {"1-copies", "cp -r", 1}, {"5-copies", "cp -r", 5}} {
		b.Run(c.name, func(b *testing.B) {
			s := newSpace(b)
			defer s.Kubectl("delete", "pods", "--all")
			before := s.heldSeconds()
			for i := range c.pods {
				s.Create(hog(fmt.Sprint("hog-", i), c.makeDirectory))
			}
			s.await("hog-0", "writer", func(status core.ContainerStatus) bool { return status.State.Terminated != nil })
			began, honest := time.Now(), cases.Basic("honest")
			time.Sleep(30 * time.Second)
			s.Create(pinTo(lastNode(), honest.Pod()))
			s.expect(honest.Name, "app", honest)
			time.Sleep(time.Until(began.Add(time.Minute)))
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(100*(s.heldSeconds()-before)/time.Since(began).Seconds(), "%-of-the-lock")
			for i := range c.pods {
				s.await(fmt.Sprint("hog-", i), "app-19", func(status core.ContainerStatus) bool {
					return status.State.Waiting != nil && strings.Contains(status.State.Waiting.Message, "envfile: ")
				})
			}
		})
	}
}
