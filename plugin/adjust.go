package plugin

import (
	"strings"

	"github.com/containerd/nri/pkg/api"

	"github.com/nri-envfile/nri-envfile/internal/compat"
	"github.com/nri-envfile/nri-envfile/internal/fault"
	"github.com/nri-envfile/nri-envfile/internal/resolve"
	"github.com/nri-envfile/nri-envfile/internal/spec"
)

// adjust puts a result into NRI's terms, lifts the guard and sets the mark. It refuses a result that
// the runtime would apply only in part.
func adjust(r request, result resolve.Result, runtime compat.Runtime) (*api.ContainerAdjustment, error) {
	env, err := adjustEnv(r.container.GetEnv(), result.Vars)
	if err != nil {
		return nil, err
	}
	adjustment := &api.ContainerAdjustment{Env: env}
	if result.Args != nil {
		if !runtime.SetsArgs() {
			return nil, fault.New(fault.Unsupported, "expand: %s would ignore a change to the arguments; upgrade to %s, or have the app read the variable",
				runtime, compat.NeedsForArgs)
		}
		adjustment.UpdateArgs(result.Args)
	}
	for _, guard := range r.guards {
		adjustment.RemoveMount(guard)
	}
	adjustment.AddAnnotation(spec.Mark, r.container.GetId())
	return adjustment, nil
}

func adjustEnv(own []string, vars []resolve.Var) ([]*api.KeyValue, error) {
	var listed map[string]int
	env, pairs := make([]*api.KeyValue, 0, len(vars)), make([]api.KeyValue, len(vars))
	for i := range vars {
		v := &vars[i]
		if !v.Effect.Changes() {
			continue
		}
		if v.Effect != resolve.Added {
			if listed == nil {
				listed = countNames(own)
			}
			if err := checkReplaceable(v, listed[v.Name]); err != nil {
				return nil, err
			}
			// NRI calls it a conflict to set what an earlier plugin set, unless that is removed first.
			env = append(env, &api.KeyValue{Key: api.MarkForRemoval(v.Name)})
		}
		pairs[i].Key, pairs[i].Value = v.Name, v.Value
		env = append(env, &pairs[i])
	}
	return env, nil
}

// checkReplaceable refuses a change to one of the container's variables that would be lost.
//
// containerd lists a name twice when both the image and the pod set it. NRI then replaces the first
// entry, and the second overwrites the replacement. No adjustment gets around that.
func checkReplaceable(v *resolve.Var, listed int) error {
	if listed > 1 {
		return fault.New(fault.Unsupported, "%s: both the image and the pod set %s, and the runtime would ignore a change to it; "+
			"remove it from the pod's env, or set onConflict: keep", v.Origin, fault.Clip(v.Name))
	}
	if _, removal := api.IsMarkedForRemoval(v.Name); removal || v.Name == "" {
		return fault.New(fault.Unsupported, `expand: NRI cannot set %q, as it starts with "-" or is empty; rename it`, fault.Clip(v.Name))
	}
	return nil
}

func countNames(env []string) map[string]int {
	count := make(map[string]int, len(env))
	for _, entry := range env {
		name, _, _ := strings.Cut(entry, "=")
		count[name]++
	}
	return count
}
