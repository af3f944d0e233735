package restarter_test

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	apps "k8s.io/api/apps/v1"
	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nri-envfile/nri-envfile/internal/rules/notice"
	"github.com/nri-envfile/nri-envfile/internal/rules/spec"
)

const (
	appKey        = "envfile.nri/app"
	asksToRestart = "{envFrom: [{fileRef: {volumeName: v, path: app.env}}], onChange: restart}"
	asksToWarn    = "{envFrom: [{fileRef: {volumeName: v, path: app.env}}], onChange: warn}"
)

// A rollout has the fields of Argo's Rollout that the restarter uses. test/cluster runs the real controller.
type rollout struct {
	meta.ObjectMeta `json:"metadata"`
	Spec            struct {
		Selector    *meta.LabelSelector  `json:"selector"`
		Template    core.PodTemplateSpec `json:"template"`
		WorkloadRef *meta.TypeMeta       `json:"workloadRef,omitempty"`
		Paused      bool                 `json:"paused"`
	} `json:"spec"`
	Status struct {
		ObservedGeneration string `json:"observedGeneration"`
		CurrentPodHash     string `json:"currentPodHash"`
		StableRS           string `json:"stableRS"`
		Abort              bool   `json:"abort"`
	} `json:"status"`
}

// A scene is a workload named web, one of its pods, and the node's event about that pod.
type scene struct {
	deployment  *apps.Deployment
	replicaSet  *apps.ReplicaSet
	statefulSet *apps.StatefulSet
	daemonSet   *apps.DaemonSet
	rollout     *rollout
	pod         *core.Pod
	event       *core.Event
}

func metaOf(namespace, name string) meta.ObjectMeta {
	return meta.ObjectMeta{Namespace: namespace, Name: name, UID: types.UID("uid-" + name), Generation: 1, ResourceVersion: "1"}
}

func controlledBy(version, kind string, owner meta.Object) []meta.OwnerReference {
	return []meta.OwnerReference{{APIVersion: version, Kind: kind, Name: owner.GetName(), UID: owner.GetUID(), Controller: new(true)}}
}

// newScene returns a scene that calls for a restart of the kind of workload.
func newScene(namespace, kind string) *scene {
	selector := &meta.LabelSelector{MatchLabels: map[string]string{"app": "web"}}
	template := core.PodTemplateSpec{
		ObjectMeta: meta.ObjectMeta{Labels: map[string]string{"app": "web"}, Annotations: map[string]string{appKey: asksToRestart}},
		Spec:       core.PodSpec{Containers: []core.Container{{Name: "app", Image: "app:1"}}},
	}
	c := &scene{
		deployment: &apps.Deployment{ObjectMeta: metaOf(namespace, "web"), Spec: apps.DeploymentSpec{Selector: selector, Template: template}},
		statefulSet: &apps.StatefulSet{
			ObjectMeta: metaOf(namespace, "web"), Spec: apps.StatefulSetSpec{Replicas: new(int32(2)), Selector: selector, Template: *template.DeepCopy()},
			Status: apps.StatefulSetStatus{ObservedGeneration: 1, UpdateRevision: "web-1", UpdatedReplicas: 2},
		},
		daemonSet: &apps.DaemonSet{
			ObjectMeta: metaOf(namespace, "web"), Spec: apps.DaemonSetSpec{Selector: selector, Template: *template.DeepCopy()},
			Status: apps.DaemonSetStatus{ObservedGeneration: 1, CurrentNumberScheduled: 2, UpdatedNumberScheduled: 1},
		},
	}
	c.daemonSet.Annotations = map[string]string{apps.DeprecatedTemplateGeneration: "1"}
	c.rollout = &rollout{ObjectMeta: metaOf(namespace, "web")}
	c.rollout.Status.ObservedGeneration, c.rollout.Status.CurrentPodHash, c.rollout.Status.StableRS = "1", "1", "1"
	c.rollout.Spec.Selector, c.rollout.Spec.Template = selector, *template.DeepCopy()
	c.rollOut()
	switch kind {
	case "Rollout":
		c.replicaSet.OwnerReferences, c.pod.Labels["rollouts-pod-template-hash"] = controlledBy("argoproj.io/v1alpha1", kind, c.rollout), "1"
	case "StatefulSet":
		c.pod.OwnerReferences, c.pod.Labels[apps.StatefulSetRevisionLabel] = controlledBy("apps/v1", kind, c.statefulSet), "web-1"
	case "DaemonSet":
		c.pod.OwnerReferences, c.pod.Labels["pod-template-generation"] = controlledBy("apps/v1", kind, c.daemonSet), "1"
	}
	return c
}

