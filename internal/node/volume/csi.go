package volume

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"

	"github.com/nri-envfile/nri-envfile/internal/rules/fault"
)

// CSI is the type of an inline CSI volume. It is allowed by its driver, and so is not among [Types].
const CSI Type = "csi"

// CheckDriver refuses an inline CSI volume whose driver is not one of those allowed.
func CheckDriver(volume, driver string, allowed []string) error {
	if slices.Contains(allowed, driver) {
		return nil
	}
	return fault.New(fault.VolumeNotFound, "%s: the volumes of the CSI driver %s may not be read; "+
		"copy the file into an emptyDir, or have the driver added to --csi-drivers (the chart's csiDrivers)", volume, fault.Clip(driver))
}

// openCSI opens the mount in the kubelet's directory for a CSI volume.
func openCSI(dir, volume string, allowed []string) (handle, status, error) {
	if err := checkRecord(dir, volume, allowed); err != nil {
		return handle{}, status{}, err
	}
	h, found, err := openRoot(filepath.Join(dir, "mount"))
	if isAbsent(err) {
		return handle{}, status{}, notMounted(volume)
	} else if err != nil {
		return handle{}, status{}, err
	}
	if err := checkMount(h, found, dir, volume); err != nil {
		h.close()
		return handle{}, status{}, err
	}
	return h, found, nil
}

// checkRecord reads what the kubelet wrote beside the mount, where no container can reach. The
// kubelet truncates and rewrites the file each time that it publishes the volume again.
func checkRecord(dir, volume string, allowed []string) error {
	var record struct {
		Driver    string `json:"driverName"`
		Lifecycle string `json:"volumeLifecycleMode"`
	}
	data, err := os.ReadFile(filepath.Join(dir, "vol_data.json"))
	switch {
	case err != nil && !isAbsent(err):
		return err
	case json.Unmarshal(data, &record) != nil:
		return changedError{fault.New(fault.VolumeNotFound, "%s: the kubelet's record of this CSI volume is missing or half written; "+
			"wait for the next attempt, and check the kubelet's log if this stays", volume)}
	case record.Lifecycle != "Ephemeral":
		return fault.New(fault.VolumeNotFound, "%s: a persistent volume may not be read; copy the file into an emptyDir", volume)
	}
	return CheckDriver(volume, record.Driver, allowed)
}

// checkMount requires a tmpfs, on which no read can hang. It also refuses a directory on which nothing
// is mounted: that would look like an empty volume, which optional forgives.
func checkMount(h handle, root status, dir, volume string) error {
	above, outer, err := openRoot(dir)
	if err != nil {
		return err
	}
	above.close()
	if outer.device == root.device {
		return notMounted(volume)
	}
	tmpfs, err := h.onTmpfs()
	if err == nil && !tmpfs {
		return fault.New(fault.VolumeNotFound, "%s: the CSI volume is not a tmpfs, so a read could hang; copy the file into an emptyDir", volume)
	}
	return err
}

func notMounted(volume string) error {
	return fault.New(fault.VolumeNotFound, "%s: the CSI volume is not a tmpfs of its own, or its mount is out of the plugin's sight; "+
		"copy the file into an emptyDir, or give the plugin's mount of the kubelet's pods mountPropagation: HostToContainer", volume)
}
