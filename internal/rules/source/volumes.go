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
	// Snapshot calls read, and succeeds only if all that it read existed at one time. If a writer
	// interferes, it may call read again. lastChange is the newest change time (ctime) of the files,
	// links and listed directories, or zero if there were none.
	Snapshot(ctx context.Context, read func(Reader) error) (lastChange time.Time, err error)
}

// A Reader reads within one snapshot.
type Reader interface {
	// Read returns a file or a directory, whose bytes must not be changed. The error is a
	// [*fault.Error], or that of ctx.
	Read(ctx context.Context, query Query) (Content, error)
	// Neighbours is for a path that Read did not find. It returns the first name of the path that is
	// missing, and some of the names in its directory. It returns none for a link that leads nowhere,
	// whose target must not be shown, or if the pod's own users might not be able to list that directory.
	Neighbours(ctx context.Context, volume, path string) (missing string, others []string)
	// VolumesWith is for such a path too. It names some of the pod's volumes that may be read, and that
	// have a file or a directory there which is not empty.
	VolumesWith(ctx context.Context, path string) []string
}

// A Query names a file or a directory to read.
type Query struct {
	Volume string
	Path   string // from the volume's root
	// Only names the files that are wanted of a directory, each once, or none for all of them. The
	// others are not opened, and one that is absent is left out. It means nothing for a file.
	Only []string
}

// Content is the bytes of a file, or the files of a directory less those that start with a dot.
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

// Empty reports a file of zero bytes or a directory without files: its writer failed or is not done.
func (c Content) Empty() bool { return len(c.Data) == 0 && len(c.Files) == 0 && !c.HasOthers }
