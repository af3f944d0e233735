// Package kubeenv works out how the kubelet would have expanded a container's env, command and args if it had
// known the files' variables. This is called a replay. It is needed for the default setting "precedence: kubernetes",
// and for stand-ins, which are files that replace Secrets.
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
// {DB} is an unknown. The runtime does show DB=shop, but the plugin cannot tell that this came from the ConfigMap.
// It may have come from the image. The kubelet cannot see the image's variables, and would then leave $(DB) as it is.
//
// Matching the first formula against old/shop determines the unknowns, and the second formula then gives the
// answer. If no match is found, or two matches give different answers, the container is refused.
//
// A stand-in is usually simpler. With PW from its Secret and URL=x:$(PW), the kubelet skips PW, and the runtime
// shows URL=x:$(PW). The first formula is that same text, and the second has the file's value in place of $(PW).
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
		"the container's env, command and args are over the limit of %s items or names; move variables to envFrom",
		fault.Grouped(source.MaxVars))
}

// A Replay repeats the kubelet's work on a container twice: as it really happened, and with the files' variables
// added.
//
// A position is an index into env. Command and args have the position len(env).
type Replay struct {
	places *Places           // where the files' variables belong
	shown  map[string]string // the values that the runtime shows

	// env is the container's env, without the optional items that set nothing in either run.
	env       []item
	asItRan   positions // the items of env that the kubelet really used
	withFiles positions // the items of env that it would have used with the files, which is all of them
	affected  []bool    // by position: the files may change the item's value

	// recomputed maps a name to the new value of its last item, if the files affect that item. The runtime shows
	// the old value.
	recomputed map[string]outcome
	unknowns   map[definition]*term // the unknowns of the formulas
	steps      steps                // the work done so far, which is limited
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
		places: places, shown: shown, env: make([]item, 0, len(places.env)), asItRan: positions{}, withFiles: make(positions, len(places.env)),
		recomputed: map[string]outcome{}, unknowns: map[definition]*term{}, steps: steps{subject: places.wording.subject},
	}
	for _, item := range places.env {
		// Places has marked the references that the mutating policy renamed as skipped. The kubelet must also
		// have skipped an optional item whose name the runtime does not show.
		if item.IsOptional() && !r.isShown(item.Name) {
			item.skipped = true
		}
		if item.skipped && item.file == nil { // A skipped item stays only if a stand-in gives it a value.
			continue
		}
		if !item.skipped {
			r.asItRan[item.Name] = append(r.asItRan[item.Name], len(r.env))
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
		// This item takes an optional key from a ConfigMap or Secret that the plugin cannot read. If that key
		// exists, the item wins. If not, the name keeps its earlier value, which may be a file's.
		//
		// Both give the same result if no other item sets the name and the runtime already shows the file's
		// value. The item can then be treated as coming from the file.
		earlier := r.fileVar(item.Name, at)
		isOnlyItem := len(r.asItRan[item.Name]) == 1
		if earlier != nil && isOnlyItem && earlier.Value == shown[item.Name] {
			item.file = earlier
		}
		r.affected = append(r.affected, r.mayChange(item.Name, at))
	}
	return r
}

// Keeps reports whether the container keeps its own value for v's name, because an item of its env wins over the file.
func (r *Replay) Keeps(v *source.Var) bool { return r.fileVar(v.Name, len(r.env)) == nil }

// CheckPlaces refuses the container if the plugin would have to read a ConfigMap or a Secret to know whether the
// files should win for one of the names.
func (r *Replay) CheckPlaces() error {
	for i := range r.places.inherited.Vars {
		if err := r.checkLaterEnvFrom(r.places.inherited.Vars[i].Name, len(r.env)); err != nil {
			return err
		}
	}
	// Without the mutating policy, the kubelet reads the real Secret. So an optional key that the files lack may have
	// got a value from there, which the container must not keep. A placeholder is refused later, with a better message.
	for _, ref := range r.places.lacking {
		if r.isShown(ref.Variable) && !spec.IsPlaceholder(r.shown[ref.Variable]) {
			return fault.New(fault.Unsupported,
				"stand-in: the files lack the optional key %s, and %s may have its value from the Secret %s itself; "+
					"add the key to the file, or remove it from the Secret if it is there",
				fault.Clip(ref.Key), fault.Clip(ref.Variable), ref.Secret)
		}
	}
	return nil
}

// checkLaterEnvFrom fails if $(name) at a position refers to a file's variable in envFrom, and a later item of
// envFrom may have replaced that variable with another value.
func (r *Replay) checkLaterEnvFrom(name string, at int) error {
	maySetLater := r.places.contested[name] && r.isShown(name)
	if !maySetLater || r.withFiles.definitionAt(name, at).position != inherited {
		return nil
	}
	v := r.places.inherited.Find(name)
	shown := r.shown[name]
	// If no item of env has overwritten the name, the runtime shows what envFrom or the image gave.
	showsInherited := len(r.asItRan[name]) == 0
	if showsInherited && (shown == v.Value || spec.IsPlaceholder(shown)) {
		return nil
	}
	return fault.New(fault.Unsupported,
		"%s: the container has another value for %s, which may come from a later item of its envFrom that the plugin cannot read; "+
			"remove the name from the file, or from the ConfigMap, Secret or image that sets it too",
		v.Origin, fault.Clip(name))
}

// Env calls set for each item of env whose value changes through a $(NAME), and stops at the first error. It does not
// call set for the files' own variables, which the caller takes from [Places.Vars].
func (r *Replay) Env(ctx context.Context, set func(name, value string) error) error {
	for at, item := range r.env {
		if v := r.places.Vars.Find(item.Name); v != nil && r.Keeps(v) && !r.isShown(v.Name) {
			// The pod's item wins, but another NRI plugin has removed it, so neither value would be set.
			return r.mismatch(v.Name)
		}
		if !r.affected[at] || item.file != nil || !r.asItRan.isLast(item.Name, at) {
			continue
		}
		var result outcome
		if item.IsOptional() { // The value depends on whether a key exists that the plugin cannot see.
			result.err = r.undecided(item.Name)
		} else {
			result.value, result.err = r.recompute(ctx, item.Name, item.Value, at, r.shown[item.Name])
		}
		r.recomputed[item.Name] = result
		switch {
		case !r.withFiles.isLast(item.Name, at):
			// A later item from a stand-in replaces this value, so neither the value nor an error matters here.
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

// definitionAt returns the definition that $(name) refers to at a position.
func (p positions) definitionAt(name string, at int) definition {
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

// fileVar returns the file's variable that $(name) refers to at a position. If it returns nil, the reference has the
// same definition with and without the files.
func (r *Replay) fileVar(name string, at int) *source.Var {
	if d := r.withFiles.definitionAt(name, at); d.position != inherited {
		return r.env[d.position].file
	}
	return r.places.inherited.Find(name)
}

// mayChange reports whether the files may change what $(name) gives at a position.
func (r *Replay) mayChange(name string, at int) bool {
	d := r.withFiles.definitionAt(name, at)
	return r.fileVar(name, at) != nil || d.position != inherited && r.affected[d.position]
}

func (r *Replay) isAffected(text string, at int) bool {
	for name := range podspec.References(text) {
		if r.mayChange(name, at) {
			return true
		}
	}
	return false
}
