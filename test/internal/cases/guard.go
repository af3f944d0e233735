package cases

import (
	"slices"

	core "k8s.io/api/core/v1"
)

const (
	// GuardPath is where the guard is mounted. The mount is impossible, so the container cannot start unless
	// the plugin removes it. The path is spelled out here, so that a change to the contract fails a test.
	GuardPath = "/proc/version/nri-envfile-required"
	// ShortGuardPath is a guard that the plugin also removes. Under gVisor it does not block the container.
	ShortGuardPath = "/proc/nri-envfile-required"
	// GuardError is the part of a blocked start's message that runc and crun share, at either guard path.
	GuardError = "/nri-envfile-required"
	// GuardVolume is the name that the chart's policy and the manual give to the guard's volume.
	GuardVolume = "nri-envfile-guard"
)

// Guard adds the guard to the annotated containers of a pod that has the volume "config".
func Guard(pod *core.Pod) *core.Pod {
	for _, containers := range [][]core.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			if c := &containers[i]; pod.Annotations["envfile.nri/"+c.Name] != "" {
				c.VolumeMounts = append(c.VolumeMounts, core.VolumeMount{Name: "config", MountPath: GuardPath})
			}
		}
	}
	return pod
}

// GuardAt adds a guard with the given path to the app of a case's pod.
func GuardAt(path string, pod *core.Pod) *core.Pod {
	app := &pod.Spec.Containers[0]
	app.VolumeMounts = append(app.VolumeMounts, core.VolumeMount{Name: "config", MountPath: path})
	return pod
}

// Guarded names the containers of a pod that have the guard, once for each guard.
func Guarded(pod *core.Pod) (names []string) {
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		for _, mount := range c.VolumeMounts {
			if mount.MountPath == GuardPath {
				names = append(names, c.Name)
			}
		}
	}
	return names
}

// Gate gives the app of a case's pod the gate that docs/guard.md shows: a CSI volume that keeps the pod
// Pending until the plugin is ready.
func Gate(pod *core.Pod) *core.Pod {
	app := &pod.Spec.Containers[0]
	app.VolumeMounts = append(app.VolumeMounts, core.VolumeMount{Name: GuardVolume, MountPath: GuardPath})
	pod.Spec.Volumes = append(pod.Spec.Volumes, core.Volume{
		Name: GuardVolume, VolumeSource: core.VolumeSource{CSI: &core.CSIVolumeSource{Driver: "envfile.nri"}},
	})
	return pod
}

// GateAsInArgo adds the gate, and what Argo Workflows makes of it: a container that has the app's mounts
// beneath /mainctrfs, none of them read-only. That container fails if it could write there.
func GateAsInArgo(pod *core.Pod, readOnly bool) *core.Pod {
	pod = Gate(pod)
	pod.Spec.Volumes[len(pod.Spec.Volumes)-1].CSI.ReadOnly = &readOnly
	copied := "/mainctrfs" + GuardPath
	wait := Shell("wait", "grep ' "+copied+" ro,' /proc/self/mountinfo")
	wait.VolumeMounts = []core.VolumeMount{{Name: GuardVolume, MountPath: copied}}
	pod.Spec.Containers = append(pod.Spec.Containers, wait)
	return pod
}

// UsesGate reports whether a pod has a volume of the plugin's driver.
func UsesGate(pod *core.Pod) bool {
	return slices.ContainsFunc(pod.Spec.Volumes, func(v core.Volume) bool { return v.CSI != nil && v.CSI.Driver == "envfile.nri" })
}
