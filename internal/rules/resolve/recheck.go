package resolve

import (
	"cmp"
	"context"
	"strconv"

	"github.com/nri-envfile/nri-envfile/internal/rules/compat"
	"github.com/nri-envfile/nri-envfile/internal/rules/kubeenv"
	"github.com/nri-envfile/nri-envfile/internal/rules/source"
	"github.com/nri-envfile/nri-envfile/internal/rules/spec"
)

// Facts returns what [Policy.Recheck] must know of a container's own variables, as statements of
// which the caller keeps only hashes. Those are stored with running containers, so the words must not change:
//
//	set NAME          the container has the variable
//	is NAME=value     with this value; a placeholder is given without its random end
//	twice NAME        the runtime lists it more than once
//	placeholders > N  the files replaced the placeholder in more than N variables
func Facts(ctx context.Context, env []string, files *Files) (facts []string, err error) {
	own, replaced := ownVars{}, 0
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
			facts, replaced = append(facts, "placeholders > "+strconv.Itoa(replaced)), replaced+1
		}
	}
	return facts, err
}

// Recheck returns the refusal that a container's next start would meet with these files, unless that
// depends on what a $(NAME) expands to. holds says whether a statement is among the container's
// [Facts]. substitute gives a text in the place of each value. Of container it uses Name and View.
func (p Policy) Recheck(s *spec.Spec, files *Files, container Container, substitute source.Lookup, holds func(fact string) bool) error {
	container.Runtime = compat.Current()
	c := &change{spec: s, container: container, Result: Result{Files: files}, own: ownVars{map[string]string{}, map[string]bool{}}}
	replaced := 0
	if files.standIns != nil {
		c.sources = files.standIns.Vars
		replaced += c.recallOwn(substitute, holds)
		replay := kubeenv.New(files.standIns, c.own.values)
		if err := cmp.Or(replay.CheckPlaces(), c.addFiles(replay.Keeps)); err != nil {
			return err
		}
		for _, v := range c.Vars {
			if v.Effect.Changes() {
				c.own.values[v.Name] = v.Value
			}
		}
	}
	c.sources = files.own
	replaced += c.recallOwn(substitute, holds)
	if holds("placeholders > " + strconv.Itoa(replaced)) {
		c.container.Env = []string{"one of the container's variables=" + spec.Placeholder}
	}
	isKept := c.isKept
	if s.Precedence == spec.KubernetesPrecedence && len(c.own.values) > 0 {
		isKept = c.conflicts // Without the Pod, suppose that its env wins, which refuses nothing.
		if inPod, err := container.inPod(); err == nil {
			isKept = kubeenv.New(kubeenv.OwnPlaces(inPod, files.own, c.own.values), c.own.values).Keeps
		}
	}
	if err := cmp.Or(c.checkConflicts(), c.addFiles(isKept)); err != nil {
		return err
	}
	return cmp.Or(p.Deny.check(c.Vars), c.checkRuntime(), c.checkPlaceholder())
}

// recallOwn adds what the facts say of the container's own variables that have the sources' names. It
// returns how many of those hold a placeholder.
func (c *change) recallOwn(substitute source.Lookup, holds func(fact string) bool) (placeholders int) {
	for _, v := range c.sources.Vars {
		switch _, isKnown := c.own.values[v.Name]; {
		case isKnown || !holds("set "+v.Name):
			continue
		case holds("is " + v.Name + "=" + spec.Placeholder):
			c.own.values[v.Name] = spec.Placeholder
			placeholders++
		case holds("is " + v.Name + "=" + v.Value):
			c.own.values[v.Name] = v.Value
		default:
			c.own.values[v.Name], _, _ = substitute(v.Name)
		}
		c.own.repeated[v.Name] = holds("twice " + v.Name)
	}
	return placeholders
}
