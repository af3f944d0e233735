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

// A status is what stat tells of a file. The times are in nanoseconds.
type status struct {
	device, inode           uint64
	size, modified, changed int64
	kind                    uint32 // one of unix.S_IFMT
	access                  Access
}

func statusOf(stat *unix.Stat_t) status {
	mode := uint32(stat.Mode)  //nolint:unconvert // The types differ between platforms.
	device := uint64(stat.Dev) //nolint:unconvert // Likewise.
	return status{
		device, stat.Ino, stat.Size, stat.Mtim.Nano(), stat.Ctim.Nano(), mode & unix.S_IFMT,
		Access{stat.Uid, stat.Gid, fs.FileMode(mode).Perm()},
	}
}

func (s status) sameInode(t status) bool {
	return s.device == t.device && s.inode == t.inode && s.kind == t.kind
}

func fstat(fd int) (status, error) {
	var stat unix.Stat_t
	_, err := restarted(func() (int, error) { return 0, unix.Fstat(fd, &stat) })
	return statusOf(&stat), err
}

// statusAt describes a directory's entry, and follows no link.
func (h handle) statusAt(name string) (status, error) {
	var stat unix.Stat_t
	_, err := restarted(func() (int, error) { return 0, unix.Fstatat(h.fd, name, &stat, unix.AT_SYMLINK_NOFOLLOW) })
	return statusOf(&stat), err
}

// withStatus returns the handle and status of a descriptor, or closes it and fails.
func withStatus(fd int) (handle, status, error) {
	found, err := fstat(fd)
	if err != nil {
		unix.Close(fd)
	}
	return handle{fd: fd}, found, err
}

// openRoot opens a trusted path.
func openRoot(dir string) (handle, status, error) {
	fd, err := restarted(func() (int, error) { return unix.Open(dir, rootFlags, 0) })
	if err != nil {
		return handle{}, status{}, err
	}
	return withStatus(fd)
}

func (h handle) close() { unix.Close(h.fd) }

// bytes reads a regular file, which must not have been written to since it had the status. With
// mustBeClosed, no process may have it open for writing either.
func (h handle) bytes(before status, mustBeClosed bool) ([]byte, error) {
	fd, err := h.open()
	if err != nil {
		return nil, denied(err, before.access)
	}
	defer unix.Close(fd)
	data := make([]byte, before.size)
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
	// This comes between the read and the last stat, so a writer that has just closed shows in that.
	if mustBeClosed && errors.Is(tryLease(fd), errWriting) {
		return nil, errWriting
	}
	// Not the change time: a rename over the file moves that, and leaves these bytes whole.
	after, err := fstat(fd)
	if err == nil && (after.size != before.size || after.modified != before.modified) {
		err = errChanged
	}
	return data, err
}

// CheckLeases returns why it cannot be told whether files beside this trusted one are open for writing.
func CheckLeases(path string) error {
	fd, err := restarted(func() (int, error) { return unix.Open(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0) })
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	if err := tryLease(fd); !errors.Is(err, errWriting) {
		return err
	}
	return nil
}

// names lists a directory in order. It stops once it is over maxEntries.
func (h handle) names(access Access) ([]string, error) {
	fd, err := h.open()
	if err != nil {
		return nil, denied(err, access)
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
