// Package missed finds the annotated containers that were created while the plugin was away, and so
// run without their variables. The plugin and the doctor command share its rule.
//
// Such a container is reported and never stopped: a Job or an init container that exits with 0 when
// it is stopped would count as finished.
package missed

import (
	"maps"

	"github.com/nri-envfile/nri-envfile/internal/rules/podspec"
	"github.com/nri-envfile/nri-envfile/internal/rules/spec"
)

// A State is how far a container is in its life.
type State int

// The states.
const (
	Ended State = iota
	Created
	Running
)

// A Container is what the runtime shows of a container.
type Container struct {
	ID, Name string
	State    State
	Marked   bool // see [spec.IsMarked]
	Guarded  bool
}

// A Verdict says whether a container missed injection.
type Verdict int

// The verdicts.
const (
	No Verdict = iota
	Yes
	// Unknown is for a container under the pod's key, which covers only those in spec.containers.
	// The runtime does not show which those are.
	Unknown
)

// Judge says whether c runs, or is about to run, without the variables that its pod's annotations
// ask for. pod may be nil.
func (c Container) Judge(annotations map[string]string, pod *podspec.Pod) Verdict {
	blocked := c.State == Created && c.Guarded
	if c.Marked || c.State == Ended || blocked {
		return No
	}
	// A mistyped key would make Decide fail, and so hide what these two ask for.
	own := maps.Clone(annotations)
	maps.DeleteFunc(own, func(key, _ string) bool { return key != spec.PodKey && key != spec.Key(c.Name) })
	var view podspec.View
	if pod != nil {
		view = func() (*podspec.Pod, error) { return pod, nil }
	}
	switch decision, err := spec.Decide(own, c.Name, spec.NoGuard, view); {
	case err != nil:
		return Unknown
	case decision.Action == spec.Inject:
		return Yes
	}
	return No
}
