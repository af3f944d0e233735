// Package resolve works out how annotations change a container. It loads the files with package source, merges
// their variables with the container's own, and checks the result. It knows nothing about NRI, so that the plugin
// and the explain command apply the same rules.
//
// A stand-in is a file that replaces a Secret. A placeholder is a dummy value in a Secret, which a file must
// replace. A replay, from package kubeenv, repeats the kubelet's expansion of $(NAME) with the files' variables.
package resolve

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/nri-envfile/nri-envfile/internal/rules/compat"
	"github.com/nri-envfile/nri-envfile/internal/rules/fault"
	"github.com/nri-envfile/nri-envfile/internal/rules/kubeenv"
	"github.com/nri-envfile/nri-envfile/internal/rules/podspec"
	"github.com/nri-envfile/nri-envfile/internal/rules/source"
	"github.com/nri-envfile/nri-envfile/internal/rules/spec"
)

// A Container is what the runtime would start without the plugin.
type Container struct {
	Name    string
	Env     []string // NAME=value; the last entry of a name wins
	Args    []string
	View    podspec.View   // called only if the result depends on the Pod
	Runtime compat.Runtime // the zero value stands for [compat.Current]
	Static  bool           // the pod is static, so View returns its mirror pod, which admission may have changed
	Trace   bool           // fill in [Var.Shadows] and [Result.Refs], and report each failure of the stand-ins; this can take megabytes
}

// inPod returns the container's entry in the Pod's spec.
func (c Container) inPod() (*podspec.Container, error) {
	pod, _, err := c.View.Find(c.Name)
	inPod, _ := pod.Find(c.Name)
	return inPod, err
}

// A Result is all that changes in a container.
type Result struct {
	Vars  []Var    // the files' variables, then the container's own that are Expanded
	Args  []string // nil if they stay as they are
	Files *Files   // what the files gave, before the merge with the container
	// Refs maps each variable from a stand-in to the Secret reference that sets it. It is filled in only with
	// Trace.
	Refs map[string]podspec.SecretRef

	replaced map[string]bool // for StaleReferences
}

// A Var is a variable of the result.
type Var struct {
	Name, Value string
	Effect      Effect
	Origin      source.Origin   // zero if Expanded
	Shadows     []source.Origin // the earlier sources' definitions that it overrode; only with Trace
}

// An Effect is what a variable does to the container.
type Effect string

// The effects.
const (
	Added     Effect = "added"     // the name is new
	Overrides Effect = "overrides" // the container had another value
	Same      Effect = "same"      // the container has this value already
	Kept      Effect = "kept"      // the container's own variable wins
	Expanded  Effect = "expanded"  // the container's own variable, with $(NAME) replaced
)

// Changes reports whether the runtime must be told of a variable with the effect.
func (e Effect) Changes() bool { return e != Same && e != Kept }

// Resolve returns a result that the runtime will apply in full, or an error and no result. It reads
// the files of s from one snapshot. The error is a [*fault.Error], or the error of ctx.
func (p Policy) Resolve(ctx context.Context, s *spec.Spec, volumes source.Volumes, container Container) (Result, error) {
	container.Runtime = cmp.Or(container.Runtime, compat.Current())
	if len(container.Env) > compat.MaxEnv {
		return Result{}, fault.New(fault.TooLarge,
			"the container has over %s variables of its own, which the runtime is too slow to change; "+
				"trim its envFrom, or set enableServiceLinks: false",
			fault.Grouped(compat.MaxEnv))
	}
	files, err := Load(ctx, s, volumes, container, source.LookupIn(container.Env))
	if err != nil {
		return Result{}, err
	}
	c := &change{spec: s, container: container, Result: Result{Files: files}}
	if files.standIns != nil {
		err = c.byStandIns(ctx)
	} else {
		err = c.byOwnAnnotation(ctx)
	}
	if err == nil {
		err = cmp.Or(p.Deny.check(c.Vars), c.checkProgram(), c.checkRuntime(), c.checkPlaceholder())
	}
	if err != nil {
		return Result{}, err
	}
	return c.Result, nil
}

// A change builds the Result for one container.
type change struct {
	Result
	spec      *spec.Spec
	container Container

	sources *source.Set // the variables that are being merged: the stand-ins', or those of the container's own annotation
	own     ownVars
	program string // argument 0 as the Pod has it, if the replay changed that argument
	size    source.Meter
}

