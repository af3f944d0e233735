package restarter

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	apps "k8s.io/api/apps/v1"
	core "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/nri-envfile/nri-envfile/internal/rules/fault"
)

// templateGeneration is the label that says which template a DaemonSet's pod was made from.
const templateGeneration = "pod-template-generation"

// A workload is the Deployment, StatefulSet or DaemonSet that controls a Pod.
type workload struct {
	reference core.ObjectReference
	template  *core.PodTemplateSpec
	// current says that the Pod was made from this template. If not, it is being replaced already.
	current bool
	// blockedByPod says that the workload replaces no pod while this one is not ready.
	blockedByPod bool
}

// findWorkload returns the workload that a restart of the container takes. The error is a
// [*refusalError] if there is none, or if a new template would not replace the Pod.
func (r *restarter) findWorkload(ctx context.Context, c *container) (w *workload, err error) {
	owner := meta.GetControllerOf(c.pod)
	switch kind := kindOf(owner); kind {
	case "apps/ReplicaSet":
		w, err = r.findDeployment(ctx, c)
	case "apps/StatefulSet":
		w, err = r.findStatefulSet(ctx, c)
	case "apps/DaemonSet":
		w, err = r.findDaemonSet(ctx, c)
	case "":
		err = &refusalError{c.reference, "no workload controls this pod; delete it and create it again"}
	case "Node":
		err = &refusalError{c.reference, "this is a static pod; on its node, move its manifest away and back"}
	case "batch/Job":
		err = &refusalError{c.reference, "a Job controls this pod, and a Job cannot be restarted; let it end, or run it again"}
	default:
		err = otherOwner(c, kind)
	}
	if err != nil {
		return nil, err
	}
	// Whoever can create a pod can name any owner and copy its labels, so the Pod's word is not enough.
	if w.current && !c.asksForRestart(w.template.Annotations) {
		return nil, &refusalError{c.reference, fmt.Sprintf("the pod asks for onChange: restart, but the template of its %s does not; "+
			"if a webhook adds the annotation, write it in the template instead", w.reference.Kind)}
	}
	return w, nil
}

func (r *restarter) findDeployment(ctx context.Context, c *container) (*workload, error) {
	var (
		set        apps.ReplicaSet
		deployment apps.Deployment
	)
	if _, err := r.getController(ctx, c.pod, &set, &set.Spec.Selector); err != nil {
		return nil, err
	}
	switch kind := kindOf(meta.GetControllerOf(&set)); kind {
	case "apps/Deployment":
	case "":
		return nil, otherOwner(c, "apps/ReplicaSet")
	default:
		return nil, otherOwner(c, kind)
	}
	reference, err := r.getController(ctx, &set, &deployment, &deployment.Spec.Selector)
	if err != nil {
		return nil, err
	}
	template := &deployment.Spec.Template
	if deployment.Spec.Paused {
		return nil, refuseWorkload(c, reference, template, "the Deployment is paused; resume it with kubectl rollout resume")
	}
	// This is how the Deployment's controller finds its newest ReplicaSet.
	delete(set.Spec.Template.Labels, apps.DefaultDeploymentUniqueLabelKey)
	delete(template.Labels, apps.DefaultDeploymentUniqueLabelKey)
	return &workload{reference: reference, template: template, current: equality.Semantic.DeepEqual(&set.Spec.Template, template)}, nil
}

func (r *restarter) findStatefulSet(ctx context.Context, c *container) (*workload, error) {
	var set apps.StatefulSet
	reference, err := r.getController(ctx, c.pod, &set, &set.Spec.Selector)
	if err != nil {
		return nil, err
	}
	template := &set.Spec.Template
	switch {
	case set.Spec.UpdateStrategy.Type == apps.OnDeleteStatefulSetStrategyType:
		return nil, refuseWorkload(c, reference, template, onDeleteMessage)
	case isBelowPartition(c.pod, &set):
		return nil, &refusalError{c.reference, "the StatefulSet's partition keeps this pod from being replaced; delete the pod"}
	case set.Status.ObservedGeneration < set.Generation:
		return nil, errStatusBehind
	}
	return &workload{
		reference: reference, template: template,
		current:      c.pod.Labels[apps.StatefulSetRevisionLabel] == set.Status.UpdateRevision,
		blockedByPod: set.Spec.PodManagementPolicy != apps.ParallelPodManagement && !isReady(c.pod),
	}, nil
}

