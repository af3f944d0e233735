package restarter

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	core "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/nri-envfile/nri-envfile/internal/rules/podspec"
	"github.com/nri-envfile/nri-envfile/internal/rules/spec"
)

// maxUnlisted is how often a hint is checked again for a container that its Pod does not list as
// running. An event can be ahead of the kubelet's status, and this gives that a minute or more.
const maxUnlisted = 6

var errStatusBehind = errors.New("an object's status is not up to date yet")

// A container runs in a Pod that is not being deleted, and asks for a restart.
type container struct {
	name      string
	started   time.Time
	pod       *core.Pod
	reference core.ObjectReference // to the Pod
}

// findContainer returns the container that a hint is about, if the Pod bears the hint out.
func (r *restarter) findContainer(ctx context.Context, h *hint) (*container, error) {
	pod, err := r.api.getPod(ctx, h.namespace, h.pod)
	if err != nil {
		return nil, err
	}
	// A node knows a static pod by another UID than its mirror's.
	staticUID, isMirror := pod.Annotations[core.MirrorPodAnnotationKey]
	isSame := pod.UID == h.uid || isMirror && staticUID == string(h.uid)
	if !isSame || pod.DeletionTimestamp != nil {
		return nil, errObsolete
	}
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if _, id, _ := strings.Cut(status.ContainerID, "://"); id != h.containerID || status.State.Running == nil {
			continue
		}
		c := &container{status.Name, status.State.Running.StartedAt.Time, pod, core.ObjectReference{
			APIVersion: "v1", Kind: "Pod", Namespace: h.namespace, Name: h.pod, UID: h.uid,
		}}
		if !c.asksForRestart(pod.Annotations) {
			return nil, errObsolete
		}
		return c, nil
	}
	if h.unlisted++; h.unlisted <= maxUnlisted {
		return nil, errStatusBehind
	}
	return nil, errObsolete
}

// asksForRestart reports whether the annotations, of the Pod or of a template, give the container
// onChange: restart.
func (c *container) asksForRestart(annotations map[string]string) bool {
	var names podspec.Pod
	for _, init := range c.pod.Spec.InitContainers {
		names.InitContainers = append(names.InitContainers, podspec.Container{Name: init.Name})
	}
	for _, app := range c.pod.Spec.Containers {
		names.Containers = append(names.Containers, podspec.Container{Name: app.Name})
	}
	decision, err := spec.Decide(annotations, c.name, spec.NoGuard, func() (*podspec.Pod, error) { return &names, nil })
	if err != nil || decision.Action != spec.Inject {
		return false
	}
	parsed, err := spec.Parse(decision.Key, decision.Value)
	return err == nil && parsed.OnChange == spec.OnChangeRestart
}

// isName reports whether a pod or a workload can have the name.
func isName(name string) bool { return len(validation.IsDNS1123Subdomain(name)) == 0 }
