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

// repeatAfter is how often the restarter repeats a Warning that still holds. Each repeat carries the
// workload's record, so an --event-ttl of twice this time never loses that.
const repeatAfter = 5 * time.Minute

// A report is an event of the restarter's. As an error, it says why a container gets no restart.
type report struct {
	about   core.ObjectReference
	reason  notice.Reason
	message string
	waits   bool   // the cause can end, so the request is checked again
	last    record // of the workload's last restart, if that is known
}

func (r *report) Error() string { return r.message }

// A state is what the node's events say of a container.
type state struct {
	reason notice.Reason // of the newest
	sent   time.Time     // when that was stored
	// These are by the node's clock: since when the newest has held, and when a restart was first called for.
	since, first time.Time
}

// readState returns a container's state. If another container of its pod would be refused at its next
// start, so would a new pod, and the error says so.
func (r *restarter) readState(ctx context.Context, c *container) (state, error) {
	states := map[string]state{}
	err := r.api.listEvents(ctx, c.reference, notice.Source, func(event *core.Event) {
		id, reason := event.Annotations[spec.EventContainerID], notice.Reason(event.Reason)
		if reason == notice.EnvInjected || runningStatus(c.pod, id) == nil {
			return
		}
		s := states[id]
		if since := event.FirstTimestamp.Time; reason.CallsForRestart() && (s.first.IsZero() || since.Before(s.first)) {
			s.first = since
		}
		if sent := event.CreationTimestamp.Time; reason.Overrules(sent, s.sent) {
			s.reason, s.sent, s.since = reason, sent, event.FirstTimestamp.Time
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
			return state{}, refuseForNow(c.reference, "a new pod would be refused, as this pod's event EnvUnreadable says; it is restarted once that file is mended")
		}
	}
	return states[c.id], nil
}

// lastRecord returns the newest restart of a workload that the restarter's own events tell of. Of two
// records of one restart, it prefers one that has the template's hash.
func (r *restarter) lastRecord(ctx context.Context, w *workload) (last record, _ error) {
	err := r.api.listEvents(ctx, w.reference, notice.RestarterSource, func(event *core.Event) {
		if told := recordIn(event.Annotations); told.At.After(last.At) || told.At.Equal(last.At) && told.Template != 0 {
			last = told
		}
	})
	return last, err
}

// tell sends an event and logs it. The event is named after what it says, so the API server keeps
// one for each repeatAfter, however many pods and restarters lead to it.
func (r *restarter) tell(ctx context.Context, told *report) {
	about, now := told.about, meta.Now()
	digest := sha256.Sum256(fmt.Append(nil, about.UID, told.reason, told.message, now.Truncate(repeatAfter).Unix()))
	event := &core.Event{
		ObjectMeta:     meta.ObjectMeta{Namespace: about.Namespace, Name: fmt.Sprintf("envfile-%x", digest[:12]), Annotations: told.last.annotations()},
		InvolvedObject: about, Source: core.EventSource{Component: notice.RestarterSource},
		Type: told.reason.Type(), Reason: string(told.reason), Message: told.message, FirstTimestamp: now, LastTimestamp: now, Count: 1,
	}
	err := r.api.createEvent(ctx, event)
	if apierrors.IsAlreadyExists(err) {
		return
	}
	log, level := r.log.With("reason", told.reason, "namespace", about.Namespace, "kind", about.Kind, "name", about.Name), slog.LevelInfo
	if event.Type == core.EventTypeWarning {
		level = slog.LevelWarn
	}
	log.Log(ctx, level, told.message)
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
