//go:build !linux

package volume

import "golang.org/x/sys/unix"

// A handle here serves check, convert and explain, which read the user's own files. The plugin runs
// only on Linux.
type handle struct {
	fd   int // -1 unless it is a regular file or a directory
	link string
}

const rootFlags = unix.O_RDONLY | unix.O_DIRECTORY | unix.O_CLOEXEC

// find returns the entry of a directory, and follows no link.
func (h handle) find(name string) (handle, status, error) {
	found, err := h.statusAt(name)
	switch {
	case err != nil:
		return handle{}, found, err
	case found.kind == unix.S_IFLNK:
		link, err := readLink(h.fd, name)
		return handle{-1, link}, found, err
	case found.kind != unix.S_IFREG && found.kind != unix.S_IFDIR:
		return handle{fd: -1}, found, nil
	}
	fd, err := restarted(func() (int, error) {
		return unix.Openat(h.fd, name, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	})
	if err != nil {
		return handle{}, found, denied(err, found.access)
	}
	return withStatus(fd)
}

// target returns the text of a link.
func (h handle) target() (string, error) { return h.link, nil }

// open returns another descriptor of the file or directory, at its start.
func (h handle) open() (int, error) {
	if _, err := unix.Seek(h.fd, 0, unix.SEEK_SET); err != nil {
		return -1, err
	}
	return unix.Dup(h.fd)
}

func tryLease(int) error { return unix.ENOTSUP }

func (handle) onTmpfs() (bool, error) { return false, nil }
