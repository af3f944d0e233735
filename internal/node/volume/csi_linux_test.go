package volume_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/nri-envfile/nri-envfile/internal/node/volume"
	"github.com/nri-envfile/nri-envfile/internal/rules/fault"
	"github.com/nri-envfile/nri-envfile/internal/rules/source"
)

// Without root nothing can be mounted, so a link to another file system stands for a mount.
func TestCSI(t *testing.T) {
	const inline = `{"driverName":"store.test","specVolID":"v","volumeHandle":"csi-1","volumeLifecycleMode":"Ephemeral"}` + "\n"
	bare := func(_ *testing.T, mount string) error { return write(mount+"/f", "x") }
	tmpfs := func(t *testing.T, mount string) error {
		dir, err := os.MkdirTemp("/dev/shm", "") //nolint:usetesting // It must be on a tmpfs.
		must(t, err)
		t.Cleanup(func() { os.RemoveAll(dir) })
		must(t, write(dir+"/f", "x"))
		return os.Symlink(dir, mount)
	}
	for name, c := range map[string]struct {
		record, drivers string
		mount           func(t *testing.T, mount string) error
		says            string
		passing         bool
	}{
		"an allowed driver":   {inline, "other.test store.test", tmpfs, "", false},
		"no allowed driver":   {inline, "", tmpfs, "the CSI driver store.test may not be read", false},
		"another driver":      {inline, "store", tmpfs, "--csi-drivers", false},
		"a persistent volume": {strings.Replace(inline, "Ephemeral", "Persistent", 1), "store.test", tmpfs, "a persistent volume", false},
		"no mode":             {`{"driverName":"store.test"}`, "store.test", tmpfs, "a persistent volume", false},
		"an empty record":     {"", "store.test", tmpfs, "half written", true},
		"a torn record":       {inline[:40], "store.test", tmpfs, "half written", true},
		"a bare directory":    {inline, "store.test", bare, "not a tmpfs of its own", false},
		"no mount":            {inline, "store.test", func(*testing.T, string) error { return nil }, "not a tmpfs of its own", false},
		"another file system": {inline, "store.test", func(_ *testing.T, mount string) error { return os.Symlink("/proc/self", mount) }, "not a tmpfs", false},
	} {
		t.Run(name, func(t *testing.T) {
			pod := volume.Pod{KubeletDir: t.TempDir(), UID: "u", Allowed: source.Allowed{Types: source.VolumeTypes(), CSIDrivers: strings.Fields(c.drivers)}}
			dir := pod.KubeletDir + "/pods/u/volumes/kubernetes.io~csi/v"
			must(t, write(dir+"/vol_data.json", c.record), c.mount(t, dir+"/mount"))
			got, err := readAll(t.Context(), pod, "f")
			refused := fault.Is(err, fault.VolumeNotFound) && strings.Contains(fmt.Sprint(err), c.says)
			if c.says == "" && got != "x" || c.says != "" && !refused || volume.Changed(err) != c.passing {
				t.Errorf("got %q, %v", got, err)
			}
		})
	}
}
