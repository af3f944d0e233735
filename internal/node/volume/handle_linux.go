package volume

import (
	"errors"
	"io/fs"
	"strconv"

	"golang.org/x/sys/unix"
)

// With O_PATH a descriptor grants no I/O, so taking one has no effect on a device or a FIFO. os.Root
// will not do: it crosses mounts, and opens a device before its type can be seen.
const rootFlags = unix.O_PATH | unix.O_DIRECTORY | unix.O_CLOEXEC

// find returns what is at a path. The kernel keeps it beneath the directory and on its mount, and
// follows no link. A link at the end of the path is itself the result.
func (h *handle) find(path string) (handle, error) {
	return newHandle(func() (int, error) {
		return unix.Openat2(h.fd, path, &unix.OpenHow{
			Flags:   unix.O_PATH | unix.O_NOFOLLOW | unix.O_CLOEXEC,
			Resolve: unix.RESOLVE_BENEATH | unix.RESOLVE_NO_XDEV | unix.RESOLVE_NO_SYMLINKS,
		})
	})
}

// open opens the very inode that was found, whatever its name leads to by now.
func (h *handle) open() (int, error) {
	fd, err := restarted(func() (int, error) { return unix.Open("/proc/self/fd/"+strconv.Itoa(h.fd), readFlags, 0) })
	switch {
	case errors.Is(err, unix.EWOULDBLOCK):
		return -1, errLeased
	case errors.Is(err, fs.ErrNotExist): // /proc is not mounted, which must not pass for a missing file.
		return -1, unix.EBADF
	}
	return fd, err
}

// takeLease returns errWriting if any process has the file open for writing, which is when the kernel
// refuses a read lease. Any other error means that leases cannot be had: the process neither owns
// the file nor has CAP_LEASE, or the file system has none.
//
// A writer's open waits while the lease is held, so close the file at once. The kernel also sends
// this process SIGIO then, which Go ignores.
func takeLease(fd int) error {
	_, err := unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_RDLCK)
	var system unix.Statfs_t
	if !errors.Is(err, unix.EAGAIN) || unix.Fstatfs(fd, &system) != nil {
		return err
	}
	switch uint32(system.Type) { // These give EAGAIN for any file that their server has not delegated.
	case unix.NFS_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC:
		return errors.ErrUnsupported
	}
	return errWriting
}

func (h *handle) onTmpfs() (bool, error) {
	var system unix.Statfs_t
	err := unix.Fstatfs(h.fd, &system)
	return system.Type == unix.TMPFS_MAGIC, err
}
