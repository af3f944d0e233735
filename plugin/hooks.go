package plugin

import (
	"context"
	"path"
	"strings"
	"time"

	"github.com/containerd/nri/pkg/api"
	"go.uber.org/zap"

	"github.com/nri-envfile/nri-envfile/internal/node/podview"
	"github.com/nri-envfile/nri-envfile/internal/node/watch"
	"github.com/nri-envfile/nri-envfile/internal/rules/compat"
	"github.com/nri-envfile/nri-envfile/internal/rules/fault"
	"github.com/nri-envfile/nri-envfile/internal/rules/resolve"
	"github.com/nri-envfile/nri-envfile/internal/rules/spec"
)

// The runtime holds one lock for the whole node during each hook but Synchronized:
// https://github.com/containerd/nri/blob/v0.12.5/pkg/adaptation/adaptation.go
// A container's Env and Args hold values, so no hook may log its arguments.

// CreateContainer gives a container its variables, or refuses it. One that wants nothing costs only
// a search of its pod's annotations, and of its variables for a placeholder.
func (s *service) CreateContainer(ctx context.Context, pod *api.PodSandbox, c *api.Container) (*api.ContainerAdjustment, []*api.ContainerUpdate, error) {
	if spec.IsMarked(c.GetAnnotations(), c.GetId()) { // Another instance went first.
		if digests := spec.DigestsOf(c.GetAnnotations()); digests.Files != "" {
			s.watcher.Add(s.watched(pod, c, digests), false)
		}
		return nil, nil, nil
	}
	began, ref, guard := time.Now(), podview.RefOf(pod), guardOf(c)
	decision, err := spec.Decide(pod.GetAnnotations(), c.GetName(), guard, s.view(ctx, ref, c.GetName()))
	if err == nil && decision.Action != spec.Inject {
		err = resolve.CheckPlaceholder(decision.Placeholder, c.GetName(), c.GetEnv(), c.GetArgs())
	}
	if runtime := s.conn.Runtime(); err == nil && guard != spec.NoGuard && !runtime.LiftsGuard() {
		err = fault.New(fault.Unsupported, "%s: %s cannot lift the guard; upgrade to %s, or remove the guard", spec.GuardPath, runtime, compat.NeedsForGuard)
	}
	switch {
	case err != nil:
		return nil, nil, s.refuse(ctx, ref, c.GetName(), err, began)
	case decision.Action == spec.Ignore:
		return nil, nil, nil
	case decision.Action == spec.Lift:
		s.log.Info("lifted a copied guard", ref.LogFields(c.GetName())...)
		return liftGuard(c), nil, nil
	}
	done, err := s.injectThrottled(ctx, pod, c, decision)
	if err != nil {
		return nil, nil, s.refuse(ctx, ref, c.GetName(), err, began)
	}
	s.reportInjection(ref, c.GetName(), c.GetId(), done, began)
	if done.digests.Files != "" {
		s.watcher.Add(s.watched(pod, c, done.digests), true)
	}
	return adjust(c, done), nil, nil
}

// refuse returns the error for the runtime. It returns nil for a container that this instance leaves to another.
func (s *service) refuse(ctx context.Context, pod podview.Ref, container string, err error, began time.Time) error {
	if fault.Is(err, fault.PodUnavailable) && s.leavesPodsToAnother(ctx) {
		s.log.Info("left to the instance that reads Pods", pod.LogFields(container)...)
		return nil
	}
	return s.reportRefusal(pod, container, err, began)
}

// guardOf takes each volume's name and type from the path at which the kubelet keeps it.
func guardOf(c *api.Container) (guard spec.Guard) {
	for _, mount := range c.GetMounts() {
		var name, kind string
		if _, rest, found := strings.Cut(mount.GetSource(), "/volumes/kubernetes.io~downward-api/"); found {
			name, kind = rest, "downwardAPI"
		} else if _, rest, found := strings.Cut(mount.GetSource(), "/volumes/kubernetes.io~csi/"); found {
			name, kind = path.Dir(rest), "csi" // The path ends in NAME/mount.
		}
		guard = guard.With(mount.GetDestination(), name, kind)
	}
	return guard
}

// adjust puts an injection into NRI's terms, lifts the guard and sets the mark.
func adjust(c *api.Container, done injection) *api.ContainerAdjustment {
	adjustment := liftGuard(c)
	for _, v := range done.result.Vars {
		if !v.Effect.Changes() {
			continue
		}
		// NRI calls it a conflict to set what an earlier plugin set, unless that is removed first: see adjustEnv in
		// https://github.com/containerd/nri/blob/v0.12.5/pkg/adaptation/result.go
		if v.Effect != resolve.Added {
			adjustment.RemoveEnv(v.Name)
		}
		adjustment.AddEnv(v.Name, v.Value)
	}
	if done.result.Args != nil {
		adjustment.UpdateArgs(done.result.Args)
	}
	adjustment.Annotations = done.digests.Annotations(c.GetId())
	return adjustment
}

