//go:build !linux

package volume

import "golang.org/x/sys/unix"

// This file serves check, convert and explain, which read the user's own files. The plugin runs only on Linux.

const rootFlags = readFlags | unix.O_DIRECTORY

// find returns what is at a path beneath a directory. Only a regular file or a directory gets a descriptor.
func (h *handle) find(path string) (found handle, err error) {
	var stat unix.Stat_t
	err = unix.Fstatat(h.fd, path, &stat, unix.AT_SYMLINK_NOFOLLOW)
	found = handle{-1, statusOf(&stat)}
	switch found.kind {
	case unix.S_IFLNK:
		found.target, err = readLink(h.fd, path)
	case unix.S_IFREG, unix.S_IFDIR:
		found, err = newHandle(func() (int, error) { return unix.Openat(h.fd, path, readFlags|unix.O_NOFOLLOW, 0) })
		err = denied(err, "it", statusOf(&stat).access)
	}
	return found, err
}

// open returns another descriptor of the file or directory. The two share an offset, which is safe because
// each handle is read only once.
func (h *handle) open() (int, error) { return unix.Dup(h.fd) }

func takeLease(int) error { return unix.ENOTSUP }

func (*handle) onTmpfs() (bool, error) { return false, nil }
