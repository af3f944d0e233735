package policy_test

import (
	"errors"
	"fmt"
	"regexp"
	"testing"

	core "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/nri-envfile/nri-envfile/test/internal/cases"
	"github.com/nri-envfile/nri-envfile/test/internal/kube"
	"github.com/nri-envfile/nri-envfile/test/internal/require"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

// This is a cluster before Kubernetes 1.36.
func TestWithoutTheMutatingPolicy(t *testing.T) {
	s := install(t, "mutatingPolicy.enabled=false")
	s.AddWebhook(changeAsNamed)
	s.parallel("warns of workloads", func(s space) {
		s.expectOfWorkloads(app("config/a"), nil, kube.NoGuard)
		s.expectOfWorkloads(annotated(map[string]string{"envfile.nri": "config/a"}), nil, kube.NoGuard)
		s.expectOfWorkloads(cases.GuardAt(cases.ShortGuardPath, app("config/a")), nil, "mountPath: "+cases.GuardPath)
		require.NoError(s, s.checkWarning(workloads(app("config/a"), nil)["CronJob"], "csi: {driver: envfile.nri}"))
		testWorkloadWarnings(s)
	})
	s.parallel("refuses a pod until it has the guard", testAdviceOnTheGuard)
	s.parallel("admits pods that get no variables", func(s space) {
		for _, pod := range []*core.Pod{annotated(nil), app("none"), annotated(map[string]string{"envfile.nri.io/app": "config/a"})} {
			_, _, err := s.Admit(pod)
			require.NoError(s, err)
		}
	})
	s.parallel("refuses a webhook's container that has a key", func(s space) {
		pod := cases.Guard(annotated(map[string]string{"envfile.nri/app": "config/a", "envfile.nri/proxy": "config/a"}))
		pod.Name = "add-a-container"
		require.NoError(s, s.Refuses(pod, "container proxy would start without its variables"))
	})
}

func TestAPodFromBeforeTheGuardWasRequired(t *testing.T) {
	s := install(t, "mutatingPolicy.enabled=false", "validatingPolicy.requireGuard=false")
	older := app("config/a")
	older.Name = "older"
	for want, pod := range map[string]*core.Pod{kube.NoGuard: older, "does not run on Windows": onWindows(app("config/a"))} {
		_, warned, err := s.Admit(pod)
		require.NoError(t, errors.Join(err, tools.Contains(warned, want)))
	}
	s.Create(older)
	s.apply("mutatingPolicy.enabled=false")
	require.NoError(t, s.Refuses(app("config/a"), kube.NoGuard))
	s.Kubectl("label", "pod", older.Name, "still=editable")
}

func TestPoliciesInARollOut(t *testing.T) {
	s := install(t, "mutatingPolicy.enabled=false", "validatingPolicy.actions={Warn,Audit}")
	_, warned, err := s.Admit(app("none/a"))
	require.NoError(t, errors.Join(err, tools.Contains(warned, "names the volume none", kube.NoGuard)))
	_, warned, err = s.Admit(annotated(map[string]string{"envfile.nri": "config/a"}))
	require.NoError(t, errors.Join(err, tools.Contains(warned, kube.NoGuard)))
	for _, pod := range []*core.Pod{
		cases.Guard(app("config/a")), app("none"), annotated(map[string]string{"envfile.nri": "config/a", "envfile.nri/app": "none"}),
	} {
		if _, warned, err := s.Admit(pod); err != nil || warned != "" {
			t.Errorf("%v: %v, %q", pod.Annotations, err, warned)
		}
	}
}

// testAdviceOnTheGuard adds what each refusal says, until the pod is admitted.
func testAdviceOnTheGuard(s space) {
	advice := regexp.MustCompile(`container (\S+) would start .*; add (\{.*?\}) to its volumeMounts(?:, and (\{.*\}) to volumes)?`)
	two := annotated(map[string]string{"envfile.nri": "config/a"})
	two.Spec.Containers = append(two.Spec.Containers, cases.Probe("second"))
	for name, c := range map[string]struct {
		pod  *core.Pod
		gate bool
	}{
		"two containers": {two, false},
		"a Job's pod":    {jobPod(), true},
		"the short path": {cases.GuardAt(cases.ShortGuardPath, app("config/a")), false},
	} {
		for i := range c.pod.Spec.Containers {
			container := &c.pod.Spec.Containers[i]
			_, _, err := s.Admit(c.pod)
			said := advice.FindStringSubmatch(fmt.Sprint(err))
			if said == nil || said[1] != container.Name {
				s.Fatalf("%s: got %v", name, err)
			}
			var (
				mount   core.VolumeMount
				volumes []core.Volume
			)
			require.NoError(s, errors.Join(yaml.UnmarshalStrict([]byte(said[2]), &mount), yaml.UnmarshalStrict([]byte("["+said[3]+"]"), &volumes)))
			container.VolumeMounts, c.pod.Spec.Volumes = append(container.VolumeMounts, mount), append(c.pod.Spec.Volumes, volumes...)
			if mount.MountPath != cases.GuardPath || cases.UsesGate(c.pod) != c.gate {
				s.Errorf("%s: got %v", name, err)
			}
		}
		s.admitQuietly(c.pod)
	}
}
