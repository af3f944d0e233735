// Package resident keeps the plugin's resident memory to what it uses.
package resident

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// Trim unmaps the pages of the executable that have been touched so far. Starting up touches most
// of them, for packages that only other commands use. They stay in the page cache, where the kernel
// can reclaim them first, and one that is needed again comes back by a minor fault.
//
// It does nothing where it cannot be sure that this is safe.
func Trim() {
	executable, err := os.Executable()
	smaps, readErr := os.ReadFile("/proc/self/smaps")
	if err != nil || readErr != nil {
		return
	}
	for _, m := range cleanMappings(string(smaps), executable) {
		_, _, _ = unix.Syscall(unix.SYS_MADVISE, m.start, m.end-m.start, unix.MADV_DONTNEED)
	}
}

type mapping struct{ start, end uintptr }

// cleanMappings returns a file's read-only mappings that have no private page. Such a page, left by
// a relocation or a debugger, would be lost.
func cleanMappings(smaps, file string) (clean []mapping) {
	var current mapping
	for line := range strings.Lines(smaps) {
		if kib, found := strings.CutPrefix(line, "Anonymous:"); found {
			if current.end != 0 && strings.TrimSpace(kib) == "0 kB" {
				clean = append(clean, current)
			}
			current = mapping{}
		} else if strings.HasSuffix(line, " "+file+"\n") {
			var permissions string
			if _, err := fmt.Sscanf(line, "%x-%x %s", &current.start, &current.end, &permissions); err != nil || strings.Contains(permissions, "w") {
				current = mapping{}
			}
		}
	}
	return clean
}
