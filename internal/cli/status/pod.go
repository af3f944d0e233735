package status

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"time"

	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nri-envfile/nri-envfile/internal/node/gate"
	"github.com/nri-envfile/nri-envfile/internal/rules/podspec"
	"github.com/nri-envfile/nri-envfile/internal/rules/spec"
)

// A pod has the fields of a Pod that this package needs. The plugin is the same program, so importing the
// Kubernetes API types would add to its memory on every node.
type pod struct {
	Metadata struct {
		meta.ObjectMeta
		ManagedFields []podspec.ManagedFields `json:"managedFields"`
	}
	Spec struct {
		InitContainers, Containers, EphemeralContainers []containerSpec
		NodeName, RuntimeClassName                      string
		Volumes                                         []volume
	}
	Status struct {
		Phase                                                                string
		Conditions                                                           []condition
		InitContainerStatuses, ContainerStatuses, EphemeralContainerStatuses []containerStatus
	}
}

type condition struct{ Type, Status string }

type containerSpec struct {
	podspec.Container
	VolumeMounts []struct{ Name, MountPath string }
}

type volume struct {
	Name                  string
	DownwardAPI, HostPath *struct{}
	CSI                   struct{ Driver string }
}

type containerStatus struct {
	Name, ContainerID string
	State, LastState  struct{ Waiting, Running, Terminated phase }
}

// A phase is any of a container's three states. Its Message is not safe to show: an app or a runtime may put values there.
type phase struct {
	Reason, Message       string
	StartedAt, FinishedAt time.Time
}

// view implements [podspec.View]. The result also says who wrote each container; see [podspec.Pod.SetAuthors].
func (p *pod) view() (*podspec.Pod, error) {
	convert := func(list []containerSpec) (converted []podspec.Container) {
		for _, c := range list {
			converted = append(converted, c.Container)
		}
		return converted
	}
	view := &podspec.Pod{
		InitContainers:      convert(p.Spec.InitContainers),
		Containers:          convert(p.Spec.Containers),
		EphemeralContainers: convert(p.Spec.EphemeralContainers),
	}
	view.SetAuthors(p.Metadata.ManagedFields)
	return view, nil
}

// containers returns the containers that get variables, and any others that are in trouble. Their states are not set yet.
func (p *pod) containers(isInTrouble func(Container) bool) (found []*Container) {
	view := sync.OnceValues(p.view)
	shared := Container{
		Namespace:     p.Metadata.Namespace,
		Pod:           p.Metadata.Name,
		Sources:       []string{},
		OnChange:      unwatched,
		Since:         p.Metadata.CreationTimestamp.UTC(),
		node:          p.Spec.NodeName,
		workload:      p.workload(),
		podEnded:      p.Status.Phase == "Succeeded" || p.Status.Phase == "Failed",
		beforeSandbox: p.Spec.NodeName != "" && slices.Contains(p.Status.Conditions, condition{"PodReadyToStartContainers", "False"}),
	}
	statuses := slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses, p.Status.EphemeralContainerStatuses)
	for _, declared := range slices.Concat(p.Spec.InitContainers, p.Spec.Containers, p.Spec.EphemeralContainers) {
		c := new(shared)
		c.Name = declared.Name
		if i := slices.IndexFunc(statuses, func(s containerStatus) bool { return s.Name == c.Name }); i >= 0 {
			c.status = statuses[i]
		}
		guard := p.findGuard(c, declared)
		decision, err := spec.Decide(p.Metadata.Annotations, c.Name, guard, view)
		if decision.Action == spec.Inject {
			// If the annotation is invalid, the plugin refuses the container, and the report shows that refusal.
			if wanted, err := decision.Parse(); err == nil {
				c.Sources = wanted.Places()
				c.OnChange = cmp.Or(wanted.OnChange, unwatched)
				c.Secrets = wanted.Secrets()
			}
		}
		if decision.Action == spec.Inject || err != nil || isInTrouble(*c) {
			found = append(found, c)
		}
	}
	return found
}

// findGuard sets a container's Guarded and Gated, and returns its guard as the plugin would see it.
func (p *pod) findGuard(c *Container, declared containerSpec) (guard spec.Guard) {
	for _, mount := range declared.VolumeMounts {
		i := slices.IndexFunc(p.Spec.Volumes, func(v volume) bool { return v.Name == mount.Name })
		isGate := i >= 0 && p.Spec.Volumes[i].CSI.Driver == gate.Driver
		kind := ""
		if isGate {
			kind = "csi"
		} else if i >= 0 && p.Spec.Volumes[i].DownwardAPI != nil {
			kind = "downwardAPI"
		}
		guard = guard.With(mount.MountPath, mount.Name, kind)
		c.Guarded = c.Guarded || spec.Blocks(mount.MountPath, p.Spec.RuntimeClassName)
		c.Gated = c.Gated || isGate
	}
	return guard
}

// workload returns the KIND/NAME that the restarter would roll out. It does not read a ReplicaSet to find its
// owner, which would need another permission. A ReplicaSet's name is its owner's name, a dash and a hash.
func (p *pod) workload() string {
	owner := cmp.Or(meta.GetControllerOfNoCopy(&p.Metadata), &meta.OwnerReference{})
	if owner.Kind != "ReplicaSet" {
		return owner.Kind + "/" + owner.Name
	}
	name := owner.Name[:max(strings.LastIndex(owner.Name, "-"), 0)]
	if p.Metadata.Labels["rollouts-pod-template-hash"] != "" {
		return "Rollout/" + name
	}
	return "Deployment/" + name
}

// isPlugin reports whether a pod with the chart's label runs the plugin. A tenant can copy the label,
// but cannot use a hostPath volume.
func (p *pod) isPlugin() bool {
	return slices.ContainsFunc(p.Spec.Volumes, func(v volume) bool { return v.HostPath != nil })
}

// sendsEvents reports whether a plugin's pod is ready and has access to the API server, which --node-name turns on.
func (p *pod) sendsEvents() bool {
	if !slices.Contains(p.Status.Conditions, condition{"Ready", "True"}) {
		return false
	}
	return slices.ContainsFunc(p.Spec.Containers, func(c containerSpec) bool {
		return slices.ContainsFunc(c.Args, func(arg string) bool { return strings.HasPrefix(arg, "--node-name") })
	})
}
