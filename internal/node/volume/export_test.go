package volume

import "github.com/nri-envfile/nri-envfile/internal/rules/source"

const MaxPaths = maxPaths

// ForgetStatuses leaves a snapshot only the content that it has read to go by, as a coarse clock and
// reused inode numbers can. The runtime tests use a real file system of that kind.
func ForgetStatuses(r source.Reader) { clear(r.(*snapshot).statuses) }

// ForgetContents leaves a snapshot only what stat and readlink have shown to go by.
func ForgetContents(r source.Reader) { clear(r.(*snapshot).contents) }
