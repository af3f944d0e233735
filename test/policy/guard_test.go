package policy_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nri-envfile/nri-envfile/test/internal/cases"
	"github.com/nri-envfile/nri-envfile/test/internal/require"
)

func TestMutatingPolicy(t *testing.T) {
	s := install(t)
	testWhoIsGuarded(s)
	testGuardVolume(s)
	testGuardPath(s)
	testLargePodsAreGuarded(s)
	testPodsLeftAlone(s)
	testPodsThatCannotBeGuarded(s)
	testRequiredPlugins(s)
}

// admitQuietly admits a pod that deserves no warning, and checks that a second admission changes nothing.
func (s space) admitQuietly(pod *core.Pod) *core.Pod {
	s.Helper()
	admitted, warned, err := s.Admit(pod)
	require.NoError(s, err)
	if strings.Contains(warned, "nri-envfile") {
		s.Errorf("warnings: %s", warned)
	}
	again, _, err := s.Admit(&core.Pod{ObjectMeta: meta.ObjectMeta{Name: "copy", Annotations: admitted.Annotations}, Spec: admitted.Spec})
	require.NoError(s, err)
	if diff := cmp.Diff(admitted.Spec, again.Spec) + cmp.Diff(admitted.Annotations, again.Annotations); diff != "" {
		s.Errorf("a second admission changed the pod:\n%s", diff)
	}
	return admitted
}

func testWhoIsGuarded(s space) {
	const file = "config/a"
	for name, c := range map[string]struct {
		keys map[string]string // after envfile.nri
		want []string
	}{
		"by their own keys":      {map[string]string{"/writer": file, "/sidecar": file, "/second": file}, []string{"writer", "sidecar", "second"}},
		"by the pod's key":       {map[string]string{"": file}, []string{"app", "second"}},
		"by both":                {map[string]string{"": file, "/app": file, "/sidecar": file}, []string{"sidecar", "app", "second"}},
		"but for none":           {map[string]string{"": file, "/app": "none", "/writer": " none\n"}, []string{"second"}},
		"despite the pod's none": {map[string]string{"": "none\n", "/second": file}, []string{"second"}},
		"with an empty value":    {map[string]string{"": "", "/writer": ""}, []string{"writer", "app", "second"}},
	} {
		s.parallel("guards containers "+name, func(s space) {
			pod := annotated(map[string]string{})
			for key, value := range c.keys {
				pod.Annotations["envfile.nri"+key] = value
			}
			sidecar, second := cases.Shell("sidecar", ""), cases.Probe("second")
			sidecar.RestartPolicy, second.Env = new(core.ContainerRestartPolicyAlways), []core.EnvVar{{Name: "TWICE"}, {Name: "TWICE"}}
			pod.Spec.InitContainers, pod.Spec.Containers = append(pod.Spec.InitContainers, sidecar), append(pod.Spec.Containers, second)
			admitted := s.admitQuietly(pod)
			if diff := cmp.Diff(c.want, cases.Guarded(admitted)) + cmp.Diff(c.want, waitingFor(s, admitted, "envfile")); diff != "" {
				s.Error(diff)
			}
		})
	}
	s.parallel("keeps a hand-written guard", func(s space) {
		pod := cases.Guard(app(file))
		if admitted := s.admitQuietly(pod); len(cases.Guarded(admitted)) != 1 || len(admitted.Spec.Volumes) != len(pod.Spec.Volumes) {
			s.Errorf("got %v", admitted.Spec)
		}
	})
}

