// Package fault defines why an injection fails, in the words that a pod's events show.
package fault

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// A Reason is a class of failure. Reasons are public: they appear in messages and metric labels.
type Reason string

// The reasons, which docs/troubleshooting.md explains.
const (
	InvalidAnnotation Reason = "InvalidAnnotation"
	VolumeNotFound    Reason = "VolumeNotFound"
	FileNotFound      Reason = "FileNotFound"
	KeyNotFound       Reason = "KeyNotFound"
	FileEmpty         Reason = "FileEmpty"
	UnsafeFile        Reason = "UnsafeFile"
	PermissionDenied  Reason = "PermissionDenied"
	ParseError        Reason = "ParseError"
	TooLarge          Reason = "TooLarge"
	Conflict          Reason = "Conflict"
	Denied            Reason = "Denied"
	Unsupported       Reason = "Unsupported"
	NodeMisconfigured Reason = "NodeMisconfigured"
	PodUnavailable    Reason = "PodUnavailable"
	Timeout           Reason = "Timeout"
	Internal          Reason = "Internal"
)

// Reasons lists every reason.
func Reasons() []Reason {
	return []Reason{
		InvalidAnnotation, VolumeNotFound, FileNotFound, KeyNotFound, FileEmpty, UnsafeFile, PermissionDenied,
		ParseError, TooLarge, Conflict, Denied, Unsupported, NodeMisconfigured, PodUnavailable, Timeout, Internal,
	}
}

const (
	maxMessage = 1024
	maxName    = 160
)

// An Error is a failure that is safe to show to anyone who can see the pod.
type Error struct {
	Reason Reason
	// Detail is "place: cause; advice". It holds no value and no text of a malformed line.
	Detail string
}

// New returns an [*Error]. Pass names and paths through [Clip], so that the advice is not cut off.
func New(reason Reason, format string, args ...any) error {
	return &Error{reason, fmt.Sprintf(format, args...)}
}

// Error returns at most 1 KiB of valid UTF-8: ttrpc cannot send anything else.
func (e *Error) Error() string {
	return clip("envfile: "+string(e.Reason)+": "+e.Detail, maxMessage)
}

// From returns the [*Error] in err. Any other error becomes Internal, and its text is dropped, as that
// text could hold a value.
func From(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	}
	return &Error{Internal, fmt.Sprintf("an unexpected %T; please report this", err)}
}

// Is reports whether err has the reason.
func Is(err error, reason Reason) bool { return err != nil && From(err).Reason == reason }

// Clip shortens a name or path whose length a tenant chooses.
func Clip(name string) string { return clip(name, maxName) }

func clip(s string, limit int) string {
	if len(s) > limit {
		s = s[:limit-len("...")] + "..."
	}
	return strings.ToValidUTF8(s, "?")
}

// Grouped formats a number with thousands separators, as the docs do: 1,024.
func Grouped(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", Grouped(n/1000), n%1000)
}
