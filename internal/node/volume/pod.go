// Package volume reads the files that a tenant writes into a pod's volumes. It runs as root, and does not trust
// the files. It reads them as a snapshot: a consistent view that never mixes old and new files.
//
// The writer may be hostile and still running, so these rules hold:
//
//   - The kernel keeps every path beneath the volume's root, and follows no link.
//   - A file's type is known before the file is opened for reading.
//   - No call waits for the writer.
//   - All work has a limit.
package volume

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/nri-envfile/nri-envfile/internal/rules/fault"
	"github.com/nri-envfile/nri-envfile/internal/rules/source"
)

// A Pod reads from the volumes of one pod on this node.
type Pod struct {
	KubeletDir string
	UID        string
	Allowed    source.Allowed
	OnRead     Observer // may be nil
	// Sandboxed turns off the refusal of files that are open for writing. gVisor keeps a running
	// container's files open on the node after the container has closed them.
	Sandboxed bool
}

// Snapshot implements [source.Volumes].
func (p Pod) Snapshot(ctx context.Context, read func(source.Reader) error) (time.Time, error) {
	return snapshot{open: p.open, volumes: p.readable, onRead: p.OnRead, sandboxed: p.Sandboxed}.take(ctx, read)
}

// Exists reports whether the pod's directory is under KubeletDir.
func (p Pod) Exists() bool {
	_, err := os.Stat(p.dir())
	return isElement(p.UID) && !isAbsent(err)
}

// Has reports whether the pod has a volume of that type and name.
func (p Pod) Has(volumeType, volume string) bool {
	_, err := os.Stat(p.volumeDir(volumeType, volume))
	return isElement(p.UID) && isElement(volume) && err == nil
}

// LooksEmpty reports whether the pod has an emptyDir of that name that looks empty from the node.
func (p Pod) LooksEmpty(emptyDir string) bool {
	if !p.Has(source.EmptyDir, emptyDir) {
		return false
	}
	root, err := openRoot(p.volumeDir(source.EmptyDir, emptyDir))
	if err != nil {
		return false
	}
	defer root.close()
	names, err := root.names()
	return err == nil && len(names) == 0
}

// readable lists the pod's volumes of the types that may be read.
func (p Pod) readable() (volumes []string) {
	for _, volumeType := range p.readableTypes() {
		entries, _ := os.ReadDir(p.volumeDir(volumeType, ""))
		for _, entry := range entries {
			volumes = append(volumes, entry.Name())
		}
	}
	return volumes
}

func (p Pod) readableTypes() []string {
	if len(p.Allowed.CSIDrivers) == 0 {
		return p.Allowed.Types
	}
	return append(slices.Clone(p.Allowed.Types), source.CSI)
}

func (p Pod) dir() string { return filepath.Join(p.KubeletDir, "pods", p.UID) }

// volumeDir returns a volume's directory, whose path includes the name of the kubelet's plugin for the volume's
// type. See getPodVolumeDir in
// https://github.com/kubernetes/kubernetes/blob/v1.37.2/pkg/kubelet/kubelet_getters.go
func (p Pod) volumeDir(volumeType, volume string) string {
	plugin := strings.ToLower(volumeType)
	switch volumeType {
	case source.EmptyDir:
		plugin = "empty-dir"
	case "downwardAPI":
		plugin = "downward-api"
	}
	return filepath.Join(p.dir(), "volumes", "kubernetes.io~"+plugin, volume)
}

// isElement reports whether s is a single path element. This is the only check of a pod's UID, since a static
// pod's UID is not a UUID.
func isElement(s string) bool {
	switch s {
	case "", ".", "..":
		return false
	}
	return !strings.ContainsAny(s, "/\x00")
}

func (p Pod) open(volume string) (handle, error) {
	if !isElement(p.UID) || !isElement(volume) {
		return handle{}, fault.New(fault.VolumeNotFound, "the pod's UID or the volume's name cannot name a directory")
	}
	for _, volumeType := range p.Allowed.Types {
		if h, err := openRoot(p.volumeDir(volumeType, volume)); !isAbsent(err) {
			return h, err
		}
	}
	if p.Has(source.CSI, volume) {
		return p.openCSI(volume)
	}
	return handle{}, p.notFound(volume)
}

func (p Pod) notFound(volume string) error {
	if !p.Exists() {
		return fault.New(fault.NodeMisconfigured, "%s does not exist", p.dir())
	}
	for _, volumeType := range source.VolumeTypes() {
		if err := p.Allowed.Check(volume, volumeType, ""); err != nil && p.Has(volumeType, volume) {
			return err
		}
	}
	return fault.New(fault.VolumeNotFound, "%s: the pod has no such volume of type %v, or no container mounts it; "+
		"check the name, and mount it in the writer (an edit needs a new pod)", volume, p.readableTypes())
}

// Dirs maps each volume's name to a local directory. The directories' paths are trusted, but their contents are
// not.
type Dirs map[string]string

// Snapshot implements [source.Volumes].
func (d Dirs) Snapshot(ctx context.Context, read func(source.Reader) error) (time.Time, error) {
	volumes := func() []string { return slices.Sorted(maps.Keys(d)) }
	return snapshot{open: d.open, volumes: volumes}.take(ctx, read)
}

func (d Dirs) open(volume string) (handle, error) {
	h, err := openRoot(d[volume])
	if isAbsent(err) {
		err = fault.New(fault.VolumeNotFound, "%s: no such directory", volume)
	}
	return h, err
}

// Read takes a snapshot of one path in a local directory.
func Read(ctx context.Context, dir, path string) (content source.Content, err error) {
	_, err = Dirs{dir: dir}.Snapshot(ctx, func(r source.Reader) (err error) {
		content, err = r.Read(ctx, source.Query{Volume: dir, Path: path})
		return err
	})
	return content, err
}
