package policy_test

import (
	"strconv"
	"strings"
	"testing"
	"time"

	core "k8s.io/api/core/v1"

	"github.com/nri-envfile/nri-envfile/test/internal/kube"
	"github.com/nri-envfile/nri-envfile/test/internal/require"
	"github.com/nri-envfile/nri-envfile/test/internal/turns"
)

// BenchmarkPolicies measures the API server's CPU time for admitting a pod or a workload, in a namespace that the
// chart's policies see and in one that they do not. The requests are dry runs, so neither time includes storing it.
func BenchmarkPolicies(b *testing.B) {
	type load struct {
		name     string
		object   object
		requests int
	}
	pod := func(pod *core.Pod) object { return object{"/api/v1", "pods", pod} }
	other, ours := workloads(withForeignAnnotations(annotated(nil), 10), map[string]string{"team": "a"}), workloads(app("config/a"), nil)
	loads := []load{
		{"10-other-annotations", pod(withForeignAnnotations(annotated(nil), 10)), 150},
		{"20000-other-annotations", pod(withForeignAnnotations(annotated(nil), 20000)), 2},
		{"512-other-annotations", pod(withForeignAnnotations(annotated(nil), 512)), 40}, // The most that are scanned.
		{"1-annotated-container", pod(app("config/a")), 100},
		{"200-annotated-containers", pod(withAnnotatedContainers(app("config/a"), 199, 20)), 5},
		{"stand-in-with-10-references", pod(withReferences(standIn(), 10)), 50},
		{"stand-in-with-100-references", pod(withReferences(standIn(), 100)), 20},
		{"stand-in-with-1000-references", pod(withReferences(standIn(), 1000)), 3},
		{"other-Deployment", other["Deployment"], 150},
		{"other-CronJob", other["CronJob"], 150},
		{"other-Deployment-with-512-annotations", workloads(withForeignAnnotations(annotated(nil), 512), nil)["Deployment"], 40},
		{"annotated-Deployment", ours["Deployment"], 100},
	}
	with, without := space{kube.NewSpace(b)}, space{kube.NewSpace(b)}
	measure := func(b *testing.B, loads []load, settings ...string) {
		const rounds = 5
		with.apply(settings...)
		for _, l := range loads {
			b.Run(l.name, func(b *testing.B) {
				times := turns.Take(rounds,
					with.in(b).admissionCPU(l.object, l.requests),
					without.in(b).admissionCPU(l.object, l.requests))
				b.Logf("CPU for a request: with the policies %v, without %v", times[0], times[1])
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(times[0].Over(times[1]), "x-without")
			})
		}
	}
	b.Run("default", func(b *testing.B) { measure(b, loads) })
	b.Run("everyPod", func(b *testing.B) { measure(b, loads[:2], "mutatingPolicy.everyPod=true") })
}

// admissionCPU returns a function that admits an object many times, as the CPU clock is coarse, and gives the time for one.
func (s space) admissionCPU(o object, requests int) func() time.Duration {
	return func() time.Duration {
		before := s.apiServerCPU()
		for range requests {
			_, err := s.admitObject(o)
			require.NoError(s, err)
		}
		return (s.apiServerCPU() - before) / time.Duration(requests)
	}
}

// apiServerCPU reads the process's own accounts. Its metrics have the figure too, but take long to write.
func (s space) apiServerCPU() time.Duration {
	stat := require.Run(s, "sh", "-c", `cat $(dirname $(grep -lx kube-apiserver /proc/[0-9]*/comm))/stat`)
	var total time.Duration
	for _, field := range strings.Fields(stat)[13:15] { // utime and stime
		ticks, err := strconv.Atoi(field)
		require.NoError(s, err)
		total += time.Duration(ticks) * time.Second / 100
	}
	return total
}
