package seal

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

// Hostname is the name of the machine inside the namespaces.
const Hostname = "node"

// setUpNamespaces gives the new namespaces their own copy of all that a node writes to.
func setUpNamespaces() error {
	if err := mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return err // Any further mount would be visible outside the namespace.
	}
	loopback, err := netlink.LinkByName("lo")
	if err != nil {
		return err
	}
	return errors.Join(
		mount("proc", "/proc", "proc", 0, ""),
		mountCgroups(),
		mount("tmpfs", "/run", "tmpfs", 0, "mode=755"),
		cover("/var/lib"), cover("/var/log"),
		shadowSysctls(),
		// The kernel lets a pod's user namespace mount proc only if one is mounted with nothing on top of it.
		os.Mkdir("/run/proc", 0o755), mount("proc", "/run/proc", "proc", 0, ""),
		mount("", "/", "", unix.MS_REC|unix.MS_SHARED, ""),
		unix.Sethostname([]byte(Hostname)),
		netlink.LinkSetUp(loopback),
	)
}

func mount(source, target, fstype string, flags uintptr, data string) error {
	if err := unix.Mount(source, target, fstype, flags, data); err != nil {
		return fmt.Errorf("mount %s: %w", target, err)
	}
	return nil
}

// cover hides a directory behind an empty one on disk.
func cover(dir string) error {
	empty := tools.Built("root" + dir)
	if err := os.MkdirAll(empty, 0o755); err != nil {
		return err
	}
	return mount(empty, dir, "", unix.MS_BIND, "")
}

// shadowSysctls mounts files over some sysctls, with the values that the kubelet wants. Otherwise it
// would set them for the whole kernel.
func shadowSysctls() error {
	for name, value := range map[string]string{
		"vm/overcommit_memory": "1", "vm/panic_on_oom": "0", "kernel/panic": "10", "kernel/panic_on_oops": "1",
		"kernel/keys/root_maxkeys": "1000000", "kernel/keys/root_maxbytes": "25000000",
	} {
		sysctl := filepath.Join("/proc/sys", name)
		shadow := tools.Built(strings.ReplaceAll(name, "/", "."))
		if _, err := os.Stat(sysctl); err != nil {
			continue
		}
		writeErr := os.WriteFile(shadow, []byte(value+"\n"), 0o644)
		mountErr := mount(shadow, sysctl, "", unix.MS_BIND, "")
		if err := errors.Join(writeErr, mountErr); err != nil {
			return err
		}
	}
	return nil
}
