package volume

import "github.com/nri-envfile/nri-envfile/internal/rules/source"

const MaxPaths = maxPaths

// ForgetStatuses makes a snapshot detect changes by content alone, as it must when a clock is coarse and inode
// numbers are reused. The runtime tests use a real file system of that kind.
func ForgetStatuses(r source.Reader) { clear(r.(*snapshot).statuses) }

// ForgetContents makes a snapshot detect changes by the results of stat and readlink alone.
func ForgetContents(r source.Reader) { clear(r.(*snapshot).contents) }
