package runtime_test

import (
	"maps"
	"testing"

	"github.com/google/go-cmp/cmp"
	core "k8s.io/api/core/v1"

	"github.com/nri-envfile/nri-envfile/internal/rules/resolve/resolvetest"
	"github.com/nri-envfile/nri-envfile/test/internal/cases"
	"github.com/nri-envfile/nri-envfile/test/internal/node"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

// The explain package's tests run the same samples offline.
func TestSamples(t *testing.T) {
	t.Parallel()
	r, _ := newRigWithPodView(t)
	_, bare := start(t, r.pod(t, cases.Case{Name: "bare"}.Pod()))
	samples, err := resolvetest.Samples()
	must(t, err)
	for _, sample := range samples {
		t.Run(sample.Name, func(t *testing.T) {
			pod := r.samplePod(t, sample)
			if sample.Refuse != "" {
				must(t, sample.CheckRefusal(lastingRefusal(t, pod)))
				return
			}
			want := maps.Clone(bare.Env)
			maps.Copy(want, sample.Env)
			maps.Copy(want, sample.Want)
			_, report := start(t, pod)
			if diff := cmp.Diff(want, report.Env); diff != "" {
				t.Errorf("-want +got:\n%s", diff)
			}
		})
	}
}

func (r rig) samplePod(t *testing.T, sample resolvetest.Sample) *node.Pod {
	t.Helper()
	spec := cases.Guard(cases.Case{Name: sample.Name, Annotation: string(sample.Annotation)}.Pod())
	spec.Spec.InitContainers = nil
	spec.Spec.Volumes = append(spec.Spec.Volumes, core.Volume{Name: "v", VolumeSource: spec.Spec.Volumes[0].VolumeSource})
	for name, value := range sample.Env {
		spec.Spec.Containers[0].Env = append(spec.Spec.Containers[0].Env, core.EnvVar{Name: name, Value: value})
	}
	pod := r.pod(t, spec)
	must(t, resolvetest.WriteFiles(pod.Path("v"), sample.Files))
	return pod
}

// lastingRefusal returns why the app does not start, once that is no reason that passes by itself.
func lastingRefusal(t *testing.T, pod *node.Pod) (message string) {
	t.Helper()
	must(t, tools.Until(func() error {
		_, err := pod.Start("app")
		if err == nil {
			t.Fatal("the app started")
		}
		message = err.Error()
		if isTimeout(err) {
			return err
		}
		return nil
	}))
	return message
}
