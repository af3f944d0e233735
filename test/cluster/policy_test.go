package cluster_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nri-envfile/nri-envfile/internal/spec"
	"github.com/nri-envfile/nri-envfile/test/internal/cases"
)

const requiredPlugins = "required-plugins.noderesource.dev"

type warnings struct{ strings.Builder }

func (w *warnings) HandleWarningHeader(_ int, _, text string) { fmt.Fprintln(w, text) }

// admit returns a pod as the API server would store it, and its warnings.
func (s space) admit(pod *core.Pod) (*core.Pod, string, error) {
	var w warnings
	admitted, err := newClient(s, &w).CoreV1().Pods(s.name).Create(s.Context(), pod, meta.CreateOptions{DryRun: []string{meta.DryRunAll}})
	return admitted, w.String(), err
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

func TestMutatingPolicy(t *testing.T) {
	s := install(t)
	s.parallel("guards each annotated container once", func(s space) {
		pod := cases.Guard(app("config/a"))
		sidecar := cases.Shell("sidecar", "")
		sidecar.RestartPolicy = new(core.ContainerRestartPolicyAlways)
		pod.Spec.InitContainers = append(pod.Spec.InitContainers, cases.Probe("init"), sidecar)
		pod.Spec.Containers = append(pod.Spec.Containers, cases.Probe("plain"), cases.Probe("second"))
		pod.Spec.Containers[2].Env = []core.EnvVar{{Name: "TWICE"}, {Name: "TWICE"}}
		for _, name := range []string{"init", "sidecar", "second"} {
			pod.Annotations["envfile.nri/"+name] = "config/a"
		}
		admitted, warned, err := s.admit(pod)
		must(s, err)
		got := map[string]int{}
		for _, c := range slices.Concat(admitted.Spec.InitContainers, admitted.Spec.Containers) {
			got[c.Name] = guards(c)
		}
		if diff := cmp.Diff(map[string]int{"writer": 0, "init": 1, "sidecar": 1, "app": 1, "plain": 0, "second": 1}, got); diff != "" {
			s.Error(diff)
		}
		if admitted.Annotations[requiredPlugins] != `["envfile"]` || strings.Contains(warned, "nri-envfile") {
			s.Errorf("annotations %v; warnings %q", admitted.Annotations, warned)
		}
		admitted.ObjectMeta = meta.ObjectMeta{Name: "copy", Annotations: admitted.Annotations}
		again, _, err := s.admit(admitted)
		must(s, err)
		if diff := cmp.Diff(admitted.Spec, again.Spec); diff != "" {
			s.Errorf("a second admission changed the pod:\n%s", diff)
		}
	})
	s.parallel("keeps the pod's own required plugins", func(s space) {
		admitted, _, err := s.admit(annotated(map[string]string{"envfile.nri/app": "config/a", requiredPlugins + "/pod": `["other"]`}))
		must(s, err)
		if len(admitted.Annotations) != 2 || guards(admitted.Spec.Containers[0]) != 1 {
			s.Errorf("got %v", admitted.Annotations)
		}
	})
	for name, annotations := range map[string]map[string]string{
		"no annotations":        nil,
		"other annotations":     {"x.envfile.nri/app": "none/a"},
		"only an ephemeral one": {"envfile.nri/debug": "config/a"},
		"a mirror pod":          {"kubernetes.io/config.mirror": "x", "envfile.nri/app": "none/a", "envfile.nri/typo": ""},
	} {
		s.parallel("leaves alone "+name, func(s space) {
			pod := annotated(annotations)
			pod.Spec.NodeName, pod.Spec.Volumes = "any", pod.Spec.Volumes[:1]
			admitted, warned, err := s.admit(pod)
			must(s, err)
			if len(admitted.Annotations) != len(annotations) || len(admitted.Spec.Volumes) != 1 || guards(admitted.Spec.Containers[0]) != 0 || warned != "" {
				s.Errorf("warnings %q about %v", warned, admitted)
			}
		})
	}
}

func TestValidatingPolicy(t *testing.T) {
	s := install(t)
	s.until(func() error {
		_, _, err := s.admit(app("secret/a"))
		return contains(fmt.Sprint(err), "denied")
	})
	volumeless := cases.Case{Name: "volumeless", Annotation: "none/a"}.Pod()
	volumeless.Spec.Volumes, volumeless.Spec.InitContainers = nil, nil
	const missing = "names the volume none, which is missing"
	for pod, says := range map[*core.Pod]string{
		annotated(map[string]string{"envfile.nri/ap": "config/a"}):            "envfile.nri/ap names no container",
		annotated(map[string]string{"envfile.nri/container.app": "config/a"}): "names no container",
		annotated(map[string]string{"envfile.nri/debug.app": "config/a"}):     "names no container",
		annotated(map[string]string{"envfile.nri": "config/a"}):               "names no container",
		volumeless:                   missing,
		app(" config/a,\n none/b\n"): missing,
		app("secret/a"):              "names the volume secret, which is missing, or is not of type emptyDir",
		app("# it's: one\n# two\nenvFrom: # c\n- fileRef:\n    volumeName: none\n    path: 'a'\n"):            missing,
		app(`{"envFrom":[{"fileRef":{"volumeName":"config","path":"a"}},{"fileRef":{"volumeName":"none"}}]}`): missing,
		app(`env: [{name: A, valueFrom: {fileKeyRef: {"volumeName": "none", path: a, key: A}}}]`):             missing,
	} {
		_, _, err := s.admit(pod)
		if err := contains(fmt.Sprint(err), says); err != nil {
			t.Errorf("%v: %v", pod.Annotations, err)
		}
	}

	// Each of these is valid, and tempts a reader that is not a YAML parser.
	block := "envFrom:\n- fileRef:\n    volumeName: config\n    path: "
	for _, annotation := range []string{
		"config/volumeName:none",
		"# volumeName: none\n" + block + "a # volumeName: none",
		"# a/b, none/c\n" + block + "a",
		block + `"a volumeName: none"`,
		block + `'it''s, volumeName: none'`,
		block + "a volumeName:none",
		block + `a,"volumeName":"none"`,
		block + "|-\n      volumeName: none",
		block + "\"a\n      volumeName: none\"",
		"{envFrom: [{prefix: a#b, fileRef: {volumeName: config, path: \"x\n  volumeName: none\"}}]} #\"",
		`{"envFrom": [{"fileRef": {"volumeName": "\u0063onfig", "path": "a"}}]}`,
		`{"envFrom": [{"fileRef": {"volumeName": "con\u0066ig", "path": "a"}}]}`,
		"envFrom:\n- fileRef:\n    volumeName:\n      config\n    path: a",
		block + "a\n" + strings.Repeat("#\n", 30000),
	} {
		_, err := spec.Parse("app", annotation)
		if _, _, admitErr := s.admit(app(annotation)); errors.Join(err, admitErr) != nil {
			t.Errorf("%.100q: %v", annotation, errors.Join(err, admitErr))
		}
	}

	live := app("config/a")
	live.Spec.SchedulingGates = []core.PodSchedulingGate{{Name: "test"}}
	s.create(live)
	for patch, refused := range map[string]bool{
		`{"envfile.nri/app": "config/b"}`: true, `{"envfile.nri/app": null}`: true, `null`: true, `{"envfile.nri/debug": "config/a"}`: true,
		`{"other": "x"}`: false,
	} {
		_, err := s.CoreV1().Pods(s.name).Patch(t.Context(), live.Name, types.MergePatchType, []byte(`{"metadata": {"annotations": `+patch+`}}`), meta.PatchOptions{})
		if strings.Contains(fmt.Sprint(err), "create a new pod") != refused || !refused && err != nil {
			t.Errorf("%s: %v", patch, err)
		}
	}
}

func TestPoliciesInARollOut(t *testing.T) {
	s := install(t, "mutatingPolicy.enabled=false", "validatingPolicy.actions={Warn,Audit}")
	s.until(func() error {
		_, warned, err := s.admit(app("none/a"))
		return errors.Join(err, contains(warned, "names the volume none", "container app would start without its variables"))
	})
	if _, warned, err := s.admit(cases.Guard(app("config/a"))); err != nil || warned != "" {
		t.Errorf("a guarded pod: %v, %q", err, warned)
	}
}
