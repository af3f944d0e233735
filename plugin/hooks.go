package plugin

import (
	"context"
	"slices"
	"time"

	"github.com/containerd/nri/pkg/api"
	"go.uber.org/zap"

	"github.com/nri-envfile/nri-envfile/internal/node/kubeletdir"
	"github.com/nri-envfile/nri-envfile/internal/node/nriconn"
	"github.com/nri-envfile/nri-envfile/internal/node/podview"
	"github.com/nri-envfile/nri-envfile/internal/node/throttle"
	"github.com/nri-envfile/nri-envfile/internal/node/volume"
	"github.com/nri-envfile/nri-envfile/internal/node/watch"
	"github.com/nri-envfile/nri-envfile/internal/rules/fault"
	"github.com/nri-envfile/nri-envfile/internal/rules/podspec"
	"github.com/nri-envfile/nri-envfile/internal/rules/resolve"
	"github.com/nri-envfile/nri-envfile/internal/rules/spec"
)

// CreateContainer gives a container its variables, or refuses it. The runtime holds a lock for the
// whole node meanwhile, so a container that wants nothing costs only a look at its annotations.
func (s *service) CreateContainer(ctx context.Context, r *nriconn.Request) (*api.ContainerAdjustment, error) {
	if r.Container.Marked { // Another instance went first.
		s.watcher.Add(r.Pod, r.Container)
		return nil, nil
	}
	began := time.Now()
	decision, err := spec.Decide(r.Pod.Annotations, r.Container.Name, r.Guard, s.view(ctx, r))
	if decision.NoPlaceholder {
		err = resolve.CheckPlaceholder(r.Container.Name, r.Env, r.Args)
	}
	if err != nil {
		return nil, s.reportRefusal(r, err, began)
	}
	switch decision.Action {
	case spec.Inject:
		done, err := s.injectThrottled(ctx, r, decision)
		if err != nil {
			return nil, s.reportRefusal(r, err, began)
		}
		s.reportInjection(r, done, began)
		r.Container.Digest = done.digest
		s.watcher.Add(r.Pod, r.Container)
		return adjust(r, done), nil
	case spec.Lift:
		if err := resolve.CheckGuard(r.Runtime); err != nil {
			return nil, s.reportRefusal(r, err, began)
		}
		s.log.Info("lifted a copied guard", r.Pod.LogFields(r.Container.Name)...)
		return liftGuard(r), nil
	default:
		return nil, nil
	}
}

// An injection is what an annotation asks for, and what that means for one container.
type injection struct {
	spec   *spec.Spec
	result resolve.Result
	digest string // only with onChange
}

// injectThrottled runs inject within the time that the pod may have of the node's lock.
func (s *service) injectThrottled(ctx context.Context, r *nriconn.Request, decision spec.Decision) (injection, error) {
	limit, lastRefusal := s.budget.Admit(r.Pod.UID, r.Container.Name)
	if lastRefusal != nil {
		s.metrics.repeated.Inc()
		return injection{}, lastRefusal
	}
	began := time.Now()
	done, err := throttle.Read(ctx, &s.readers, r.Pod.UID, limit, func(ctx context.Context) (_ injection, err error) {
		defer nriconn.Recover(&err, s.log)
		return s.inject(ctx, r, decision)
	})
	s.budget.Charge(r.Pod.UID, r.Container.Name, time.Since(began), err)
	return done, err
}

// inject reads the annotation and its files, and works out the change to the container.
func (s *service) inject(ctx context.Context, r *nriconn.Request, decision spec.Decision) (injection, error) {
	wanted, err := spec.Parse(decision.Key, decision.Value)
	if err != nil {
		return injection{}, err
	}
	if err := s.checkRequest(r, wanted); err != nil {
		return injection{}, err
	}
	volumes := s.volumes(r.Pod)
	if s.log.Core().Enabled(zap.DebugLevel) {
		volumes.OnRead = func(place string, access volume.Access) {
			s.log.Debug("reading", r.Pod.LogFields(r.Container.Name, zap.String("file", place), zap.Stringer("access", access))...)
		}
	}
	container := resolve.Container{
		Name: r.Container.Name, Env: r.Env, Args: r.Args, Guarded: r.Container.Guarded, View: s.view(ctx, r), Runtime: r.Runtime,
		Static: r.Pod.IsStatic(),
	}
	done := injection{spec: wanted}
	if wanted.OnChange == spec.OnChangeIgnore {
		done.result, err = s.policy.Resolve(ctx, wanted, volumes.Snapshot, container)
	} else {
		done.result, done.digest, err = watch.Resolve(ctx, s.policy, wanted, volumes.Snapshot, container, r.Container.ID)
	}
	if err != nil {
		return injection{}, s.withNodeFacts(err, r, wanted)
	}
	return done, nil
}

// checkRequest makes the refusals that depend on the request as a whole, and need no file.
func (s *service) checkRequest(r *nriconn.Request, wanted *spec.Spec) error {
	if len(r.Args) > nriconn.MaxEntries {
		return fault.New(fault.TooLarge, "the container has over %s arguments; pass them in a file", fault.Grouped(nriconn.MaxEntries))
	}
	blocks := func(mount *api.Mount) bool { return spec.Blocks(mount.GetDestination(), r.Pod.RuntimeHandler) }
	if r.Pod.IsStatic() && !slices.ContainsFunc(r.Mounts, blocks) { // Admission never sees a static pod.
		return fault.New(fault.InvalidAnnotation, "%s: the static pod has no guard, so at boot it would start before the plugin and without its variables; "+
			"add {name: %s, mountPath: %s} to the container's volumeMounts", r.Container.Name, wanted.Files()[0].Volume, spec.GuardPath)
	}
	for _, file := range wanted.Files() {
		if err := spec.CheckVisible(r.Pod.Annotations, r.Pod.RuntimeHandler, file.Volume); err != nil && s.volumes(r.Pod).IsEmptyDir(file.Volume) {
			return err
		}
	}
	if wanted.OnChange != spec.OnChangeIgnore {
		return spec.CheckWatchable(r.Pod.Annotations)
	}
	return nil
}

