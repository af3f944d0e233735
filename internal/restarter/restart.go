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

// An attempt is one check of whether to restart a container's workload.
type attempt struct {
	*container
	workload *workload
	need     state
	began    time.Time // before the workload was read
	last     record    // the workload's newest restart, from its template or from the restarter's events
	undone   bool      // the template no longer has that restart
}

// restart restarts a container's workload if the container needs that now. Its error is never nil, and a
// successful restart returns a [*report]. The container is then checked again until it stops, since the roll-out
// may be undone.
func (r *restarter) restart(ctx context.Context, c *container) error {
	began := time.Now()
	w, err := r.findWorkload(ctx, c)
	if _, refused := errors.AsType[*report](err); err != nil && !refused {
		return err
	}
	if err == nil && w.isBeingRestarted(c.pod) {
		return errWaiting
	}
	need, stateErr := r.readState(ctx, c)
	if stateErr != nil || err != nil {
		return cmp.Or(stateErr, err)
	}
	if w.blockedByPod {
		r.sendReport(ctx, &report{
			about: c.reference, reason: notice.EnvRestartBlocked,
			message: "this pod needs new variables and is not ready, and its StatefulSet replaces no pod until it is; " +
				"if it stays unready, delete the pod",
		})
	}
	if !c.asksForRestart(w.Spec.Template.Annotations) || !w.current && w.blockedByPod {
		return errWaiting
	}
	a := &attempt{container: c, workload: w, need: need, began: began}
	if err := r.recall(ctx, a); err != nil {
		return err
	}
	err = r.try(ctx, a)
	if outcome, isReport := errors.AsType[*report](err); isReport {
		outcome.last = a.last
	}
	return err
}

// recall finds the workload's last restart. It reads the restarter's events too, since the template does not show
// a restart that has been undone.
func (r *restarter) recall(ctx context.Context, a *attempt) error {
	a.last = parseRestartedAt(a.workload.Spec.Template.Annotations[restartedAt])
	fromEvents, err := r.lastRecord(ctx, a.workload)
	a.undone = fromEvents.At.After(a.last.At)
	if !fromEvents.At.Before(a.last.At) {
		a.last = fromEvents
	}
	return err
}

// try restarts the workload, or says why it does not.
func (r *restarter) try(ctx context.Context, a *attempt) error {
	if err := r.findObstacle(a); err != nil {
		return err
	}
	w := a.workload
	next, due := a.last.next(w.Spec.Template, a.started, a.need, r.minInterval)
	if next.At.Before(due) {
		return tooSoon(a, next, due)
	}
	next.Revision = a.pod.Labels[rolloutHashLabel]
	switch err := r.api.annotate(ctx, w.reference, formatTime(next.At)); {
	case apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err):
		r.log.Warn("the API server refused a restart", "namespace", w.Namespace, "kind", w.reference.Kind, "name", w.Name, "error", err)
		return refuse(w.reference, "the API server refused the restart; the restarter's log has the error")
	case err != nil:
		return err
	}
	a.last = next
	cause := "has outdated variables"
	if a.need.reason == notice.EnvMissed {
		cause = "started without its variables"
	}
	message := fmt.Sprintf("restarted at %s, as container %s of pod %s %s", formatTime(next.At), a.name, a.pod.Name, cause)
	if w.keepsNoPod() {
		message += "; no old pod serves meanwhile, so a bad value stops the app"
	}
	return &report{about: w.reference, reason: notice.EnvRestarted, message: message, waits: true}
}

// findObstacle returns the reason why the workload cannot be restarted now, or nil. The reason is a roll-out, or a
// last restart that was aborted or undone.
func (r *restarter) findObstacle(a *attempt) error {
	w := a.workload
	// Replicas notice the same change at different times. So a change counts as new only if it is noticed well
	// after the last restart.
	hasNewValues := !a.need.since.Before(a.last.At.Add(min(r.minInterval, atOnce)))
	isAborted := w.Status.Abort && !w.current
	// If the aborted roll-out also had someone's release in it, another restart would deploy that release again.
	onlyRestartAborted := !a.undone && a.last.Template == hashOf(w.Spec.Template) && a.last.Revision == a.pod.Labels[rolloutHashLabel]
	switch {
	case isAborted && onlyRestartAborted && hasNewValues:
		return nil
	case isAborted && onlyRestartAborted:
		return delay(w, "the Rollout has aborted the restart, so its pods keep their old variables; "+
			"it is restarted again when the values change, or run kubectl argo rollouts retry rollout "+w.Name)
	case isAborted:
		return delay(w, "the Rollout has aborted a release, so its pods keep their old variables; "+
			"undo the release, or run kubectl argo rollouts retry rollout "+w.Name)
	case !w.current:
		return delay(w, "pods of an earlier template run with old variables; they get new ones when the roll-out ends or is undone")
	case w.rolling:
		return delay(w, "pods run with old variables, and their restart waits until the roll-out that is under way has ended")
	case a.undone && a.last.At.Add(2*time.Second).After(a.began): // Another instance has just restarted it.
		return errStatusBehind
	case a.undone && !hasNewValues:
		return refuseForNow(w.reference, fmt.Sprintf(
			"the restart at %s has been undone, for example by an operator that owns the template or by a rollback, "+
				"so it is not repeated until the values change again; delete the pods to give them the new ones",
			formatTime(a.last.At)))
	}
	return nil
}

// tooSoon is the report for a restart that is not due yet.
func tooSoon(a *attempt, next record, due time.Time) *report {
	if next.Repeats < 2 { // One repeat can be a coincidence, such as a secret that was corrected at once.
		return delay(a.workload, fmt.Sprintf(
			"the last restart was too recent, so pods run with old variables until %s; "+
				"if the old ones expire, lengthen their lease or lower restarter.minInterval",
			formatTime(due)))
	}
	remedy := "Each new pod's files change just after it starts, as when a sidecar replaces what an init container wrote; " +
		"let one native sidecar write them from the start, " +
		`or give Vault Agent its persistent cache with vault.hashicorp.com/agent-cache-enable: "true"`
	if a.need.reason == notice.EnvMissed {
		remedy = "New pods start while their node's plugin is down; give them the guard, and run nri-envfile doctor on the node"
	}
	return &report{about: a.workload.reference, reason: notice.EnvRestartLoop, waits: true, message: fmt.Sprintf(
		"%d restarts in a row were each followed at once by the need for another, so the next waits until %s. %s",
		next.Repeats, formatTime(due), remedy)}
}
