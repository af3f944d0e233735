// Package kubeenv works out what the kubelet would have made of a container's env, command and args,
// had it known the files' variables. It serves precedence: kubernetes.
//
// The kubelet replaces each $(NAME) before the plugin is called. For example:
//
//	the Pod's envFrom   a ConfigMap with HOST=old and DB=shop
//	the Pod's env       URL=$(HOST)/$(DB)
//	the runtime shows   HOST=old  DB=shop  URL=old/shop
//	the file has        HOST=new
//
// URL must become new/shop. The Pod has URL's text but not the ConfigMap's values, and the runtime
// has the values but not the text. So the text is expanded twice, each time into a formula:
//
//	without the file    {HOST} "/" {DB}
//	with the file       "new"  "/" {DB}
//
// {DB} is an unknown. The runtime does show DB=shop, but that may come from the image, which the
// kubelet cannot see, and then $(DB) was left as it is. Matching the first formula against old/shop
// settles the unknowns, and the second formula then gives the answer. If no match is found, or two
// matches give different answers, the container is refused.
//
// This file finds the texts that the files affect, formula.go builds the formulas, and solve.go
// matches them. mirror.go has the further checks for a static pod.
package kubeenv

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/nri-envfile/nri-envfile/internal/rules/fault"
	"github.com/nri-envfile/nri-envfile/internal/rules/podspec"
	"github.com/nri-envfile/nri-envfile/internal/rules/source"
	"github.com/nri-envfile/nri-envfile/internal/rules/spec"
)

// Names returns the names that a container's env sets, and those that any of its texts refer to.
func Names(container *podspec.Container) (map[string]bool, error) {
	names, texts := map[string]bool{}, slices.Concat(container.Command, container.Args)
	tooMany := fault.New(fault.TooLarge, "precedence: the container's env, command and args are over the limit of %s items or names; "+
		"move variables to envFrom", fault.Grouped(source.MaxVars))
	if len(container.Env) > source.MaxVars {
		return nil, tooMany
	}
	for _, item := range container.Env {
		names[item.Name], texts = true, append(texts, item.Value)
	}
	for _, text := range texts {
		for name := range podspec.References(text) {
			names[name] = true
			if len(names) > source.MaxVars {
				return nil, tooMany
			}
		}
	}
	return names, nil
}

// A Replay follows the kubelet through a container. The annotation's envFrom stands at the end of
// the container's envFrom, and its env at the start of the container's env, in place of any items
// of the same names.
//
// A position is an index of env. Command and args come after its last item.
type Replay struct {
	container *podspec.Container
	files     *source.Set
	shown     map[string]string
	extended  map[string]bool // see [spec.ExtendedPlaceholders]

	env       []podspec.EnvVar // less the optional items whose names the runtime lacks
	positions map[string][]int // of the items that set a name
	affected  []bool           // by position: the files may change the item's value
	// agreed has the names whose only item is optional, and whose value is the file's already. For
	// them it does not matter whether the kubelet found the key.
	agreed   map[string]bool
	values   map[string]string // the new values of the affected names, so far
	unknowns map[definition]*term
	steps    steps
}

// A definition is where a reference gets its value: the item of env at a position, or inherited.
type definition struct {
	name     string
	position int
}

// inherited is the position of all that comes before env: envFrom and service links.
const inherited = -1

// New prepares a replay. shown has the runtime's value for each of [Names] that it lists.
func New(container *podspec.Container, files *source.Set, shown map[string]string) *Replay {
	r := &Replay{
		container: container, files: files, shown: shown, extended: spec.ExtendedPlaceholders(shown),
		positions: map[string][]int{}, agreed: map[string]bool{}, values: map[string]string{}, unknowns: map[definition]*term{},
	}
	for _, item := range container.Env {
		if !item.IsOptional() || r.isShown(item.Name) {
			r.positions[item.Name] = append(r.positions[item.Name], len(r.env))
			r.env = append(r.env, item)
		}
	}
	for at, item := range r.env {
		if v := files.Find(item.Name); v != nil && item.IsOptional() && len(r.positions[item.Name]) == 1 {
			r.agreed[item.Name] = v.Value == shown[item.Name]
		}
		// An optional item leaves the name as it was if its key is missing.
		r.affected = append(r.affected, r.isAffected(item.Value, at) || item.IsOptional() && r.changes(r.meaning(item.Name, at)))
	}
	return r
}

