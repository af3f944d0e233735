package volume

import (
	"context"
	"errors"
	"hash/maphash"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// maxLinks is how many links one path may follow: the kernel's 40 for directories, and as many for the file.
const maxLinks = 80

// A node is a file, a directory or a link that has been found in a volume.
type node struct {
	handle
	volume  string
	path    string // from the volume's root, with no link and no ".." in it
	private bool   // some user may not enter it, or a directory on the way to it
}

// root returns a volume's root directory. The caller must not close it.
func (s *snapshot) root(volume string) (*node, error) {
	if s.roots[volume] == nil {
		h, err := s.open(volume)
		if err != nil {
			return nil, err
		}
		s.roots[volume] = &node{h, volume, ".", h.access.isPrivate()}
	}
	return s.roots[volume], nil
}

// walk resolves the path rest, relative to dir. It does not use dir's descriptor, so dir may already be closed.
// The caller closes the result.
//
// walk follows links itself, so that each link's target is recorded. There is a second reason: a memory
// emptyDir is a sticky directory. With fs.protected_symlinks, the kernel does not follow a link that another
// user made in such a directory, even for root.
func (s *snapshot) walk(ctx context.Context, dir *node, rest string) (*node, error) {
	for links := 0; ctx.Err() == nil; {
		name, after, more := strings.Cut(rest, "/")
		n, err := s.find(dir, name)
		switch {
		case isAbsent(err) && links > 0:
			return nil, errNoTarget
		case err != nil:
			return nil, err
		case n.kind != unix.S_IFLNK && !more:
			return n, nil
		}
		n.close()
		switch {
		case n.kind == unix.S_IFDIR:
			dir = n
			rest = after
		case n.kind != unix.S_IFLNK:
			return nil, errNoTarget
		case path.IsAbs(n.target):
			return nil, errEscapes
		case links == maxLinks:
			return nil, errLoops
		default:
			s.noteChange(n)
			links++
			rest = n.target + rest[len(name):]
		}
	}
	return nil, ctx.Err()
}

// find looks up one path element in dir without following a link. It records the status of the result, or that
// nothing is there. The kernel never sees "..": each lookup gives it the whole cleaned path from the volume's
// root.
func (s *snapshot) find(dir *node, name string) (n *node, err error) {
	n = &node{volume: dir.volume, path: path.Join(dir.path, name)}
	if n.path == ".." {
		return nil, errEscapes
	}
	n.handle, err = s.roots[n.volume].find(n.path)
	switch {
	case errors.Is(err, unix.EXDEV):
		return nil, errEscapes
	case errors.Is(err, unix.ELOOP): // A directory on the way has become a link.
		return nil, errChanged
	case errors.Is(err, unix.ENAMETOOLONG):
		return nil, errTooLong
	case err != nil && !isAbsent(err):
		return nil, denied(err, "a directory above it", dir.access)
	}
	seen := n.status
	if n.kind == unix.S_IFDIR { // A write to an unrelated file in the directory must not count as a change.
		seen.size = 0
		seen.modified = 0
		seen.changed = 0
	}
	if changed := s.record(s.statuses, n, maphash.Comparable(s.seed, seen)); changed != nil {
		if err == nil {
			n.close()
		}
		return nil, changed
	}
	n.private = dir.private || n.access.isPrivate()
	return n, err
}

// Neighbours implements [source.Reader].
func (s *snapshot) Neighbours(ctx context.Context, volume, path string) (missing string, others []string) {
	dir, err := s.root(volume)
	if err == nil {
		dir, err = s.walk(ctx, dir, ".")
	}
	for name := range strings.SplitSeq(path, "/") {
		if err != nil {
			break
		}
		var next *node
		next, err = s.walk(ctx, dir, name)
		const anyoneReads = 0o444
		if errors.Is(err, unix.ENOENT) && !dir.private && dir.access.Mode&anyoneReads == anyoneReads {
			missing = name
			others, _ = dir.names()
		}
		dir.close()
		dir = next
	}
	if err == nil {
		dir.close()
	}
	return missing, others
}

// VolumesWith implements [source.Reader].
func (s *snapshot) VolumesWith(ctx context.Context, path string) (found []string) {
	const maxVolumes = 64 // A pod can have thousands of volumes, and the node waits.
	volumes := s.volumes()
	for _, volume := range volumes[:min(len(volumes), maxVolumes)] {
		// Each volume gets its own snapshot, so that a change in it cannot fail s.
		other := snapshot{open: s.open}.start(s.seed)
		if other.hasContent(ctx, volume, path) {
			found = append(found, volume)
		}
		other.close()
	}
	return found
}

// hasContent reports whether a path leads to a file or a directory that is not empty. It reads no file.
func (s *snapshot) hasContent(ctx context.Context, volume, path string) bool {
	n, err := s.root(volume)
	if err == nil {
		n, err = s.walk(ctx, n, path)
	}
	if err != nil {
		return false
	}
	defer n.close()
	if n.kind != unix.S_IFDIR {
		return n.size > 0
	}
	names, _ := n.names()
	return slices.ContainsFunc(names, isVisible)
}
