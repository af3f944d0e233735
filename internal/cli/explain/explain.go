// Package explain applies the plugin's rules to manifests, without a cluster. It reports which variables each
// container would get, and which mistakes the plugin or the chart's admission policies would find.
//
// The checks use these terms:
//
//   - The guard is a volume mount at an impossible path. It stops a container from starting unless the
//     plugin removes it.
//   - The gate is a CSI volume that keeps a pod Pending until the plugin is ready.
//   - A stand-in is a file that replaces a Secret.
//   - A placeholder is a dummy value, usually in a Secret, that a file's value is meant to replace.
//   - A writer is a container that writes the file.
package explain

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/nri-envfile/nri-envfile/internal/cli/manifest"
	"github.com/nri-envfile/nri-envfile/internal/node/volume"
	"github.com/nri-envfile/nri-envfile/internal/rules/compat"
	"github.com/nri-envfile/nri-envfile/internal/rules/fault"
	"github.com/nri-envfile/nri-envfile/internal/rules/notice"
	"github.com/nri-envfile/nri-envfile/internal/rules/podspec"
	"github.com/nri-envfile/nri-envfile/internal/rules/resolve"
	"github.com/nri-envfile/nri-envfile/internal/rules/spec"
)

// Options take the place of the node's volumes and the plugin's flags.
type Options struct {
	Volumes volume.Dirs
	resolve.Policy
	ShowValues bool
	Strict     bool // a warning fails the report too
}

type explainer struct {
	Options
	kubelet kubelet
	secrets secretIndex
}

// Explain reports on the workloads that use the plugin, and on those that lack an annotation that they need.
func Explain(ctx context.Context, input manifest.Manifest, o Options) Report {
	e := &explainer{Options: o, secrets: indexSecrets(input)}
	report := Report{OK: true, Workloads: []Workload{}}
	for _, workload := range input.Workloads {
		w := e.workload(ctx, workload)
		if len(w.Containers)+len(w.Errors)+len(w.Warnings) > 0 {
			report.Workloads = append(report.Workloads, w)
			report.OK = report.OK && !w.failed(o.Strict)
		}
	}
	return report
}

func (e *explainer) workload(ctx context.Context, m manifest.Workload) Workload {
	w := Workload{Kind: m.Kind, Namespace: m.Meta.Namespace, Name: nameOf(m), Containers: []Container{}}
	if m.Path != "" {
		w.checkOutsidePod(m)
		return w
	}
	w.checkOwner(m)
	annotations := w.checkKeys(m.Pod)
	if len(w.Errors) > 0 {
		return w
	}
	expected := w.checkNames(m.Pod, annotations)
	p := newPod(m, annotations, expected)
	w.checkGate(p)
	w.checkStandIns(p)
	w.checkForgotten(p, e.secrets)
	for i, container := range p.Containers {
		t := &target{Container: container, pod: p, index: i, report: Container{Name: container.Name}}
		affected, err := e.container(ctx, t)
		if err != nil {
			t.report.fail(err)
		}
		if affected || err != nil {
			w.Containers = append(w.Containers, t.report)
		}
	}
	return w
}

func nameOf(m manifest.Workload) string { return cmp.Or(m.Meta.Name, m.Meta.GenerateName) }

// container takes the steps that the plugin would take, and reports whether the plugin would act on the container.
func (e *explainer) container(ctx context.Context, t *target) (affected bool, err error) {
	decision, err := spec.Decide(t.pod.keys, t.Name, t.guard(), t.view)
	if err == nil && decision.Action != spec.Inject {
		err = e.checkPlaceholder(t, decision.Placeholder)
	}
	if err != nil || decision.Action == spec.Ignore {
		return false, err
	}
	if decision.Action == spec.Lift {
		t.report.warn("CopiedGuard", "it has the mutating policy's guard but no file, so the plugin removes the guard and sets nothing; "+
			"name a file, or remove the mount")
		return true, nil
	}
	wanted, err := decision.Parse()
	if err != nil {
		return true, err
	}
	t.checkGuard()
	t.report.References = t.references()
	t.report.Sources = wanted.Places()
	t.report.OnChange = wanted.OnChange
	if err := t.checkSources(wanted, e.Options); err != nil {
		return true, err
	}
	if err := t.checkOnChange(wanted); err != nil || len(t.report.Unread) > 0 {
		return true, err
	}
	return true, e.inject(ctx, t, wanted)
}

