package plugin

import (
	"context"
	"errors"
	"time"

	"github.com/containerd/nri/pkg/api"
	"go.uber.org/zap"

	"github.com/nri-envfile/nri-envfile/internal/compat"
	"github.com/nri-envfile/nri-envfile/internal/fault"
	"github.com/nri-envfile/nri-envfile/internal/kubeletdir"
	"github.com/nri-envfile/nri-envfile/internal/spec"
)

// Configure learns the runtime's version, and subscribes to the hooks below.
func (s *session) Configure(_ context.Context, config, runtime, version string) (_ api.EventMask, err error) {
	if s.service != nil {
		return 0, errors.New("the plugin is configured already")
	}
	s.runtime = compat.Runtime{Name: runtime, Version: version}
	s.service, err = s.open(config)
	s.configured <- err
	return 0, err
}

// Synchronize looks at what started while the plugin was away. It changes nothing.
func (s *session) Synchronize(_ context.Context, pods []*api.PodSandbox, containers []*api.Container) ([]*api.ContainerUpdate, error) {
	byID := make(map[string]*api.PodSandbox, len(pods))
	for _, pod := range pods {
		byID[pod.GetId()] = pod
	}
	for _, c := range s.missed.replace(byID, containers) {
		s.log.Warn("container missed injection; restart it to give it its variables", identify(byID[c.GetPodSandboxId()], c)...)
	}
	check := &kubeletdir.Check{Dir: s.config.KubeletDir}
	for _, c := range containers {
		observe(check, byID[c.GetPodSandboxId()], c)
	}
	select {
	case s.surveyed <- check:
	default:
	}
	return nil, nil
}

// CreateContainer injects. The runtime holds a lock for the whole node meanwhile, so a container
// that wants nothing costs only a look at its annotations and mounts.
func (s *session) CreateContainer(ctx context.Context, pod *api.PodSandbox, c *api.Container) (*api.ContainerAdjustment, []*api.ContainerUpdate, error) {
	guards := guardMounts(c)
	annotation, found, err := spec.Lookup(pod.GetAnnotations(), c.GetName(), len(guards) > 0)
	if !found && err == nil || isMarked(c) { // A mark means that another instance went first.
		return nil, nil, nil
	}
	began := time.Now()
	var done injection
	if err == nil {
		done, err = s.workers.run(ctx, pod.GetUid(), s.log, func(ctx context.Context) (injection, error) {
			return s.inject(ctx, request{pod, c, annotation, guards})
		})
	}
	if err != nil {
		failure := fault.From(err)
		s.metrics.failed(failure.Reason, time.Since(began))
		s.log.Warn("injection failed", append(identify(pod, c), zap.String("reason", string(failure.Reason)), zap.Error(failure))...)
		return nil, nil, failure
	}
	s.metrics.injected(time.Since(began))
	s.log.Info("injected", append(identify(pod, c),
		zap.Strings("sources", done.sources), zap.Int("count", done.count), zap.Strings("overridden", done.overridden))...)
	return done.adjustment, nil, nil
}

// StopContainer forgets a container that missed injection.
func (s *session) StopContainer(_ context.Context, _ *api.PodSandbox, c *api.Container) ([]*api.ContainerUpdate, error) {
	s.missed.forget(c.GetId())
	return nil, nil
}

// RemoveContainer forgets a container that missed injection and never ran.
func (s *session) RemoveContainer(_ context.Context, _ *api.PodSandbox, c *api.Container) error {
	s.missed.forget(c.GetId())
	return nil
}

// identify returns the log fields of a container, with room for more. Never log an NRI message
// itself: it holds the environment.
func identify(pod *api.PodSandbox, c *api.Container) []zap.Field {
	return append(make([]zap.Field, 0, 6),
		zap.String("namespace", pod.GetNamespace()), zap.String("pod", pod.GetName()), zap.String("container", c.GetName()))
}

func observe(check *kubeletdir.Check, pod *api.PodSandbox, c *api.Container) {
	for _, mount := range c.GetMounts() {
		check.Observe(pod.GetUid(), mount.GetSource())
	}
}

func isMarked(c *api.Container) bool {
	return c.GetId() != "" && c.GetAnnotations()[spec.Mark] == c.GetId()
}

// guardMounts returns the guard's path as each of the container's mounts spells it.
func guardMounts(c *api.Container) (paths []string) {
	for _, mount := range c.GetMounts() {
		if spec.IsGuard(mount.GetDestination()) {
			paths = append(paths, mount.GetDestination())
		}
	}
	return paths
}
