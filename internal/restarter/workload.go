package restarter

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	apps "k8s.io/api/apps/v1"
	core "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nri-envfile/nri-envfile/internal/rules/fault"
)

// The kinds of controller, as an owner reference names them.
const (
	replicaSet  = "apps/v1/ReplicaSet"
	deployment  = "apps/v1/Deployment"
	statefulSet = "apps/v1/StatefulSet"
	daemonSet   = "apps/v1/DaemonSet"
	rollout     = "argoproj.io/v1alpha1/Rollout"
)

const rolloutHashLabel = "rollouts-pod-template-hash"

// The strategies that the restarter knows. A Rollout's strategy has no type.
const rollingUpdate, recreate, onDelete = "RollingUpdate", "Recreate", "OnDelete"

// A controller has the fields that the restarter uses from any of the kinds of controller.
type controller struct {
	meta.ObjectMeta `json:"metadata"`
	Spec            struct {
		Selector            *meta.LabelSelector
		Template            core.PodTemplateSpec
		Replicas            int
		Paused              bool
		WorkloadRef         *struct{}
		Strategy            struct{ Type string }
		PodManagementPolicy apps.PodManagementPolicyType
		Ordinals            struct{ Start int }
		UpdateStrategy      struct {
			Type          string
			RollingUpdate struct{ Partition int }
		}
	}
	Status struct {
		ObservedGeneration                                              json.Number // A Rollout has it as a string.
		Abort                                                           bool        // of a Rollout
		UpdateRevision, CurrentPodHash, StableRS                        string
		UpdatedReplicas, CurrentNumberScheduled, UpdatedNumberScheduled int
	}

	kind      string
	reference core.ObjectReference
}

// A workload is the controller whose template a restart changes, with the state of one of its pods.
type workload struct {
	*controller
	// current says that the Pod was made from the present template. If not, the Pod is already due to be replaced.
	current bool
	// rolling says that a roll-out is in progress. A new template would start the roll-out again from its first
	// pod, so with a secret that changes often, the last pods would never be replaced.
	rolling bool
	// blockedByPod says that the workload replaces no pod while this one is not ready: see processReplica in
	// https://github.com/kubernetes/kubernetes/blob/v1.37.2/pkg/controller/statefulset/stateful_set_control.go
	blockedByPod bool
}

// findWorkload returns the workload to restart for the container. The error is a [*report] if there is no such
// workload, or if a new template would not replace the Pod.
func (r *restarter) findWorkload(ctx context.Context, c *container) (*workload, error) {
	owner, err := r.findController(ctx, c, c.pod, replicaSet, statefulSet, daemonSet)
	top := owner
	if err == nil && owner.kind == replicaSet {
		top, err = r.findController(ctx, c, owner, deployment, rollout)
	}
	if err != nil {
		return nil, err
	}
	spec := &top.Spec
	// Events go to the workload only if it asks for restarts itself, or has no template to show that. The Pod's
	// annotation is not enough, since anyone who can create a pod can name any owner and copy its labels.
	asks := c.asksForRestart(spec.Template.Annotations)
	about := c.reference
	if asks || spec.WorkloadRef != nil {
		about = top.reference
	}
	ordinal, _ := strconv.Atoi(strings.TrimPrefix(c.pod.Name, top.Name+"-"))
	switch partition := spec.UpdateStrategy.RollingUpdate.Partition; {
	case spec.WorkloadRef != nil:
		return nil, refuse(about, "the Rollout has no template of its own to change, as it uses workloadRef; "+
			"run kubectl argo rollouts restart")
	case spec.Paused:
		return nil, refuseForNow(about, "the "+top.reference.Kind+" is paused; it is restarted once it is resumed")
	case top.strategy() == onDelete:
		return nil, refuseForNow(about, "the update strategy is OnDelete, so a restart would replace no pod; "+
			"delete the pods, or use RollingUpdate")
	case top.strategy() != rollingUpdate && top.strategy() != recreate:
		return nil, refuseForNow(about, "the restarter does not know what the update strategy "+fault.Clip(top.strategy())+" would do to the pods; "+
			"run kubectl rollout restart yourself, or use RollingUpdate")
	case partition > 0 && ordinal-spec.Ordinals.Start < partition:
		return nil, refuseForNow(c.reference, "the StatefulSet's partition keeps this pod from being replaced; "+
			"delete the pod, or lower the partition")
	case top.kind != deployment && top.Status.ObservedGeneration.String() != strconv.FormatInt(top.Generation, 10):
		return nil, errStatusBehind
	}
	w := &workload{controller: top}
	w.setPodState(c.pod, owner)
	if w.current && !asks {
		return nil, refuse(c.reference, fmt.Sprintf(
			"the pod asks for onChange: restart, but the template of its %s does not; "+
				"if a webhook adds the annotation, write it in the template instead",
			top.reference.Kind))
	}
	return w, nil
}

