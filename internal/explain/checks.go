package explain

import (
	"maps"
	"slices"

	"github.com/nri-envfile/nri-envfile/internal/fault"
	"github.com/nri-envfile/nri-envfile/internal/manifest"
	"github.com/nri-envfile/nri-envfile/internal/spec"
	"github.com/nri-envfile/nri-envfile/internal/volume"
)

// A consumer is an annotated container, at an index of its pod's AllContainers or past them.
type consumer struct {
	pod manifest.Pod
	manifest.Container
	index int
}

func (c consumer) isEphemeral() bool {
	return c.index >= len(c.pod.Spec.InitContainers)+len(c.pod.Spec.Containers)
}

// before lists the containers that have started by the time the consumer is created.
func (c consumer) before() []manifest.Container {
	if c.isEphemeral() {
		return slices.Concat(c.pod.Spec.InitContainers, c.pod.Spec.Containers)
	}
	return c.pod.Spec.InitContainers[:min(c.index, len(c.pod.Spec.InitContainers))]
}

func isGuarded(c manifest.Container) bool {
	return slices.ContainsFunc(c.VolumeMounts, func(m manifest.Mount) bool { return spec.IsGuard(m.MountPath) })
}

func (c *Container) checkGuard(user consumer) {
	if !isGuarded(user.Container) && !user.isEphemeral() {
		c.warn("MissingGuard", "it would start without its variables while the plugin is down; "+
			"mount any volume at %s, unless the chart's policy adds the guard in your cluster", spec.GuardPath)
	}
}

// checkPlacement finds annotations on a controller that were meant for its pods.
func (w *Workload) checkPlacement(m manifest.Workload) {
	for _, key := range slices.Sorted(maps.Keys(m.Meta.Annotations)) {
		_, ours := spec.Container(key)
		if _, onPod := m.Pod.Metadata.Annotations[key]; ours && !onPod {
			w.fail(fault.New(fault.InvalidAnnotation, "%s: it is on the %s, where it does nothing; move it to the pod template's metadata", key, m.Kind))
		}
	}
}

func (c *Container) checkVolume(user consumer, name string, allowed []volume.Type) error {
	kind, found := user.pod.VolumeType(name)
	mounts := func(other manifest.Container) bool {
		return slices.ContainsFunc(other.VolumeMounts, func(m manifest.Mount) bool { return m.Name == name })
	}
	switch {
	case !found && name == "vault-secrets" && user.pod.Metadata.Annotations["vault.hashicorp.com/agent-inject"].Value == "true":
		return nil // Vault's injector adds the volume and its writer on admission.
	case !found:
		return fault.New(fault.VolumeNotFound, "%s: the pod has no such volume; add it to volumes, or correct the name", name)
	case !slices.Contains(allowed, volume.Type(kind)):
		return volume.NotAllowed(name, volume.Type(kind), allowed)
	case !slices.ContainsFunc(user.pod.AllContainers(), mounts):
		return fault.New(fault.VolumeNotFound, "%s: no container mounts it, so the kubelet will not create it; mount it in the writer", name)
	case volume.Type(kind) == volume.EmptyDir:
		c.checkWriter(user, name)
	}
	return nil
}

// checkWriter takes any container that mounts the volume writable for a possible writer.
func (c *Container) checkWriter(user consumer, name string) {
	unprobed := ""
	for _, other := range user.before() {
		writes := slices.ContainsFunc(other.VolumeMounts, func(m manifest.Mount) bool {
			return m.Name == name && !m.ReadOnly && !spec.IsGuard(m.MountPath)
		})
		if writes && (other.RestartPolicy != "Always" || other.StartupProbe != nil) {
			return
		} else if writes {
			unprobed = other.Name
		}
	}
	if unprobed != "" {
		c.warn("SidecarWithoutStartupProbe", "container %s may not have written to %s yet; have it write and then rename, with a startupProbe that waits for the file", unprobed, name)
		return
	}
	c.warn("StartsBeforeWriter", "no container that can write to %s starts before this one; make the writer an init container, and list it first", name)
}
