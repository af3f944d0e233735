package watch

import (
	"context"
	"time"

	"github.com/nri-envfile/nri-envfile/internal/node/nriconn"
	"github.com/nri-envfile/nri-envfile/internal/node/throttle"
	"github.com/nri-envfile/nri-envfile/internal/node/volume"
	"github.com/nri-envfile/nri-envfile/internal/rules/fault"
	"github.com/nri-envfile/nri-envfile/internal/rules/notice"
	"github.com/nri-envfile/nri-envfile/internal/rules/podspec"
	"github.com/nri-envfile/nri-envfile/internal/rules/resolve"
	"github.com/nri-envfile/nri-envfile/internal/rules/source"
	"github.com/nri-envfile/nri-envfile/internal/rules/spec"
)

const (
	// pollTimeout is longer than the limit of an injection, so that a busy node raises no false alarm.
	pollTimeout = 4 * throttle.Timeout
	// These are explained at [history.add].
	settleTime    = 30 * time.Second
	maxSettleTime = 10 * time.Minute
)

// A reading is what one poll found.
type reading struct {
	Finding
	fingerprint uint64 // of the files; 0 if they must be read again
	vars        int    // how many variables the files gave
}

// A history is what earlier polls of a container found. Only Run uses it.
type history struct {
	last       reading
	currentAt  time.Time     // the time of the last poll that found the container current, or else of the first poll
	filesSince time.Time     // when the fingerprint last changed
	settled    notice.Reason // the state of the last reading that was trusted
	vars       int           // how many variables the files gave then, or at the start
}

// add records a reading, and reports whether it is settled: whether it can be trusted not to show a
// half-finished write.
func (h *history) add(now reading) (settled bool) {
	before := h.last
	h.last = now
	if now.fingerprint != before.fingerprint {
		h.filesSince = time.Now()
	}
	if now.State == notice.EnvCurrent || h.currentAt.IsZero() {
		h.currentAt = time.Now()
	}
	notCurrentFor := time.Since(h.currentAt)
	switch {
	case now.State != before.State:
		// Two polls in a row must find the same state.
	case now.State == notice.EnvOutdated && now.vars < h.vars:
		// The files have fewer variables than before. A writer that appends line by line, or fills a
		// directory, can pause for longer than the interval between polls. So wait until the files have
		// been unchanged for settleTime, but no longer than maxSettleTime in all.
		settled = time.Since(h.filesSince) >= settleTime || notCurrentFor >= maxSettleTime
	default:
		// Two polls in a row must also find the same values. If the values keep changing, a new state is
		// accepted after settleTime.
		keepsChanging := notCurrentFor >= settleTime && now.State != h.settled
		settled = now.sum == before.sum || keepsChanging
	}
	if settled {
		h.settled = now.State
	}
	if settled && now.State != notice.EnvUnreadable {
		h.vars = now.vars
	}
	return settled
}

func (w *Watcher) poll(ctx context.Context, c *container) {
	if c.Digests.Files == "" {
		w.pollUnmarked(ctx, c)
		return
	}
	before := c.last
	now, err := throttle.Read(ctx, &w.readers, c.Pod.UID, pollTimeout, func(ctx context.Context) (_ reading, err error) {
		defer nriconn.Recover(&err, w.Log)
		return w.read(ctx, c, before)
	})
	if fault.Is(err, fault.PodUnavailable) { // Only the Pod shows which variables reach the container, so the state is unknown.
		return
	}
	if err != nil {
		now = reading{Finding: unreadable(err)}
	}
	if now.State == notice.EnvUnreadable && !c.Volumes.Exists() { // The pod is gone.
		w.Remove(c.ID)
		return
	}
	if ctx.Err() != nil {
		return
	}
	if settled := c.add(now); settled {
		w.confirm(c, now.Finding)
	}
}

// pollUnmarked finds out whether a container that lacks the plugin's mark should have received variables or
// been refused. That may need the container's Pod.
//
// The plugin only reports such a container, and never stops it. A Job or an init container that exited with 0
// after being stopped would count as finished.
func (w *Watcher) pollUnmarked(ctx context.Context, c *container) {
	if c.settled != "" {
		return
	}
	view := w.View(ctx, c.Pod, c.Name)
	switch missed, err := spec.WasMeantToInject(c.Annotations, c.Name, view); {
	case !missed && err == nil && c.Placeholder != "":
		c.settled = notice.EnvMissed
		w.confirm(c, Finding{State: notice.EnvMissed, Placeholder: c.Placeholder})
	case !missed && err == nil:
		w.Remove(c.ID)
	case missed || view == nil: // Without API server access, the plugin would have refused a container that needs its Pod.
		c.settled = notice.EnvMissed
		w.confirm(c, Finding{State: notice.EnvMissed})
	}
}

// read checks the files as if the container were starting, or returns before if they have not changed.
//
// It returns an error if another attempt could give a different result for the same files. It changes no state,
// because its caller may abandon it.
func (w *Watcher) read(ctx context.Context, c *container, before reading) (reading, error) {
	next := resolve.Container{Name: c.Name, View: w.View(ctx, c.Pod, c.Name)}
	decision, err := spec.Recall(c.Annotations, c.Name, next.View)
	if err != nil {
		return reading{}, err
	}
	wanted, err := decision.Parse()
	if err != nil || wanted.OnChange == spec.OnChangeIgnore { // On CRI-O a pod can give its containers a false digest.
		return reading{}, err
	}
	fingerprint, err := c.Volumes.Fingerprint(ctx, c.seed, wanted.Queries())
	if err != nil || fingerprint == before.fingerprint {
		return before, err
	}
	files, err := resolve.Load(ctx, wanted, c.Volumes, next, c.digest.lookup)
	switch {
	case volume.Changed(err) || fault.Is(err, fault.Internal) || fault.Is(err, fault.PodUnavailable):
		return reading{}, err
	case err != nil:
		return reading{Finding: unreadable(err), fingerprint: fingerprint}, nil
	}
	used := files.Used()
	finding, err := w.compare(c, wanted, files, used, next.View)
	return reading{Finding: finding, fingerprint: fingerprint, vars: len(used)}, err
}

// compare finds the state of a container whose files can be read. It fails if it needs the Pod and
// cannot read the Pod now.
func (w *Watcher) compare(c *container, wanted *spec.Spec, files *resolve.Files, used []source.Var, view podspec.View) (Finding, error) {
	if c.digest.sumOf(used) == c.digest.sum {
		return Finding{State: notice.EnvCurrent}, nil
	}
	effective, err := w.Policy.Recheck(wanted, files, c.digest.running(c.Name, view))
	switch {
	case fault.Is(err, fault.PodUnavailable) && view != nil:
		return Finding{}, err
	case err != nil:
		return unreadable(err), nil
	}
	sum := c.digest.sumOf(effective)
	if sum == c.digest.effectiveSum {
		return Finding{State: notice.EnvCurrent}, nil
	}
	return Finding{
		State:   notice.EnvOutdated,
		Sources: wanted.Places(),
		Restart: wanted.OnChange == spec.OnChangeRestart,
		Since:   files.Changed,
		sum:     sum,
	}, nil
}

func unreadable(err error) Finding {
	return Finding{State: notice.EnvUnreadable, Refusal: fault.From(err).Error()}
}
