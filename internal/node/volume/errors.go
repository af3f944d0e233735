package volume

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"syscall"

	"github.com/nri-envfile/nri-envfile/internal/rules/fault"
)

// An unsafeError is the cause and the way out of a [fault.UnsafeFile].
type unsafeError string

func (e unsafeError) Error() string { return string(e) }

const (
	errEscapes  unsafeError = "a link or mount leads out of the volume; use a relative link that stays inside it, or copy the file"
	errLoops    unsafeError = "links loop, or are nested too deeply; link straight to the file"
	errSpecial  unsafeError = "a FIFO, socket or device; write a regular file"
	errLeased   unsafeError = "its writer holds a lease on it; close the file"
	errWriting  unsafeError = "it is open for writing, so it may not be whole; close it, or write to another name and then rename"
	errDangling unsafeError = "a link to nothing, or a file removed while the directory was read; remove the link, or finish writing first"
	errChanged  unsafeError = "it changed while it was read; write to another name, then rename"
)

// errPattern stands for a missing file whose name looks like a glob.
var errPattern = errors.New("no such file, and a path is not a pattern; name each file as a source of its own, or name the directory if each of its files is one value")

// A changedError is a fault for which [Changed] is true.
type changedError struct{ fault error }

func (e changedError) Error() string   { return e.fault.Error() }
func (e changedError) Unwrap() []error { return []error{e.fault, errChanged} }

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

// denied adds the file's owner and mode to a permission error.
func denied(err error, access Access) error {
	if errors.Is(err, fs.ErrPermission) {
		return &deniedError{access: access}
	}
	return err
}

// explain turns an error about a place into a fault. Only the errno of a system error is shown, as
// its path may be a link's target, which is the tenant's text.
func explain(place string, err error) error {
	if err == nil || errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled) {
		return err
	}
	if _, known := errors.AsType[*fault.Error](err); known {
		return err
	}
	if errors.Is(err, errChanged) || errors.Is(err, errWriting) || errors.Is(err, errLeased) {
		return changedError{fault.New(fault.UnsafeFile, "%s: %v", place, err)}
	}
	if limit, ok := errors.AsType[limitError](err); ok {
		return fault.New(fault.TooLarge, "%s: %v", place, limit)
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
	case errors.Is(err, errPattern):
		return fault.New(fault.FileNotFound, "%s: %v", place, errPattern)
	case isAbsent(err):
		return fault.New(fault.FileNotFound, "%s: no such file; have it written before the container starts, or set optional: true", place)
	case errors.Is(err, fs.ErrPermission):
		return fault.New(fault.PermissionDenied, "%s: the volume cannot be entered; %s", place, wayOut)
	case errno == syscall.ENOSYS:
		return fault.New(fault.NodeMisconfigured, "%s: the kernel or a seccomp profile lacks openat2; use Linux 5.6 or later", place)
	}
	return fault.New(fault.Internal, "%s: %v; check the node's disk and the plugin's limits", place, errno)
}

func isAbsent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// A limitError is the limit and the way out of a TooLarge fault.
type limitError string

func (e limitError) Error() string { return string(e) }

func overLimit(format string, args ...any) error {
	return limitError("over the limit of " + fmt.Sprintf(format, args...))
}

func errTooLong() error {
	return overLimit("%s bytes for a path, or %d for a name in it; shorten the path, or the link that it follows", fault.Grouped(maxPath), maxName)
}
