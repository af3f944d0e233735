package nriconn

import (
	"maps"
	"slices"

	"github.com/containerd/nri/pkg/api"

	"github.com/nri-envfile/nri-envfile/internal/node/kubeletdir"
	"github.com/nri-envfile/nri-envfile/internal/rules/spec"
)

// A node's tenants choose how much there is, so only so many of a container's mounts are kept.
const maxMounts = 4

// trim cuts one part of a Synchronize request down to what the plugin uses. The stub keeps every part
// until the last has come, and together they hold the annotations and mounts of the whole node: see
// collectSync in https://github.com/containerd/nri/blob/v0.12.5/pkg/stub/stub.go
func trim(part *api.SynchronizeRequest) {
	for _, pod := range part.GetPods() {
		pod.Annotations = ownAnnotations(pod.GetAnnotations())
	}
	for _, c := range part.GetContainers() {
		all := c.GetAnnotations()
		c.Annotations = nil
		if spec.IsMarked(all, c.GetId()) {
			c.Annotations = spec.DigestsOf(all).Annotations(c.GetId())
		}
		guards, podFiles := map[string]*api.Mount{}, []*api.Mount{}
		for _, mount := range c.GetMounts() {
			if path := spec.GuardOf(mount.GetDestination()); path != "" {
				guards[path] = &api.Mount{Destination: path}
			}
			if len(podFiles) < maxMounts && kubeletdir.IsPodFile(mount.GetSource()) {
				podFiles = append(podFiles, &api.Mount{Source: mount.GetSource()})
			}
		}
		c.Mounts = slices.AppendSeq(podFiles, maps.Values(guards))
	}
}

// ownAnnotations keeps the plugin's valid keys. If they are too large or too many for onChange, all that
// is needed of a value is whether it is none, and some containers may not be counted as missed.
func ownAnnotations(annotations map[string]string) map[string]string {
	own, whole := map[string]string{}, spec.CheckWatchable(annotations) == nil
	if listed := annotations[spec.NoStandIn]; listed != "" && len(listed) <= spec.MaxNoStandInBytes {
		own[spec.NoStandIn] = listed
	}
	for key, value := range annotations {
		ours, err := spec.CheckKeys(map[string]string{key: ""})
		if !ours || err != nil || len(own) >= spec.MaxWatchedKeys {
			continue
		}
		switch {
		case whole:
			own[key] = value
		case spec.IsNone(value):
			own[key] = "none"
		default:
			own[key] = ""
		}
	}
	return own
}
