//go:build !linux

package volume

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"syscall"
)

// A root here serves check, convert and explain, which read the user's own files. The plugin runs
// only on Linux.
type root struct{ dir *os.Root }

func openRoot(dir string) (root, error) {
	opened, err := os.OpenRoot(dir)
	return root{opened}, err
}

func (r root) close() { r.dir.Close() }

// open opens a regular file or a directory for reading.
func (r root) open(ctx context.Context, name string) (*os.File, fs.FileInfo, error) {
	if err := ctx.Err(); err != nil {
		return nil, nil, err
	}
	info, err := r.dir.Stat(name)
	errno, isErrno := errors.AsType[syscall.Errno](err)
	switch {
	case errno == syscall.ELOOP:
		return nil, nil, errLoops
	case err != nil && !isErrno: // os.Root does not export its error for an escape.
		return nil, nil, errEscapes
	case err != nil:
		return nil, nil, err
	case !info.Mode().IsRegular() && !info.IsDir():
		return nil, nil, errSpecial
	}
	file, err := r.dir.Open(name)
	if errors.Is(err, fs.ErrPermission) {
		err = &deniedError{access: accessOf(info)}
	}
	return file, info, err
}
