package volume

import (
	"context"
	"hash/maphash"
	"time"

	"github.com/nri-envfile/nri-envfile/internal/rules/fault"
	"github.com/nri-envfile/nri-envfile/internal/rules/source"
)

const (
	// The node waits during a snapshot, so one that a writer has disturbed is taken again only a few
	// times, and only if the attempts are quick.
	maxAttempts, latestAttempt = 3, 30 * time.Millisecond
	// maxPaths bounds a snapshot's memory. It leaves room for a full directory in each of a container's sources.
	maxPaths = 40000
	// coarsestTick is longer than a step of any clock that files are stamped with. Some file systems
	// keep whole seconds, and before Linux 6.13 all use the scheduler's tick.
	coarsestTick = 1100 * time.Millisecond
)

// A snapshot never mixes old and new files. It reads everything twice, and fails as soon as a path
// has another status, target or content than it had earlier in either pass. Content counts because
// inode numbers are reused and times are coarse. Times count because they show a change that was undone.
type snapshot struct {
	open      func(volume string) (handle, error)
	volumes   func() []string // lists what open may be given; only VolumesWith needs it
	onRead    Observer        // may be nil
	sandboxed bool            // see [Pod.Sandboxed]
	statOnly  bool            // files are found, and not read

	roots      map[string]*node
	seed       maphash.Seed
	statuses   map[uint64]uint64 // hashes, by the hash of a volume and a path
	contents   map[uint64]uint64 // likewise
	queries    []source.Query
	answers    map[string]source.Content // of this pass, so that a source with many names is read once
	lastChange time.Time
	// oneFile says that all that was asked for is a single file. That is read whole, and there is nothing
	// to mix it with, so a writer that renames a new one over it meanwhile causes no refusal.
	oneFile bool
}

func (s snapshot) start(seed maphash.Seed) *snapshot {
	s.seed, s.roots, s.statuses, s.contents, s.answers = seed, map[string]*node{}, map[uint64]uint64{}, map[uint64]uint64{}, map[string]source.Content{}
	return &s
}

func (s *snapshot) close() {
	for _, root := range s.roots {
		root.close()
	}
}

// take implements [source.Volumes].
func (s snapshot) take(ctx context.Context, read func(source.Reader) error) (time.Time, error) {
	began := time.Now()
	for attempt := 1; ; attempt++ {
		pass := s.start(maphash.MakeSeed())
		err := pass.readTwice(ctx, read)
		if !Changed(err) || attempt == maxAttempts || time.Since(began) > latestAttempt {
			return pass.lastChange, err
		}
	}
}

// readTwice also repeats a read that has failed, since a change can make a file or a key seem to be missing.
func (s *snapshot) readTwice(ctx context.Context, read func(source.Reader) error) error {
	defer s.close()
	refusal := read(s)
	if Changed(refusal) || s.oneFile {
		return refusal
	}
	s.onRead = nil
	clear(s.answers)
	for _, query := range s.queries {
		if _, err := s.Read(ctx, query); Changed(err) || refusal == nil && err != nil && !fault.Is(err, fault.FileNotFound) {
			return err
		}
	}
	return refusal
}

// record notes the hash of what a path has, and fails if it had something else before.
func (s *snapshot) record(hashes map[uint64]uint64, n *node, hash uint64) error {
	key := maphash.Comparable(s.seed, [...]string{n.volume, n.path})
	switch earlier, found := hashes[key]; {
	case found && earlier != hash:
		return errChanged
	case !found && len(hashes) == maxPaths:
		return overLimit("%s files, directories and links for a container; name fewer, or write one JSON file", fault.Grouped(maxPaths))
	}
	hashes[key] = hash
	return nil
}

// noteChange keeps the newest change time. Unlike the modification time, it shows when a file was
// moved into place or a link was swapped, and no tenant can set it.
func (s *snapshot) noteChange(n *node) {
	if changed := time.Unix(0, n.changed); changed.After(s.lastChange) {
		s.lastChange = changed
	}
}

// Fingerprint returns a hash that differs after any change that could alter the answer to a query.
// It reads no file's content. To miss no change, take it before the snapshot that it stands for.
//
// A second write soon after a first may leave the same times, so the hash changes once more, a moment
// after the last write. The error is that of ctx: a query that would be refused has a hash too.
func (p Pod) Fingerprint(ctx context.Context, seed maphash.Seed, queries []source.Query) (sum uint64, _ error) {
	s, began := snapshot{open: p.open, statOnly: true}.start(seed), time.Now()
	defer s.close()
	for _, query := range queries {
		content, _ := s.Read(ctx, query)
		sum += maphash.Comparable(seed, content.HasOthers)
	}
	for _, hashes := range []map[uint64]uint64{s.statuses, s.contents} {
		for key, hash := range hashes {
			sum += maphash.Comparable(seed, [...]uint64{key, hash})
		}
	}
	return sum + maphash.Comparable(seed, began.Sub(s.lastChange) < coarsestTick), ctx.Err()
}