// byOwnAnnotation merges the files of the container's own annotation.
func (c *change) byOwnAnnotation(ctx context.Context) error {
	c.sources = c.Files.own
	if err := c.own.find(ctx, c.container.Env, c.sources.Has); err != nil {
		return err
	}
	if c.spec.Precedence == spec.KubernetesPrecedence {
		return c.byKubernetesPrecedence(ctx)
	}
	return c.byFilePrecedence(ctx)
}

// byFilePrecedence merges the files under precedence: file. onConflict decides each name that the container
// already has. Then $(NAME) is expanded, if the annotation asks for that.
func (c *change) byFilePrecedence(ctx context.Context) error {
	if err := c.checkConflicts(); err != nil {
		return err
	}
	if err := c.addFiles(c.isKept); err != nil {
		return err
	}
	c.replaced = findReplaced(c.Vars, c.container)
	if !c.spec.Expand {
		return nil
	}
	return c.expand(ctx)
}

// checkConflicts implements onConflict: fail.
func (c *change) checkConflicts() error {
	for i := range c.sources.Vars {
		if v := &c.sources.Vars[i]; c.spec.OnConflict == spec.Fail && c.conflicts(v) {
			return fault.New(fault.Conflict,
				"%s: the image, the pod or a service link sets %s to another value; remove one of them or change onConflict",
				v.Origin, fault.Clip(v.Name))
		}
	}
	return nil
}

// conflicts reports whether the container has a different value for a file's variable. A placeholder is no
// conflict.
func (c *change) conflicts(v *source.Var) bool {
	return c.effect(v) == Overrides && !spec.IsPlaceholder(c.own.values[v.Name])
}

// isKept reports whether onConflict lets the container keep its own value.
func (c *change) isKept(v *source.Var) bool { return c.spec.OnConflict == spec.Keep && c.conflicts(v) }

// byKubernetesPrecedence gives the result that Kubernetes would give if the files were Secrets.
func (c *change) byKubernetesPrecedence(ctx context.Context) error {
	files := expander(func(name string) (string, bool) { return "", c.sources.Has(name) })
	if !c.needsPod(files) {
		return c.addFiles(func(*source.Var) bool { return false })
	}
	inPod, err := c.container.inPod()
	if err != nil {
		return fault.New(fault.From(err).Reason,
			"%s; or set precedence: file, which needs no Pod, lets the files win and leaves $(NAME) as it is",
			fault.From(err).Detail)
	}
	names, err := kubeenv.Names(inPod)
	if err != nil {
		return err
	}
	if err := c.own.find(ctx, c.container.Env, func(name string) bool { return names[name] && !c.sources.Has(name) }); err != nil {
		return err
	}
	places := kubeenv.OwnPlaces(inPod, c.sources, c.own.values)
	replay := kubeenv.New(places, c.own.values)
	if c.container.Static {
		referring, _, err := files.referring(ctx, c.container.Env)
		if err != nil {
			return err
		}
		if err := replay.CheckMirror(ctx, c.container.Args, referring, files.changes); err != nil {
			return err
		}
	}
	return c.apply(ctx, replay)
}

// apply puts what a replay finds into the result.
func (c *change) apply(ctx context.Context, replay *kubeenv.Replay) error {
	if err := replay.CheckPlaces(); err != nil {
		return err
	}
	if err := c.addFiles(replay.Keeps); err != nil {
		return err
	}
	if err := replay.Env(ctx, c.addExpanded); err != nil {
		return err
	}
	return replay.Args(ctx, c.container.Args, func(i int, text, value string) error {
		if i == 0 {
			c.program = text
		}
		return c.setArg(i, value)
	})
}

