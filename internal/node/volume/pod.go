// Package volume reads files that a tenant writes, as root and without trusting them.
//
// The writer may be hostile and still running. So a path is taken one name at a time, each of which
// the kernel keeps beneath its directory; a file's type is known before it is opened for reading; no
// call waits for the writer; and all work is capped.
package volume

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nri-envfile/nri-envfile/internal/rules/fault"
)

// A Type is a kind of volume, named as in the Pod API.
type Type string

// EmptyDir is the type that is allowed by default.
const EmptyDir Type = "emptyDir"

// Types lists the types that can be allowed: those that the kubelet keeps in the pod's directory,
// and whose every file the pod may read anyway.
func Types() []Type { return []Type{EmptyDir, "secret", "configMap", "projected", "downwardAPI"} }

// ParseTypes checks a list of types to allow.
func ParseTypes(names []string) ([]Type, error) {
	if len(names) == 0 {
		return nil, fmt.Errorf("no volume type is allowed; choose from %v", Types())
	}
	types := make([]Type, len(names))
	for i, name := range names {
		types[i] = Type(strings.TrimSpace(name))
		if !slices.Contains(Types(), types[i]) {
			return nil, fmt.Errorf("%q is not a volume type that can be read; choose from %v", name, Types())
		}
	}
	return types, nil
}

// dirName returns the kubelet's directory for volumes of the type.
func (t Type) dirName() string {
	switch t {
	case EmptyDir:
		return "kubernetes.io~empty-dir"
	case "downwardAPI":
		return "kubernetes.io~downward-api"
	default:
		return "kubernetes.io~" + strings.ToLower(string(t))
	}
}

// A Pod reads from the volumes of one pod on this node.
type Pod struct {
	KubeletDir string
	UID        string
	Allowed    []Type
	CSIDrivers []string // whose inline volumes may be read
	OnRead     Observer // may be nil
	// Sandboxed turns off the refusal of files that are open for writing. gVisor keeps a running
	// container's files open on the node after the container has closed them.
	Sandboxed bool
}

// Exists reports whether the pod's directory is under KubeletDir.
func (p Pod) Exists() bool {
	_, err := os.Stat(p.dir())
	return isElement(p.UID) && !isAbsent(err)
}

// IsEmptyDir reports whether the pod has an emptyDir of that name.
func (p Pod) IsEmptyDir(volume string) bool {
	_, err := os.Stat(p.volumeDir(EmptyDir, volume))
	return isElement(p.UID) && isElement(volume) && err == nil
}

func (p Pod) dir() string { return filepath.Join(p.KubeletDir, "pods", p.UID) }

func (p Pod) volumeDir(t Type, volume string) string {
	return filepath.Join(p.dir(), "volumes", t.dirName(), volume)
}

// isElement reports whether s is one name of a path. A pod's UID is checked only for that, since a
// static pod's is no UUID.
func isElement(s string) bool {
	return s != "" && s != "." && s != ".." && !strings.ContainsAny(s, "/\x00")
}

// Snapshot starts a snapshot of the pod's volumes.
func (p Pod) Snapshot() *Snapshot {
	s := newSnapshot(p.open)
	s.onRead, s.sandboxed = p.OnRead, p.Sandboxed
	return s
}

func (p Pod) open(volume string) (handle, status, error) {
	if !isElement(p.UID) || !isElement(volume) {
		return handle{}, status{}, fault.New(fault.VolumeNotFound, "the pod's UID or the volume's name cannot name a directory")
	}
	for _, t := range p.Allowed {
		h, found, err := openRoot(p.volumeDir(t, volume))
		if !isAbsent(err) {
			return h, found, err
		}
	}
	if _, err := os.Stat(p.volumeDir(CSI, volume)); err == nil {
		return openCSI(p.volumeDir(CSI, volume), volume, p.CSIDrivers)
	}
	return handle{}, status{}, p.notFound(volume)
}

func (p Pod) notFound(volume string) error {
	if !p.Exists() {
		return fault.New(fault.NodeMisconfigured, "%s does not exist", p.dir())
	}
	for _, t := range Types() {
		if _, err := os.Stat(p.volumeDir(t, volume)); err == nil && !slices.Contains(p.Allowed, t) {
			return NotAllowed(volume, t, p.Allowed)
		}
	}
	types := p.Allowed
	if len(p.CSIDrivers) > 0 {
		types = append(slices.Clone(types), CSI)
	}
	return fault.New(fault.VolumeNotFound, "%s: the pod has no such volume of type %v, or no container mounts it; "+
		"check the name, and mount it in the writer (an edit needs a new pod)", volume, types)
}

// NotAllowed is the fault for a volume whose type is not one of those allowed.
func NotAllowed(volume string, t Type, allowed []Type) error {
	way := "copy the file into an emptyDir"
	if slices.Contains(Types(), t) {
		way += ", or have the type added to --volume-types"
	}
	return fault.New(fault.VolumeNotFound, "%s: the volume's type is %s, and only %v may be read; %s", volume, t, allowed, way)
}

// Dirs holds a local directory for each volume's name. The directories' paths are trusted; all
// beneath them is not.
type Dirs map[string]string

// Snapshot starts a snapshot of the directories.
func (d Dirs) Snapshot() *Snapshot {
	return newSnapshot(func(volume string) (handle, status, error) {
		h, found, err := openRoot(d[volume])
		if isAbsent(err) {
			err = fault.New(fault.VolumeNotFound, "%s: no such directory", volume)
		}
		return h, found, err
	})
}

// A Dir is one local directory.
type Dir struct {
	Path string
	Name string // stands for Path in messages
}

// Read takes a snapshot of a single file or directory in d.
func (d Dir) Read(ctx context.Context, name string, maxBytes int) (Content, error) {
	s := Dirs{d.Name: d.Path}.Snapshot()
	defer s.Close()
	content, err := s.Read(ctx, Request{Volume: d.Name, Path: name, BytesLeft: maxBytes})
	if err == nil {
		err = s.Verify(ctx)
	}
	if err != nil {
		return Content{}, err
	}
	return content, nil
}
