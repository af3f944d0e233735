// Package kubeenv works out what the kubelet would have made of a container's env, command and args,
// had it known the files' variables. It serves stand-ins, and precedence: kubernetes.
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
// places.go says where the files' variables stand, this file finds the texts that they affect,
// formula.go builds the formulas, and solve.go matches them. mirror.go has the further checks for a static pod.
package kubeenv

import (
	"context"
	"slices"
	"strconv"

	"github.com/nri-envfile/nri-envfile/internal/rules/fault"
	"github.com/nri-envfile/nri-envfile/internal/rules/podspec"
	"github.com/nri-envfile/nri-envfile/internal/rules/source"
	"github.com/nri-envfile/nri-envfile/internal/rules/spec"
)

// Names returns the names that a container's env sets, and those that any of its texts refer to.
func Names(container *podspec.Container) (map[string]bool, error) {
	names, texts := map[string]bool{}, slices.Concat(container.Command, container.Args)
	if len(container.Env) > source.MaxVars {
		return nil, tooManyNames()
	}
	for _, item := range container.Env {
		names[item.Name], texts = true, append(texts, item.Value)
	}
	for _, text := range texts {
		for name := range podspec.References(text) {
			names[name] = true
			if len(names) > source.MaxVars {
				return nil, tooManyNames()
			}
		}
	}
	return names, nil
}

func tooManyNames() error {
	return fault.New(fault.TooLarge, "precedence: the container's env, command and args are over the limit of %s items or names; "+
		"move variables to envFrom", fault.Grouped(source.MaxVars))
}

// A Replay follows the kubelet through a container twice: as it ran, and with the files in their places.
//
// A position is an index of env. Command and args come after its last item.
type Replay struct {
	places *Places
	shown  map[string]string

	env       []item    // less the optional items that set nothing, with the files or without
	ran       positions // of the items that the kubelet did not pass over
	withFiles positions // of all items
	affected  []bool    // by position: the files may change the item's value
	// recomputed has, by name, the new value of each affected item whose old value the runtime shows.
	recomputed map[string]outcome
	unknowns   map[definition]*term
	steps      steps
}

// positions lists, by name, the items that set it.
type positions map[string][]int

// An outcome is a value, or why it cannot be known. That matters only if the value is used.
type outcome struct {
	value string
	err   error
}

// A definition is where a reference gets its value: the item of env at a position, or inherited.
type definition struct {
	name     string
	position int
}

// inherited is the position of all that comes before env: envFrom and service links.
const inherited = -1

// New prepares a replay. shown has the runtime's value for each of [Names], and of the places' names, that it lists.
func New(places *Places, shown map[string]string) *Replay {
	r := &Replay{
		places: places, shown: shown, env: make([]item, 0, len(places.env)), ran: positions{}, withFiles: make(positions, len(places.env)),
		recomputed: map[string]outcome{}, unknowns: map[definition]*term{}, steps: steps{subject: places.wording.subject},
	}
	for _, item := range places.env {
		item.skipped = item.skipped || item.IsOptional() && !r.isShown(item.Name)
		if item.skipped && item.file == nil {
			continue
		}
		if !item.skipped {
			r.ran[item.Name] = append(r.ran[item.Name], len(r.env))
		}
		r.withFiles[item.Name] = append(r.withFiles[item.Name], len(r.env))
		r.env = append(r.env, item)
	}
	for at := range r.env {
		item := &r.env[at]
		if item.file != nil || !item.IsOptional() {
			r.affected = append(r.affected, r.isAffected(item.Value, at))
			continue
		}
		// An optional item leaves the name as it was if its key is missing. That makes no difference if
		// the runtime shows the file's value already.
		if v := r.file(item.Name, at); v != nil && v.Value == shown[item.Name] && len(r.ran[item.Name]) == 1 {
			item.file = v
		}
		r.affected = append(r.affected, r.changes(item.Name, at))
	}
	return r
}

// Keeps reports whether an item of the container's env wins over a file's variable.
func (r *Replay) Keeps(v *source.Var) bool { return r.file(v.Name, len(r.env)) == nil }

