package volume

import (
	"context"
	"fmt"
	"hash/fnv"

	"golang.org/x/sys/unix"
)

// A Fingerprint is a hash of what stat shows of some files. It is for comparing within one process.
type Fingerprint uint64

// Fingerprint visits all that Read would visit for the requests, under the same limits, but reads no
// file's content. Call it on a new snapshot, in place of Read and Verify. The error is that of ctx: a
// request that Read would refuse has a fingerprint too.
//
// The result differs after any change that could alter what Read returns, and not after a change to
// other files. The kernel's clock is coarse, so a second write soon after a first may leave the same
// times. For that reason the fingerprint of a file changes once more, a moment after its last write.
func (s *Snapshot) Fingerprint(ctx context.Context, requests []Request) (Fingerprint, error) {
	s.statOnly = true
	hash := fnv.New64a()
	for _, request := range requests {
		content, err := s.Read(ctx, request)
		fmt.Fprintln(hash, content.HasOthers, err)
	}
	for _, n := range s.found {
		fmt.Fprintln(hash, n.name, n.device, n.inode, n.kind, n.access, n.target)
		// A directory's times change with any entry, and the entries that matter are nodes themselves.
		if n.kind != unix.S_IFDIR {
			fmt.Fprintln(hash, n.size, n.modified, n.changed, s.isFresh(n.status))
		}
	}
	return Fingerprint(hash.Sum64()), ctx.Err()
}
