package restarter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/nri-envfile/nri-envfile/internal/rules/notice"
)

// restart restarts a container's workload if the container needs that now. Its error is never nil: even
// after a restart the container is checked again until it ends, since the roll-out may be undone.
func (r *restarter) restart(ctx context.Context, c *container) error {
	began := time.Now()
	w, err := r.findWorkload(ctx, c)
	if _, refused := errors.AsType[*report](err); err != nil && !refused {
		return err
	}
	if err == nil && !w.current && !w.blockedByPod && w.Spec.Template.Annotations[restartedAt] != c.pod.Annotations[restartedAt] {
		return errWaiting // A restart is under way, and the pod's turn will come.
	}
	need, stateErr := r.readState(ctx, c)
	switch {
	case stateErr != nil || err != nil:
		return cmp.Or(stateErr, err)
	case w.blockedByPod:
		r.tell(ctx, &report{
			about: c.reference, reason: notice.EnvRestartBlocked,
			message: "this pod needs new variables and is not ready, and its StatefulSet replaces no pod until it is; if it stays so, delete the pod",
		})
	}
	switch {
	case !c.asksForRestart(w.Spec.Template.Annotations), !w.current && w.blockedByPod:
		return errWaiting
	case !w.current:
		return delay(w, "pods of an earlier template run with old variables; they get new ones when the roll-out ends or is undone")
	case w.rolling:
		return delay(w, "pods run with old variables, and their restart waits until the roll-out that is under way has ended")
	}
	next, err := r.nextStamp(ctx, w, c, need, began)
	if err != nil {
		return err
	}
	value := next.format(w.Spec.Template)
	err = r.api.annotate(ctx, w.reference, value)
	switch {
	case apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err):
		r.log.Warn("the API server refused a restart", "namespace", w.Namespace, "kind", w.reference.Kind, "name", w.Name, "error", err)
		return refuse(w.reference, "the API server refused the restart; the restarter's log has its answer")
	case err != nil:
		return err
	}
	cause := "has outdated variables"
	if need.reason == notice.EnvMissed {
		cause = "started without its variables"
	}
	message := fmt.Sprintf("restarted at %s, as container %s of pod %s %s", formatTime(next.at), c.name, c.pod.Name, cause)
	if w.keepsNoPod() {
		message += "; no old pod serves meanwhile, so a bad value stops the app"
	}
	return &report{about: w.reference, reason: notice.EnvRestarted, message: message, waits: true, stamp: value}
}

// nextStamp returns the stamp for a restart now, or why the last restart rules that out. began is
// from before the workload was read.
func (r *restarter) nextStamp(ctx context.Context, w *workload, c *container, need state, began time.Time) (stamp, error) {
	last := parseStamp(w.Spec.Template.Annotations[restartedAt], w.Spec.Template)
	told, err := r.lastStamp(ctx, w)
	switch {
	case err != nil:
		return stamp{}, err
	case !told.at.After(last.at):
	case told.at.Add(2 * time.Second).After(began): // Another instance has just restarted it.
		return stamp{}, errStatusBehind
	// The restart has been undone. Replicas notice one change at different times, so only one that comes
	// well after the restart is new.
	case need.since.Before(told.at.Add(min(r.minInterval, atOnce))):
		refusal := refuseForNow(w.reference, fmt.Sprintf("the restart at %s has been undone, as by an operator that owns the template or by a rollback, "+
			"so it is not repeated until the values change again; delete the pods to give them the new ones", formatTime(told.at)))
		refusal.stamp = told.format(w.Spec.Template)
		return stamp{}, refusal
	default:
		last = told
	}
	next, due := last.next(c.started, need, r.minInterval)
	switch {
	case !next.at.Before(due):
		return next, nil
	case next.repeats < 2: // One repeat can be chance, such as a secret that was corrected at once.
		return stamp{}, delay(w, fmt.Sprintf("the last restart was too recent, so pods run with old variables until %s; "+
			"if the old ones expire, lengthen their lease or lower restarter.minInterval", formatTime(due)))
	}
	remedy := "Each new pod's files change just after it starts, as when a sidecar replaces what an init container wrote; let one native sidecar " +
		`write them from the start, or give Vault Agent its persistent cache with vault.hashicorp.com/agent-cache-enable: "true"`
	if need.reason == notice.EnvMissed {
		remedy = "New pods start while their node's plugin is away; give them the guard, and run nri-envfile doctor on the node"
	}
	return stamp{}, &report{about: w.reference, reason: notice.EnvRestartLoop, waits: true, message: fmt.Sprintf(
		"%d restarts in a row were each followed at once by the need for another, so the next waits until %s. %s", next.repeats, formatTime(due), remedy)}
}
