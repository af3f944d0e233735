package source

import (
	"context"
	"time"

	"github.com/nri-envfile/nri-envfile/envfile"
)

const (
	// MaxBytes bounds one file, and the files of one directory together.
	MaxBytes = 1 << 20
	// maxTotalBytes bounds all that is read for one container.
	maxTotalBytes = 4 << 20
)

// Volumes gives access to the files of one pod. Package volume implements it.
type Volumes interface {
	// Snapshot calls read, and succeeds only if everything that was read existed at the same moment. If a writer
	// interferes, Snapshot may call read again. lastChange is the newest change time (ctime) of the files, links
	// and listed directories, or zero if there were none.
	Snapshot(ctx context.Context, read func(Reader) error) (lastChange time.Time, err error)
}

// A Reader reads within one snapshot.
type Reader interface {
	// Read returns a file or a directory, whose bytes must not be changed. The error is a
	// [*fault.Error], or the error of ctx.
	Read(ctx context.Context, query Query) (Content, error)
	// Neighbours helps to explain a path that Read did not find. It returns the first missing element of the path,
	// and some other names in the same directory. It returns no names for a dangling link, whose target must not
	// be shown, or if the pod's own users might not be able to list that directory.
	Neighbours(ctx context.Context, volume, path string) (missing string, others []string)
	// VolumesWith also helps to explain such a path. It names some of the pod's allowed volumes that have a
	// non-empty file or directory at that path.
	VolumesWith(ctx context.Context, path string) []string
}

// A Query names a file or a directory to read.
type Query struct {
	Volume string
	Path   string // from the volume's root
	// Only lists the files to read from a directory, each once. If it is empty, all are read. Other files are not
	// opened, and a listed file that is absent is left out. Only is ignored if Path is a file.
	Only []string
}

// Content is the bytes of a file, or the files of a directory except those whose names start with a dot.
type Content struct {
	IsDir bool
	Data  []byte
	Files []envfile.File
	// HasOthers is set for a directory that has files, but none of those in [Query.Only].
	HasOthers bool
}

func (c Content) size() int {
	size := len(c.Data)
	for _, file := range c.Files {
		size += len(file.Data)
	}
	return size
}

// Empty reports whether the content is a file of zero bytes or a directory without files. That means that its
// writer has failed or has not finished.
func (c Content) Empty() bool { return len(c.Data) == 0 && len(c.Files) == 0 && !c.HasOthers }
