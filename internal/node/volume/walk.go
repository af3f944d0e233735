package volume

import (
	"context"
	"errors"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nri-envfile/nri-envfile/internal/rules/fault"
)

// walk returns what a path leads to from a directory. links is how many links are being followed.
//
// It follows links itself, for two reasons. The kernel would read a link anew for each path through
// it. And under fs.protected_symlinks it would refuse, even to root, a link that another user made
// in a sticky directory, which a memory emptyDir is.
func (t *tree) walk(ctx context.Context, from *node, path string, links int) (*node, error) {
	if strings.HasPrefix(path, "/") {
		return nil, errEscapes
	}
	at := from
	for name := range strings.SplitSeq(path, "/") {
		next, err := t.step(ctx, at, name, links)
		if err != nil {
			return nil, err
		}
		at = next
	}
	return at, nil
}

// step takes one name of a path. The kernel never sees "..", which is the directory that the walk
// came from, wherever a writer has moved this one.
func (t *tree) step(ctx context.Context, at *node, name string, links int) (*node, error) {
	switch {
	case at.kind != unix.S_IFDIR:
		return nil, unix.ENOTDIR
	case name == "" || name == ".":
		return at, nil
	case name == ".." && at.dir == nil:
		return nil, errEscapes
	case name == "..":
		return at.dir, nil
	}
	n, err := t.lookup(ctx, entry{at, name})
	if err != nil {
		return nil, err
	}
	return t.follow(ctx, n, links)
}

// follow returns where a link ends, and any other node as it is.
func (t *tree) follow(ctx context.Context, n *node, links int) (*node, error) {
	switch {
	case n.kind != unix.S_IFLNK:
		return n, nil
	case n.end != nil:
		return n.end, nil
	case links >= maxLinks:
		return nil, errLoops
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	end, err := t.walk(ctx, n.dir, n.target, links+1)
	n.end = end
	return end, err
}

// loadLink reads the target of a link, and closes its handle.
func (t *tree) loadLink(n *node, h handle) (err error) {
	defer h.close()
	n.target, err = h.target()
	n.loaded = true
	t.linkBytes += len(n.target)
	if t.linkBytes > maxLinkBytes {
		return overLimit("%d MiB of links for a container; link straight to the files", maxLinkBytes>>20)
	}
	return err
}

// An entry is a name in a directory. A volume's root has no directory, and the volume's name.
type entry struct {
	dir  *node
	name string
}

// A node is what an entry was when a snapshot first looked at it.
type node struct {
	entry
	status
	handle handle // valid while held
	depth  int32
	held   bool
	loaded bool // target, data or names was read

	target string   // of a link
	end    *node    // where a link leads, once it was followed
	data   []byte   // of a file
	names  []string // of a directory
}

// A tree is the part of a pod's volumes that a snapshot has seen. It asks the kernel about each
// entry once. So all paths through a link see one target, however often the link is swapped, and
// many paths to one file cost one read.
type tree struct {
	nodes  map[entry]*node // nil for an entry that is absent
	found  []*node         // in the order of discovery: a link stands before what it leads to
	absent []entry
	held   []*node // the most recently used is last; roots are always held, and not listed

	lookups, linkBytes int
}

func (t *tree) addRoot(volume string, h handle, found status) *node {
	root := &node{entry: entry{name: volume}, status: found, handle: h, held: true}
	t.found = append(t.found, root)
	return root
}

// lookup returns the node of an entry, and follows no link.
func (t *tree) lookup(ctx context.Context, e entry) (*node, error) {
	n, known := t.nodes[e]
	switch {
	case known && n == nil:
		return nil, unix.ENOENT
	case known:
		return n, nil
	case e.dir.depth >= maxDepth:
		return nil, overLimit("%s directories in one another; move the file up", fault.Grouped(maxDepth))
	}
	h, found, err := t.find(ctx, e)
	if isAbsent(err) {
		t.nodes[e], t.absent = nil, append(t.absent, e)
	}
	if err != nil {
		return nil, err
	}
	n = &node{entry: e, status: found, depth: e.dir.depth + 1}
	if n.kind == unix.S_IFLNK {
		err = t.loadLink(n, h)
	} else {
		t.hold(n, h)
	}
	if err != nil {
		return nil, err
	}
	t.nodes[e], t.found = n, append(t.found, n)
	return n, nil
}

// find asks the kernel for an entry.
func (t *tree) find(ctx context.Context, e entry) (handle, status, error) {
	dir, err := t.handleOf(ctx, e.dir)
	if err != nil {
		return handle{}, status{}, err
	}
	t.lookups++
	if t.lookups > maxLookups {
		return handle{}, status{}, overLimit("%s files, directories and links for a container; name fewer, or write one JSON file", fault.Grouped(maxLookups))
	}
	h, found, err := dir.find(e.name)
	switch {
	case errors.Is(err, unix.EXDEV):
		err = errEscapes
	case errors.Is(err, unix.ENAMETOOLONG):
		err = errTooLong()
	case errors.Is(err, unix.EACCES):
		err = &deniedError{parent: true, access: e.dir.access}
	}
	return h, found, err
}

// handleOf returns the handle of a node, which is valid until the tree is next used. One that was
// let go is found again, and must be of the same inode.
func (t *tree) handleOf(ctx context.Context, n *node) (handle, error) {
	if err := ctx.Err(); err != nil {
		return handle{}, err
	}
	if n.held {
		t.touch(n)
		return n.handle, nil
	}
	h, now, err := t.find(ctx, n.entry)
	switch {
	case isAbsent(err):
		return handle{}, errChanged
	case err != nil:
		return handle{}, err
	case !now.sameInode(n.status):
		h.close()
		return handle{}, errChanged
	}
	t.hold(n, h)
	return h, nil
}

func (t *tree) hold(n *node, h handle) {
	if len(t.held) == maxHeld {
		t.release(t.held[0])
	}
	n.handle, n.held, t.held = h, true, append(t.held, n)
}

func (t *tree) touch(n *node) {
	if i := slices.Index(t.held, n); i >= 0 {
		t.held = append(slices.Delete(t.held, i, i+1), n)
	}
}

func (t *tree) release(n *node) {
	if n.held {
		n.handle.close()
		n.held, t.held = false, slices.DeleteFunc(t.held, func(other *node) bool { return other == n })
	}
}
