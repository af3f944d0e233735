package policy_test

import (
	"fmt"
	"testing"

	core "k8s.io/api/core/v1"

	"github.com/nri-envfile/nri-envfile/test/internal/cases"
	"github.com/nri-envfile/nri-envfile/test/internal/require"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

func TestOtherMountsOfTheGate(t *testing.T) {
	s := install(t)
	require.NoError(t, s.Refuses(cases.GateAsInArgo(jobPod(), false), "write csi: {driver: envfile.nri, readOnly: true}"))
	subPath := cases.GateAsInArgo(jobPod(), true)
	s.admitQuietly(subPath)
	subPath.Spec.Containers[1].VolumeMounts[0].SubPath = "x"
	require.NoError(t, s.Refuses(subPath, "with no subPath"))

	short := cases.Gate(jobPod())
	short.Spec.Containers[0].VolumeMounts[0].MountPath = cases.ShortGuardPath
	s.admitQuietly(short)

	for name, mount := range map[string]core.VolumeMount{
		"another path": {MountPath: "/data"},
		"a subPath":    {MountPath: cases.GuardPath, SubPath: "x"},
	} {
		pod := cases.Gate(jobPod())
		mount.Name = cases.GuardVolume
		pod.Spec.InitContainers[0].VolumeMounts = append(pod.Spec.InitContainers[0].VolumeMounts, mount)
		if err := s.Refuses(pod, "mount it only at "+cases.GuardPath); err != nil {
			t.Errorf("%s: %v", name, err)
		}
		pod.Annotations = nil
		if err := s.Refuses(pod, "mount it only at "+cases.GuardPath); err != nil {
			t.Errorf("%s, without an annotation: %v", name, err)
		}
	}
}

func TestAnEphemeralContainersMountOfTheGate(t *testing.T) {
	s := install(t)
	pod := s.Create(cases.Gate(jobPod()))
	debug := cases.Probe("debug")
	debug.VolumeMounts = []core.VolumeMount{{Name: cases.GuardVolume, MountPath: "/data"}}
	_, err := s.addEphemeral(pod, debug)
	require.NoError(t, tools.Contains(fmt.Sprint(err), "mount it only at "+cases.GuardPath))

	debug.VolumeMounts[0].MountPath = cases.GuardPath
	_, err = s.addEphemeral(pod, debug)
	require.NoError(t, err)
}
