package nriconn

import (
	"path"

	"github.com/containerd/nri/pkg/api"

	"github.com/nri-envfile/nri-envfile/internal/node/kubeletdir"
	"github.com/nri-envfile/nri-envfile/internal/rules/spec"
)

// A node's tenants choose how much there is, so the inventory keeps only so many of a pod's
// annotations and of a container's mounts. A pod with more annotations is served all the same, but
// its containers that are running at that time may not be counted as missed, or followed for onChange.
const maxKeys, maxMounts = 512, 4

// An inventory collects the node's pods and containers, which the runtime sends in chunks when a
// connection starts.
type inventory struct {
	pods       map[string]Pod // by sandbox
	containers []Container
	mounts     []podMount
	guardPaths map[string]string // by container ID; spec.GuardPath if a container has both paths
}

// A podMount is a file or a volume that the kubelet seems to have made for a pod.
type podMount struct{ sandbox, source string }

// take empties a chunk into the inventory. The stub keeps every chunk until the last one has come,
// and together they hold the annotations and mounts of the whole node.
func (i *inventory) take(chunk *api.SynchronizeRequest) {
	if i.pods == nil {
		i.pods, i.guardPaths = map[string]Pod{}, map[string]string{}
	}
	for _, sandbox := range chunk.GetPods() {
		pod := podOf(sandbox)
		pod.Annotations = ownAnnotations(pod.Annotations)
		i.pods[pod.Sandbox] = pod
	}
	for _, c := range chunk.GetContainers() {
		i.containers = append(i.containers, containerOf(c))
		limit := len(i.mounts) + maxMounts
		for _, mount := range c.GetMounts() {
			if spec.IsGuard(mount.GetDestination()) && i.guardPaths[c.GetId()] != spec.GuardPath {
				i.guardPaths[c.GetId()] = path.Join("/", mount.GetDestination())
			}
			if len(i.mounts) < limit && kubeletdir.IsPodFile(mount.GetSource()) {
				i.mounts = append(i.mounts, podMount{c.GetPodSandboxId(), mount.GetSource()})
			}
		}
	}
	chunk.Pods, chunk.Containers = nil, nil
}

// ownAnnotations keeps the plugin's valid keys. If the values are too large for onChange, all that
// is needed of them is whether they are none.
func ownAnnotations(annotations map[string]string) map[string]string {
	own, whole := map[string]string{}, spec.CheckWatchable(annotations) == nil
	for key, value := range annotations {
		ours, err := spec.CheckKeys(map[string]string{key: ""})
		if !ours || err != nil || len(own) >= maxKeys {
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

// check returns the test of whether dir holds the pods of the inventory.
func (i *inventory) check(dir string) *kubeletdir.Check {
	check := &kubeletdir.Check{Dir: dir}
	for _, mount := range i.mounts {
		check.Observe(i.pods[mount.sandbox].UID, mount.source)
	}
	return check
}

// annotated returns the pods that have annotations of the plugin's, and their containers.
func (i *inventory) annotated() (pods map[string]Pod, containers []Container) {
	pods = map[string]Pod{}
	for sandbox, pod := range i.pods {
		if len(pod.Annotations) > 0 {
			pods[sandbox] = pod
		}
	}
	for _, c := range i.containers {
		if pod, found := pods[c.Sandbox]; found {
			c.Guarded = spec.Blocks(i.guardPaths[c.ID], pod.RuntimeHandler) // A chunk may lack the pod of its containers.
			containers = append(containers, c)
		}
	}
	return pods, containers
}
