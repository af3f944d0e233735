package resolve

import (
	"maps"
	"slices"
	"strings"

	"github.com/nri-envfile/nri-envfile/internal/rules/fault"
	"github.com/nri-envfile/nri-envfile/internal/rules/kubeenv"
	"github.com/nri-envfile/nri-envfile/internal/rules/spec"
)

// CheckPlaceholder refuses a container that gets no files, if the check finds [spec.Placeholder] in it.
// It runs for every container of a node, and allocates nothing for one that passes.
func CheckPlaceholder(check spec.PlaceholderCheck, container string, env, args []string) error {
	var place string
	switch check {
	case spec.CheckValueStarts:
		place = findPlaceholder(env, nil, nil, spec.IsPlaceholder)
	case spec.CheckEverywhere:
		place = findPlaceholder(env, args, nil, holdsPlaceholder)
	case spec.CheckNothing:
	}
	if place == "" {
		return nil
	}
	return placeholderFault(place, PlaceholderAdvice(container)+" (an edit needs a new pod)")
}

// PlaceholderAdvice is the advice for a container that has a placeholder and no files.
func PlaceholderAdvice(container string) string {
	return "name its files in the pod's annotation " + spec.Key(container) + ", " +
		"or set that annotation to none if the container does not use the value; " +
		"if a file stands in for the Secret in other pods, give this pod that annotation too"
}

// checkPlaceholder refuses a result that leaves [spec.Placeholder] in the container.
func (c *change) checkPlaceholder() error {
	args := c.Args
	if args == nil {
		args = c.container.Args
	}
	if place := findPlaceholder(c.container.Env, args, c.Vars, holdsPlaceholder); place != "" {
		return placeholderFault(place, c.adviceForPlaceholder())
	}
	return nil
}

func (c *change) adviceForPlaceholder() string {
	const advice = "have a file define the variable that is set to the placeholder, under exactly that name"
	switch {
	case c.Files.standIns != nil:
		return "have the stand-in's files define each key of the Secret of placeholders, and give each other such Secret a stand-in"
	case c.spec.Precedence == spec.FilePrecedence:
		return advice + "; if a $(NAME) copied the placeholder here, set precedence: kubernetes in place of any onConflict and expand"
	}
	return advice
}

// findPlaceholder names a variable or an argument for whose text holds returns true, or returns "". It looks at
// what the process would see: the last entry of each name in env, unless one of vars changes it.
func findPlaceholder(env, args []string, vars []Var, holds func(text string) bool) string {
	var holders map[string]bool
	set := func(name, value string) {
		switch {
		case name == "" || !holds(value):
			delete(holders, name)
		case holders == nil:
			holders = map[string]bool{name: true}
		default:
			holders[name] = true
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
	if len(holders) > 0 {
		return slices.Min(slices.Collect(maps.Keys(holders)))
	}
	if arg := slices.IndexFunc(args, holds); arg >= 0 {
		return kubeenv.Argument(arg)
	}
	return ""
}

func placeholderFault(place, advice string) error {
	return fault.New(fault.KeyNotFound,
		"%s: it holds the placeholder %s, which no file replaces; %s",
		fault.Clip(place), spec.Placeholder, advice)
}

func holdsPlaceholder(text string) bool { return strings.Contains(text, spec.Placeholder) }
