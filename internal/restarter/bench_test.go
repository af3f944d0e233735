package restarter_test

import (
	"fmt"
	"net/http"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// BenchmarkRotation counts the requests for one rotation of 1,000 replicas. No pod is replaced
// meanwhile, which is the worst case. It takes 20 s, at the restarter's own rate.
func BenchmarkRotation(b *testing.B) {
	for b.Loop() {
		s := newServer(b)
		s.send(s.rotation("a", 1000)...)
		last := newScene("a", "StatefulSet") // Its restart shows that all before it have been checked.
		last.statefulSet.UID = "not-the-deployments"
		last.pod.OwnerReferences[0].UID = last.statefulSet.UID
		s.put(last.statefulSet, last.pod)
		s.send(last.event)
		const lastGets = 4
		stop := s.start()
		s.awaitRestart(2)
		time.Sleep(100 * time.Millisecond)
		stop()
		b.ReportMetric(float64(s.requests[http.MethodGet]-lastGets), "gets-and-lists")
		b.ReportMetric(float64(s.requests[http.MethodPatch]-1), "patches")
		b.ReportMetric(float64(s.requests[http.MethodPost]-1), "events")
	}
}

// BenchmarkMemory reports the live heap of a restarter that has restarted one workload, among other
// pods and among forged events. The forged events' namespace gets no answers, so they all wait.
func BenchmarkMemory(b *testing.B) {
	for _, size := range []struct{ pods, forged int }{{10, 0}, {50_000, 0}, {10, 2000}, {10, 50_000}} {
		b.Run(fmt.Sprintf("pods=%d/forged=%d", size.pods, size.forged), func(b *testing.B) {
			for b.Loop() {
				s := newServer(b)
				var measured atomic.Bool
				s.intercept = func(request *http.Request) int {
					for strings.Contains(request.URL.Path, "/flooded/") && !measured.Load() {
						time.Sleep(10 * time.Millisecond)
					}
					return 0
				}
				s.send(forged("flooded", size.forged)...)
				s.send(s.rotation("a", size.pods)[0])
				before := liveHeap()
				stop := s.start()
				s.awaitRestart(1)
				b.ReportMetric((liveHeap()-before)/1024, "KiB")
				measured.Store(true)
				stop()
			}
		})
	}
}

func liveHeap() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // The second collection empties the sync.Pools.
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}
