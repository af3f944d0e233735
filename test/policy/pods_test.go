package policy_test

import (
	"fmt"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nri-envfile/nri-envfile/test/internal/cases"
)

func onWindows(pod *core.Pod) *core.Pod {
	pod.Spec.NodeSelector = map[string]string{core.LabelOSStable: "windows"}
	return pod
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

// jobPod returns an annotated pod that is never restarted.
func jobPod() *core.Pod {
	pod := app("config/a")
	pod.Spec.RestartPolicy = core.RestartPolicyNever
	return pod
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