// needsPod reports whether the result depends on the Pod.
func (c *change) needsPod(files expander) bool {
	// If the container and the files set the same name, only the Pod shows whether the container's value
	// comes from env, which wins, or from the image or envFrom. A plain placeholder loses in either case.
	if c.sharesNameWithFiles() || len(spec.ExtendedPlaceholders(c.own.values)) > 0 {
		return true
	}
	// The Pod is also needed if a text refers to one of the files' names. The runtime shows such a reference
	// as $(NAME) if the kubelet did not know the name, or as a copy of the placeholder if the name had one.
	hasPlaceholder := len(c.own.values) > 0
	refers := func(text string) bool { return files.changes(text) || hasPlaceholder && holdsPlaceholder(text) }
	return slices.ContainsFunc(c.container.Args, refers) || slices.ContainsFunc(c.container.Env, func(entry string) bool {
		name, value, _ := strings.Cut(entry, "=")
		return refers(value) && !c.sources.Has(name)
	})
}

// sharesNameWithFiles reports whether the container already sets a name that the files set too. A placeholder does
// not count.
func (c *change) sharesNameWithFiles() bool {
	for _, value := range c.own.values {
		if !spec.IsPlaceholder(value) {
			return true
		}
	}
	return false
}

// expand implements expand: true. It replaces $(NAME), for the names that the files set, in the container's
// other variables and in its arguments.
func (c *change) expand(ctx context.Context) error {
	set := expander(func(name string) (string, bool) {
		if v := c.sources.Find(name); v != nil && !c.isKept(v) {
			return v.Value, true
		}
		return "", false
	})
	names, isListed, err := set.referring(ctx, c.container.Env)
	if err != nil {
		return err
	}
	if err := c.own.find(ctx, c.container.Env, func(name string) bool { return isListed[name] && !c.sources.Has(name) }); err != nil {
		return err
	}
	for _, name := range names {
		if err := set.apply(name, c.own.values[name], func(value string) error { return c.addExpanded(name, value) }); err != nil {
			return err
		}
	}
	for i, arg := range c.container.Args {
		if !set.changes(arg) {
			continue
		}
		if err := set.apply(kubeenv.Argument(i), arg, func(value string) error { return c.setArg(i, value) }); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// addFiles puts the files' variables into the result.
func (c *change) addFiles(isKept func(*source.Var) bool) error {
	if c.Vars == nil {
		c.Vars = make([]Var, 0, len(c.sources.Vars))
	}
	for i := range c.sources.Vars {
		v := &c.sources.Vars[i]
		effect := Kept
		if !isKept(v) {
			effect = c.effect(v)
			if err := c.size.AddVar(v.Name, len(v.Value)); err != nil {
				return err
			}
		}
		c.Vars = append(c.Vars, Var{Name: v.Name, Value: v.Value, Effect: effect, Origin: v.Origin, Shadows: c.sources.Shadows[v.Name]})
	}
	return nil
}

// effect returns what a file's variable does if it wins.
func (c *change) effect(v *source.Var) Effect {
	switch own, isSet := c.own.values[v.Name]; {
	case !isSet:
		return Added
	case own == v.Value:
		return Same
	}
	return Overrides
}

// addExpanded gives one of the container's own variables a new value.
func (c *change) addExpanded(name, value string) error {
	c.Vars = append(c.Vars, Var{Name: name, Value: value, Effect: Expanded})
	return c.size.AddVar(name, len(value))
}

func (c *change) setArg(i int, value string) error {
	if c.Args == nil {
		c.Args = slices.Clone(c.container.Args)
	}
	c.Args[i] = value
	return c.size.AddString(kubeenv.Argument(i), len(value))
}

// ownVars holds the container's own variables, but only those that the merge needs. One ConfigMap can give a
// container a hundred thousand variables, which are too many to index.
type ownVars struct {
	values   map[string]string
	repeated map[string]bool // the names that the runtime lists more than once
}

// batchSize is how many of the container's variables are looked at between checks of the context.
const batchSize = 4096

// find adds the wanted variables of an environment. Two calls must not want the same name, or it would be recorded
// as repeated.
func (o *ownVars) find(ctx context.Context, env []string, wanted func(name string) bool) error {
	if o.values == nil {
		o.values = map[string]string{}
		o.repeated = map[string]bool{}
	}
	for batch := range slices.Chunk(env, batchSize) {
		if err := ctx.Err(); err != nil {
			return err
		}
		for _, entry := range batch {
			if name, value, isVar := strings.Cut(entry, "="); isVar && wanted(name) {
				if _, seen := o.values[name]; seen {
					o.repeated[name] = true
				}
				o.values[name] = value
			}
		}
	}
	return nil
}
