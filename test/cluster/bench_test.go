package cluster_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nri-envfile/nri-envfile/test/internal/cases"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
	"github.com/nri-envfile/nri-envfile/test/internal/turns"
)

// BenchmarkStart measures the time from the init container's exit to the app's start, for three ways to pass
// variables. A pod's status has only whole seconds, so the times come from the logs: the init container prints
// just before it exits, and the app prints as soon as it starts.
func BenchmarkStart(b *testing.B) {
	const rounds = 15
	s := install(b)
	for _, n := range []int{1, 50, 1000} {
		b.Run(fmt.Sprint(n, "-variables"), func(b *testing.B) {
			s := s.in(b)
			times := turns.Take(rounds, s.timeStart(n, withPlugin), s.timeStart(n, withFileKeyRef), s.timeStart(n, withWrapper))
			b.Logf("plugin %v, fileKeyRef %v, shell %v", times[0], times[1], times[2])
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(times[0].Over(times[1]), "x-fileKeyRef")
			b.ReportMetric(times[0].Over(times[2]), "x-shell")
		})
	}
}

func withPlugin(pod *core.Pod, _ int) { pod.Annotations["envfile.nri/app"] = "config/app.env" }

func withFileKeyRef(pod *core.Pod, n int) {
	for i := range n {
		name := fmt.Sprint("V", i)
		pod.Spec.Containers[0].Env = append(pod.Spec.Containers[0].Env, core.EnvVar{
			Name: name, ValueFrom: &core.EnvVarSource{FileKeyRef: &core.FileKeySelector{VolumeName: "config", Path: "app.env", Key: name}},
		})
	}
}

func withWrapper(pod *core.Pod, _ int) {
	app := &pod.Spec.Containers[0]
	app.Command = append([]string{"sh", "-c", `set -a; . /config/app.env; exec "$@"`, "sh"}, app.Command...)
}

func (s space) timeStart(n int, way func(*core.Pod, int)) func() time.Duration {
	return func() time.Duration {
		pod := cases.Case{}.Pod()
		pod.GenerateName, pod.Spec.RestartPolicy = "bench-", core.RestartPolicyNever
		// The pause lets the kubelet settle after the init container's start, and its random length
		// spreads the exits over the kubelet's one-second poll.
		pod.Spec.InitContainers[0] = cases.Shell("writer", fmt.Sprintf(
			`for i in $(seq 0 %d); do echo "V$i='value-$i'"; done >/config/app.env; usleep $((1000000 + RANDOM * 30)); echo written`, n-1))
		pod.Spec.Containers[0] = cases.Shell("app", "")
		pod.Spec.Containers[0].Command = []string{"env"}
		way(pod, n)
		name := s.Create(pod).Name
		took := s.printedAt(name, "app", fmt.Sprint("value-", n-1)).Sub(s.printedAt(name, "writer", "written"))
		must(s, s.CoreV1().Pods(s.Namespace).Delete(s.Context(), name, *meta.NewDeleteOptions(0)))
		return took
	}
}

// printedAt returns the runtime's time for the first line of a container's log, which must hold the text.
func (s space) printedAt(pod, container, text string) (at time.Time) {
	s.await(pod, container, started)
	s.Until(func() error {
		log, err := s.CoreV1().Pods(s.Namespace).GetLogs(pod, &core.PodLogOptions{Container: container, Timestamps: true}).DoRaw(s.Context())
		if err = errors.Join(err, tools.Contains(string(log), text)); err == nil {
			at, err = time.Parse(time.RFC3339Nano, strings.Fields(string(log))[0])
		}
		return err
	})
	return at
}
