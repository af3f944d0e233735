package volume

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// tick is longer than a step of the clock that the kernel stamps files with.
const tick = 100 * time.Millisecond

// Verify checks that nothing changed while the snapshot was read: each directory, link and file is
// as it was seen, and what was absent still is. If not, the error satisfies [Changed].
//
// Call it after a refusal too, since a change can make a file or a key seem to be missing.
func (s *Snapshot) Verify(ctx context.Context) error {
	if s.reads == 1 && s.filesRead == 1 { // It was read whole, and there is nothing to mix it with.
		return nil
	}
	s.lookups = 0
	// Absent names come first. The files are checked afterwards, which shows that they were unchanged
	// at the moment when those names were found absent.
	for _, e := range s.absent {
		if err := s.stillAbsent(ctx, e); err != nil {
			return explain(e.dir.volume(), err)
		}
	}
	for _, n := range s.found {
		if err := s.stillSame(ctx, n); err != nil {
			return explain(n.volume(), err)
		}
	}
	return nil
}

// Changed reports whether Read or Verify failed because a writer was at work, so that a new
// snapshot may succeed. Such an error is also an UnsafeFile fault, which can be shown as it is.
func Changed(err error) bool { return errors.Is(err, errChanged) }

func (s *Snapshot) stillAbsent(ctx context.Context, e entry) error {
	dir, err := s.handleOf(ctx, e.dir)
	if err != nil {
		return err
	}
	_, err = dir.statusAt(e.name)
	switch {
	case err == nil:
		return errChanged
	case isAbsent(err):
		return nil
	}
	return err
}

// stillSame checks one node. For a directory that a path only passed through it compares the inode
// alone, so that writes to other files in it do no harm. For all that was read it also compares the
// change time, which no tenant can set. That catches a reused inode number, and a file or link that
// was renamed away and back.
func (s *Snapshot) stillSame(ctx context.Context, n *node) error {
	if n.dir == nil && !n.loaded {
		return nil
	}
	now, err := s.statusNow(ctx, n)
	switch {
	case isAbsent(err):
		return errChanged
	case err != nil:
		return err
	case !now.sameInode(n.status), n.loaded && now != n.status:
		return errChanged
	case n.loaded && s.isFresh(n.status):
		return s.reread(ctx, n)
	}
	return nil
}

func (s *Snapshot) statusNow(ctx context.Context, n *node) (status, error) {
	if n.dir == nil {
		return fstat(n.handle.fd)
	}
	dir, err := s.handleOf(ctx, n.dir)
	if err != nil {
		return status{}, err
	}
	return dir.statusAt(n.name)
}

// isFresh reports a change so recent that the next could get the same time, as it can before
// Linux 6.13, or on a file system that keeps whole seconds.
func (s *Snapshot) isFresh(file status) bool {
	step := tick
	if file.changed%int64(time.Second) == 0 {
		step += time.Second
	}
	return s.started.Sub(time.Unix(0, file.changed)) < step
}

// reread compares a node's content with what its name has now.
func (s *Snapshot) reread(ctx context.Context, n *node) error {
	if n.dir != nil {
		s.release(n)
		defer s.release(n)
	}
	h, err := s.handleOf(ctx, n)
	if err != nil {
		return err
	}
	same, err := n.matches(h)
	if err == nil && !same {
		return errChanged
	}
	return err
}

func (n *node) matches(h handle) (bool, error) {
	switch n.kind {
	case unix.S_IFLNK:
		target, err := h.target()
		return target == n.target, err
	case unix.S_IFDIR:
		names, err := h.names(n.access)
		return slices.Equal(names, n.names), err
	}
	data, err := h.bytes(n.status, false) // The first read has shown that it was closed.
	return bytes.Equal(data, n.data), err
}

// volume returns the name of a node's volume. A message must not show the rest of its path, which can
// come from a link's target, and so hold any text of the tenant's.
func (n *node) volume() string {
	for n.dir != nil {
		n = n.dir
	}
	return n.name
}
