package plugin

import (
	"context"
	"slices"
	"time"

	"github.com/containerd/nri/pkg/api"
	"go.uber.org/zap"

	"github.com/nri-envfile/nri-envfile/internal/node/nriconn"
	"github.com/nri-envfile/nri-envfile/internal/node/podview"
	"github.com/nri-envfile/nri-envfile/internal/node/throttle"
	"github.com/nri-envfile/nri-envfile/internal/node/volume"
	"github.com/nri-envfile/nri-envfile/internal/node/watch"
	"github.com/nri-envfile/nri-envfile/internal/rules/fault"
	"github.com/nri-envfile/nri-envfile/internal/rules/podspec"
	"github.com/nri-envfile/nri-envfile/internal/rules/resolve"
	"github.com/nri-envfile/nri-envfile/internal/rules/source"
	"github.com/nri-envfile/nri-envfile/internal/rules/spec"
)

// An injection holds what the annotations ask for, and the resulting change to one container.
type injection struct {
	spec    *spec.Spec
	result  resolve.Result
	digests spec.Digests // only with onChange
}

// injectThrottled runs inject, and limits how long the pod may hold the runtime's lock.
func (s *service) injectThrottled(ctx context.Context, pod *api.PodSandbox, c *api.Container, decision spec.Decision) (injection, error) {
	limit, lastRefusal := s.budget.Admit(pod.GetUid(), c.GetName())
	if lastRefusal != nil {
		s.metrics.repeated.Inc()
		return injection{}, lastRefusal
	}
	began := time.Now()
	done, err := throttle.Read(ctx, &s.readers, pod.GetUid(), limit, func(ctx context.Context) (_ injection, err error) {
		defer nriconn.Recover(&err, s.log)
		return s.inject(ctx, pod, c, decision)
	})
	s.budget.Charge(pod.GetUid(), c.GetName(), time.Since(began), err)
	return done, err
}

// inject reads the annotations and their files, and works out the change to the container.
func (s *service) inject(ctx context.Context, pod *api.PodSandbox, c *api.Container, decision spec.Decision) (done injection, err error) {
	if done.spec, err = decision.Parse(); err != nil {
		return injection{}, err
	}
	view := s.view(ctx, podview.RefOf(pod), c.GetName())
	if err := checkStandIns(pod, c, done.spec, view); err != nil {
		return injection{}, err
	}
	if err := s.checkRequest(pod, c, done.spec); err != nil {
		return injection{}, err
	}
	volumes := s.volumes(pod)
	if s.log.Core().Enabled(zap.DebugLevel) {
		volumes.OnRead = func(place string, access volume.Access) {
			fields := podview.RefOf(pod).LogFields(c.GetName(), zap.String("file", place), zap.Stringer("access", access))
			s.log.Debug("reading", fields...)
		}
	}
	container := resolve.Container{
		Name: c.GetName(), Env: c.GetEnv(), Args: c.GetArgs(), View: view, Runtime: s.conn.Runtime(), Static: isStatic(pod),
	}
	if done.spec.OnChange == spec.OnChangeIgnore {
		done.result, err = s.policy.Resolve(ctx, done.spec, volumes, container)
	} else {
		done.result, done.digests, err = watch.Resolve(ctx, s.policy, done.spec, volumes, container, c.GetId())
	}
	if err != nil {
		return injection{}, s.addLikelyCause(err, pod, c, done.spec)
	}
	return done, nil
}

// checkRequest runs the checks that depend on the whole request and need no file.
func (s *service) checkRequest(pod *api.PodSandbox, c *api.Container, wanted *spec.Spec) error {
	if len(c.GetArgs()) > nriconn.MaxEntries {
		return fault.New(fault.TooLarge, "the container has over %s arguments; pass them in a file", fault.Grouped(nriconn.MaxEntries))
	}
	if isStatic(pod) && !hasBlockingGuard(pod, c) { // Admission never sees a static pod.
		return fault.New(fault.InvalidAnnotation,
			"%s: the static pod has no guard, so at boot it would start before the plugin and without its variables; "+
				"add {name: %s, mountPath: %s} to the container's volumeMounts",
			c.GetName(), wanted.Files()[0].Volume, spec.GuardPath)
	}
	for _, file := range wanted.Files() {
		err := spec.CheckVisible(pod.GetAnnotations(), pod.GetRuntimeHandler(), file.Volume)
		if err != nil && s.volumes(pod).Has(source.EmptyDir, file.Volume) {
			return err
		}
	}
	if wanted.OnChange != spec.OnChangeIgnore {
		return spec.CheckWatchable(pod.GetAnnotations())
	}
	return nil
}

// checkStandIns refuses a container that names a stand-in, if its pod cannot have one.
func checkStandIns(sandbox *api.PodSandbox, c *api.Container, wanted *spec.Spec, view podspec.View) error {
	if len(wanted.StandIns) == 0 {
		return nil
	}
	if isStatic(sandbox) { // Only the mirror Pod has the reference to the Secret, which admission added.
		return fault.New(fault.InvalidAnnotation, "%s: a static pod cannot name a Secret; name the files in %s",
			spec.StandInKey(wanted.StandIns[0].Secret), spec.Key(c.GetName()))
	}
	pod, _, err := view.Find(c.GetName())
	if err != nil {
		return err
	}
	for _, use := range pod.OtherUses {
		if err := spec.CheckOtherUse(sandbox.GetAnnotations(), use); err != nil {
			return err
		}
	}
	return nil
}

// isStatic reports whether the kubelet got the pod from a file or a URL, as IsStaticPod does in
// https://github.com/kubernetes/kubernetes/blob/v1.37.2/pkg/kubelet/types/pod_update.go
func isStatic(pod *api.PodSandbox) bool {
	from, found := pod.GetAnnotations()["kubernetes.io/config.source"]
	return found && from != "api"
}

// hasBlockingGuard reports whether the container has a guard that the pod's runtime cannot mount.
func hasBlockingGuard(pod *api.PodSandbox, c *api.Container) bool {
	return slices.ContainsFunc(c.GetMounts(), func(m *api.Mount) bool {
		return spec.Blocks(m.GetDestination(), pod.GetRuntimeHandler())
	})
}

func (s *service) volumes(pod *api.PodSandbox) volume.Pod {
	return volume.Pod{
		KubeletDir: s.config.KubeletDir,
		UID:        pod.GetUid(),
		Allowed:    s.policy.Allowed,
		Sandboxed:  spec.MayBeSandbox(pod.GetRuntimeHandler()),
	}
}

// view returns the function that gets the container's Pod, or nil without API server access.
func (s *service) view(ctx context.Context, pod podview.Ref, container string) podspec.View {
	if s.pods == nil {
		return nil
	}
	return func() (*podspec.Pod, error) { return s.pods.Get(ctx, pod, container) }
}
