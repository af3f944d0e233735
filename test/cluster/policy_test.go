package cluster_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nri-envfile/nri-envfile/test/internal/cases"
)

type warnings struct{ strings.Builder }

func (w *warnings) HandleWarningHeader(_ int, _, text string) { fmt.Fprintln(w, text) }

// admit returns a pod as the API server would store it, and its warnings.
func (s space) admit(pod *core.Pod) (*core.Pod, string, error) {
	var w warnings
	admitted, err := newClient(s, &w).CoreV1().Pods(s.name).Create(s.Context(), pod, meta.CreateOptions{DryRun: []string{meta.DryRunAll}})
	return admitted, w.String(), err
}

// refuses checks that a policy denies a pod with the words.
func (s space) refuses(pod *core.Pod, words string) error {
	_, _, err := s.admit(pod)
	return contains(fmt.Sprint(err), "denied", words)
}

func onWindows(pod *core.Pod) *core.Pod {
	pod.Spec.NodeSelector = map[string]string{core.LabelOSStable: "windows"}
	return pod
}

func guards(c core.Container) (n int) {
	for _, mount := range c.VolumeMounts {
		if mount.MountPath == cases.GuardPath {
			n++
		}
	}
	return n
}

func annotated(annotations map[string]string) *core.Pod {
	pod := cases.Case{Name: "admitted"}.Pod()
	pod.Annotations = annotations
	pod.Spec.Volumes = append(pod.Spec.Volumes, core.Volume{Name: "secret", VolumeSource: core.VolumeSource{Secret: &core.SecretVolumeSource{SecretName: "x"}}})
	return pod
}

func app(annotation string) *core.Pod {
	return annotated(map[string]string{"envfile.nri/app": annotation})
}

// guardedContainers names the containers of a pod that have the guard, once for each guard.
func guardedContainers(pod *core.Pod) (names []string) {
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		names = append(names, slices.Repeat([]string{c.Name}, guards(c))...)
	}
	return names
}

// withForeignAnnotations adds n annotations that are not the plugin's.
func withForeignAnnotations(pod *core.Pod, n int) *core.Pod {
	for i := range n {
		meta.SetMetaDataAnnotation(&pod.ObjectMeta, fmt.Sprint("a", i), "")
	}
	return pod
}

// withAnnotatedContainers adds n annotated containers, whose names are as long as given.
func withAnnotatedContainers(pod *core.Pod, n, length int) *core.Pod {
	for i := range n {
		name := fmt.Sprintf("c%0*d", length-1, i)
		pod.Spec.Containers = append(pod.Spec.Containers, cases.Probe(name))
		pod.Annotations["envfile.nri/"+name] = "config/a"
	}
	return pod
}

func TestPoliciesInARollOut(t *testing.T) {
	s := install(t, "mutatingPolicy.enabled=false", "validatingPolicy.actions={Warn,Audit}")
	s.until(func() error {
		_, warned, err := s.admit(app("none/a"))
		return errors.Join(err, contains(warned, "names the volume none", "container app would start without its variables"))
	})
	_, warned, err := s.admit(annotated(map[string]string{"envfile.nri": "config/a"}))
	must(t, errors.Join(err, contains(warned, "container app would start without its variables")))
	for _, pod := range []*core.Pod{
		cases.Guard(app("config/a")), app("none"), annotated(map[string]string{"envfile.nri": "config/a", "envfile.nri/app": "none"}),
	} {
		if _, warned, err := s.admit(pod); err != nil || warned != "" {
			t.Errorf("%v: %v, %q", pod.Annotations, err, warned)
		}
	}
}
