package resolve

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"github.com/nri-envfile/nri-envfile/internal/rules/compat"
	"github.com/nri-envfile/nri-envfile/internal/rules/kubeenv"
	"github.com/nri-envfile/nri-envfile/internal/rules/podspec"
	"github.com/nri-envfile/nri-envfile/internal/rules/source"
	"github.com/nri-envfile/nri-envfile/internal/rules/spec"
)

// Facts returns what [Policy.Recheck] must know about a container's own variables, as a list of statements. The
// caller keeps only their hashes. The hashes are stored with running containers, so the wording must not change:
//
//	set NAME          the container has the variable
//	is NAME=value     with this value; a placeholder is given without its random end
//	twice NAME        the runtime lists it more than once
//	placeholders > N  the files replaced the placeholder in more than N variables
func Facts(ctx context.Context, env []string, files *Files) (facts []string, err error) {
	own := ownVars{}
	replaced := 0
	err = own.find(ctx, env, func(string) bool { return true })
	extended := spec.ExtendedPlaceholders(own.values)
	for name, value := range own.values {
		if spec.IsPlaceholder(value) && !extended[value] {
			value = spec.Placeholder
		}
		facts = append(facts, "set "+name, "is "+name+"="+value)
		if own.repeated[name] {
			facts = append(facts, "twice "+name)
		}
		if value == spec.Placeholder && files.has(name) {
			facts = append(facts, "placeholders > "+strconv.Itoa(replaced))
			replaced++
		}
	}
	return facts, err
}

// A Running describes a running container. The values of its own variables are not available, only the facts about
// them.
type Running struct {
	Name string
	View podspec.View
	// Holds says whether a statement is among the container's [Facts]. It is nil if those were not kept.
	Holds func(fact string) bool
	// Substitute returns a text to use instead of each of the container's unknown values.
	Substitute source.Lookup
}

// Recheck works out what a container's next start would do with these files. It returns the variables that would
// reach the container, and leaves out those that the container's own variables override. Running containers keep a
// digest of that list. If Recheck cannot tell whether a variable would reach the container, it includes the
// variable.
//
// The error is the refusal that the next start would get. A refusal that depends on what a $(NAME) expands to is
// not found.
func (p Policy) Recheck(s *spec.Spec, files *Files, running Running) (effective []source.Var, _ error) {
	r := recheck{running: running, change: &change{
		spec: s, Result: Result{Files: files}, own: ownVars{map[string]string{}, map[string]bool{}},
		container: Container{Name: running.Name, View: running.View, Runtime: compat.Current()},
	}}
	if err := r.addStandIns(); err != nil {
		return nil, err
	}
	own, err := r.addOwn()
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(p.Deny.check(r.Vars), r.checkRuntime(), r.checkPlaceholder()); err != nil {
		return nil, err
	}
	if r.holds("placeholders > " + strconv.Itoa(r.placeholders)) {
		return nil, placeholderFault("one of the container's variables", r.adviceForPlaceholder())
	}
	switch {
	case running.Holds == nil:
		// Without the facts, a placeholder would be mistaken for a value that wins over the files.
		return files.Used(), nil
	case files.standIns == nil:
		return own, nil
	}
	isReplaced := map[string]bool{}
	for _, v := range own {
		isReplaced[v.Name] = files.own.Has(v.Name) // This is false for the entries that Used adds for a $(NAME).
	}
	fromStandIns := slices.DeleteFunc(files.standIns.Used(), func(v source.Var) bool { return isReplaced[v.Name] })
	return append(fromStandIns, own...), nil
}

// A recheck is a change whose container is known only by its facts.
type recheck struct {
	*change
	running      Running
	placeholders int // how many placeholders the files replace
}

func (r *recheck) holds(fact string) bool { return r.running.Holds != nil && r.running.Holds(fact) }

// addStandIns merges the stand-ins. Their values then count as the container's own, because the container's own
// annotation applies after them.
func (r *recheck) addStandIns() error {
	if r.Files.standIns == nil {
		return nil
	}
	r.recall(r.Files.standIns.Vars)
	replay := kubeenv.New(r.Files.standIns, r.own.values)
	if err := replay.CheckPlaces(); err != nil {
		return err
	}
	if err := r.addFiles(replay.Keeps); err != nil {
		return err
	}
	for _, v := range r.Vars {
		if v.Effect.Changes() {
			r.own.values[v.Name] = v.Value
		}
	}
	return nil
}

// addOwn merges the files of the container's own annotation. It returns the variables that would make a difference
// to the container.
func (r *recheck) addOwn() ([]source.Var, error) {
	r.recall(r.Files.own)
	used := slices.Clone(r.sources.Vars)
	isKept := r.isKept
	if r.spec.Precedence == spec.KubernetesPrecedence && len(used) > 0 {
		switch inPod, err := r.container.inPod(); {
		case err == nil:
			if r.Files.standIns != nil {
				inPod = new(r.Files.standIns.WithSecrets())
			}
			places := kubeenv.OwnPlaces(inPod, r.sources, r.own.values)
			used = places.Used()
			isKept = kubeenv.New(places, r.own.values).Keeps
		case r.sharesNameWithFiles():
			return nil, err
		}
	}
	used = slices.DeleteFunc(used, func(v source.Var) bool {
		// With expand, a value that the container has already still replaces a $(NAME).
		return r.isKept(&v) || r.effect(&v) == Same && !r.spec.Expand
	})
	if err := r.checkConflicts(); err != nil {
		return nil, err
	}
	return used, r.addFiles(isKept)
}

// recall selects set as the variables to merge. For each name in set, it rebuilds the container's own variable of
// that name from the facts.
func (r *recheck) recall(set *source.Set) {
	r.sources = set
	for _, v := range set.Vars {
		switch _, isKnown := r.own.values[v.Name]; {
		case isKnown || !r.holds("set "+v.Name):
			continue
		case r.holds("is " + v.Name + "=" + spec.Placeholder):
			r.own.values[v.Name] = spec.Placeholder
			r.placeholders++
		case r.holds("is " + v.Name + "=" + v.Value):
			r.own.values[v.Name] = v.Value
		default:
			r.own.values[v.Name], _, _ = r.running.Substitute(v.Name)
		}
		r.own.repeated[v.Name] = r.holds("twice " + v.Name)
	}
}
