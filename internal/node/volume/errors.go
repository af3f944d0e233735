package volume

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"syscall"

	"github.com/nri-envfile/nri-envfile/internal/rules/fault"
)

// A causeError is a fault that does not name its file yet. explain adds the file's VOLUME/PATH.
type causeError struct {
	reason  fault.Reason
	detail  string // the cause and the fix
	changed bool   // see [Changed]
}

func (e *causeError) Error() string { return e.detail }

var (
	errEscapes   = &causeError{fault.UnsafeFile, "a link or mount leads out of the volume; use a relative link that stays inside it, or copy the file", false}
	errLoops     = &causeError{fault.UnsafeFile, "links loop, or are nested too deeply; link straight to the file", false}
	errSpecial   = &causeError{fault.UnsafeFile, "a FIFO, socket or device; write a regular file", false}
	errDangling  = &causeError{fault.UnsafeFile, "a link to nothing, or a file removed while the directory was read; remove the link, or finish writing first", false}
	errLeased    = &causeError{fault.UnsafeFile, "its writer holds a lease on it; close the file", true}
	errWriting   = &causeError{fault.UnsafeFile, "it is open for writing, so it may be incomplete; close it, or write to another name and then rename", true}
	errChanged   = &causeError{fault.UnsafeFile, "it changed while it was read; write to another name, then rename", true}
	errDirectory = &causeError{fault.ParseError, `a directory cannot be a variable; move it, or start its name with "."`, false}
	errPattern   = &causeError{fault.FileNotFound, "no such file, and a path is not a pattern; name each file as a source of its own, or name the directory if each of its files is one value", false}
	errTooLong   = overLimit("%s bytes for a path, or %d for a name in it; shorten the path, or the link that it follows", fault.Grouped(maxPath), maxName)

	// errNoTarget is for a path that ends in a dangling link, or that uses a file as a directory. If only the
	// last element of a path is missing, the error is ENOENT.
	errNoTarget = fs.ErrNotExist
)

func overLimit(format string, args ...any) error {
	return &causeError{reason: fault.TooLarge, detail: "over the limit of " + fmt.Sprintf(format, args...)}
}

const needsCapability = "run the plugin as UID 0 with CAP_DAC_READ_SEARCH, and as spc_t under SELinux"

// denied adds the file's owner and mode to a permission error. what names the file in the message. Any other
// error is returned unchanged.
func denied(err error, what string, access Access) error {
	if errors.Is(err, fs.ErrPermission) {
		return &causeError{reason: fault.PermissionDenied, detail: fmt.Sprintf("%s has %v; %s", what, access, needsCapability)}
	}
	return err
}

// A changedError is a fault for which [Changed] is true.
type changedError struct{ error }

func (e changedError) Unwrap() error { return e.error }

// Changed reports whether a snapshot failed because the files were being written. A later snapshot may then
// succeed.
func Changed(err error) bool {
	_, changed := errors.AsType[changedError](err)
	return changed
}

// explain turns an error into a fault that names place, a volume or a VOLUME/PATH. For a system error it shows
// only the errno. The error's path may be a link's target, which is text that the tenant wrote.
func explain(place string, err error) error {
	_, isFault := errors.AsType[*fault.Error](err)
	cause, isCause := errors.AsType[*causeError](err)
	errno, _ := errors.AsType[syscall.Errno](err)
	switch {
	case isFault, errors.Is(err, context.DeadlineExceeded), errors.Is(err, context.Canceled):
		return err
	case isCause && cause.changed:
		return changedError{fault.New(cause.reason, "%s: %v", place, cause)}
	case isCause:
		return fault.New(cause.reason, "%s: %v", place, cause)
	case isAbsent(err):
		return fault.New(fault.FileNotFound, "%s: no such file; check the volume and the path, and make sure that the file is written before the container starts", place)
	case errors.Is(err, fs.ErrPermission):
		return fault.New(fault.PermissionDenied, "%s: the volume cannot be entered; %s", place, needsCapability)
	case errno == syscall.ENOSYS:
		return fault.New(fault.NodeMisconfigured, "%s: the kernel or a seccomp profile lacks openat2; use Linux 5.6 or later", place)
	}
	return fault.New(fault.Internal, "%s: %v; check the node's disk and the plugin's limits", place, errno)
}

func isAbsent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}
