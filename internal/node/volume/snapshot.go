package volume

import (
	"context"
	"hash/maphash"
	"time"

	"github.com/nri-envfile/nri-envfile/internal/rules/fault"
	"github.com/nri-envfile/nri-envfile/internal/rules/source"
)

const (
	// A snapshot is repeated if the files changed during it. The node waits meanwhile, so there are at most
	// maxAttempts, and no attempt starts later than latestAttempt after the first.
	maxAttempts   = 3
	latestAttempt = 30 * time.Millisecond
	// maxPaths bounds a snapshot's memory. It leaves room for a full directory in each of a container's sources.
	maxPaths = 40000
	// coarsestTick is longer than the resolution of any file timestamp. Some file systems store whole seconds,
	// and before Linux 6.13 all of them use the scheduler's tick.
	coarsestTick = 1100 * time.Millisecond
)

// A snapshot never mixes old and new files. It reads everything twice. It fails as soon as a path's status,
// link target or content differs from what it saw earlier in either pass.
//
// It compares content because inode numbers are reused and timestamps are coarse. It compares timestamps
// because they reveal a change that was undone.
type snapshot struct {
	open      func(volume string) (handle, error)
	volumes   func() []string // lists what open may be given; only VolumesWith needs it
	onRead    Observer        // may be nil
	sandboxed bool            // see [Pod.Sandboxed]
	statOnly  bool            // files are found, and not read

	roots      map[string]*node
	seed       maphash.Seed
	statuses   map[uint64]uint64 // the hash of each status, keyed by the hash of its volume and path
	contents   map[uint64]uint64 // the hash of each content, with the same keys
	queries    []source.Query
	answers    map[string]source.Content // this pass's results, so that a source that is named often is read once
	lastChange time.Time
	// oneFile is true if the only query was for a single file. That file is read in full, and there is no other
	// file to mix it with. So a writer can rename a new file over it meanwhile without causing a refusal.
	oneFile bool
}

// start returns an empty snapshot that has the settings of s.
func (s snapshot) start(seed maphash.Seed) *snapshot {
	s.seed = seed
	s.roots = map[string]*node{}
	s.statuses = map[uint64]uint64{}
	s.contents = map[uint64]uint64{}
	s.answers = map[string]source.Content{}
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

// readTwice calls read, and then repeats its queries to detect a change. It does so even if read failed, since
// a change can make a file or a key seem to be missing.
func (s *snapshot) readTwice(ctx context.Context, read func(source.Reader) error) error {
	defer s.close()
	refusal := read(s)
	if Changed(refusal) || s.oneFile {
		return refusal
	}
	s.onRead = nil
	clear(s.answers)
	for _, query := range s.queries {
		_, err := s.Read(ctx, query)
		if Changed(err) {
			return err
		}
		// If read succeeded although a file is missing, that file is optional.
		if refusal == nil && err != nil && !fault.Is(err, fault.FileNotFound) {
			return err
		}
	}
	return refusal
}

// record stores the hash of a path's status or content. It fails if a different hash was stored for that path
// before.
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

// noteChange keeps the newest change time (ctime). Unlike the modification time, the change time shows when a
// file was moved into place or a link was swapped, and no tenant can set it.
func (s *snapshot) noteChange(n *node) {
	if changed := time.Unix(0, n.changed); changed.After(s.lastChange) {
		s.lastChange = changed
	}
}

// Fingerprint returns a hash that differs after any change that could alter the answer to a query.
// It reads no file's content. To miss no change, call it before taking the corresponding snapshot.
//
// Two writes in quick succession may leave the same timestamps. So the hash changes once more, a moment after
// the last write.
//
// The only error is that of ctx. A query that would be refused also has a hash.
func (p Pod) Fingerprint(ctx context.Context, seed maphash.Seed, queries []source.Query) (sum uint64, _ error) {
	s := snapshot{open: p.open, statOnly: true}.start(seed)
	began := time.Now()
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
	isFresh := began.Sub(s.lastChange) < coarsestTick
	return sum + maphash.Comparable(seed, isFresh), ctx.Err()
}