// Keeps reports whether an item of the container's env wins over a file's variable.
func (r *Replay) Keeps(v *source.Var) bool {
	return !r.replacesItems(v) && len(r.positions[v.Name]) > 0
}

// replacesItems reports whether a file's variable takes the place of env's items of that name.
func (r *Replay) replacesItems(v *source.Var) bool {
	return v.Selected || r.hasPlaceholder(v.Name)
}

// hasPlaceholder reports whether a variable was given a placeholder, and not built on one by a reference.
func (r *Replay) hasPlaceholder(name string) bool {
	value := r.shown[name]
	if !r.extended[value] {
		return spec.IsPlaceholder(value)
	}
	last := r.meaning(name, len(r.env))
	return last.position == inherited || !strings.Contains(r.env[last.position].Value, "$(")
}

// Env calls set for each item of env whose value the files change, and stops at the first error.
func (r *Replay) Env(ctx context.Context, set func(name, value string) error) error {
	for at, item := range r.env {
		if v := r.files.Find(item.Name); v != nil && r.Keeps(v) && !r.isShown(v.Name) {
			return mismatch(v.Name) // The container would get neither value.
		}
		if !r.affected[at] || !r.isLast(at) || r.isFromFile(definition{item.Name, at}) {
			continue
		}
		if item.IsOptional() {
			return undecided(item.Name)
		}
		value, err := r.recompute(ctx, item.Name, item.Value, at, r.shown[item.Name])
		if err == nil && value != r.shown[item.Name] {
			err = set(item.Name, value)
		}
		if err != nil {
			return err
		}
		r.values[item.Name] = value
	}
	return nil
}

// Args does the same for the arguments that the runtime shows. Call it after Env. set also gets the
// argument's text as the Pod has it.
func (r *Replay) Args(ctx context.Context, shown []string, set func(i int, text, value string) error) error {
	texts := slices.Concat(r.container.Command, r.container.Args)
	first := len(shown) - len(texts) // The image's entrypoint may come before them.
	for i, text := range texts {
		if !r.isAffected(text, len(r.env)) {
			continue
		}
		if first < 0 {
			return mismatch("the arguments")
		}
		at := first + i
		value, err := r.recompute(ctx, Argument(at), text, len(r.env), shown[at])
		if err == nil && value != shown[at] {
			err = set(at, text, value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Argument names an argument in a message.
func Argument(i int) string { return "argument " + strconv.Itoa(i) }

// meaning returns the definition that $(name) means at a position.
func (r *Replay) meaning(name string, at int) definition {
	earlier, _ := slices.BinarySearch(r.positions[name], at)
	if earlier == 0 {
		return definition{name, inherited}
	}
	return definition{name, r.positions[name][earlier-1]}
}

func (r *Replay) isShown(name string) bool {
	_, found := r.shown[name]
	return found
}

// isLast reports whether no later item sets the same name.
func (r *Replay) isLast(at int) bool {
	positions := r.positions[r.env[at].Name]
	return positions[len(positions)-1] == at
}

// isFromFile reports whether a file's value takes the place of a definition.
func (r *Replay) isFromFile(d definition) bool {
	v := r.files.Find(d.name)
	return v != nil && (r.replacesItems(v) || d.position == inherited || r.agreed[d.name])
}

func (r *Replay) changes(d definition) bool {
	return r.isFromFile(d) || d.position != inherited && r.affected[d.position]
}

func (r *Replay) isAffected(text string, at int) bool {
	for name := range podspec.References(text) {
		if r.changes(r.meaning(name, at)) {
			return true
		}
	}
	return false
}
