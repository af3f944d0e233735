package volume

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"syscall"

	"github.com/nri-envfile/nri-envfile/internal/fault"
)

const errNotDir = syscall.ENOTDIR

// An unsafeError is the cause and the way out of a [fault.UnsafeFile].
type unsafeError string

func (e unsafeError) Error() string { return string(e) }

const (
	errEscapes unsafeError = "a link or mount leads out of the volume; use a relative link that stays inside it, or copy the file"
	errLoops   unsafeError = "links loop, are nested too deeply or keep changing; link straight to the file"
	errSpecial unsafeError = "a FIFO, socket or device; write a regular file"
	errLeased  unsafeError = "its writer holds a lease on it; close the file"
	errChanged unsafeError = "it changed while it was read; write to another name, then rename"
)

// Access is who may read a file.
type Access struct {
	Owner, Group uint32
	Mode         fs.FileMode
}

func (a Access) String() string {
	return fmt.Sprintf("owner %d, group %d, mode %04o", a.Owner, a.Group, a.Mode.Perm())
}

func accessOf(info fs.FileInfo) Access {
	access := Access{Mode: info.Mode()}
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		access.Owner, access.Group = stat.Uid, stat.Gid
	}
	return access
}

// A deniedError describes the file, or the directory above it, that could not be opened.
type deniedError struct {
	parent bool
	access Access
}

func (e *deniedError) Error() string {
	if e.parent {
		return "a directory above it has " + e.access.String()
	}
	return "it has " + e.access.String()
}

// explain turns an error about a place into a fault. Only the errno of a system error is shown, as
// its path may be a link's target, which is the tenant's text.
func explain(place string, err error) error {
	if err == nil || errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled) {
		return err
	}
	if known, ok := errors.AsType[*fault.Error](err); ok {
		return known
	}
	if unsafe, ok := errors.AsType[unsafeError](err); ok {
		return fault.New(fault.UnsafeFile, "%s: %v", place, unsafe)
	}
	const wayOut = "run the plugin as UID 0 with CAP_DAC_READ_SEARCH, and as spc_t under SELinux"
	if denied, ok := errors.AsType[*deniedError](err); ok {
		return fault.New(fault.PermissionDenied, "%s: %v; %s", place, denied, wayOut)
	}
	errno, _ := errors.AsType[syscall.Errno](err)
	switch {
	case isAbsent(err):
		return fault.New(fault.FileNotFound, "%s: no such file; have it written before the container starts, or set optional: true", place)
	case errors.Is(err, fs.ErrPermission):
		return fault.New(fault.PermissionDenied, "%s: the volume cannot be entered; %s", place, wayOut)
	case errno == syscall.ENOSYS:
		return fault.New(fault.NodeMisconfigured, "%s: the kernel or a seccomp profile lacks openat2; use Linux 5.6 or later", place)
	}
	return fault.New(fault.Internal, "%s: %v; check the node's disk and the plugin's limits", place, errno)
}
