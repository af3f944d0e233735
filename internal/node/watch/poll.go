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
	// See history.add.
	settleTime, maxSettleTime = 30 * time.Second, 10 * time.Minute
)

// A reading is what one poll found.
type reading struct {
	Finding
	fingerprint uint64 // of the files; 0 if they must be read again
	vars        int    // how many they gave
}

// A history is what earlier polls of a container found. Only Run uses it.
type history struct {
	last       reading
	currentAt  time.Time     // of the last poll that found the container current, or else of the first
	filesSince time.Time     // since when last's fingerprint has held
	settled    notice.Reason // the state of the last reading that was trusted
	vars       int           // how many variables the files gave then, or at the start
}

// add reports whether a reading can be trusted not to show a writer halfway.
//
// Two polls in a row must give the same state and values, or values must have kept changing for
// settleTime. A writer that appends line by line, or fills a directory, can pause for longer than a
// poll. So files with fewer variables must rest for settleTime, or not be current for maxSettleTime.
func (h *history) add(now reading) (settled bool) {
	before := h.last
	h.last = now
	if now.fingerprint != before.fingerprint {
		h.filesSince = time.Now()
	}
	if now.State == notice.EnvCurrent || h.currentAt.IsZero() {
		h.currentAt = time.Now()
	}
	switch held := time.Since(h.currentAt); {
	case now.State != before.State:
	case now.State == notice.EnvOutdated && now.vars < h.vars:
		settled = time.Since(h.filesSince) >= settleTime || held >= maxSettleTime
	default:
		settled = now.sum == before.sum || held >= settleTime && now.State != h.settled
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
	if fault.Is(err, fault.PodUnavailable) { // Only the Pod shows which variables reach the container, so nothing is known.
		return
	}
	if err != nil {
		now = reading{Finding: unreadable(err)}
	}
	switch {
	case now.State == notice.EnvUnreadable && !c.Volumes.Exists(): // The pod is gone.
		w.Remove(c.ID)
	case ctx.Err() == nil && c.add(now):
		w.confirm(c, now.Finding)
	}
}

// pollUnmarked finds out whether a container should have been injected or refused. That may need its Pod. Such a
// container is never stopped: a Job or an init container that then exits with 0 would count as finished.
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
	case missed || view == nil: // Without the Pod view, the plugin would have refused a container that needs it.
		c.settled = notice.EnvMissed
		w.confirm(c, Finding{State: notice.EnvMissed})
	}
}

// read applies the rules of a start to the files, unless they are as they were before. It fails if
// trying again could give another result for the same files. It changes nothing, as it may be abandoned.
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
		return reading{unreadable(err), fingerprint, 0}, nil
	}
	used := files.Used()
	finding, err := w.compare(c, wanted, files, used, next.View)
	return reading{finding, fingerprint, len(used)}, err
}

// compare finds the state of a container whose files can be read. It fails if it needs the Pod and
// cannot read that now.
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
	return Finding{State: notice.EnvOutdated, Sources: wanted.Places(), Restart: wanted.OnChange == spec.OnChangeRestart, Since: files.Changed, sum: sum}, nil
}

func unreadable(err error) Finding {
	return Finding{State: notice.EnvUnreadable, Refusal: fault.From(err).Error()}
}
