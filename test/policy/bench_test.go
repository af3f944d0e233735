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
//
// One garbage collection of the API server costs as much as a hundred requests. So each turn is long enough to
// include several, and the figure comes from the mean. The median of short turns would depend on where they fall.
func BenchmarkPolicies(b *testing.B) {
	type load struct {
		name   string
		object object
		rounds int
	}
	pod := func(pod *core.Pod) object { return object{"/api/v1", "pods", pod} }
	other := workloads(withForeignAnnotations(annotated(nil), 10), map[string]string{"team": "a"})
	ours := workloads(app("config/a"), nil)
	loads := []load{
		{"10-other-annotations", pod(withForeignAnnotations(annotated(nil), 10)), 12}, // Every pod of a cluster pays this.
		{"no-annotations", pod(annotated(nil)), 6},
		{"512-other-annotations", pod(withForeignAnnotations(annotated(nil), 512)), 2}, // The most that are scanned.
		{"20000-other-annotations", pod(withForeignAnnotations(annotated(nil), 20000)), 2},
		{"1-annotated-container", pod(app("config/a")), 2},
		{"200-annotated-containers", pod(withAnnotatedContainers(app("config/a"), 199, 20)), 2},
		{"stand-in-with-100-references", pod(withReferences(standIn(), 100)), 2},
		{"stand-in-with-1000-references", pod(withReferences(standIn(), 1000)), 2},
		{"other-Deployment", other["Deployment"], 2},
		{"other-CronJob", other["CronJob"], 2},
		{"annotated-Deployment", ours["Deployment"], 2},
	}
	with := space{kube.NewSpace(b)}
	without := space{kube.NewSpace(b)}
	clock := apiServerClock(b)
	measure := func(b *testing.B, loads []load, settings ...string) {
		with.apply(settings...)
		for _, l := range loads {
			b.Run(l.name, func(b *testing.B) {
				sides := []func() time.Duration{with.in(b).admissionCPU(clock, l.object), without.in(b).admissionCPU(clock, l.object)}
				times := turns.Take(l.rounds, sides...)
				b.Logf("CPU for a request: with the policies %v, without %v", times[0].Mean(), times[1].Mean())
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(float64(times[0].Mean())/float64(times[1].Mean()), "x-without")
			})
		}
	}
	b.Run("default", func(b *testing.B) { measure(b, loads) })
	b.Run("everyPod", func(b *testing.B) { measure(b, loads[:1], "mutatingPolicy.everyPod=true") })
}

// admissionCPU returns a function that admits an object again and again for a second, and returns the CPU time for one request.
func (s space) admissionCPU(clock func() time.Duration, o object) func() time.Duration {
	return func() time.Duration {
		before := clock()
		requests := 0
		for began := time.Now(); time.Since(began) < time.Second; requests++ {
			_, err := s.admitObject(o)
			require.NoError(s, err)
		}
		return (clock() - before) / time.Duration(requests)
	}
}

// apiServerClock returns a function that reads the CPU time of the API server. /proc counts it in steps of 10 ms,
// which is 1% of a turn.
func apiServerClock(b *testing.B) func() time.Duration {
	dir := strings.TrimSpace(require.Run(b, "sh", "-c", `dirname $(grep -lx kube-apiserver /proc/[0-9]*/comm)`))
	return func() (total time.Duration) {
		for _, field := range strings.Fields(require.Read(b, dir+"/stat"))[13:15] { // utime and stime
			ticks, err := strconv.Atoi(field)
			require.NoError(b, err)
			total += time.Duration(ticks) * 10 * time.Millisecond
		}
		return total
	}
}
