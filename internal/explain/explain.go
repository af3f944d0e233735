// Package explain applies the plugin's rules to manifests, offline.
package explain

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/nri-envfile/nri-envfile/internal/fault"
	"github.com/nri-envfile/nri-envfile/internal/manifest"
	"github.com/nri-envfile/nri-envfile/internal/resolve"
	"github.com/nri-envfile/nri-envfile/internal/spec"
	"github.com/nri-envfile/nri-envfile/internal/volume"
)

// ephemeralPrefix starts the names that may be annotated before their container exists. The chart's
// validating policy has the same rule.
const ephemeralPrefix = "debug"

// Options stand in for the node.
type Options struct {
	Volumes map[string]string // a local directory for a volume's name
	resolve.Policy
	ShowValues bool
}

// Explain reports on the workloads that use the plugin.
func Explain(ctx context.Context, workloads []manifest.Workload, o Options) Report {
	report := Report{OK: true, Workloads: []Workload{}}
	for _, workload := range workloads {
		if w := o.workload(ctx, workload); len(w.Containers)+len(w.Errors)+len(w.Warnings) > 0 {
			report.Workloads = append(report.Workloads, w)
			report.OK = report.OK && !w.failed()
		}
	}
	return report
}

func (o Options) workload(ctx context.Context, m manifest.Workload) Workload {
	w := Workload{Kind: m.Kind, Namespace: m.Meta.Namespace, Name: cmp.Or(m.Meta.Name, m.Meta.GenerateName), Containers: []Container{}}
	w.checkPlacement(m)
	annotations := w.annotations(m.Pod)
	if _, _, err := spec.Lookup(annotations, "", false); err != nil {
		w.fail(err)
	}
	if len(w.Errors) > 0 {
		return w
	}
	containers := m.Pod.AllContainers()
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		switch name, _ := spec.Container(key); {
		case slices.ContainsFunc(containers, func(c manifest.Container) bool { return c.Name == name }):
		case strings.HasPrefix(name, ephemeralPrefix):
			containers = append(containers, manifest.Container{Name: name})
		default:
			w.fail(fault.New(fault.InvalidAnnotation, "%s: the pod has no such container; correct the name, or start an ephemeral container's with %q", key, ephemeralPrefix))
		}
	}
	for i, container := range containers {
		c := Container{Name: container.Name}
		value, found, err := spec.Lookup(annotations, c.Name, isGuarded(container))
		if found {
			err = o.container(ctx, &c, consumer{m.Pod, container, i}, value)
		}
		if err != nil {
			c.fail(err)
		}
		if found || err != nil {
			w.Containers = append(w.Containers, c)
		}
	}
	return w
}

// annotations returns the pod's annotations for the plugin.
func (w *Workload) annotations(pod manifest.Pod) map[string]string {
	annotations := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(pod.Metadata.Annotations)) {
		if _, ours := spec.Container(key); ours {
			node, value := pod.Metadata.Annotations[key], ""
			if node.Decode(&value) != nil {
				w.fail(fault.New(fault.InvalidAnnotation, `%s: an annotation is a string; put "|" after the key`, key))
			}
			annotations[key] = value
		}
	}
	return annotations
}

func (o Options) container(ctx context.Context, c *Container, user consumer, annotation string) error {
	wanted, err := spec.Parse(c.Name, annotation)
	if err != nil {
		return err
	}
	c.checkGuard(user)
	var volumes []string
	for _, file := range wanted.Files() {
		c.Sources = append(c.Sources, file.String())
		if slices.Contains(volumes, file.Volume) {
			continue
		}
		volumes = append(volumes, file.Volume)
		if err := c.checkVolume(user, file.Volume, o.Types); err != nil {
			return err
		}
		if o.Volumes[file.Volume] == "" {
			c.Unread = append(c.Unread, file.Volume)
		}
	}
	if len(c.Unread) > 0 {
		return nil
	}
	env, args := user.Process()
	result, err := resolve.Resolve(ctx, wanted, o.read, resolve.Container{Env: env, Args: args}, o.Deny)
	for _, v := range result.Vars {
		c.Variables = append(c.Variables, o.variable(v))
	}
	if o.ShowValues {
		c.Args = result.Args
	}
	return err
}

func (o Options) read(ctx context.Context, name, path string, budget int) (volume.Content, error) {
	return volume.Dir{Path: o.Volumes[name], Name: name}.Read(ctx, path, budget)
}

func (o Options) variable(v resolve.Var) Variable {
	row := Variable{Name: v.Name, Source: v.Origin.String(), Effect: v.Effect}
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
