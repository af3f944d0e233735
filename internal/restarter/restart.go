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
	last     record    // the workload's newest restart, by its template or by the restarter's events
	undone   bool      // the template no longer has that restart
}

// restart restarts a container's workload if the container needs that now. Its error is never nil: even
// after a restart the container is checked again until it ends, since the roll-out may be undone.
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
		r.tell(ctx, &report{
			about: c.reference, reason: notice.EnvRestartBlocked,
			message: "this pod needs new variables and is not ready, and its StatefulSet replaces no pod until it is; if it stays so, delete the pod",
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
	if told, isReport := errors.AsType[*report](err); isReport {
		told.last = a.last
	}
	return err
}

// recall finds the workload's last restart. The template alone would forget one that has been undone.
func (r *restarter) recall(ctx context.Context, a *attempt) error {
	a.last = parseRestartedAt(a.workload.Spec.Template.Annotations[restartedAt])
	told, err := r.lastRecord(ctx, a.workload)
	a.undone = told.At.After(a.last.At)
	if !told.At.Before(a.last.At) {
		a.last = told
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
		return refuse(w.reference, "the API server refused the restart; the restarter's log has its answer")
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

// findObstacle returns why a roll-out, or what became of the last restart, rules a restart out.
func (r *restarter) findObstacle(a *attempt) error {
	w := a.workload
	// Replicas notice one change at different times, so only a change that comes well after a restart is new.
	hasNewValues := !a.need.since.Before(a.last.At.Add(min(r.minInterval, atOnce)))
	// If someone's release was aborted too, another restart would release that again.
	onlyRestartAborted := !a.undone && a.last.Template == hashOf(w.Spec.Template) && a.last.Revision == a.pod.Labels[rolloutHashLabel]
	switch {
	case w.Status.Abort && !w.current && onlyRestartAborted && hasNewValues:
		return nil
	case w.Status.Abort && !w.current && onlyRestartAborted:
		return delay(w, "the Rollout has aborted the restart, so its pods keep their old variables; "+
			"it is restarted again when the values change, or run kubectl argo rollouts retry rollout "+w.Name)
	case w.Status.Abort && !w.current:
		return delay(w, "the Rollout has aborted a release, so its pods keep their old variables; "+
			"undo the release, or run kubectl argo rollouts retry rollout "+w.Name)
	case !w.current:
		return delay(w, "pods of an earlier template run with old variables; they get new ones when the roll-out ends or is undone")
	case w.rolling:
		return delay(w, "pods run with old variables, and their restart waits until the roll-out that is under way has ended")
	case a.undone && a.last.At.Add(2*time.Second).After(a.began): // Another instance has just restarted it.
		return errStatusBehind
	case a.undone && !hasNewValues:
		return refuseForNow(w.reference, fmt.Sprintf("the restart at %s has been undone, as by an operator that owns the template or by a rollback, "+
			"so it is not repeated until the values change again; delete the pods to give them the new ones", formatTime(a.last.At)))
	}
	return nil
}

// tooSoon is the report for a restart that is not due yet.
func tooSoon(a *attempt, next record, due time.Time) *report {
	if next.Repeats < 2 { // One repeat can be chance, such as a secret that was corrected at once.
		return delay(a.workload, fmt.Sprintf("the last restart was too recent, so pods run with old variables until %s; "+
			"if the old ones expire, lengthen their lease or lower restarter.minInterval", formatTime(due)))
	}
	remedy := "Each new pod's files change just after it starts, as when a sidecar replaces what an init container wrote; let one native sidecar " +
		`write them from the start, or give Vault Agent its persistent cache with vault.hashicorp.com/agent-cache-enable: "true"`
	if a.need.reason == notice.EnvMissed {
		remedy = "New pods start while their node's plugin is away; give them the guard, and run nri-envfile doctor on the node"
	}
	return &report{about: a.workload.reference, reason: notice.EnvRestartLoop, waits: true, message: fmt.Sprintf(
		"%d restarts in a row were each followed at once by the need for another, so the next waits until %s. %s", next.Repeats, formatTime(due), remedy)}
}