// liftGuard removes each mount that is a guard, under the spelling that its path has.
func liftGuard(c *api.Container) *api.ContainerAdjustment {
	adjustment := &api.ContainerAdjustment{}
	for _, mount := range c.GetMounts() {
		if spec.GuardOf(mount.GetDestination()) != "" {
			adjustment.RemoveMount(mount.GetDestination())
		}
	}
	return adjustment
}

func (s *service) watched(pod *api.PodSandbox, c *api.Container, digests spec.Digests) watch.Container {
	return watch.Container{
		ID: c.GetId(), Name: c.GetName(), Pod: podview.RefOf(pod), Volumes: s.volumes(pod),
		Annotations: spec.KeysFor(pod.GetAnnotations(), c.GetName()), Digests: digests,
	}
}

// Synchronize starts the records of pods and containers anew, as any may have come or gone while
// the plugin was away.
func (s *service) Synchronize(pods map[string]*api.PodSandbox, containers []*api.Container) {
	var (
		refs    []podview.Ref
		watched []watch.Container
	)
	for _, pod := range pods {
		if isAnnotated(pod) {
			refs = append(refs, podview.RefOf(pod))
		}
	}
	if s.pods != nil {
		s.pods.Reset(refs)
		s.events.Forget(func(sandbox string) bool { return !isAnnotated(pods[sandbox]) })
	}
	for _, c := range containers {
		pod, digests := pods[c.GetPodSandboxId()], spec.DigestsOf(c.GetAnnotations())
		blocked := c.GetState() == api.ContainerState_CONTAINER_CREATED && hasBlockingGuard(pod, c)
		unserved := !spec.IsMarked(c.GetAnnotations(), c.GetId()) && !blocked
		placeholder := forbiddenPlaceholder(pod, c)
		if digests.Files != "" || unserved && (isAnnotated(pod) || placeholder != "") {
			container := s.watched(pod, c, digests)
			container.Placeholder = placeholder
			watched = append(watched, container)
		}
	}
	s.watcher.Reset(watched)
}

// forbiddenPlaceholder names a variable with a placeholder that the container may not keep, or returns "".
// It is for Synchronize, where nriconn leaves in Env only a variable that has a placeholder.
func forbiddenPlaceholder(pod *api.PodSandbox, c *api.Container) string {
	if len(c.GetEnv()) == 0 || spec.MayKeepPlaceholder(pod.GetAnnotations(), c.GetName()) {
		return ""
	}
	name, _, _ := strings.Cut(c.GetEnv()[0], "=")
	return name
}

// Synchronized reads the Pods of the annotated sandboxes with one list, so that their containers can
// restart during an outage of the API server. If that fails, each Pod is fetched when it is needed.
func (s *service) Synchronized(ctx context.Context) {
	if s.pods == nil {
		return
	}
	if err := s.pods.Fill(ctx); err != nil && ctx.Err() == nil {
		s.log.Warn("cannot read the node's pods", zap.Error(err))
	}
}

// isAnnotated reports whether the pod has any annotation of the plugin's, valid or not.
func isAnnotated(pod *api.PodSandbox) bool {
	found, _ := spec.CheckKeys(pod.GetAnnotations())
	return found
}

// StopContainer forgets a container.
func (s *service) StopContainer(ctx context.Context, pod *api.PodSandbox, c *api.Container) ([]*api.ContainerUpdate, error) {
	return nil, s.RemoveContainer(ctx, pod, c)
}

// RemoveContainer forgets a container, which may never have started.
func (s *service) RemoveContainer(_ context.Context, _ *api.PodSandbox, c *api.Container) error {
	s.watcher.Remove(c.GetId())
	return nil
}

// RunPodSandbox starts to fetch an annotated pod, so that it is there when a container needs it.
func (s *service) RunPodSandbox(_ context.Context, pod *api.PodSandbox) error {
	if isAnnotated(pod) {
		s.pods.Prefetch(podview.RefOf(pod))
	}
	return nil
}

// RemovePodSandbox forgets a pod.
func (s *service) RemovePodSandbox(_ context.Context, pod *api.PodSandbox) error {
	s.pods.Forget(pod.GetId())
	s.events.Forget(func(sandbox string) bool { return sandbox == pod.GetId() })
	return nil
}
