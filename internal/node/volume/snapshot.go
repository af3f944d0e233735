package volume

import (
	"context"
	"path"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nri-envfile/nri-envfile/envfile"
	"github.com/nri-envfile/nri-envfile/internal/rules/fault"
)

const (
	// MaxBytes bounds one file, and the files of one directory together.
	MaxBytes = 1 << 20
	// MaxTotalBytes bounds all that is read for one container.
	MaxTotalBytes = 4 << 20

	maxEntries = 1024
	// maxName, maxPath and maxDepth are what one system call of Linux can name.
	maxName  = 255
	maxPath  = 4095
	maxDepth = (maxPath + 1) / 2
	// maxLinks is how deeply links may nest: the kernel's 40 for directories, and as many for the file.
	maxLinks = 80
	// maxLookups and maxLinkBytes bound a snapshot's time and memory. They leave room for a full
	// directory in each of a container's sources.
	maxLookups   = 40000
	maxLinkBytes = 4 << 20
	// maxHeld bounds the descriptors that a snapshot keeps, beside one for each volume.
	maxHeld = 16
)

// A Request names a file or a directory to read.
type Request struct {
	Volume string
	Path   string // from the volume's root
	// Only names the files that are wanted of a directory, or none for all of them. The others are
	// not looked at, and one that is absent is left out. It means nothing for a file.
	Only []string
	// BytesLeft is how many bytes the container may still read, of [MaxTotalBytes].
	BytesLeft int
}

// An Observer is told of each file that is read: its VOLUME/PATH, and its owner, group and mode.
type Observer func(place string, access Access)

// A Snapshot reads the sources of one container so that old and new files are never mixed: call Read
// for each, then Verify, then Close. It is for one goroutine.
type Snapshot struct {
	tree
	open      func(volume string) (handle, status, error)
	onRead    Observer // may be nil
	roots     map[string]*node
	started   time.Time
	sandboxed bool // see [Pod.Sandboxed]
	statOnly  bool // for Fingerprint: files are visited, and not read

	reads, filesRead int // calls of Read, and those that gave a file
}

func newSnapshot(open func(volume string) (handle, status, error)) *Snapshot {
	return &Snapshot{tree: tree{nodes: map[entry]*node{}}, open: open, roots: map[string]*node{}, started: time.Now()}
}

// Read returns a file or a directory. The bytes are shared with other reads, and must not be
// changed. The error is a [*fault.Error], or that of ctx.
func (s *Snapshot) Read(ctx context.Context, request Request) (Content, error) {
	s.reads++
	root, err := s.root(request.Volume)
	if err != nil {
		return Content{}, explain(request.Volume, err)
	}
	r := reader{s, fault.Clip(path.Join(request.Volume, request.Path)), allowance{MaxBytes, int64(request.BytesLeft)}}
	content, err := r.read(ctx, root, request)
	if err != nil {
		return Content{}, explain(r.place, err)
	}
	if !content.IsDir {
		s.filesRead++
	}
	return content, nil
}

func (s *Snapshot) root(volume string) (*node, error) {
	if s.roots[volume] == nil {
		h, found, err := s.open(volume)
		if err != nil {
			return nil, err
		}
		s.roots[volume] = s.addRoot(volume, h, found)
	}
	return s.roots[volume], nil
}

// Neighbours is for a path that Read did not find. It returns the first name of the path that is
// missing, and some of the names in its directory. It returns none for a link that leads nowhere,
// whose target must not be shown, or if the pod's own users might not be able to list that directory.
func (s *Snapshot) Neighbours(ctx context.Context, volume, path string) (missing string, others []string) {
	at, err := s.root(volume)
	for name := range strings.SplitSeq(path, "/") {
		if err != nil {
			break
		}
		dir := at
		at, err = s.step(ctx, dir, name, 0)
		if n, looked := s.nodes[entry{dir, name}]; looked && n == nil && dir.anyoneCanList() {
			if h, err := s.handleOf(ctx, dir); err == nil {
				others, _ = h.names(dir.access)
			}
			return name, others
		}
	}
	return "", nil
}

func (n *node) anyoneCanList() bool {
	const read, search = 0o444, 0o111
	can := n.access.Mode&read == read
	for ; n != nil; n = n.dir {
		can = can && n.access.Mode&search == search
	}
	return can
}

// LastChange returns the latest change time of the files, directories and links that were read, or
// the zero time if there were none. Unlike the modification time, it shows when a file was moved into
// place or a link was swapped.
func (s *Snapshot) LastChange() (last time.Time) {
	for _, n := range s.found {
		if changed := time.Unix(0, n.changed); n.loaded && changed.After(last) {
			last = changed
		}
	}
	return last
}

// Close releases the snapshot's descriptors. What was read stays valid.
func (s *Snapshot) Close() {
	for _, n := range s.found {
		s.release(n)
	}
}

// Content is the bytes of a file, or the files of a directory less those that start with a dot.
type Content struct {
	IsDir bool
	Data  []byte
	Files []envfile.File
	// HasOthers is set for a directory that has files, but none of those in [Request.Only].
	HasOthers bool
}

// Size returns the number of bytes that were read.
func (c Content) Size() int {
	size := len(c.Data)
	for _, file := range c.Files {
		size += len(file.Data)
	}
	return size
}

