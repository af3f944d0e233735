package restarter

import (
	"context"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"time"

	core "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nri-envfile/nri-envfile/internal/rules/notice"
	"github.com/nri-envfile/nri-envfile/internal/rules/spec"
)

// repeatAfter is how often the restarter repeats a Warning that still applies. Each repeat carries the workload's
// record, so the record is never lost if the API server's --event-ttl is at least twice this time.
const repeatAfter = 5 * time.Minute

// A report is an event that the restarter sends. It is also an error, so that a check can return it as its
// outcome.
type report struct {
	about   core.ObjectReference
	reason  notice.Reason
	message string
	waits   bool   // the situation can change, so the request is checked again
	last    record // of the workload's last restart, if that is known
}

func (r *report) Error() string { return r.message }

// A state is what the node's events say of a container.
type state struct {
	reason notice.Reason // of the newest event
	sent   time.Time     // when the API server stored that event
	since  time.Time     // when the container entered that state, by the node's clock
	first  time.Time     // when the container first needed a restart, by the node's clock
}

// readState returns a container's state. It returns a [*report] if another container of the pod would be refused
// at its next start, because a new pod would be refused too.
func (r *restarter) readState(ctx context.Context, c *container) (state, error) {
	states := map[string]state{}
	err := r.api.listEvents(ctx, c.reference, notice.Source, func(event *core.Event) {
		id := event.Annotations[spec.EventContainerID]
		reason := notice.Reason(event.Reason)
		if reason == notice.EnvInjected || runningStatus(c.pod, id) == nil {
			return
		}
		s := states[id]
		since := event.FirstTimestamp.Time
		if reason.CallsForRestart() && (s.first.IsZero() || since.Before(s.first)) {
			s.first = since
		}
		if sent := event.CreationTimestamp.Time; reason.Overrules(sent, s.sent) {
			s.reason = reason
			s.sent = sent
			s.since = since
		}
		states[id] = s
	})
	switch {
	case err != nil:
		return state{}, err
	case !states[c.id].reason.CallsForRestart():
		return state{}, errObsolete
	}
	for _, other := range states {
		if other.reason == notice.EnvUnreadable {
			return state{}, refuseForNow(c.reference, "a new pod would be refused, as this pod's event EnvUnreadable says; "+
				"it is restarted once that file is fixed")
		}
	}
	return states[c.id], nil
}

// lastRecord returns the newest record in the restarter's own events about a workload. If two records describe the
// same restart, it prefers one that has the template's hash.
func (r *restarter) lastRecord(ctx context.Context, w *workload) (last record, _ error) {
	err := r.api.listEvents(ctx, w.reference, notice.RestarterSource, func(event *core.Event) {
		found := recordIn(event.Annotations)
		if found.At.After(last.At) || found.At.Equal(last.At) && found.Template != 0 {
			last = found
		}
	})
	return last, err
}

// sendReport sends an event and logs it. The event's name is a hash of its content and of the current period of
// repeatAfter. So the API server stores it once in each period, however many pods and restarters cause it.
func (r *restarter) sendReport(ctx context.Context, outcome *report) {
	about := outcome.about
	now := meta.Now()
	digest := sha256.Sum256(fmt.Append(nil, about.UID, outcome.reason, outcome.message, now.Truncate(repeatAfter).Unix()))
	event := &core.Event{
		ObjectMeta: meta.ObjectMeta{
			Namespace:   about.Namespace,
			Name:        fmt.Sprintf("envfile-%x", digest[:12]),
			Annotations: outcome.last.annotations(),
		},
		InvolvedObject: about,
		Source:         core.EventSource{Component: notice.RestarterSource},
		Type:           outcome.reason.Type(),
		Reason:         string(outcome.reason),
		Message:        outcome.message,
		FirstTimestamp: now,
		LastTimestamp:  now,
		Count:          1,
	}
	err := r.api.createEvent(ctx, event)
	if apierrors.IsAlreadyExists(err) {
		return
	}
	log := r.log.With("reason", outcome.reason, "namespace", about.Namespace, "kind", about.Kind, "name", about.Name)
	level := slog.LevelInfo
	if event.Type == core.EventTypeWarning {
		level = slog.LevelWarn
	}
	log.Log(ctx, level, outcome.message)
	if err != nil {
		log.Warn("cannot send an event", "error", err)
	}
}

func refuse(about core.ObjectReference, why string) *report {
	return &report{about: about, reason: notice.EnvNotRestarted, message: why}
}

func refuseForNow(about core.ObjectReference, why string) *report {
	return &report{about: about, reason: notice.EnvNotRestarted, message: why, waits: true}
}

func delay(w *workload, why string) *report {
	return &report{about: w.reference, reason: notice.EnvRestartDelayed, message: why, waits: true}
}

func formatTime(t time.Time) string { return t.UTC().Format(time.RFC3339) }
