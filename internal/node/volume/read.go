package volume

import (
	"context"
	"errors"
	"hash/maphash"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nri-envfile/nri-envfile/envfile"
	"github.com/nri-envfile/nri-envfile/internal/rules/fault"
	"github.com/nri-envfile/nri-envfile/internal/rules/source"
)

const (
	maxEntries = 1024
	// These are the longest file name and path, in bytes, that a Linux system call accepts.
	maxName = 255
	maxPath = 4095
)

// An Observer is called before each file is read, with the file's VOLUME/PATH and its owner, group and mode.
type Observer func(place string, access Access)

// Read implements [source.Reader].
func (s *snapshot) Read(ctx context.Context, query source.Query) (source.Content, error) {
	s.queries = append(s.queries, query)
	s.oneFile = false
	root, err := s.root(query.Volume)
	if err != nil {
		return source.Content{}, explain(query.Volume, err)
	}
	r := reader{snapshot: s, place: fault.Clip(path.Join(query.Volume, query.Path)), bytesLeft: source.MaxBytes}
	content, err := r.read(ctx, root, query)
	s.oneFile = len(s.queries) == 1 && err == nil && !content.IsDir
	if err != nil {
		return source.Content{}, explain(r.place, err)
	}
	return content, nil
}

// A reader reads one source of a snapshot.
type reader struct {
	*snapshot
	place     string
	bytesLeft int64
}

func (r *reader) read(ctx context.Context, root *node, query source.Query) (source.Content, error) {
	if len(query.Path) > maxPath {
		return source.Content{}, errTooLong
	}
	n, err := r.walk(ctx, root, query.Path)
	if isAbsent(err) && strings.ContainsAny(query.Path, "*?[{") {
		err = errPattern
	}
	if err != nil {
		return source.Content{}, err
	}
	defer n.close()
	key := strings.Join(append([]string{n.volume, n.path}, query.Only...), "\x00")
	content, known := r.answers[key]
	switch {
	case known:
	case n.kind == unix.S_IFDIR:
		content, err = r.directory(ctx, n, query.Only)
	default:
		content.Data, err = r.file(n, r.place)
	}
	if err == nil {
		r.answers[key] = content
	}
	return content, err
}

func (r *reader) file(n *node, place string) ([]byte, error) {
	switch {
	case n.kind != unix.S_IFREG:
		return nil, errSpecial
	case n.size > r.bytesLeft:
		err := overLimit("%d MiB for a file or directory; have the app read large data from the volume", source.MaxBytes>>20)
		return nil, explain(r.place, err)
	}
	r.bytesLeft -= n.size
	r.begin(n, place)
	if r.statOnly {
		return nil, nil
	}
	data, err := n.bytes(!r.sandboxed)
	if err != nil {
		return nil, err
	}
	return data, r.record(r.contents, n, maphash.Bytes(r.seed, data))
}

func (r *reader) begin(n *node, place string) {
	r.noteChange(n)
	if r.onRead != nil {
		r.onRead(place, n.access)
	}
}

// directory reads the files that only names, and skips those that do not exist. If only is empty, it reads all
// the directory's files, sorted by name.
func (r *reader) directory(ctx context.Context, dir *node, only []string) (content source.Content, err error) {
	content.IsDir = true
	names := only
	if len(only) == 0 {
		if names, err = r.list(dir); err != nil {
			return content, err
		}
	}
	for _, name := range names {
		if !isVisible(name) {
			continue
		}
		place := r.place + "/" + name
		if envfile.CheckName(name) != nil { // The name may be a secret value by mistake, so messages do not show it.
			place = r.place + "/<invalid name>"
		}
		data, err := r.entry(ctx, dir, name, place)
		switch {
		case errors.Is(err, unix.ENOENT) && len(only) > 0:
			continue
		case isAbsent(err): // The directory exists, so even an optional source must be refused.
			return content, explain(place, errDangling)
		case err != nil:
			return content, explain(place, err)
		}
		content.Files = append(content.Files, envfile.File{Name: name, Data: data})
	}
	if len(only) > 0 && len(content.Files) == 0 {
		names, err = dir.names()
		content.HasOthers = slices.ContainsFunc(names, isVisible)
	}
	return content, err
}

// list returns a directory's names, and records them together with the directory's own times. The times are
// needed because a long listing takes several system calls, and can miss a file that is replaced between two of
// them.
func (r *reader) list(dir *node) ([]string, error) {
	r.begin(dir, r.place)
	names, err := dir.names()
	switch {
	case err != nil:
		return nil, err
	case len(names) > maxEntries:
		return nil, overLimit("%s entries in a directory; write one JSON file", fault.Grouped(maxEntries))
	}
	hash := maphash.Comparable(r.seed, dir.status) + maphash.String(r.seed, strings.Join(names, "/"))
	return names, r.record(r.contents, dir, hash)
}

func (r *reader) entry(ctx context.Context, dir *node, name, place string) ([]byte, error) {
	n, err := r.walk(ctx, dir, name)
	if err != nil {
		return nil, err
	}
	defer n.close()
	if n.kind == unix.S_IFDIR {
		return nil, errDirectory
	}
	return r.file(n, place)
}

// isVisible reports whether a file of this name counts as a variable of its directory.
func isVisible(name string) bool { return isElement(name) && name[0] != '.' && len(name) <= maxName }