// rollOut makes a ReplicaSet and a pod from the Deployment's template as it is now.
func (c *scene) rollOut() {
	hash := strconv.FormatInt(c.deployment.Generation, 10)
	c.replicaSet = &apps.ReplicaSet{
		ObjectMeta: metaOf(c.deployment.Namespace, "web-"+hash),
		Spec:       apps.ReplicaSetSpec{Selector: c.deployment.Spec.Selector, Template: *c.deployment.Spec.Template.DeepCopy()},
	}
	c.replicaSet.Spec.Template.Labels[apps.DefaultDeploymentUniqueLabelKey] = hash
	c.replicaSet.Labels, c.replicaSet.OwnerReferences = map[string]string{"app": "web"}, controlledBy("apps/v1", "Deployment", c.deployment)
	c.pod = c.replica("web-" + hash)
	c.event = outdated(c.pod)
}

// replica returns a ready pod of the ReplicaSet, which starts now.
func (c *scene) replica(name string) *core.Pod {
	template := c.replicaSet.Spec.Template.DeepCopy()
	pod := &core.Pod{ObjectMeta: metaOf(c.replicaSet.Namespace, name), Spec: template.Spec, Status: core.PodStatus{
		Conditions: []core.PodCondition{{Type: core.PodReady, Status: core.ConditionTrue}},
		ContainerStatuses: []core.ContainerStatus{{
			Name: "app", ContainerID: fmt.Sprintf("containerd://%064x", name),
			State: core.ContainerState{Running: &core.ContainerStateRunning{StartedAt: meta.Now()}},
		}},
	}}
	pod.Labels, pod.Annotations, pod.OwnerReferences = template.Labels, template.Annotations, controlledBy("apps/v1", "ReplicaSet", c.replicaSet)
	return pod
}

// outdated returns the event that the pod's node would send now.
func outdated(pod *core.Pod) *core.Event {
	id := strings.TrimPrefix(pod.Status.ContainerStatuses[0].ContainerID, "containerd://")
	return &core.Event{
		TypeMeta:       meta.TypeMeta{APIVersion: "v1", Kind: "Event"},
		Source:         core.EventSource{Component: "nri-envfile"},
		ObjectMeta:     meta.ObjectMeta{Namespace: pod.Namespace, CreationTimestamp: meta.Now(), Annotations: map[string]string{spec.EventContainerID: id}},
		InvolvedObject: core.ObjectReference{Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID},
		Reason:         "EnvOutdated", FirstTimestamp: meta.Now(),
	}
}

// report sends what the pod's node would say now of its state.
func (s *server) report(pod *core.Pod, reason string) {
	event := outdated(pod)
	event.Reason = reason
	s.send(event)
}

// keepReporting repeats an event as a node does.
func (s *server) keepReporting(event *core.Event) {
	go func() {
		for {
			select {
			case <-time.After(notice.RepeatAfter):
				if s.isOverruled(event) {
					return
				}
				again := event.DeepCopy()
				again.CreationTimestamp = meta.Now()
				s.send(again)
			case <-s.Context().Done():
				return
			}
		}
	}()
}

// isOverruled reports whether the node has since reported another state for the event's container.
func (s *server) isOverruled(event *core.Event) (found bool) {
	s.edit(func() {
		found = slices.ContainsFunc(s.events, func(other *core.Event) bool {
			return maps.Equal(other.Annotations, event.Annotations) && other.FirstTimestamp.After(event.FirstTimestamp.Time)
		})
	})
	return found
}

func (s *server) stage(c *scene) {
	s.put(c.deployment, c.replicaSet, c.statefulSet, c.daemonSet, c.rollout, c.pod)
}

// stageOutdated stages a scene whose node reports its event now, and keeps reporting it.
func (s *server) stageOutdated(c *scene) {
	s.stage(c)
	s.send(c.event)
	s.keepReporting(c.event)
}

// rotate replaces the Deployment's pod, whose node reports it with the reason after a while.
func (s *server) rotate(c *scene, reason string, after time.Duration) {
	s.edit(func() {
		delete(s.objects, pathOf(c.pod))
		c.rollOut()
	})
	s.stage(c)
	time.Sleep(after)
	c.event = outdated(c.pod)
	c.event.Reason = reason
	s.send(c.event)
	s.keepReporting(c.event)
}

// awaitRestart returns the time between the last two restarts, once there have been that many.
func (s *server) awaitRestart(count int) (gap time.Duration) {
	s.Helper()
	for range 2 * 60 * 60 {
		var restarts []restart
		if s.edit(func() { restarts = s.restarts }); len(restarts) >= count {
			return restarts[count-1].at.Sub(restarts[max(count-2, 0)].at)
		}
		time.Sleep(time.Second)
	}
	s.Fatalf("no restart number %d in two hours", count)
	return 0
}