func (r *restarter) findDaemonSet(ctx context.Context, c *container) (*workload, error) {
	var set apps.DaemonSet
	reference, err := r.getController(ctx, c.pod, &set, &set.Spec.Selector)
	if err != nil {
		return nil, err
	}
	template, status := &set.Spec.Template, set.Status
	switch {
	case set.Spec.UpdateStrategy.Type == apps.OnDeleteDaemonSetStrategyType:
		return nil, refuseWorkload(c, reference, template, onDeleteMessage)
	case status.ObservedGeneration < set.Generation:
		return nil, errStatusBehind
	}
	// After a rollback, pods of an earlier generation have the current template again and are kept.
	// The status then counts every pod as updated.
	rolledBack := status.UpdatedNumberScheduled == status.CurrentNumberScheduled && c.pod.Annotations[restartedAt] == template.Annotations[restartedAt]
	current := rolledBack || c.pod.Labels[templateGeneration] == set.Annotations[apps.DeprecatedTemplateGeneration]
	return &workload{reference: reference, template: template, current: current}, nil
}

type object interface {
	meta.Object
	runtime.Object
}

// getController reads the controller that child names, and checks that it really is that: it has
// the UID, and its selector, which is a field of controller, matches the child.
func (r *restarter) getController(ctx context.Context, child meta.Object, controller object, selector **meta.LabelSelector) (core.ObjectReference, error) {
	owner := meta.GetControllerOf(child)
	if !isName(owner.Name) {
		return core.ObjectReference{}, errObsolete
	}
	if err := r.api.getOwner(ctx, child.GetNamespace(), owner, controller); err != nil {
		return core.ObjectReference{}, err
	}
	selects, err := meta.LabelSelectorAsSelector(*selector)
	if err != nil || !selects.Matches(labels.Set(child.GetLabels())) || controller.GetUID() != owner.UID || controller.GetDeletionTimestamp() != nil {
		return core.ObjectReference{}, errObsolete
	}
	return core.ObjectReference{
		APIVersion: apps.SchemeGroupVersion.String(), Kind: owner.Kind, Namespace: child.GetNamespace(), Name: owner.Name,
		UID: owner.UID, ResourceVersion: controller.GetResourceVersion(),
	}, nil
}

// kindOf returns GROUP/KIND, KIND for the core group, or nothing for no owner.
func kindOf(owner *meta.OwnerReference) string {
	if owner == nil {
		return ""
	}
	if group, _, found := strings.Cut(owner.APIVersion, "/"); found {
		return group + "/" + owner.Kind
	}
	return owner.Kind
}

func otherOwner(c *container, kind string) error {
	return &refusalError{c.reference, fmt.Sprintf("the kind %s controls this pod, and only a Deployment, a StatefulSet or a DaemonSet can be restarted; "+
		"delete the pod", fault.Clip(kind))}
}

// refuseWorkload tells a workload why it is not restarted, unless it never asked to be.
func refuseWorkload(c *container, reference core.ObjectReference, template *core.PodTemplateSpec, why string) error {
	if !c.asksForRestart(template.Annotations) {
		reference = c.reference
	}
	return &refusalError{reference, why}
}

func isBelowPartition(pod *core.Pod, set *apps.StatefulSet) bool {
	update := set.Spec.UpdateStrategy.RollingUpdate
	ordinal, err := strconv.Atoi(strings.TrimPrefix(pod.Name, set.Name+"-"))
	if err != nil || update == nil || update.Partition == nil {
		return false
	}
	if set.Spec.Ordinals != nil {
		ordinal -= int(set.Spec.Ordinals.Start)
	}
	return ordinal < int(*update.Partition)
}

func isReady(pod *core.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c core.PodCondition) bool {
		return c.Type == core.PodReady && c.Status == core.ConditionTrue
	})
}