// Empty reports a file of zero bytes or a directory without files: its writer failed or is not done.
func (c Content) Empty() bool { return len(c.Data) == 0 && len(c.Files) == 0 && !c.HasOthers }

// A reader reads one source of a snapshot.
type reader struct {
	*Snapshot
	place string
	left  allowance
}

func (r *reader) read(ctx context.Context, root *node, request Request) (Content, error) {
	if len(request.Path) > maxPath {
		return Content{}, errTooLong()
	}
	n, err := r.walk(ctx, root, request.Path, 0)
	switch {
	case isAbsent(err) && strings.ContainsAny(request.Path, "*?[{"):
		return Content{}, errPattern
	case err != nil:
		return Content{}, err
	case n.kind != unix.S_IFDIR:
		data, err := r.file(ctx, n, "")
		return Content{Data: data}, err
	case len(request.Only) > 0:
		return r.someFiles(ctx, n, request.Only)
	}
	return r.allFiles(ctx, n)
}

// file reads the source itself, or its entry of that name.
func (r *reader) file(ctx context.Context, n *node, name string) ([]byte, error) {
	defer r.release(n)
	if n.kind != unix.S_IFREG {
		return nil, errSpecial
	}
	if err := r.left.spend(n.size); err != nil {
		return nil, explain(r.place, err)
	}
	if n.loaded || r.statOnly {
		return n.data, nil
	}
	h, err := r.handleOf(ctx, n)
	if err != nil {
		return nil, err
	}
	r.observe(n, name)
	n.data, err = h.bytes(n.status, !r.sandboxed)
	n.loaded = err == nil
	return n.data, err
}

// placeOf names the source's entry, or for "" the source. A name that no variable can have may be
// a value in the wrong place, so it is not shown.
func (r *reader) placeOf(name string) string {
	switch {
	case name == "":
		return r.place
	case envfile.CheckName(name) != nil:
		return r.place + "/<invalid name>"
	}
	return r.place + "/" + name
}

func (r *reader) observe(n *node, name string) {
	if r.onRead != nil {
		r.onRead(r.placeOf(name), n.access)
	}
}

// allFiles reads a directory's files in the order of their names.
func (r *reader) allFiles(ctx context.Context, dir *node) (Content, error) {
	if err := r.list(ctx, dir); err != nil {
		return Content{}, err
	}
	if len(dir.names) > maxEntries {
		return Content{}, overLimit("%s entries in a directory; write one JSON file", fault.Grouped(maxEntries))
	}
	files := make([]envfile.File, 0, len(dir.names))
	for _, name := range dir.names {
		if !isVisible(name) {
			continue
		}
		data, err := r.entryFile(ctx, entry{dir, name})
		if err != nil {
			return Content{}, err
		}
		files = append(files, envfile.File{Name: name, Data: data})
	}
	return Content{IsDir: true, Files: files}, nil
}

func (r *reader) list(ctx context.Context, dir *node) error {
	if dir.loaded {
		return nil
	}
	h, err := r.handleOf(ctx, dir)
	if err != nil {
		return err
	}
	dir.status, err = fstat(h.fd) // Verify must compare with the status from just before the listing.
	if err != nil {
		return err
	}
	r.observe(dir, "")
	dir.names, err = h.names(dir.access)
	dir.loaded = err == nil
	return err
}

// someFiles reads those of the named files that a directory has.
func (r *reader) someFiles(ctx context.Context, dir *node, names []string) (Content, error) {
	content := Content{IsDir: true}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		if !isVisible(name) {
			continue
		}
		_, err := r.lookup(ctx, entry{dir, name})
		if isAbsent(err) {
			continue
		} else if err != nil {
			return Content{}, explain(r.placeOf(name), err)
		}
		data, err := r.entryFile(ctx, entry{dir, name})
		if err != nil {
			return Content{}, err
		}
		content.Files = append(content.Files, envfile.File{Name: name, Data: data})
	}
	if len(content.Files) > 0 {
		return content, nil
	}
	h, err := r.handleOf(ctx, dir)
	if err != nil {
		return Content{}, err
	}
	others, err := h.names(dir.access)
	content.HasOthers = slices.ContainsFunc(others, isVisible)
	return content, err
}

func (r *reader) entryFile(ctx context.Context, e entry) (data []byte, err error) {
	n, err := r.step(ctx, e.dir, e.name, 0)
	switch {
	case isAbsent(err): // The directory exists, so optional must not forgive this.
		err = errDangling
	case err == nil && n.kind == unix.S_IFDIR:
		err = fault.New(fault.ParseError, `%s: a directory cannot be a variable; move it, or start its name with "."`, r.placeOf(e.name))
	case err == nil:
		data, err = r.file(ctx, n, e.name)
	}
	if err != nil {
		return nil, explain(r.placeOf(e.name), err)
	}
	return data, nil
}

// isVisible reports whether a file of this name counts as a variable of its directory.
func isVisible(name string) bool { return isElement(name) && name[0] != '.' && len(name) <= maxName }

// An allowance is how many bytes are left to one source, and to its container.
type allowance struct{ source, container int64 }

func (a *allowance) spend(size int64) error {
	switch {
	case size > a.source:
		return overLimit("%d MiB for a file or directory; have the app read large data from the volume", MaxBytes>>20)
	case size > a.container:
		return overLimit("%d MiB read for a container; name fewer or smaller files", MaxTotalBytes>>20)
	}
	a.source -= size
	a.container -= size
	return nil
}