func testLargePodsAreGuarded(s space) {
	for name, c := range map[string]struct {
		pod              *core.Pod
		guarded, waiting int
	}{
		"200 containers":                      {withAnnotatedContainers(app("config/a"), 199, 53), 200, 200},
		"500 containers":                      {withAnnotatedContainers(app("config/a"), 499, 20), 500, 500},
		"5,000 other annotations":             {withForeignAnnotations(app("config/a"), 5000), 1, 1},
		"the pod's key among 5,000":           {withForeignAnnotations(annotated(map[string]string{"envfile.nri": "config/a"}), 5000), 1, 1},
		"200 KiB of annotations":              {filledTo(app("config/a"), 200<<10, "x"), 1, 1},
		"all the annotations it may have":     {filledTo(app("config/a"), 256<<10, "x"), 1, 0},
		"as many, in wide characters":         {filledTo(app("config/a"), 256<<10, "é"), 1, 0},
		"no room for the keys of 200 of them": {filledTo(withAnnotatedContainers(app("config/a"), 199, 53), 238<<10, "x"), 200, 0},
	} {
		s.parallel("guards a pod with "+name, func(s space) {
			admitted := s.admitQuietly(c.pod)
			if guarded, waiting := len(cases.Guarded(admitted)), len(waitingFor(s, admitted, "envfile")); guarded != c.guarded || waiting != c.waiting {
				s.Errorf("%d containers are guarded, and %d wait", guarded, waiting)
			}
		})
	}
}

// filledTo repeats a character in one more annotation, up to a size in bytes as the API server counts it.
func filledTo(pod *core.Pod, size int, character string) *core.Pod {
	pod.Annotations["fill"] = ""
	for key, value := range pod.Annotations {
		size -= len(key) + len(value)
	}
	pod.Annotations["fill"] = strings.Repeat(character, size/len(character))
	return pod
}

func testPodsLeftAlone(s space) {
	for name, pod := range map[string]*core.Pod{
		"no annotations":            annotated(nil),
		"other annotations":         annotated(map[string]string{"x.envfile.nri/app": "none/a", "envfile.example/app": "none/a"}),
		"20,000 other annotations":  withForeignAnnotations(annotated(nil), 20000),
		"only none":                 annotated(map[string]string{"envfile.nri": "none", "envfile.nri/writer": "none"}),
		"a mirror pod":              annotated(map[string]string{"kubernetes.io/config.mirror": "x", "envfile.nri/app": "none/a", "envfile.nri/typo": ""}),
		"a plain pod for Windows":   onWindows(annotated(nil)),
		"a plain pod, however huge": withMounts(annotated(nil), 1025),
	} {
		s.parallel("leaves alone "+name, func(s space) {
			pod.Spec.NodeName, pod.Spec.Volumes = "any", pod.Spec.Volumes[:1]
			admitted, warned, err := s.Admit(pod)
			require.NoError(s, err)
			if len(admitted.Annotations) != len(pod.Annotations) || len(admitted.Spec.Volumes) != 1 || cases.Guarded(admitted) != nil || warned != "" {
				s.Errorf("warnings %q about %.2000v", warned, admitted.String())
			}
		})
	}
}

func withMounts(pod *core.Pod, n int) *core.Pod {
	for i := range n {
		pod.Spec.Containers[0].VolumeMounts = append(pod.Spec.Containers[0].VolumeMounts, core.VolumeMount{Name: "config", MountPath: fmt.Sprint("/", i)})
	}
	return pod
}

func testPodsThatCannotBeGuarded(s space) {
	byField := app("config/a")
	byField.Spec.OS, byField.Spec.InitContainers, byField.Spec.Containers[0].SecurityContext = &core.PodOS{Name: core.Windows}, nil, nil
	byField.Spec.SecurityContext = &core.PodSecurityContext{RunAsNonRoot: new(true)}
	for name, c := range map[string]struct {
		pod  *core.Pod
		says string
	}{
		"a pod with 1,025 containers": {withAnnotatedContainers(app("config/a"), 1023, 10), "split the pod, or remove its envfile.nri annotations"},
		"a pod with 1,025 mounts":     {withMounts(app("config/a"), 1025), "split the pod"},
		"a Windows pod":               {byField, "does not run on Windows, so the pod would start without its variables; remove its envfile.nri annotations"},
		"a pod for Windows nodes":     {onWindows(app("config/a")), "does not run on Windows"},
	} {
		s.parallel("refuses "+name, func(s space) {
			require.NoError(s, errors.Join(s.Refuses(c.pod, c.says), s.checkWarning(workloads(c.pod, nil)["Deployment"], c.says)))
			c.pod.Annotations = nil
			s.admitQuietly(c.pod)
		})
	}
}
