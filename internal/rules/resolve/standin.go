package resolve

import (
	"cmp"
	"context"
	"slices"

	"github.com/nri-envfile/nri-envfile/internal/rules/kubeenv"
	"github.com/nri-envfile/nri-envfile/internal/rules/podspec"
)

// byStandIns gives the result that the Secrets would have given. The container's own annotation then
// applies to that result, as it would in a pod that has those Secrets.
func (c *change) byStandIns(ctx context.Context) error {
	places := c.Files.standIns
	c.sources = places.Vars
	inPod, err := c.container.inPod()
	if err != nil {
		return err
	}
	names, err := kubeenv.Names(inPod)
	if err != nil {
		return err
	}
	if err := c.own.find(ctx, c.container.Env, func(name string) bool { return names[name] || c.Files.has(name) }); err != nil {
		return err
	}
	if err := c.apply(ctx, kubeenv.New(places, c.own.values)); err != nil {
		return err
	}
	c.Refs = places.Refs
	if len(c.Files.own.Vars) == 0 {
		return nil
	}
	changed := c.changedContainer(places.WithSecrets())
	next := &change{spec: c.spec, container: changed, Result: Result{Files: c.Files}, size: c.size}
	if err := next.byOwnAnnotation(ctx); err != nil {
		return err
	}
	return c.merge(ctx, next)
}

// changedContainer returns the container with the result so far applied to it. Its View returns a Pod that holds
// only inPod.
func (c *change) changedContainer(inPod podspec.Container) Container {
	changed := c.container
	changed.Env = slices.Clone(changed.Env)
	for i := range c.Vars {
		if v := &c.Vars[i]; v.Effect.Changes() {
			changed.Env = append(changed.Env, v.Name+"="+v.Value)
		}
	}
	if c.Args != nil {
		changed.Args = c.Args
	}
	changed.View = func() (*podspec.Pod, error) { return &podspec.Pod{Containers: []podspec.Container{inPod}}, nil }
	return changed
}

// merge adds the result of a later change. Each name stays listed once, and its Effect is relative to the original
// container, as the runtime shows it.
func (c *change) merge(ctx context.Context, later *change) error {
	index := make(map[string]int, len(c.Vars))
	for i := range c.Vars {
		index[c.Vars[i].Name] = i
	}
	for _, v := range later.Vars {
		i, found := index[v.Name]
		switch {
		case !found:
			c.Vars = append(c.Vars, v)
		case v.Effect.Changes():
			if c.Vars[i].Effect == Added {
				v.Effect = Added
			}
			if _, isTraced := c.Refs[v.Name]; isTraced {
				v.Shadows = append(v.Shadows, c.Vars[i].Origin)
				delete(c.Refs, v.Name)
			}
			c.Vars[i] = v
		}
	}
	if later.Args != nil {
		c.Args = later.Args
	}
	c.program = cmp.Or(c.program, later.program)
	c.replaced = later.replaced
	// The later change may have expanded variables that this one has not looked up.
	c.own = ownVars{}
	return c.own.find(ctx, c.container.Env, func(name string) bool {
		_, isEarlier := index[name]
		_, isLater := later.own.values[name]
		return isEarlier || isLater
	})
}
