package volume

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/nri-envfile/nri-envfile/envfile"
	"github.com/nri-envfile/nri-envfile/internal/fault"
)

const (
	// MaxBytes bounds one file, and the files of one directory together.
	MaxBytes   = 1 << 20
	maxEntries = 1024
)

// An Observer is told of each file that is read: its VOLUME/PATH, and its owner, group and mode.
type Observer func(place string, access Access)

// A Dir is the root of a volume. Path is trusted; all beneath it is not.
type Dir struct {
	Path   string
	Name   string   // stands for Path in messages
	OnRead Observer // may be nil
}

// Read returns the file or directory at a relative path. budget is how many bytes the container may
// still read. The error is a [*fault.Error], or that of ctx.
func (d Dir) Read(ctx context.Context, name string, budget int) (Content, error) {
	root, err := openRoot(d.Path)
	if isAbsent(err) {
		return Content{}, fault.New(fault.VolumeNotFound, "%s: no such directory", d.Name)
	} else if err != nil {
		return Content{}, explain(d.Name, err)
	}
	defer root.close()

	r := reader{root: root, onRead: d.OnRead, own: MaxBytes, budget: budget, source: fault.Clip(path.Join(d.Name, name))}
	var content Content
	err = r.with(ctx, name, r.source, func(file *os.File, info fs.FileInfo) (err error) {
		if content.IsDir = info.IsDir(); content.IsDir {
			if content.Files, err = r.entries(ctx, file, name); err == nil {
				err = r.stillLeadsTo(ctx, name, info)
			}
		} else {
			content.Data, err = r.bytes(file, info)
		}
		return err
	})
	if err != nil {
		return Content{}, err
	}
	return content, nil
}

// A reader reads one source.
type reader struct {
	root        root
	onRead      Observer
	source      string
	own, budget int // bytes left to this source, and to the container
}

// with opens a regular file or a directory, calls read, and checks that it did not change meanwhile.
func (r *reader) with(ctx context.Context, name, place string, read func(*os.File, fs.FileInfo) error) error {
	file, before, err := r.root.open(ctx, name)
	if err != nil {
		return explain(place, err)
	}
	defer file.Close()
	if r.onRead != nil {
		r.onRead(place, accessOf(before))
	}
	if err := read(file, before); err != nil {
		return explain(place, err)
	}
	// Not the change time: a rename over the file moves that, and leaves these bytes whole.
	after, err := file.Stat()
	if err == nil && (after.Size() != before.Size() || !after.ModTime().Equal(before.ModTime())) {
		err = errChanged
	}
	return explain(place, err)
}

func (r *reader) bytes(file *os.File, info fs.FileInfo) ([]byte, error) {
	switch size := info.Size(); {
	case size > int64(r.own):
		return nil, fault.New(fault.TooLarge, "%s: over the limit of 1 MiB for a file or directory; have the app read large data from the volume", r.source)
	case size > int64(r.budget):
		return nil, fault.New(fault.TooLarge, "%s: over the limit of 4 MiB read for a container; name fewer or smaller files", r.source)
	}
	data := make([]byte, info.Size())
	r.own -= len(data)
	r.budget -= len(data)
	_, err := io.ReadFull(file, data)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = errChanged
	}
	return data, err
}

// entries reads a directory's files in the order of their names. Each is opened from the volume's
// root, so that links such as a Secret's, through ..data, work.
func (r *reader) entries(ctx context.Context, dir *os.File, dirName string) ([]envfile.File, error) {
	names, err := dir.Readdirnames(maxEntries + 1)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if len(names) > maxEntries {
		return nil, fault.New(fault.TooLarge, "%s: over the limit of 1,024 entries in a directory; write one JSON file", r.source)
	}
	names = slices.DeleteFunc(names, func(name string) bool { return strings.HasPrefix(name, ".") })
	slices.Sort(names)
	files := make([]envfile.File, len(names))
	for i, name := range names {
		files[i].Name = name
		if files[i].Data, err = r.entry(ctx, dirName, name); err != nil {
			return nil, err
		}
	}
	return files, nil
}

// stillLeadsTo catches a link that was turned to another directory between two of the entries, which
// would mix old values with new ones.
func (r *reader) stillLeadsTo(ctx context.Context, name string, dir fs.FileInfo) error {
	file, now, err := r.root.open(ctx, name)
	if err == nil {
		file.Close()
	}
	if isAbsent(err) || err == nil && !os.SameFile(dir, now) {
		return errChanged
	}
	return err
}

func (r *reader) entry(ctx context.Context, dirName, name string) (data []byte, err error) {
	place := r.source + "/" + name
	if envfile.CheckName(name) != nil {
		place = r.source + "/<invalid name>"
	}
	err = r.with(ctx, dirName+"/"+name, place, func(file *os.File, info fs.FileInfo) (err error) {
		if info.IsDir() {
			return fault.New(fault.ParseError, `%s: a directory cannot be a variable; move it, or start its name with "."`, place)
		}
		data, err = r.bytes(file, info)
		return err
	})
	if fault.Is(err, fault.FileNotFound) { // The source is there, so this is not for optional to forgive.
		err = fault.New(fault.UnsafeFile, "%s: a link to nothing, or a file removed while the directory was read; remove the link, or finish writing first", place)
	}
	return data, err
}
