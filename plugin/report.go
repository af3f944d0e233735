package plugin

import (
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/nri-envfile/nri-envfile/internal/node/nriconn"
	"github.com/nri-envfile/nri-envfile/internal/node/podview"
	"github.com/nri-envfile/nri-envfile/internal/node/watch"
	"github.com/nri-envfile/nri-envfile/internal/rules/fault"
	"github.com/nri-envfile/nri-envfile/internal/rules/notice"
	"github.com/nri-envfile/nri-envfile/internal/rules/podspec"
	"github.com/nri-envfile/nri-envfile/internal/rules/resolve"
)

// maxLoggedNames limits the length of a log line, which a tenant could otherwise make arbitrarily long.
const maxLoggedNames = 100

// reportRefusal counts and logs a refusal, and returns it in the form that is safe to show. The
// kubelet puts that error into the pod's events.
func (s *service) reportRefusal(pod podview.Ref, container string, err error, began time.Time) error {
	refusal := fault.From(err)
	s.metrics.injections.WithLabelValues("error", string(refusal.Reason)).Inc()
	s.metrics.duration.Observe(time.Since(began).Seconds())
	s.log.Warn("injection failed", pod.LogFields(container, zap.String("reason", string(refusal.Reason)), zap.Error(refusal))...)
	return refusal
}

// reportInjection counts and logs an injection. With API server access, it also records an event for the pod.
func (s *service) reportInjection(pod podview.Ref, container, id string, done injection, began time.Time) {
	s.metrics.successes.Inc()
	s.metrics.duration.Observe(time.Since(began).Seconds())
	sources := done.spec.Places()
	count := 0
	var overridden []string
	for _, v := range done.result.Vars {
		if v.Effect != resolve.Kept && v.Effect != resolve.Expanded {
			count++
		}
		if v.Effect == resolve.Overrides && len(overridden) < maxLoggedNames {
			overridden = append(overridden, fault.Clip(v.Name))
		}
	}
	s.log.Info("injected", pod.LogFields(container,
		zap.Strings("sources", sources), zap.Int("count", count), zap.Strings("overridden", overridden))...)
	if s.events == nil {
		return
	}
	s.events.Record(pod, notice.Injected(container, id, sources, done.result))
	if done.result.MayBeStale() {
		// The goroutine does not need the values, so it must not keep them in memory.
		done.result.Vars = nil
		done.result.Args = nil
		done.result.Files = nil
		go s.reportStale(pod, container, done.result)
	}
}

// reportStale records a warning if a $(NAME) in the container did not get the files' value. It may wait for the
// Pod, so it runs outside the runtime's lock.
func (s *service) reportStale(ref podview.Ref, container string, result resolve.Result) {
	defer nriconn.Recover(new(error), s.log)
	declared, kind := s.pods.PeekAfterFetch(ref.Sandbox).Find(container)
	if kind == podspec.Absent {
		return // A warning is not worth another request, and the API server would probably not accept the event.
	}
	if stale := resolve.StaleReferences(declared, result); len(stale) > 0 {
		s.events.Record(ref, notice.Stale(container, stale))
	}
}

// reportFinding sends the event for a container's state. Without API server access, only the watcher's log and
// the gauges show the state.
func (s *service) reportFinding(c watch.Container, finding watch.Finding, done func(error)) {
	if s.events == nil {
		done(nil)
		return
	}
	var n notice.Notice
	switch finding.State {
	case notice.EnvOutdated:
		n = notice.Outdated(c.Name, finding.Sources, s.whatNext(c.Pod, finding))
	case notice.EnvUnreadable:
		n = notice.Unreadable(c.Name, finding.Refusal)
	case notice.EnvMissed:
		n = notice.Missed(c.Name)
		if finding.Placeholder != "" {
			n = notice.KeptPlaceholder(c.Name, finding.Placeholder)
		}
	default:
		n = notice.Current(c.Name)
	}
	n.ContainerID = c.ID
	n.Since = finding.Since
	s.events.Send(c.Pod, n, done)
}

// whatNext returns whether an outdated container will be restarted, for the message of its event.
func (s *service) whatNext(pod podview.Ref, finding watch.Finding) notice.Next {
	switch {
	case !finding.Restart:
		return notice.NoRestart
	case len(s.config.Restarter) == 0:
		return notice.MayRestart
	case slices.Contains(s.config.Restarter, "*") || slices.Contains(s.config.Restarter, pod.Namespace):
		return notice.Restart
	}
	return notice.NoRestarter
}

// eventDone counts an event as sent or lost. A lost event is logged only at the debug level, because an outage
// of the API server loses one for each container.
func (s *service) eventDone(err error) {
	if err != nil {
		s.metrics.events.WithLabelValues("lost").Inc()
		s.log.Debug("an event is lost", zap.Error(err))
		return
	}
	s.metrics.events.WithLabelValues("sent").Inc()
}
