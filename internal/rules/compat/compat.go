// Package compat says which adjustments a container runtime applies. NRI has no way to ask, and a runtime silently
// ignores an adjustment that it does not know.
package compat

import (
	"fmt"
	"slices"
	"strings"
)

// A Runtime is a container runtime as NRI and CRI name it.
type Runtime struct{ Name, Version string }

func (r Runtime) String() string { return r.name() + " " + r.Version }

// name returns the runtime's real name. containerd 2.0.0 to 2.0.3 tell NRI that their name is "v2", the last
// element of their module path.
func (r Runtime) name() string {
	if r.Name == "v2" {
		return "containerd"
	}
	return r.Name
}

// The oldest runtimes that can remove the guard and change arguments, for messages that advise an upgrade.
const (
	NeedsForGuard = "containerd 1.7.26 or CRI-O 1.32"
	NeedsForArgs  = "containerd 2.2 or CRI-O 1.34"
)

// LiftsGuard reports whether the runtime removes a mount when asked. The plugin needs that to remove the guard,
// the mount that stops a container from starting without its variables. An unknown runtime is assumed to support
// it. If that is wrong, the guard just blocks the container.
func (r Runtime) LiftsGuard() bool {
	newer, known := r.AtLeast([]int{1, 7, 26}, []int{1, 32, 0})
	return newer || !known
}

// SetsArgs reports whether the runtime changes a container's arguments when asked. An unknown runtime is assumed
// not to, since an ignored change would go unnoticed.
func (r Runtime) SetsArgs() bool {
	newer, _ := r.AtLeast([]int{2, 2, 0}, []int{1, 34, 0})
	return newer
}

// AtLeast reports whether the runtime's version is at least the one given for containerd or for CRI-O. known is
// false for any other runtime, and for a version that cannot be parsed.
func (r Runtime) AtLeast(containerd, crio []int) (newer, known bool) {
	version := make([]int, 3)
	if _, err := fmt.Sscanf(strings.TrimPrefix(r.Version, "v"), "%d.%d.%d", &version[0], &version[1], &version[2]); err != nil {
		return false, false
	}
	switch strings.ToLower(r.name()) {
	case "containerd":
		return slices.Compare(version, containerd) >= 0, true
	case "cri-o":
		return slices.Compare(version, crio) >= 0, true
	}
	return false, false
}

// Current is the newest runtime that the project is tested with. It is assumed where there is no node.
func Current() Runtime { return Runtime{Name: "containerd", Version: "2.4.3"} }

// RepeatsItsDefaults reports whether a name that the runtime lists twice is one of its own defaults.
// CRI-O merges the image's variables with the pod's, but lists its default PATH before them.
func (r Runtime) RepeatsItsDefaults() bool { return strings.EqualFold(r.Name, "cri-o") }

// CanSetName reports whether an adjustment can carry the name: NRI reads a leading "-" as a request
// to remove a variable. See IsMarkedForRemoval in https://github.com/containerd/nri/blob/v0.12.5/pkg/api/helpers.go
func CanSetName(name string) bool { return name != "" && name[0] != '-' }

// MaxEnv is the most variables that a container may have of its own and still be adjusted. To apply any change to
// the environment, containerd compares each entry with all earlier entries. That CPU time is not charged to the
// pod's cgroup, and no plugin can register meanwhile. See AddProcessEnv in
// https://github.com/containerd/containerd/blob/v2.4.3/internal/cri/nri/spec_generator_linux.go
const MaxEnv = 100_000
