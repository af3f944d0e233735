// Package resolve works out how an annotation changes a container. It knows nothing of NRI, so that
// the plugin and the explain command apply the same rules.
package resolve

import (
	"context"
	"strings"

	"github.com/nri-envfile/nri-envfile/internal/fault"
	"github.com/nri-envfile/nri-envfile/internal/spec"
	"github.com/nri-envfile/nri-envfile/internal/volume"
)

// A Reader reads a path in one of the pod's volumes, as [volume.Pod.Read] does.
type Reader func(ctx context.Context, volume, path string, budget int) (volume.Content, error)

// A Container is what the runtime would start without the plugin.
type Container struct {
	Env  []string // NAME=value; the last of a name counts
	Args []string
}

// An Effect is what a variable does to the container.
type Effect string

// The effects.
const (
	Added     Effect = "added"     // the name is new
	Overrides Effect = "overrides" // the container had another value
	Same      Effect = "same"      // the container has this value already
	Kept      Effect = "kept"      // the container keeps its own value, by onConflict: keep
	Expanded  Effect = "expanded"  // the container's own variable, with $(NAME) replaced
)

// Changes reports whether the runtime must be told of a variable with the effect.
func (e Effect) Changes() bool { return e != Same && e != Kept }

// An Origin is the place of a definition. Line is 0 for the file Key of a directory.
type Origin struct {
	File *spec.File
	Key  string
	Line int
}

// A Var is a variable of the result.
type Var struct {
	Name, Value string
	Effect      Effect
	Origin      Origin   // zero if Expanded
	Shadows     []Origin // the earlier sources' definitions that it won over
}

// A Result is all that changes in a container.
type Result struct {
	Vars []Var
	Args []string // nil if they stay as they are
}

// Resolve reads each file of s once, and returns the whole result or none of it. The error is a
// [*fault.Error], or that of ctx.
func Resolve(ctx context.Context, s *spec.Spec, read Reader, container Container, deny DenyList) (Result, error) {
	set, err := collect(ctx, s, read)
	if err != nil {
		return Result{}, err
	}
	own := ownVars(container.Env)
	if err := set.compare(own, s.OnConflict); err != nil {
		return Result{}, err
	}
	var size meter
	for _, v := range set.vars {
		if v.Effect == Kept {
			continue
		}
		if err := size.addVar(v.Name, len(v.Value)); err != nil {
			return Result{}, err
		}
	}
	result := Result{Vars: set.vars}
	if s.Expand {
		if result, err = expand(set, container, own, &size); err != nil {
			return Result{}, err
		}
	}
	if err := deny.check(result.Vars); err != nil {
		return Result{}, err
	}
	return result, nil
}

func ownVars(env []string) map[string]string {
	own := make(map[string]string, len(env))
	for _, entry := range env {
		if name, value, found := strings.Cut(entry, "="); found {
			own[name] = value
		}
	}
	return own
}

// compare gives each variable its effect on a container that has its own variables.
func (s *varSet) compare(own map[string]string, onConflict spec.OnConflict) error {
	for i := range s.vars {
		v := &s.vars[i]
		switch value, has := own[v.Name]; {
		case !has:
			v.Effect = Added
		case value == v.Value:
			v.Effect = Same
		case onConflict == spec.Keep:
			v.Effect = Kept
		case onConflict == spec.Fail:
			return fault.New(fault.Conflict, "%s: the image, the pod or a service link sets %s to another value; remove one of them or change onConflict",
				v.Origin, fault.Clip(v.Name))
		default:
			v.Effect = Overrides
		}
	}
	return nil
}