// setPodState sets current, rolling and blockedByPod for a pod, by the same rules as each kind's own controller.
// owner is the pod's direct owner.
func (w *workload) setPodState(pod *core.Pod, owner *controller) {
	spec := &w.Spec
	status := &w.Status
	ready := isReady(pod)
	switch w.kind {
	case deployment:
		// EqualIgnoreHash in https://github.com/kubernetes/kubernetes/blob/v1.37.2/pkg/controller/deployment/util/deployment_util.go
		delete(owner.Spec.Template.Labels, apps.DefaultDeploymentUniqueLabelKey)
		delete(spec.Template.Labels, apps.DefaultDeploymentUniqueLabelKey)
		w.current = equality.Semantic.DeepEqual(owner.Spec.Template, spec.Template)
	case statefulSet:
		w.current = pod.Labels[apps.StatefulSetRevisionLabel] == status.UpdateRevision
		w.blockedByPod = spec.PodManagementPolicy != apps.ParallelPodManagement && !ready && w.strategy() != recreate
		hasPodsToUpdate := status.UpdatedReplicas < spec.Replicas-spec.UpdateStrategy.RollingUpdate.Partition
		w.rolling = hasPodsToUpdate && (ready || w.blockedByPod)
	case daemonSet:
		// IsPodUpdated in https://github.com/kubernetes/kubernetes/blob/v1.37.2/pkg/controller/daemon/util/daemonset_util.go
		// After a rollback, pods of an earlier generation have the current template again and are kept.
		// The status then counts every pod as updated.
		allUpdated := status.UpdatedNumberScheduled == status.CurrentNumberScheduled
		rolledBack := allUpdated && pod.Annotations[restartedAt] == spec.Template.Annotations[restartedAt]
		w.current = rolledBack || pod.Labels["pod-template-generation"] == w.Annotations[apps.DeprecatedTemplateGeneration]
	case rollout:
		// RolloutStatus in https://github.com/argoproj/argo-rollouts/blob/v1.11.0/pkg/apis/rollouts/v1alpha1/types.go
		w.current = pod.Labels[rolloutHashLabel] == status.CurrentPodHash
		w.rolling = status.StableRS != status.CurrentPodHash && ready
	}
}

func isReady(pod *core.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c core.PodCondition) bool {
		return c.Type == core.PodReady && c.Status == core.ConditionTrue
	})
}

func (c *controller) strategy() string {
	return cmp.Or(c.Spec.Strategy.Type, c.Spec.UpdateStrategy.Type, rollingUpdate)
}

// isBeingRestarted reports whether a recent restart is in progress and will replace the pod. It is false for an
// aborted or slow restart, so that a Warning is sent. That Warning also keeps the restart's record from expiring.
func (w *workload) isBeingRestarted(pod *core.Pod) bool {
	if w.current || w.blockedByPod || w.Status.Abort {
		return false
	}
	value := w.Spec.Template.Annotations[restartedAt]
	isRecent := time.Since(parseRestartedAt(value).At) < repeatAfter
	return value != pod.Annotations[restartedAt] && isRecent
}

// keepsNoPod reports whether a restart stops every old pod before a new one is ready.
func (w *workload) keepsNoPod() bool {
	return w.strategy() == recreate || w.kind == statefulSet && w.Spec.Replicas == 1
}

// findController reads the controller that child names as its owner, if the controller is of one of the kinds. It
// also verifies the ownership: the controller must have the UID, and its selector must match the child.
func (r *restarter) findController(ctx context.Context, c *container, child meta.Object, kinds ...string) (*controller, error) {
	owner := cmp.Or(meta.GetControllerOf(child), &meta.OwnerReference{})
	kind := owner.APIVersion + "/" + owner.Kind
	switch {
	case slices.Contains(kinds, kind):
	case owner.Kind == "" && child == c.pod:
		return nil, refuse(c.reference, "no workload controls this pod; delete it and create it again")
	case kind == "v1/Node":
		return nil, refuse(c.reference, "this is a static pod; on its node, move its manifest out of the directory and back")
	case kind == "batch/v1/Job":
		return nil, refuse(c.reference, "a Job controls this pod, and a Job cannot be restarted; let it finish, or run it again")
	default:
		return nil, refuse(c.reference, fmt.Sprintf(
			"the kind %s controls this pod, and only a Deployment, a StatefulSet, a DaemonSet or a Rollout can be restarted; "+
				"delete the pod",
			fault.Clip(cmp.Or(strings.Trim(kind, "/"), replicaSet))))
	}
	if !isName(owner.Name) {
		return nil, errObsolete
	}
	reference := core.ObjectReference{
		APIVersion: owner.APIVersion, Kind: owner.Kind, Namespace: child.GetNamespace(), Name: owner.Name, UID: owner.UID,
	}
	found, err := r.api.getController(ctx, reference)
	if err != nil {
		return nil, err
	}
	selector, err := meta.LabelSelectorAsSelector(found.Spec.Selector)
	selects := err == nil && selector.Matches(labels.Set(child.GetLabels()))
	mayBorrowSelector := found.Spec.WorkloadRef != nil // Such a Rollout may use the selector of the workload that it refers to.
	mayOwn := selects || mayBorrowSelector
	if !mayOwn || found.UID != owner.UID || found.DeletionTimestamp != nil {
		return nil, errObsolete
	}
	reference.ResourceVersion = found.ResourceVersion
	found.kind = kind
	found.reference = reference
	return found, nil
}