// CheckPlaces refuses a variable whose value depends on a ConfigMap or a Secret, which the plugin cannot read.
func (r *Replay) CheckPlaces() error {
	for i := range r.places.inherited.Vars {
		if err := r.checkContest(r.places.inherited.Vars[i].Name, len(r.env)); err != nil {
			return err
		}
	}
	// An optional key that the files lack may have come from the Secret itself. If that Secret holds
	// placeholders, it can do no harm, since a container that would keep one is refused.
	for _, value := range r.shown {
		if spec.IsPlaceholder(value) {
			return nil
		}
	}
	for _, ref := range r.places.lacking {
		if r.isShown(ref.Variable) {
			return fault.New(fault.Unsupported, "stand-in: the files lack the optional key %s, and %s may have its value from the Secret %s itself; "+
				"remove that key from the Secret and fill the others with placeholders, or have the key written", fault.Clip(ref.Key), fault.Clip(ref.Variable), ref.Secret)
		}
	}
	return nil
}

// checkContest fails if $(name) at a position means a file's variable in envFrom, and a later item of
// envFrom may have replaced that with another value.
func (r *Replay) checkContest(name string, at int) error {
	if !r.places.contested[name] || !r.isShown(name) || r.withFiles.meaning(name, at).position != inherited {
		return nil
	}
	v, shown := r.places.inherited.Find(name), r.shown[name]
	if len(r.ran[name]) == 0 && (shown == v.Value || spec.IsPlaceholder(shown)) {
		return nil
	}
	return fault.New(fault.Unsupported, "%s: the container has another value for %s, which may come from a later item of its envFrom that the plugin cannot read; "+
		"drop the name from the file, or from the ConfigMap, Secret or image that sets it too", v.Origin, fault.Clip(name))
}

// Env calls set for each item of env whose value the files change, and stops at the first error.
func (r *Replay) Env(ctx context.Context, set func(name, value string) error) error {
	for at, item := range r.env {
		if v := r.places.Vars.Find(item.Name); v != nil && r.Keeps(v) && !r.isShown(v.Name) {
			return r.mismatch(v.Name) // The container would get neither value.
		}
		if !r.affected[at] || item.file != nil || !r.ran.isLast(item.Name, at) {
			continue
		}
		var result outcome
		if item.IsOptional() {
			result.err = r.undecided(item.Name)
		} else {
			result.value, result.err = r.recompute(ctx, item.Name, item.Value, at, r.shown[item.Name])
		}
		r.recomputed[item.Name] = result
		switch {
		case !r.withFiles.isLast(item.Name, at): // A stand-in replaces it later.
		case result.err != nil:
			return result.err
		case result.value != r.shown[item.Name]:
			if err := set(item.Name, result.value); err != nil {
				return err
			}
		}
	}
	return nil
}

// Args does the same for the arguments that the runtime shows. Call it after Env. set also gets the
// argument's text as the Pod has it.
func (r *Replay) Args(ctx context.Context, shown []string, set func(i int, text, value string) error) error {
	texts := slices.Concat(r.places.container.Command, r.places.container.Args)
	first := len(shown) - len(texts) // The image's entrypoint may come before them.
	for i, text := range texts {
		if !r.isAffected(text, len(r.env)) {
			continue
		}
		if first < 0 {
			return r.mismatch("the arguments")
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
func (p positions) meaning(name string, at int) definition {
	earlier, _ := slices.BinarySearch(p[name], at)
	if earlier == 0 {
		return definition{name, inherited}
	}
	return definition{name, p[name][earlier-1]}
}

// isLast reports whether the item at a position is the last that sets the name.
func (p positions) isLast(name string, at int) bool {
	return len(p[name]) > 0 && p[name][len(p[name])-1] == at
}

func (r *Replay) isShown(name string) bool {
	_, found := r.shown[name]
	return found
}

// file returns the file's variable that $(name) means at a position. If it returns nil, the reference
// means the same definition with the files as without them.
func (r *Replay) file(name string, at int) *source.Var {
	if d := r.withFiles.meaning(name, at); d.position != inherited {
		return r.env[d.position].file
	}
	return r.places.inherited.Find(name)
}

// changes reports whether the files may change what $(name) gives at a position.
func (r *Replay) changes(name string, at int) bool {
	d := r.withFiles.meaning(name, at)
	return r.file(name, at) != nil || d.position != inherited && r.affected[d.position]
}

func (r *Replay) isAffected(text string, at int) bool {
	for name := range podspec.References(text) {
		if r.changes(name, at) {
			return true
		}
	}
	return false
}