func (s *service) volumes(pod nriconn.Pod) volume.Pod {
	return volume.Pod{
		KubeletDir: s.config.KubeletDir, UID: pod.UID, Allowed: s.policy.Types, CSIDrivers: s.policy.CSIDrivers,
		Sandboxed: spec.MayBeSandbox(pod.RuntimeHandler),
	}
}

// view returns the function that gets the container's Pod, or nil without the Pod view.
func (s *service) view(ctx context.Context, r *nriconn.Request) podspec.View {
	if s.pods == nil {
		return nil
	}
	return func() (*podspec.Pod, error) { return s.pods.Get(ctx, r.Pod.Ref, r.Container.Name) }
}

// withNodeFacts adds to a refusal what only the node knows.
func (s *service) withNodeFacts(err error, r *nriconn.Request, wanted *spec.Spec) error {
	reason, handler, volumes := fault.From(err).Reason, r.Pod.RuntimeHandler, s.volumes(r.Pod)
	switch {
	case reason == fault.NodeMisconfigured && !volumes.Exists():
		check := &kubeletdir.Check{Dir: volumes.KubeletDir}
		for _, mount := range r.Mounts {
			check.Observe(r.Pod.UID, mount.GetSource())
		}
		return fault.New(reason, "%s; %s", check.Cause(), check.Fix())
	case (reason == fault.FileNotFound || reason == fault.KeyNotFound) && handler != "":
		return fault.New(reason, "%s (the pod's runtime handler is %s; gVisor and Kata may keep an emptyDir out of the node's sight)",
			fault.From(err).Detail, fault.Clip(handler))
	case (reason == fault.FileNotFound || reason == fault.KeyNotFound || reason == fault.FileEmpty || reason == fault.ParseError) && s.hasNoWriter(r, wanted):
		return fault.New(reason, "%s (no container is left to write the file, so replace the pod)", fault.From(err).Detail)
	}
	return err
}

// hasNoWriter reports whether the cached Pod shows that nothing can mend the container's files: they
// are in emptyDirs, and the pod has no sidecar and no other app container. It sends no request.
func (s *service) hasNoWriter(r *nriconn.Request, wanted *spec.Spec) bool {
	if s.pods == nil {
		return false
	}
	pod := s.pods.Peek(r.Pod.Sandbox)
	return pod != nil && len(pod.Containers) == 1 &&
		!slices.ContainsFunc(pod.InitContainers, func(c podspec.Container) bool { return c.RestartPolicy == "Always" }) &&
		!slices.ContainsFunc(wanted.Files(), func(file spec.File) bool { return !s.volumes(r.Pod).IsEmptyDir(file.Volume) })
}

// adjust puts an injection into NRI's terms, lifts the guard and sets the mark.
func adjust(r *nriconn.Request, done injection) *api.ContainerAdjustment {
	adjustment := liftGuard(r)
	for _, v := range done.result.Vars {
		if !v.Effect.Changes() {
			continue
		}
		if v.Effect != resolve.Added { // NRI calls it a conflict to set what an earlier plugin set, unless that is removed first.
			adjustment.RemoveEnv(v.Name)
		}
		adjustment.AddEnv(v.Name, v.Value)
	}
	if done.result.Args != nil {
		adjustment.UpdateArgs(done.result.Args)
	}
	adjustment.AddAnnotation(spec.Mark, r.Container.ID)
	if done.digest != "" {
		adjustment.AddAnnotation(spec.Digest, done.digest)
	}
	return adjustment
}

// liftGuard removes each mount that is a guard, under the spelling that its path has.
func liftGuard(r *nriconn.Request) *api.ContainerAdjustment {
	adjustment := &api.ContainerAdjustment{}
	for _, mount := range r.Mounts {
		if spec.IsGuard(mount.GetDestination()) {
			adjustment.RemoveMount(mount.GetDestination())
		}
	}
	return adjustment
}

// Synchronize starts the records of pods and containers anew, as any may have come or gone while
// the plugin was away.
func (s *service) Synchronize(pods map[string]nriconn.Pod, containers []nriconn.Container) {
	if s.pods != nil {
		var refs []podview.Ref
		for _, pod := range pods {
			refs = append(refs, pod.Ref)
		}
		s.pods.Reset(refs)
		s.events.Forget(func(sandbox string) bool { return !pods[sandbox].IsAnnotated() })
	}
	s.missed.replace(pods, containers)
	s.reportMissed()
	s.watcher.Reset(pods, containers)
}

// Synchronized does what Synchronize had no time for under the lock.
func (s *service) Synchronized(ctx context.Context) {
	if s.pods != nil {
		s.fetchPods(ctx)
	}
}

// ContainerEnded forgets a container.
func (s *service) ContainerEnded(id string) {
	s.missed.forget(id)
	s.watcher.Remove(id)
}

// PodStarted starts to fetch an annotated pod, so that it is there when a container needs it.
func (s *service) PodStarted(pod nriconn.Pod) {
	if pod.IsAnnotated() {
		s.pods.Prefetch(pod.Ref)
	}
}

// PodRemoved forgets a pod.
func (s *service) PodRemoved(pod nriconn.Pod) {
	s.pods.Forget(pod.Sandbox)
	s.events.Forget(func(sandbox string) bool { return sandbox == pod.Sandbox })
}
