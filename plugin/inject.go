package plugin

import (
	"context"

	"github.com/containerd/nri/pkg/api"
	"go.uber.org/zap"

	"github.com/nri-envfile/nri-envfile/internal/compat"
	"github.com/nri-envfile/nri-envfile/internal/fault"
	"github.com/nri-envfile/nri-envfile/internal/kubeletdir"
	"github.com/nri-envfile/nri-envfile/internal/resolve"
	"github.com/nri-envfile/nri-envfile/internal/spec"
	"github.com/nri-envfile/nri-envfile/internal/volume"
)

// maxLoggedNames keeps a tenant from making a log line of any length.
const maxLoggedNames = 100

type request struct {
	pod        *api.PodSandbox
	container  *api.Container
	annotation string
	guards     []string
}

// An injection is an adjustment, and what may be logged about it.
type injection struct {
	adjustment          *api.ContainerAdjustment
	sources, overridden []string
	count               int
}

// inject works out the whole adjustment of an annotated container.
func (s *session) inject(ctx context.Context, r request) (injection, error) {
	wanted, err := spec.Parse(r.container.GetName(), r.annotation)
	if err != nil {
		return injection{}, err
	}
	if len(r.guards) > 0 && !s.runtime.LiftsGuard() {
		return injection{}, fault.New(fault.Unsupported, "%s: %s cannot lift the guard; upgrade to %s, or remove the guard",
			spec.GuardPath, s.runtime, compat.NeedsForGuard)
	}
	volumes := volume.Pod{KubeletDir: s.config.KubeletDir, UID: r.pod.GetUid(), Allowed: s.policy.Types, OnRead: s.readLogger(r)}
	result, err := resolve.Resolve(ctx, wanted, volumes.Read, resolve.Container{Env: r.container.GetEnv(), Args: r.container.GetArgs()}, s.policy.Deny)
	if err != nil {
		return injection{}, withNodeFacts(err, r, volumes)
	}
	adjustment, err := adjust(r, result, s.runtime)
	if err != nil {
		return injection{}, err
	}
	return summarize(adjustment, wanted, result), nil
}

func (s *session) readLogger(r request) volume.Observer {
	if !s.log.Core().Enabled(zap.DebugLevel) {
		return nil
	}
	return func(place string, access volume.Access) {
		s.log.Debug("reading", append(identify(r.pod, r.container), zap.String("file", place), zap.Stringer("access", access))...)
	}
}

// withNodeFacts adds to a fault what only the runtime knows.
func withNodeFacts(err error, r request, volumes volume.Pod) error {
	reason, handler := fault.From(err).Reason, r.pod.GetRuntimeHandler()
	switch {
	case reason == fault.NodeMisconfigured && !volumes.Exists():
		check := &kubeletdir.Check{Dir: volumes.KubeletDir}
		observe(check, r.pod, r.container)
		return fault.New(reason, "%s; %s", check.Cause(), check.Fix())
	case (reason == fault.FileNotFound || reason == fault.KeyNotFound) && handler != "":
		return fault.New(reason, "%s (the pod's runtime handler is %s; gVisor and Kata may keep an emptyDir out of the node's sight)",
			fault.From(err).Detail, fault.Clip(handler))
	}
	return err
}

func summarize(adjustment *api.ContainerAdjustment, wanted *spec.Spec, result resolve.Result) injection {
	done := injection{adjustment: adjustment}
	for _, file := range wanted.Files() {
		done.sources = append(done.sources, file.String())
	}
	for i := range result.Vars {
		v := &result.Vars[i]
		if v.Effect != resolve.Kept && v.Effect != resolve.Expanded {
			done.count++
		}
		if v.Effect == resolve.Overrides && len(done.overridden) < maxLoggedNames {
			done.overridden = append(done.overridden, fault.Clip(v.Name))
		}
	}
	return done
}
