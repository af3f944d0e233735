package policy_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nri-envfile/nri-envfile/test/internal/cases"
	"github.com/nri-envfile/nri-envfile/test/internal/kube"
	"github.com/nri-envfile/nri-envfile/test/internal/require"
)

// changeAsNamed is a webhook that does what a pod's name asks for.
func changeAsNamed(pod *core.Pod) {
	switch pod.Name {
	case "annotate":
		meta.SetMetaDataAnnotation(&pod.ObjectMeta, "envfile.nri/app", "config/a")
	case "add-a-container":
		pod.Spec.Containers = append([]core.Container{cases.Probe("proxy")}, pod.Spec.Containers...)
	case "require-another-plugin":
		pod.Annotations[requiredPlugins] = `["other"]`
	}
}

// expectAfterWebhook admits a pod under a name, and checks which containers have the guard and require the plugin.
func (s space) expectAfterWebhook(name string, pod *core.Pod, guarded ...string) *core.Pod {
	s.Helper()
	pod.Name = name
	admitted, _, err := s.Admit(pod)
	require.NoError(s, err)
	if diff := cmp.Diff(guarded, cases.Guarded(admitted)) + cmp.Diff(guarded, waitingFor(s, admitted, "envfile")); diff != "" {
		s.Error(diff)
	}
	return admitted
}

func TestWebhooks(t *testing.T) {
	s := install(t)
	s.AddWebhook(changeAsNamed)
	s.parallel("refuses a pod whose first key comes from the webhook", func(s space) {
		pod := annotated(nil)
		pod.Name = "annotate"
		require.NoError(s, errors.Join(s.Refuses(pod, kube.NoGuard), s.Refuses(pod, "put envfile.nri: none into the pod, or set mutatingPolicy.everyPod")))
	})
	s.parallel("guards a pod that had the key with none", func(s space) {
		s.expectAfterWebhook("annotate", annotated(map[string]string{"envfile.nri": "none"}), "app")
	})
	s.parallel("guards a new container only if it has its own key", func(s space) {
		s.expectAfterWebhook("add-a-container", annotated(map[string]string{"envfile.nri": "config/a"}), "app")
		s.expectAfterWebhook("add-a-container", annotated(map[string]string{"envfile.nri": "config/a", "envfile.nri/proxy": "config/a"}), "proxy", "app")
	})
	s.parallel("hides no list of required plugins", func(s space) {
		admitted := s.expectAfterWebhook("require-another-plugin", app("config/a"), "app")
		if diff := cmp.Diff([]string{"writer", "app"}, waitingFor(s, admitted, "other")); diff != "" {
			s.Error(diff)
		}
	})
}

func TestEveryPod(t *testing.T) {
	s := install(t, "mutatingPolicy.everyPod=true")
	s.AddWebhook(changeAsNamed)
	late := annotated(nil)
	s.expectAfterWebhook("annotate", late, "app")
	if _, warned, _ := s.Admit(late); strings.Contains(warned, "nri-envfile") {
		t.Errorf("warnings: %s", warned)
	}
	for _, pod := range []*core.Pod{annotated(nil), withForeignAnnotations(annotated(nil), 20000)} {
		if admitted := s.expectAfterWebhook("other", pod); len(admitted.Annotations) != len(pod.Annotations) || len(admitted.Spec.Volumes) != len(pod.Spec.Volumes) {
			t.Errorf("a pod without the annotation changed: %v", admitted.Spec)
		}
	}
}
