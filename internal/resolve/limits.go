package resolve

import "github.com/nri-envfile/nri-envfile/internal/fault"

const (
	maxReadBytes = 4 << 20
	maxVars      = 10000
	// maxSetBytes protects the node: the runtime sends every container's environment to each plugin
	// that registers, and gives that two seconds.
	maxSetBytes = 256 << 10
	// maxStringBytes is the kernel's limit for one NAME=value or argument, less its NUL.
	maxStringBytes = 131071
)

// A meter adds up what the plugin sets in one container.
type meter struct{ vars, bytes int }

func (m *meter) addVar(name string, valueLen int) error {
	m.vars++
	return m.addString(name, len(name)+len("=")+valueLen)
}

func (m *meter) addString(what string, length int) error {
	if length > maxStringBytes {
		return fault.New(fault.TooLarge, "%s: over the kernel's limit of 131,071 bytes for one NAME=value or argument; have the app read it from a file", fault.Clip(what))
	}
	m.bytes += length
	if m.over() {
		return m.fault(fault.Clip(what))
	}
	return nil
}

func (m *meter) over() bool { return m.vars > maxVars || m.bytes > maxSetBytes }

// fault names the limit that m is over, and the place that took it there.
func (m *meter) fault(place string) error {
	if m.vars > maxVars {
		return fault.New(fault.TooLarge, "%s: over the limit of 10,000 variables for a container; select the keys that it needs", place)
	}
	return fault.New(fault.TooLarge, "%s: over the limit of 256 KiB set in a container, expansion included; have the app read large values from a file", place)
}