func (e *explainer) checkPlaceholder(t *target, check spec.PlaceholderCheck) error {
	env, args, err := e.kubelet.process(&t.Container.Container)
	return cmp.Or(err, resolve.CheckPlaceholder(check, t.Name, env, args))
}

func (e *explainer) inject(ctx context.Context, t *target, wanted *spec.Spec) error {
	c := &t.report
	declared := &t.Container.Container
	env, args, err := e.kubelet.process(declared)
	if err != nil {
		return err
	}
	input := resolve.Container{Name: t.Name, Env: env, Args: args, View: t.view, Trace: true}
	result, err := e.Resolve(ctx, wanted, e.Volumes, input)
	c.CannotKnow = unknowns(t, wanted, result)
	for _, v := range result.Vars {
		c.Variables = append(c.Variables, e.variable(v, result.Refs[v.Name]))
	}
	if e.ShowValues && result.Args != nil {
		c.Args = result.Args[len(args)-len(declared.Command)-len(declared.Args):]
	}
	for _, stale := range resolve.StaleReferences(declared, result) {
		c.warn(string(notice.EnvStaleReference), "%s keeps the value that $(%s) had before a file replaced it; "+
			"remove %[2]s from the pod's env, and set precedence: kubernetes in place of any onConflict and expand", stale.In, stale.Name)
	}
	return err
}

// variable returns the row of a variable. ref is zero unless a stand-in sets the name.
func (o Options) variable(v resolve.Var, ref podspec.SecretRef) Variable {
	row := Variable{Name: v.Name, Source: v.Origin.String(), Effect: v.Effect}
	if ref.Secret != "" && v.Effect != resolve.Expanded {
		row.Secret = ref.Secret
		row.Key = cmp.Or(ref.Key, strings.TrimPrefix(v.Name, ref.Variable))
	}
	for _, origin := range v.Shadows {
		row.Overrides = append(row.Overrides, origin.String())
	}
	if v.Effect == resolve.Overrides {
		row.Overrides = append(row.Overrides, "the pod's env")
	}
	if o.ShowValues {
		row.Value = &v.Value
	}
	return row
}

// unknowns lists the facts that a manifest does not show and that could change the result on a node.
func unknowns(t *target, wanted *spec.Spec, result resolve.Result) (list []string) {
	var changed []string
	for _, v := range result.Vars {
		if v.Effect == resolve.Overrides || v.Effect == resolve.Expanded {
			changed = append(changed, v.Name)
		}
	}
	for _, unknown := range []struct {
		matters bool
		text    string
	}{
		{
			len(changed) > 0,
			"whether the image sets " + fault.Clip(strings.Join(changed, ", ")) + " too; if so, the node refuses the container",
		},
		{slices.ContainsFunc(t.EnvFrom, isOpaque), "which names the pod's envFrom sets, and whether the image sets them too"},
		{wanted.OnConflict != spec.Override, "which names the image and service links set; onConflict applies to them too"},
		{wanted.HasCompose(), "which names the image and service links set; a compose file may refer to them"},
		{
			slices.ContainsFunc(t.Env, isFetched),
			"what each valueFrom gives (shown as " + fetched + "), whether that is the placeholder (which the files override), " +
				"and whether an optional key exists",
		},
		{result.Args != nil, "whether the runtime can change arguments, which needs " + compat.NeedsForArgs},
		{
			len(result.Args) > 1 && result.Args[0] == entrypoint,
			"whether the image has an entrypoint; if not, the first argument is the program",
		},
		{
			len(wanted.StandIns) > 0,
			"whether the cluster has the mutating policy; if not, each stand-in's Secret must exist, filled with placeholders",
		},
		{t.needsPod, "whether the plugin may read Pods; it may unless podAPI.enabled is false"},
	} {
		if unknown.matters {
			list = append(list, unknown.text)
		}
	}
	return list
}
