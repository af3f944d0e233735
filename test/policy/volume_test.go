package policy_test

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	core "k8s.io/api/core/v1"

	"github.com/nri-envfile/nri-envfile/test/internal/cases"
)

// guardVolumeOf returns the volume of a container's guard.
func guardVolumeOf(pod *core.Pod, c core.Container) core.Volume {
	for _, volume := range pod.Spec.Volumes {
		if slices.ContainsFunc(c.VolumeMounts, func(m core.VolumeMount) bool { return m.MountPath == cases.GuardPath && m.Name == volume.Name }) {
			return volume
		}
	}
	return core.Volume{}
}

func testGuardVolume(s space) {
	var (
		plain = core.VolumeSource{DownwardAPI: &core.DownwardAPIVolumeSource{DefaultMode: new(int32(0o644))}}
		claim = core.VolumeSource{PersistentVolumeClaim: &core.PersistentVolumeClaimVolumeSource{ClaimName: "block"}}
		gate  = core.VolumeSource{CSI: &core.CSIVolumeSource{Driver: "envfile.nri"}}
		other = core.VolumeSource{CSI: &core.CSIVolumeSource{Driver: "other.example"}}
	)
	type volumes = map[string]core.VolumeSource // by what follows nri-envfile-guard in the name
	for name, c := range map[string]struct {
		restart core.RestartPolicy
		own     core.ContainerRestartPolicy // the app's
		has     volumes
		suffix  string
		want    core.VolumeSource
	}{
		"for a pod that restarts":                {want: plain},
		"for a pod that never does":              {restart: core.RestartPolicyNever, want: gate},
		"for one that does on failure":           {restart: core.RestartPolicyOnFailure, want: gate},
		"for a container that never does":        {own: core.ContainerRestartPolicyNever, want: gate},
		"for one that does after a failed start": {own: core.ContainerRestartPolicyOnFailure, want: plain},
		"that is the pod's own gate":             {has: volumes{"": gate}, want: gate},
		"beside one that is no gate":             {restart: core.RestartPolicyNever, has: volumes{"": plain}, suffix: "-1", want: gate},
		"that the pod has":                       {has: volumes{"": plain}, want: plain},
		"beside a block volume":                  {has: volumes{"": claim}, suffix: "-1", want: plain},
		"beside several namesakes":               {has: volumes{"": other, "-1": claim, "-2": other, "-4": other}, suffix: "-3", want: plain},
	} {
		s.parallel("mounts a volume "+name, func(s space) {
			pod := app("config/a")
			pod.Spec.RestartPolicy = c.restart
			if c.own != "" {
				pod.Spec.Containers[0].RestartPolicy = &c.own
			}
			for suffix, source := range c.has {
				pod.Spec.Volumes = append(pod.Spec.Volumes, core.Volume{Name: cases.GuardVolume + suffix, VolumeSource: source})
				if source == claim {
					pod.Spec.Containers[0].VolumeDevices = []core.VolumeDevice{{Name: cases.GuardVolume + suffix, DevicePath: "/dev/block"}}
				}
			}
			admitted := s.admitQuietly(pod)
			want := core.Volume{Name: cases.GuardVolume + c.suffix, VolumeSource: c.want}
			if diff := cmp.Diff(want, guardVolumeOf(admitted, admitted.Spec.Containers[0])); diff != "" {
				s.Error(diff)
			}
		})
	}
	s.parallel("adds no gate for a container that gets no variables", func(s space) {
		pod := app("config/a")
		pod.Spec.InitContainers[0].RestartPolicy = new(core.ContainerRestartPolicyNever)
		if admitted := s.admitQuietly(pod); cases.UsesGate(admitted) {
			s.Errorf("got %v", admitted.Spec.Volumes)
		}
	})
	s.parallel("mounts a volume in a pod that has none", func(s space) {
		pod := app("not a source")
		pod.Spec.Volumes, pod.Spec.InitContainers = nil, nil
		if admitted := s.admitQuietly(pod); guardVolumeOf(admitted, admitted.Spec.Containers[0]).Name != cases.GuardVolume {
			s.Errorf("got %v", admitted.Spec)
		}
	})
}

func TestWithoutTheGate(t *testing.T) {
	admitted := install(t, "mutatingPolicy.addGate=false").admitQuietly(jobPod())
	if volume := guardVolumeOf(admitted, admitted.Spec.Containers[0]); volume.DownwardAPI == nil {
		t.Errorf("the guard's volume is %v", volume)
	}
}
