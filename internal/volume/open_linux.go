package volume

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// maxLinks is the kernel's own limit for one lookup.
const maxLinks = 40

// A root is a descriptor of a volume's directory. os.Root will not do: it crosses mounts, and opens
// a device before its type can be seen.
type root int

func openRoot(dir string) (root, error) {
	fd, err := restarted(func() (int, error) { return unix.Open(dir, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0) })
	return root(fd), err
}

func (r root) close() { unix.Close(int(r)) }

// open opens a regular file or a directory for reading.
func (r root) open(ctx context.Context, name string) (*os.File, fs.FileInfo, error) {
	handle, stat, err := r.follow(ctx, name)
	if err != nil {
		return nil, nil, err
	}
	defer unix.Close(handle)
	if kind := stat.Mode & unix.S_IFMT; kind != unix.S_IFREG && kind != unix.S_IFDIR {
		return nil, nil, errSpecial
	}
	// Going through the handle opens the very inode that was checked, whatever its name leads to by
	// now. O_NONBLOCK makes a lease an error in place of a wait.
	fd, err := restarted(func() (int, error) {
		return unix.Open("/proc/self/fd/"+strconv.Itoa(handle), unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	})
	switch {
	case errors.Is(err, unix.EWOULDBLOCK):
		return nil, nil, errLeased
	case errors.Is(err, fs.ErrPermission):
		return nil, nil, &deniedError{access: accessOfStat(&stat)}
	case errors.Is(err, unix.ENOENT): // /proc is not mounted, which must not pass for a missing file.
		return nil, nil, unix.EBADF
	case err != nil:
		return nil, nil, err
	}
	file := os.NewFile(uintptr(fd), "")
	info, err := file.Stat()
	if err != nil {
		file.Close()
		return nil, nil, err
	}
	return file, info, nil
}

// follow returns a handle, which grants no I/O, on what name leads to.
//
// It follows a final link itself, by asking the kernel again for the link's directory and target.
// Under fs.protected_symlinks the kernel would refuse, even to root, a link that another user made
// in a sticky directory, and a memory emptyDir is one.
func (r root) follow(ctx context.Context, name string) (int, unix.Stat_t, error) {
	for range maxLinks {
		if err := ctx.Err(); err != nil {
			return -1, unix.Stat_t{}, err
		}
		handle, stat, err := r.lookup(name)
		switch {
		case errors.Is(err, unix.EAGAIN): // A rename anywhere on the node raced with a "..".
			continue
		case errors.Is(err, unix.EXDEV):
			return -1, stat, errEscapes
		case errors.Is(err, unix.ELOOP), errors.Is(err, unix.ENAMETOOLONG):
			return -1, stat, errLoops
		case errors.Is(err, unix.EACCES):
			return -1, stat, r.closedParent(name)
		case err != nil || stat.Mode&unix.S_IFMT != unix.S_IFLNK:
			return handle, stat, err
		}
		target, err := readLink(handle)
		unix.Close(handle)
		if err != nil {
			return -1, stat, err
		}
		if strings.HasPrefix(target, "/") {
			return -1, stat, errEscapes
		}
		dir, _ := path.Split(name)
		name = dir + target // Not cleaned: only the kernel knows what a ".." after a link means.
	}
	return -1, unix.Stat_t{}, errLoops
}

// lookup resolves name in the kernel, beneath the root and on its mount, up to a final link.
func (r root) lookup(name string) (handle int, stat unix.Stat_t, err error) {
	handle, err = restarted(func() (int, error) {
		return unix.Openat2(int(r), name, &unix.OpenHow{
			Flags:   unix.O_PATH | unix.O_NOFOLLOW | unix.O_CLOEXEC,
			Resolve: unix.RESOLVE_BENEATH | unix.RESOLVE_NO_XDEV | unix.RESOLVE_NO_MAGICLINKS,
		})
	})
	if err != nil {
		return -1, stat, err
	}
	if err := unix.Fstat(handle, &stat); err != nil {
		unix.Close(handle)
		return -1, stat, err
	}
	return handle, stat, nil
}

// closedParent describes the deepest directory above name that can be reached, which is the one
// that could not be entered.
func (r root) closedParent(name string) error {
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		if handle, stat, err := r.lookup(dir); err == nil {
			unix.Close(handle)
			return &deniedError{parent: true, access: accessOfStat(&stat)}
		}
	}
	var stat unix.Stat_t
	if err := unix.Fstat(int(r), &stat); err != nil {
		return err
	}
	return &deniedError{parent: true, access: accessOfStat(&stat)}
}

func readLink(handle int) (string, error) {
	var target [unix.PathMax]byte
	n, err := restarted(func() (int, error) { return unix.Readlinkat(handle, "", target[:]) })
	return string(target[:max(n, 0)]), err
}

func accessOfStat(stat *unix.Stat_t) Access {
	return Access{stat.Uid, stat.Gid, fs.FileMode(stat.Mode).Perm()}
}

// restarted repeats a system call that a signal interrupted.
func restarted(call func() (int, error)) (int, error) {
	for {
		if n, err := call(); !errors.Is(err, unix.EINTR) {
			return n, err
		}
	}
}
