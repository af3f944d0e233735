package source

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nri-envfile/nri-envfile/internal/rules/fault"
)

// Types of volume, named as in the Pod API.
const (
	EmptyDir = "emptyDir" // allowed by default
	CSI      = "csi"      // an inline volume, which is allowed if --csi-drivers lists its driver
)

// VolumeTypes lists the types that an operator can allow. The kubelet keeps such volumes in the pod's directory,
// and the pod may read all their files anyway.
func VolumeTypes() []string {
	return []string{EmptyDir, "secret", "configMap", "projected", "downwardAPI"}
}

// Allowed says which volumes a node's operator lets pods read.
type Allowed struct{ Types, CSIDrivers []string }

// NewAllowed checks the values of --volume-types and --csi-drivers.
func NewAllowed(types, csiDrivers []string) (a Allowed, _ error) {
	for _, name := range types {
		a.Types = append(a.Types, strings.TrimSpace(name))
		if !slices.Contains(VolumeTypes(), strings.TrimSpace(name)) {
			return Allowed{}, fmt.Errorf("%q is not a volume type that can be read; choose from %v", name, VolumeTypes())
		}
	}
	for _, name := range csiDrivers {
		a.CSIDrivers = append(a.CSIDrivers, strings.TrimSpace(name))
	}
	switch {
	case len(types) == 0:
		return Allowed{}, fmt.Errorf("no volume type is allowed; choose from %v", VolumeTypes())
	case slices.Contains(a.CSIDrivers, ""):
		return Allowed{}, errors.New("the name of a CSI driver is empty")
	}
	return a, nil
}

// Check refuses a volume that may not be read. driver matters only for the type [CSI].
func (a Allowed) Check(volume, volumeType, driver string) error {
	advice := "copy the file into an emptyDir"
	switch {
	case slices.Contains(a.Types, volumeType), volumeType == CSI && slices.Contains(a.CSIDrivers, driver):
		return nil
	case volumeType == CSI:
		return fault.New(fault.VolumeNotFound,
			"%s: the volumes of the CSI driver %s may not be read; "+
				"%s, or have the driver added to --csi-drivers (the chart's csiDrivers)",
			volume, fault.Clip(driver), advice)
	case slices.Contains(VolumeTypes(), volumeType):
		advice += ", or have the type added to --volume-types"
	}
	return fault.New(fault.VolumeNotFound, "%s: the volume's type is %s, and only %v may be read; %s", volume, volumeType, a.Types, advice)
}
