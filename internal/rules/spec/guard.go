package spec

import (
	"path"
	"strings"

	"github.com/nri-envfile/nri-envfile/internal/rules/fault"
)

const (
	// GuardPath is the mount path of the guard, which can use any volume. The path is beneath a file, where no
	// runtime can mount anything. So the container starts only if the plugin has removed the mount.
	GuardPath = "/proc/version/nri-envfile-required"

	// ShortGuardPath is a second path at which the plugin removes a mount, since stored pods have it. It blocks a
	// container under runc and crun. gVisor can mount there, so the chart's policies do not count it as the guard.
	ShortGuardPath = "/proc/nri-envfile-required"

	// GuardVolume is the name of the volume that the chart's policy mounts as the guard.
	GuardVolume = "nri-envfile-guard"
)

// A Guard says whether a container has the guard, and who added it.
type Guard int

// The kinds of guard.
const (
	NoGuard     Guard = iota
	PolicyGuard       // the guard has the volume that the mutating policy adds
	OwnGuard          // the pod's author wrote the guard, with another volume
)

// With returns the kind of guard that a container has once one more of its mounts is counted. The volume's type is
// named as in the Pod API.
func (g Guard) With(mountPath, volumeName, volumeType string) Guard {
	if GuardOf(mountPath) == "" {
		return g
	}
	isPolicyVolume := isGuardVolume(volumeName) && (volumeType == "downwardAPI" || volumeType == "csi")
	if isPolicyVolume && g != OwnGuard {
		return PolicyGuard
	}
	return OwnGuard
}

// GuardOf returns [GuardPath] or [ShortGuardPath] if the cleaned mount path is one of them, and otherwise "".
func GuardOf(mountPath string) string {
	if !strings.Contains(mountPath, "nri-envfile-required") {
		return ""
	}
	if clean := path.Join("/", mountPath); clean == GuardPath || clean == ShortGuardPath {
		return clean
	}
	return ""
}

// Blocks reports whether a mount at the path keeps a container from starting under that runtime.
func Blocks(mountPath, runtime string) bool {
	guard := GuardOf(mountPath)
	return guard == GuardPath || guard == ShortGuardPath && !MayBeSandbox(runtime)
}

// isGuardVolume reports whether the chart's policy could have given a volume the name. The policy adds a suffix if
// the pod uses [GuardVolume] for something else.
func isGuardVolume(name string) bool {
	return name == GuardVolume || strings.HasPrefix(name, GuardVolume+"-")
}

// MayBeSandbox reports whether a runtime handler or RuntimeClass could be gVisor. gVisor can be installed under
// any name, so only the node's default, runc, crun and NVIDIA's wrappers of runc are ruled out.
func MayBeSandbox(runtime string) bool {
	switch runtime {
	case "", "runc", "crun":
		return false
	}
	return !strings.HasPrefix(runtime, "nvidia")
}

// CheckVisible refuses an emptyDir that the pod's annotations tell gVisor to keep inside its sandbox.
// The node sees such a volume as empty, so an optional file in it would otherwise be skipped without an error.
// runtime is the pod's runtime handler or RuntimeClass.
func CheckVisible(annotations map[string]string, runtime, emptyDir string) error {
	if !MayBeSandbox(runtime) {
		return nil
	}
	const overlay = "dev.gvisor.flag.overlay2"
	prefix := "dev.gvisor.spec.mount." + emptyDir
	share := annotations[prefix+".share"]
	mountType := annotations[prefix+".type"]
	isSandboxShare := share == "pod" || share == "container"
	isSandboxType := mountType != "" && mountType != "bind"
	var advice string
	switch {
	case isSandboxShare || isSandboxType:
		advice = "remove the annotations " + prefix + ".*, or set their share to shared and their type to bind"
	case strings.HasPrefix(annotations[overlay], "all:"):
		advice = "remove the annotation " + overlay
	default:
		return nil
	}
	return annotationFault(fault.Unsupported, emptyDir,
		"gVisor keeps this volume inside its sandbox, where the node cannot read it; "+advice)
}
