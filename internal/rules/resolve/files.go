package resolve

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/nri-envfile/nri-envfile/internal/rules/fault"
	"github.com/nri-envfile/nri-envfile/internal/rules/kubeenv"
	"github.com/nri-envfile/nri-envfile/internal/rules/podspec"
	"github.com/nri-envfile/nri-envfile/internal/rules/source"
	"github.com/nri-envfile/nri-envfile/internal/rules/spec"
)

// Files is what a container's sources give, before that is merged with its own variables.
type Files struct {
	Changed time.Time // when the newest source was changed; zero if all are missing

	standIns *kubeenv.Places // nil if the container uses no stand-in
	own      *source.Set     // the variables of the container's own annotation; empty if it has none
}

// Load reads all of a container's sources from one snapshot. lookup is called for each name that a compose file
// refers to and that no earlier source defines. Only the container's Name, View and Trace are used.
func Load(ctx context.Context, s *spec.Spec, volumes source.Volumes, container Container, lookup source.Lookup) (*Files, error) {
	var (
		files = &Files{}
		inPod *podspec.Container
		err   error
	)
	if len(s.StandIns) > 0 {
		if inPod, err = container.inPod(); err != nil {
			return nil, err
		}
		lookup = withoutReferences(lookup, inPod)
	}
	files.Changed, err = source.Snapshot(ctx, volumes, container.Trace, func(loader *source.Loader) (err error) {
		ownLookup := lookup
		if inPod != nil {
			if files.standIns, err = loadStandIns(ctx, s, loader, lookup, inPod, container.Trace); err != nil {
				return err
			}
			if s.HasCompose() {
				ownLookup = afterStandIns(lookup, files.standIns)
			}
		}
		files.own, err = loader.Load(ctx, s.List, ownLookup)
		return err
	})
	if err != nil {
		return nil, err
	}
	return files, nil
}

// loadStandIns reads each stand-in, and finds where the container uses its keys. With trace it continues after a
// file that fails, and joins the errors.
func loadStandIns(ctx context.Context, s *spec.Spec, loader *source.Loader, lookup source.Lookup, inPod *podspec.Container, trace bool) (*kubeenv.Places, error) {
	var failures []error
	secrets := map[string]kubeenv.Secret{}
	count := 0
	for _, standIn := range s.StandIns {
		switch keys, err := loader.Load(ctx, standIn.List, lookup); {
		case err == nil && count+len(keys.Vars) > source.MaxVars:
			return nil, source.TooMany(spec.StandInKey(standIn.Secret))
		case err == nil:
			count += len(keys.Vars)
			secrets[standIn.Secret] = kubeenv.Secret{Keys: keys, Place: standIn.Files()[0].String()}
		case trace:
			failures = append(failures, err)
		default:
			return nil, err
		}
	}
	places, err := kubeenv.SecretPlaces(ctx, inPod, secrets, trace)
	if len(failures) > 0 {
		err = errors.Join(append(failures, err)...)
	}
	return places, err
}

// withoutReferences wraps lookup so that it refuses a variable whose value in the pod's env has a $(NAME). A
// stand-in may still change that value.
func withoutReferences(lookup source.Lookup, inPod *podspec.Container) source.Lookup {
	return func(name string) (string, bool, error) {
		if slices.ContainsFunc(inPod.Env, func(v podspec.EnvVar) bool { return v.Name == name && strings.Contains(v.Value, "$(") }) {
			return "", false, fault.New(fault.Unsupported,
				"it refers to %s, whose $(NAME) in the pod's env may depend on a stand-in; define that name in the file",
				fault.Clip(name))
		}
		return lookup(name)
	}
}

// afterStandIns lets a compose file of the container's own annotation see what the stand-ins set.
func afterStandIns(lookup source.Lookup, standIns *kubeenv.Places) source.Lookup {
	values := map[string]string{}
	for _, v := range standIns.Used() {
		values[v.Name] = v.Value
	}
	return func(name string) (string, bool, error) {
		if value, found := values[name]; found {
			return value, true, nil
		}
		return lookup(name)
	}
}

// Used returns all the variables of the container's own annotation, and the stand-ins' variables that the
// container uses. A name may occur twice.
func (f *Files) Used() []source.Var {
	if f.standIns == nil {
		return f.own.Vars
	}
	return append(f.standIns.Used(), f.own.Vars...)
}

// has reports whether a stand-in or the container's own annotation sets the name.
func (f *Files) has(name string) bool { return f.own.Has(name) || f.standInSets(name) }

func (f *Files) standInSets(name string) bool { return f.standIns != nil && f.standIns.Vars.Has(name) }
