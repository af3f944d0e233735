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

// The runtime holds one lock for the whole node while it calls any of these hooks:
// https://github.com/containerd/nri/blob/v0.12.5/pkg/adaptation/adaptation.go
// The exception is Synchronized, which is not an NRI hook. Package nriconn calls it after Synchronize has succeeded.
//
// A container's Env and Args may hold secrets, so no hook may log the container that it is given.
// The package comment explains the terms guard, mark, stand-in and placeholder.

// CreateContainer gives a container its variables, or refuses it. For a container that does not use the plugin, it
// only looks through the pod's annotations, and checks that no variable has a placeholder.
func (s *service) CreateContainer(ctx context.Context, pod *api.PodSandbox, c *api.Container) (*api.ContainerAdjustment, []*api.ContainerUpdate, error) {
	if spec.IsMarked(c.GetAnnotations(), c.GetId()) { // Another instance has already injected the variables.
		if digests := spec.DigestsOf(c.GetAnnotations()); hasOnChange(digests) {
			const sendsEnvInjected = false
			s.watcher.Add(s.watched(pod, c, digests), sendsEnvInjected)
		}
		return nil, nil, nil
	}
	began := time.Now()
	ref := podview.RefOf(pod)
	guard := guardOf(c)
	decision, err := spec.Decide(pod.GetAnnotations(), c.GetName(), guard, s.view(ctx, ref, c.GetName()))
	if err == nil && decision.Action != spec.Inject {
		err = resolve.CheckPlaceholder(decision.Placeholder, c.GetName(), c.GetEnv(), c.GetArgs())
	}
	if err == nil && guard != spec.NoGuard {
		err = checkGuardSupport(s.conn.Runtime())
	}
	switch {
	case err != nil:
		return nil, nil, s.refuseOrPassOn(ctx, ref, c.GetName(), err, began)
	case decision.Action == spec.Ignore:
		return nil, nil, nil
	case decision.Action == spec.Lift: // A webhook copied the guard to a container that gets no variables.
		s.log.Info("removed a copied guard", ref.LogFields(c.GetName())...)
		return removeGuard(c), nil, nil
	}
	done, err := s.injectThrottled(ctx, pod, c, decision)
	if err != nil {
		return nil, nil, s.refuseOrPassOn(ctx, ref, c.GetName(), err, began)
	}
	s.reportInjection(ref, c.GetName(), c.GetId(), done, began)
	if hasOnChange(done.digests) {
		const sendsEnvInjected = true
		s.watcher.Add(s.watched(pod, c, done.digests), sendsEnvInjected)
	}
	return adjust(c, done), nil, nil
}

// checkGuardSupport returns the refusal for a guarded container if the runtime cannot remove the guard.
func checkGuardSupport(runtime compat.Runtime) error {
	if runtime.LiftsGuard() {
		return nil
	}
	return fault.New(fault.Unsupported, "%s: %s cannot remove the guard; upgrade to %s, or delete the guard's mount from the pod",
		spec.GuardPath, runtime, compat.NeedsForGuard)
}

// hasOnChange reports whether a container set onChange, which is the only case in which it has digests.
func hasOnChange(digests spec.Digests) bool { return digests.Files != "" }

// refuseOrPassOn reports a refusal, and returns the error for the runtime.
//
// It returns nil in one case: this instance has no access to the API server, and another instance on the node does.
// The runtime calls that instance too, and the container keeps its guard until then.
func (s *service) refuseOrPassOn(ctx context.Context, pod podview.Ref, container string, err error, began time.Time) error {
	if fault.Is(err, fault.PodUnavailable) && s.leavesPodsToAnother(ctx) {
		s.log.Info("left to the instance that reads Pods", pod.LogFields(container)...)
		return nil
	}
	return s.reportRefusal(pod, container, err, began)
}

// guardOf returns the container's guard. NRI does not show a mount's volume, so the volume's name and type come
// from the path at which the kubelet keeps it.
func guardOf(c *api.Container) (guard spec.Guard) {
	for _, mount := range c.GetMounts() {
		var name, kind string
		if _, rest, found := strings.Cut(mount.GetSource(), "/volumes/kubernetes.io~downward-api/"); found {
			name = rest
			kind = "downwardAPI"
		} else if _, rest, found := strings.Cut(mount.GetSource(), "/volumes/kubernetes.io~csi/"); found {
			name = path.Dir(rest) // The path ends in NAME/mount.
			kind = "csi"
		}
		guard = guard.With(mount.GetDestination(), name, kind) // A mount at any other path changes nothing.
	}
	return guard
}

// adjust converts an injection into an NRI adjustment, which also removes the guard and sets the mark.
func adjust(c *api.Container, done injection) *api.ContainerAdjustment {
	adjustment := removeGuard(c)
	for _, v := range done.result.Vars {
		if !v.Effect.Changes() {
			continue
		}
		// NRI reports a conflict if a plugin sets a variable that an earlier plugin set, unless the variable is
		// removed first. See adjustEnv in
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

// removeGuard returns an adjustment that removes every guard mount. It names each mount by its path exactly as
// the container spells it.
func removeGuard(c *api.Container) *api.ContainerAdjustment {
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

// Synchronize rebuilds the records of pods and containers, because any of them may have been created or removed
// while the plugin was disconnected.
//
// It gives the watcher two kinds of container: those with onChange, whose files it polls, and those that may have
// started without their variables, which it checks and reports.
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
	if s.pods != nil { // Without API server access, there is no cache of Pods and there are no events.
		s.pods.Reset(refs)
		s.events.Forget(func(sandbox string) bool { return !isAnnotated(pods[sandbox]) })
	}
	for _, c := range containers {
		pod := pods[c.GetPodSandboxId()]
		digests := spec.DigestsOf(c.GetAnnotations())
		isBlocked := c.GetState() == api.ContainerState_CONTAINER_CREATED && hasBlockingGuard(pod, c)
		runsUnmarked := !spec.IsMarked(c.GetAnnotations(), c.GetId()) && !isBlocked
		placeholder := forbiddenPlaceholder(pod, c)
		mayLackVariables := runsUnmarked && (isAnnotated(pod) || placeholder != "")
		if hasOnChange(digests) || mayLackVariables {
			container := s.watched(pod, c, digests)
			container.Placeholder = placeholder
			watched = append(watched, container)
		}
	}
	s.watcher.Reset(watched)
}

// forbiddenPlaceholder returns the name of a variable whose placeholder the container may not keep, or "".
//
// Only Synchronize may call it. In that request, package nriconn has removed every variable from Env, except for
// the first that has a placeholder.
func forbiddenPlaceholder(pod *api.PodSandbox, c *api.Container) string {
	if len(c.GetEnv()) == 0 || spec.MayKeepPlaceholder(pod.GetAnnotations(), c.GetName()) {
		return ""
	}
	name, _, _ := strings.Cut(c.GetEnv()[0], "=")
	return name
}

// Synchronized reads the Pods of the annotated sandboxes with one list request, so that their containers can
// restart during an outage of the API server. If that fails, each Pod is fetched when it is needed.
func (s *service) Synchronized(ctx context.Context) {
	if s.pods == nil {
		return
	}
	if err := s.pods.Fill(ctx); err != nil && ctx.Err() == nil {
		s.log.Warn("cannot read the node's pods", zap.Error(err))
	}
}

// isAnnotated reports whether the pod has any of the plugin's annotations, valid or not.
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

// RunPodSandbox starts to fetch the Pod of an annotated sandbox, so that it is cached when a container needs it.
// The runtime calls this hook and RemovePodSandbox only if the plugin has API server access.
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
