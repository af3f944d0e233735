package resolve

import (
	"maps"
	"slices"
	"strings"

	"github.com/nri-envfile/nri-envfile/internal/rules/fault"
	"github.com/nri-envfile/nri-envfile/internal/rules/kubeenv"
	"github.com/nri-envfile/nri-envfile/internal/rules/spec"
)

// CheckPlaceholder refuses a container that gets no files and holds [spec.Placeholder].
func CheckPlaceholder(container string, env, args []string) error {
	return refusePlaceholder(env, args, nil,
		"name its files in the annotation "+spec.Key(container)+", or set that to none if it does not use the value (an edit needs a new pod)")
}

// checkPlaceholder refuses a result that leaves [spec.Placeholder] in the container.
func (c *change) checkPlaceholder() error {
	way := "have a file define the variable that the placeholder was given to, under exactly that name"
	if c.spec.Precedence == spec.FilePrecedence {
		way += "; if it came here by $(NAME), set precedence: kubernetes in place of any onConflict and expand"
	}
	args := c.Args
	if args == nil {
		args = c.container.Args
	}
	return refusePlaceholder(c.container.Env, args, c.Vars, way)
}

// refusePlaceholder looks at what the process would see: the last entry of each name in env, unless
// one of vars changes it.
func refusePlaceholder(env, args []string, vars []Var, way string) error {
	holders := map[string]bool{}
	set := func(name, value string) {
		if holdsPlaceholder(value) {
			holders[name] = true
		} else {
			delete(holders, name)
		}
	}
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		set(name, value)
	}
	for i := range vars {
		if v := &vars[i]; v.Effect.Changes() {
			set(v.Name, v.Value)
		}
	}
	var place string
	switch arg := slices.IndexFunc(args, holdsPlaceholder); {
	case len(holders) > 0:
		place = slices.Min(slices.Collect(maps.Keys(holders)))
	case arg >= 0:
		place = kubeenv.Argument(arg)
	default:
		return nil
	}
	return fault.New(fault.KeyNotFound, "%s: it holds the placeholder %s, and no file replaces that; %s", fault.Clip(place), spec.Placeholder, way)
}

func holdsPlaceholder(text string) bool { return strings.Contains(text, spec.Placeholder) }
