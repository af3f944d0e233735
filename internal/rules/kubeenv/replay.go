// Package kubeenv works out how the kubelet would have expanded a container's env, command and args if it had
// known the files' variables. This is called a replay. It is needed for precedence: kubernetes, and for stand-ins,
// which are files that replace Secrets.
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
// {DB} is an unknown. The runtime does show DB=shop, but that value may come from the image. The kubelet cannot
// see the image's variables, so in that case it left $(DB) as it is. Matching the first formula against old/shop
// determines the unknowns, and the second formula then gives the answer. If no match is found, or two matches give
// different answers, the container is refused.
//
// places.go says where in env and envFrom the files' variables belong. This file finds the texts that they affect.
// formula.go builds the formulas, and solve.go matches them. mirror.go has the extra checks for a static pod.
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
	names := map[string]bool{}
	texts := slices.Concat(container.Command, container.Args)
	if len(container.Env) > source.MaxVars {
		return nil, tooManyNames()
	}
	for _, item := range container.Env {
		names[item.Name] = true
		texts = append(texts, item.Value)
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
	return fault.New(fault.TooLarge,
		"precedence: the container's env, command and args are over the limit of %s items or names; move variables to envFrom",
		fault.Grouped(source.MaxVars))
}

// A Replay repeats the kubelet's work on a container twice: as it really happened, and with the files' variables
// added.
//
// A position is an index into env. Command and args have the position len(env).
type Replay struct {
	places *Places
	shown  map[string]string // the values that the runtime shows

	env       []item    // leaves out optional items that set nothing, with or without the files
	ran       positions // of the items that the kubelet did not skip
	withFiles positions // of all items
	affected  []bool    // by position: the files may change the item's value
	// recomputed maps a name to the new value of its last item, if the files affect that item. The runtime shows
	// the old value.
	recomputed map[string]outcome
	unknowns   map[definition]*term
	steps      steps
}

// positions maps a name to the positions of the items that set it, in ascending order.
type positions map[string][]int

// An outcome is a value, or the reason why the value cannot be known. The error matters only if the value is used.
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

// New prepares a replay. shown has the runtime's values for the container's [Names] and for the names in places. A
// name that the runtime does not list is absent.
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
		// If an optional item's key is missing, the name keeps its earlier value. It does not matter whether the
		// key was missing if the runtime already shows the file's value.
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
	// If the files lack an optional key, its variable may have a value from the real Secret. That is harmless if
	// the Secret holds placeholders, since a container that would keep a placeholder is refused.
	for _, value := range r.shown {
		if spec.IsPlaceholder(value) {
			return nil
		}
	}
	for _, ref := range r.places.lacking {
		if r.isShown(ref.Variable) {
			return fault.New(fault.Unsupported,
				"stand-in: the files lack the optional key %s, and %s may have its value from the Secret %s itself; "+
					"remove that key from the Secret and fill the others with placeholders, or add the key to the file",
				fault.Clip(ref.Key), fault.Clip(ref.Variable), ref.Secret)
		}
	}
	return nil
}

// checkContest fails if $(name) at a position refers to a file's variable in envFrom, and a later item of envFrom
// may have replaced that variable with another value.
func (r *Replay) checkContest(name string, at int) error {
	if !r.places.contested[name] || !r.isShown(name) || r.withFiles.meaning(name, at).position != inherited {
		return nil
	}
	v := r.places.inherited.Find(name)
	shown := r.shown[name]
	if len(r.ran[name]) == 0 && (shown == v.Value || spec.IsPlaceholder(shown)) {
		return nil
	}
	return fault.New(fault.Unsupported,
		"%s: the container has another value for %s, which may come from a later item of its envFrom that the plugin cannot read; "+
			"remove the name from the file, or from the ConfigMap, Secret or image that sets it too",
		v.Origin, fault.Clip(name))
}

// Env calls set for each item of env whose value the files change, and stops at the first error.
func (r *Replay) Env(ctx context.Context, set func(name, value string) error) error {
	for at, item := range r.env {
		if v := r.places.Vars.Find(item.Name); v != nil && r.Keeps(v) && !r.isShown(v.Name) {
			return r.mismatch(v.Name) // The pod's item wins, but the runtime lacks it, so neither value would be set.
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

// Args calls set for each argument whose value the files change. shown is the arguments that the runtime shows,
// and set also gets the argument's text from the Pod. Call Args after Env.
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

// meaning returns the definition that $(name) refers to at a position.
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

// file returns the file's variable that $(name) refers to at a position. If it returns nil, the reference has the
// same definition with and without the files.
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
