package volume

import (
	"encoding/json"
	"os"
	"path/filepath"

	"github.com/nri-envfile/nri-envfile/internal/rules/fault"
	"github.com/nri-envfile/nri-envfile/internal/rules/source"
)

// openCSI opens the mount in the kubelet's directory for an inline CSI volume.
func (p Pod) openCSI(volume string) (handle, error) {
	dir := p.volumeDir(source.CSI, volume)
	if err := checkRecord(dir, volume, p.Allowed); err != nil {
		return handle{}, err
	}
	h, err := openRoot(filepath.Join(dir, "mount"))
	if isAbsent(err) {
		return handle{}, notMounted(volume)
	} else if err != nil {
		return handle{}, err
	}
	if err := checkMount(h, dir, volume); err != nil {
		h.close()
		return handle{}, err
	}
	return h, nil
}

// checkRecord checks that the volume is an inline volume of an allowed driver. It reads the record that the
// kubelet writes beside the mount, where no container can reach it.
//
// The kubelet truncates and rewrites that file each time it publishes the volume again. See saveVolumeData in
// https://github.com/kubernetes/kubernetes/blob/v1.37.2/pkg/volume/csi/csi_util.go
func checkRecord(dir, volume string, allowed source.Allowed) error {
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
			"wait for the next attempt, and check the kubelet's log if this persists", volume)}
	case record.Lifecycle != "Ephemeral":
		return fault.New(fault.VolumeNotFound, "%s: a persistent volume may not be read; copy the file into an emptyDir", volume)
	}
	return allowed.Check(volume, source.CSI, record.Driver)
}

// checkMount requires a tmpfs, on which no read can hang. It also refuses a directory on which nothing is
// mounted. Such a directory looks like an empty volume, so the files of an optional source would be skipped
// silently.
func checkMount(root handle, dir, volume string) error {
	above, err := openRoot(dir)
	if err != nil {
		return err
	}
	above.close()
	if above.device == root.device {
		return notMounted(volume)
	}
	tmpfs, err := root.onTmpfs()
	if err == nil && !tmpfs {
		return fault.New(fault.VolumeNotFound, "%s: the CSI volume is not a tmpfs, so a read could hang; copy the file into an emptyDir", volume)
	}
	return err
}

func notMounted(volume string) error {
	return fault.New(fault.VolumeNotFound, "%s: the CSI volume is not a tmpfs of its own, or the plugin cannot see its mount; "+
		"copy the file into an emptyDir, "+
		"or set mountPropagation: HostToContainer on the plugin's mount of the kubelet's pods directory", volume)
}
