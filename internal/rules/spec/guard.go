package spec

import (
	"path"
	"strings"

	"github.com/nri-envfile/nri-envfile/internal/rules/fault"
)

const (
	// GuardPath is where a guarded container mounts any volume. It lies beneath a file, where no runtime
	// can mount, so the container starts only if the plugin has removed the mount.
	GuardPath = "/proc/version/nri-envfile-required"

	// ShortGuardPath is lifted too, since stored pods have it. It blocks under runc and crun, but gVisor
	// can mount there, so the chart's policies do not count it as the guard.
	ShortGuardPath = "/proc/nri-envfile-required"

	// GuardVolume is the name of the volume that the chart's policy mounts as the guard.
	GuardVolume = "nri-envfile-guard"
)

// A Guard says whether a container has the guard, and who gave it.
type Guard int

// The kinds of guard.
const (
	NoGuard     Guard = iota
	PolicyGuard       // only the policy's volume, which a webhook may have copied from another container
	OwnGuard          // a volume of the author's choice
)

// With returns the kind of guard that a container has with one more mount. The volume's type is
// named as in the Pod API.
func (g Guard) With(mountPath, volumeName, volumeType string) Guard {
	switch {
	case GuardOf(mountPath) == "":
		return g
	case g != OwnGuard && isGuardVolume(volumeName) && (volumeType == "downwardAPI" || volumeType == "csi"):
		return PolicyGuard
	}
	return OwnGuard
}

// GuardOf returns the guard's path that a mount's path is a spelling of, or "".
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

// isGuardVolume reports whether the chart's policy could have given a volume the name. It adds a
// suffix if the pod uses [GuardVolume] for something else.
func isGuardVolume(name string) bool {
	return name == GuardVolume || strings.HasPrefix(name, GuardVolume+"-")
}

// MayBeSandbox reports whether a runtime handler or RuntimeClass could be gVisor's, which can have any
// name. That is every one but the node's default, runc, crun and NVIDIA's wrappers of runc.
func MayBeSandbox(runtime string) bool {
	return runtime != "" && runtime != "runc" && runtime != "crun" && !strings.HasPrefix(runtime, "nvidia")
}

// CheckVisible refuses an emptyDir that the pod's annotations tell gVisor to keep inside its sandbox.
// The node sees such a volume as empty, which optional would otherwise forgive. runtime is the pod's
// runtime handler or RuntimeClass.
func CheckVisible(annotations map[string]string, runtime, emptyDir string) error {
	if !MayBeSandbox(runtime) {
		return nil
	}
	const overlay = "dev.gvisor.flag.overlay2"
	prefix := "dev.gvisor.spec.mount." + emptyDir
	share, kind := annotations[prefix+".share"], annotations[prefix+".type"]
	var way string
	switch {
	case share == "pod" || share == "container" || kind != "" && kind != "bind":
		way = "remove the annotations " + prefix + ".*, or set their share to shared and their type to bind"
	case strings.HasPrefix(annotations[overlay], "all:"):
		way = "remove the annotation " + overlay
	default:
		return nil
	}
	return annotationFault(fault.Unsupported, emptyDir, "gVisor keeps this volume inside its sandbox, where the node cannot read it; "+way)
}
