package nriconn

import (
	"maps"
	"slices"

	"github.com/containerd/nri/pkg/api"

	"github.com/nri-envfile/nri-envfile/internal/node/kubeletdir"
	"github.com/nri-envfile/nri-envfile/internal/rules/spec"
)

// maxMounts is how many of a container's mounts are kept for the check of the kubelet's directory. There must
// be a limit, because tenants choose how many mounts there are.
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
		guards := map[string]*api.Mount{}
		podFiles := []*api.Mount{}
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

// ownAnnotations returns the plugin's valid annotations of a pod.
//
// If they are too large or too many for onChange, the plugin needs to know only whether each value is "none",
// so the values are dropped. Annotations beyond [spec.MaxWatchedKeys] are dropped too, so some containers of
// such a pod may not be counted as having missed injection.
func ownAnnotations(annotations map[string]string) map[string]string {
	own := map[string]string{}
	keepValues := spec.CheckWatchable(annotations) == nil
	if listed := annotations[spec.NoStandIn]; listed != "" && len(listed) <= spec.MaxNoStandInBytes {
		own[spec.NoStandIn] = listed
	}
	for key, value := range annotations {
		ours, err := spec.CheckKeys(map[string]string{key: ""})
		if !ours || err != nil || len(own) >= spec.MaxWatchedKeys {
			continue
		}
		switch {
		case keepValues:
			own[key] = value
		case spec.IsNone(value):
			own[key] = "none"
		default:
			own[key] = ""
		}
	}
	return own
}
