package volume

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

// Access is who may read a file.
type Access struct {
	Owner, Group uint32
	Mode         fs.FileMode
}

func (a Access) String() string {
	return fmt.Sprintf("owner %d, group %d, mode %04o", a.Owner, a.Group, a.Mode.Perm())
}

// isPrivate reports whether some user lacks the permission to enter the directory.
func (a Access) isPrivate() bool { return a.Mode&0o111 != 0o111 }

// A handle is a descriptor of a file, with the status that the file had when it was found.
type handle struct {
	fd int
	status
}

// A status holds the results of stat and readlink for a file. The times are in nanoseconds.
type status struct {
	device, inode           uint64
	size, modified, changed int64
	kind                    uint32 // one of unix.S_IFMT
	access                  Access
	target                  string
}

func statusOf(stat *unix.Stat_t) status {
	mode := uint32(stat.Mode)  //nolint:unconvert // The types differ between platforms.
	device := uint64(stat.Dev) //nolint:unconvert // Likewise.
	return status{
		device:   device,
		inode:    stat.Ino,
		size:     stat.Size,
		modified: stat.Mtim.Nano(),
		changed:  stat.Ctim.Nano(),
		kind:     mode & unix.S_IFMT,
		access:   Access{stat.Uid, stat.Gid, fs.FileMode(mode).Perm()},
	}
}

func fstat(fd int) (status, error) {
	var stat unix.Stat_t
	_, err := restarted(func() (int, error) { return 0, unix.Fstat(fd, &stat) })
	return statusOf(&stat), err
}

// newHandle returns the handle of the descriptor that open gives.
func newHandle(open func() (int, error)) (h handle, err error) {
	if h.fd, err = restarted(open); err != nil {
		return handle{fd: -1}, err
	}
	h.status, err = fstat(h.fd)
	if err == nil && h.kind == unix.S_IFLNK {
		h.target, err = readLink(h.fd, "")
	}
	if err != nil {
		h.close()
		return handle{fd: -1}, err
	}
	return h, nil
}

// openRoot opens a directory whose path is trusted.
func openRoot(dir string) (handle, error) {
	return newHandle(func() (int, error) { return unix.Open(dir, rootFlags, 0) })
}

func (h *handle) close() { unix.Close(h.fd) }

// bytes reads a regular file, which must not have been written to since it was found. With
// mustBeClosed, no process may have it open for writing either.
func (h *handle) bytes(mustBeClosed bool) ([]byte, error) {
	fd, err := h.open()
	if err != nil {
		return nil, denied(err, "it", h.access)
	}
	defer unix.Close(fd)
	data := make([]byte, h.size)
	for rest := data; len(rest) > 0; {
		n, err := restarted(func() (int, error) { return unix.Read(fd, rest) })
		if err != nil {
			return nil, err
		}
		if n == 0 {
			return nil, errChanged
		}
		rest = rest[n:]
	}
	// The lease blocks writers until fd is closed. So the stat below sees the size of a finished write.
	if mustBeClosed && errors.Is(takeLease(fd), errWriting) {
		return nil, errWriting
	}
	// The change time is not compared. Renaming another file over this one updates that time, but does not
	// affect the bytes that were read.
	after, err := fstat(fd)
	if err == nil && (after.size != h.size || after.modified != h.modified) {
		err = errChanged
	}
	return data, err
}

// CheckLeases returns an error if this process cannot take a lease on the file, whose path must be trusted.
// Without leases, it cannot tell whether files in the same place are open for writing.
func CheckLeases(path string) error {
	h, err := newHandle(func() (int, error) { return unix.Open(path, readFlags, 0) })
	if err != nil {
		return err
	}
	defer h.close()
	if err := takeLease(h.fd); !errors.Is(err, errWriting) {
		return err
	}
	return nil
}

// readFlags includes O_NONBLOCK, so that open fails instead of waiting if a writer holds a lease.
const readFlags = unix.O_RDONLY | unix.O_NONBLOCK | unix.O_CLOEXEC

// names returns the sorted names in a directory. It reads at most maxEntries+1 of them.
func (h *handle) names() ([]string, error) {
	fd, err := h.open()
	if err != nil {
		return nil, denied(err, "it", h.access)
	}
	dir := os.NewFile(uintptr(fd), "")
	defer dir.Close()
	names, err := dir.Readdirnames(maxEntries + 1)
	switch {
	case isAbsent(err): // The directory was removed.
		return nil, errChanged
	case err != nil && !errors.Is(err, io.EOF):
		return nil, err
	}
	slices.Sort(names)
	return names, nil
}

func readLink(dir int, name string) (string, error) {
	var target [maxPath + 1]byte
	n, err := restarted(func() (int, error) { return unix.Readlinkat(dir, name, target[:]) })
	return string(target[:max(n, 0)]), err
}

// restarted repeats a system call that a signal interrupted.
func restarted(call func() (int, error)) (int, error) {
	for {
		n, err := call()
		if !errors.Is(err, unix.EINTR) {
			return n, err
		}
	}
}
