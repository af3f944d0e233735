package policy_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/google/go-cmp/cmp"
	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nri-envfile/nri-envfile/test/internal/cases"
	"github.com/nri-envfile/nri-envfile/test/internal/require"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

// createDebuggable creates a guarded pod with a stand-in, and keys for the ephemeral containers debug-1 and debug-2.
func (s space) createDebuggable() *core.Pod {
	pod := cases.GuardAt(cases.GuardPath, standIn())
	pod.Annotations["envfile.nri/debug-1"], pod.Annotations["envfile.nri/debug-2"], pod.Annotations["envfile.nri/debug-none"] = "config/a", "config/a", "none"
	return s.Create(pod)
}

func (s space) addEphemeral(pod *core.Pod, containers ...core.Container) (*core.Pod, error) {
	pod = pod.DeepCopy()
	for _, c := range containers {
		pod.Spec.EphemeralContainers = append(pod.Spec.EphemeralContainers, core.EphemeralContainer{EphemeralContainerCommon: core.EphemeralContainerCommon(c)})
	}
	return s.CoreV1().Pods(s.Namespace).UpdateEphemeralContainers(s.Context(), pod.Name, pod, meta.UpdateOptions{})
}

func TestEphemeralContainersAreGuarded(t *testing.T) {
	s := install(t)
	mounting, reader := cases.Probe("debug-2"), cases.Probe("reader")
	own, guard := core.VolumeMount{Name: "config", MountPath: "/config"}, core.VolumeMount{Name: "config", MountPath: cases.GuardPath}
	mounting.VolumeMounts, reader.Env = []core.VolumeMount{own}, []core.EnvVar{cases.SecretKey("A", "db", "a")}
	pod, err := s.addEphemeral(s.createDebuggable(), cases.Probe("plain"), cases.Probe("debug-1"))
	require.NoError(t, err)
	pod, err = s.addEphemeral(pod, cases.Probe("debug-none"), mounting, reader)
	require.NoError(t, err)
	mounts := map[string][]core.VolumeMount{}
	for _, c := range pod.Spec.EphemeralContainers {
		mounts[c.Name] = c.VolumeMounts
	}
	want := map[string][]core.VolumeMount{"plain": nil, "debug-1": {guard}, "debug-none": nil, "debug-2": {own, guard}, "reader": {guard}}
	if diff := cmp.Diff(want, mounts) + cmp.Diff("db.envfile.nri", pod.Spec.EphemeralContainers[4].Env[0].ValueFrom.SecretKeyRef.Name); diff != "" {
		t.Error(diff)
	}
}

func TestEphemeralContainersWithoutTheMutatingPolicy(t *testing.T) {
	s := install(t, "mutatingPolicy.enabled=false", "validatingPolicy.requireGuard=false")
	pod := s.createDebuggable()
	debug := func(container string, flags ...string) error {
		_, err := tools.Run("kubectl", append([]string{"debug", "--namespace", s.Namespace, pod.Name, "--image=any", "--profile=restricted", "--container", container}, flags...)...)
		return err
	}
	require.NoError(t, debug("debug-1")) // This container gets only a warning, and must not block later ones.
	s.apply("mutatingPolicy.enabled=false")
	refusal := fmt.Sprint(debug("debug-2"))
	require.NoError(t, errors.Join(debug("plain"), tools.Contains(refusal, "container debug-2 would start without its variables")))

	custom := filepath.Join(t.TempDir(), "custom.json")
	require.NoError(t, os.WriteFile(custom, regexp.MustCompile(`\{"volumeMounts.*\}`).Find([]byte(refusal)), 0o600))
	require.NoError(t, debug("debug-2", "--custom", custom))
}
