package restarter

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	core "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/nri-envfile/nri-envfile/internal/rules/podspec"
	"github.com/nri-envfile/nri-envfile/internal/rules/spec"
)

// maxUnlisted is how often a request is checked again if the Pod does not list its container as running. An event
// can arrive before the kubelet has updated the status, and these retries wait a minute or more for that.
const maxUnlisted = 6

var errStatusBehind = errors.New("an object's status is not up to date yet")

// A container is a running container that has onChange: restart, in a Pod that is not being deleted.
type container struct {
	id, name  string
	started   time.Time
	pod       *core.Pod
	spec      podspec.Pod          // the pod's spec, as package spec reads it
	reference core.ObjectReference // to the Pod
}

// findContainer returns the container that a request is about, if the Pod confirms the request.
func (r *restarter) findContainer(ctx context.Context, req *request) (*container, error) {
	pod, err := r.api.getPod(ctx, req.namespace, req.pod)
	if err != nil {
		return nil, err
	}
	// A node knows a static pod by a UID that differs from its mirror pod's UID.
	staticUID, isMirror := pod.Annotations[core.MirrorPodAnnotationKey]
	isSame := pod.UID == req.uid || isMirror && staticUID == string(req.uid)
	if !isSame || pod.DeletionTimestamp != nil {
		return nil, errObsolete
	}
	status := runningStatus(pod, req.containerID)
	if status == nil {
		req.unlisted++
		if req.unlisted <= maxUnlisted {
			return nil, errStatusBehind
		}
		return nil, errObsolete
	}
	c := &container{
		id:        req.containerID,
		name:      status.Name,
		started:   status.State.Running.StartedAt.Time,
		pod:       pod,
		reference: core.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: req.namespace, Name: req.pod, UID: req.uid},
	}
	encoded, err := json.Marshal(pod.Spec) // The two types have the same JSON form.
	if err == nil {
		err = json.Unmarshal(encoded, &c.spec)
	}
	if err != nil || !c.asksForRestart(pod.Annotations) {
		return nil, errObsolete
	}
	return c, nil
}

// runningStatus returns the status of the pod's container that runs with the runtime's ID, or nil.
func runningStatus(pod *core.Pod, containerID string) *core.ContainerStatus {
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if _, id, _ := strings.Cut(status.ContainerID, "://"); id == containerID && status.State.Running != nil {
			return &status
		}
	}
	return nil
}

// asksForRestart reports whether the annotations, of the Pod or of a template, give the container
// onChange: restart.
func (c *container) asksForRestart(annotations map[string]string) bool {
	decision, err := spec.Decide(annotations, c.name, spec.NoGuard, func() (*podspec.Pod, error) { return &c.spec, nil })
	if err != nil || decision.Action != spec.Inject {
		return false
	}
	parsed, err := decision.Parse()
	return err == nil && parsed.OnChange == spec.OnChangeRestart
}

// isName reports whether a pod or a workload can have the name.
func isName(name string) bool { return len(validation.IsDNS1123Subdomain(name)) == 0 }
