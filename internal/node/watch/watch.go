// Package watch notices when the files of a running container come to give other variables than the
// container has, or would have its next start refused. It serves the containers that set onChange.
//
// Every ten seconds it looks at each such container's files, off the runtime's lock. A look reads them
// only if stat shows a change, and then compares the variables with the digest that was made when the
// container was created. No value is kept from one look to the next.
package watch

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/nri-envfile/nri-envfile/internal/node/missed"
	"github.com/nri-envfile/nri-envfile/internal/node/nriconn"
	"github.com/nri-envfile/nri-envfile/internal/node/throttle"
	"github.com/nri-envfile/nri-envfile/internal/node/volume"
	"github.com/nri-envfile/nri-envfile/internal/rules/fault"
	"github.com/nri-envfile/nri-envfile/internal/rules/source"
	"github.com/nri-envfile/nri-envfile/internal/rules/spec"
)

const (
	interval = 10 * time.Second
	// lookLimit is longer than the limit of an injection, so that a busy node raises no false alarm.
	lookLimit = 4 * throttle.Timeout
	// roundTime is the time that all looks together may take of an interval, in the long run. The
	// garbage collector's work comes on top of it.
	roundTime = interval * 25 / 1000

	// A report is sent again after repeatAfter while it holds, and after retryAfter if it was lost. A
	// file that keeps changing gets at most one report of each state in minGap.
	repeatAfter, retryAfter, minGap = 30 * time.Minute, 15 * time.Second, time.Minute
)

// A State says how a container's files compare with what the container got.
type State int

// The states.
const (
	Current    State = iota
	Outdated         // the files give other variables
	Unreadable       // the container's next start would be refused
)

// A Finding is the result of a look. It holds no value.
type Finding struct {
	State   State
	Refusal string    // if Unreadable
	Sources []string  // each VOLUME/PATH, if Outdated
	Restart bool      // the annotation says onChange: restart
	Since   time.Time // when two looks first agreed on it
}

// A Watcher follows a node's containers. Make it with [New].
type Watcher struct {
	Options
	readers throttle.Readers // apart from those of injections, so that no look can cause a refusal
	added   chan struct{}

	mu         sync.Mutex
	containers map[string]*container // by ID

	debts map[string]time.Duration // by pod UID, the time of its looks that is not paid off; only Run uses it
}

// Options connect a [Watcher] to the plugin.
type Options struct {
	Volumes func(pod nriconn.Pod) volume.Pod
	// Ready fails while the plugin would not hear that a container has ended. No look is made then.
	Ready func() error
	// Report sends a finding that is not Current, without waiting, and later calls done with the outcome.
	Report func(pod nriconn.Pod, c nriconn.Container, finding Finding, done func(error))
	Log    *zap.Logger
}

type container struct {
	nriconn.Container
	pod        nriconn.Pod // without its annotations
	annotation string      // parsed for each look, as the parsed form can be much larger
	digest     digest

	// Only Run uses these.
	last     reading
	lookedAt time.Time

	// These need Watcher.mu.
	agreed  Finding // the latest result of two looks in a row
	sending bool
	due     time.Time                 // when agreed is to be reported
	sentAt  [Unreadable + 1]time.Time // by state
}

// New returns a watcher that has no containers.
func New(options Options) *Watcher {
	return &Watcher{Options: options, added: make(chan struct{}, 1), containers: map[string]*container{}, debts: map[string]time.Duration{}}
}

// Add starts to watch a container that is being created, if it has a digest. It takes the place of
// any other of its name in the pod, in case the runtime failed to create that one and did not say so.
func (w *Watcher) Add(pod nriconn.Pod, c nriconn.Container) {
	if c.Digest == "" {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	maps.DeleteFunc(w.containers, func(_ string, old *container) bool { return old.pod.UID == pod.UID && old.Name == c.Name })
	w.add(pod, c)
}

// add needs w.mu.
func (w *Watcher) add(pod nriconn.Pod, c nriconn.Container) {
	d, ok := parseDigest(c.ID, c.Digest)
	if !ok {
		w.Log.Warn("cannot follow the container's files, as a later version of the plugin created it", pod.LogFields(c.Name)...)
		return
	}
	annotation := spec.AnnotationOf(pod.Annotations, c.Name)
	pod.Annotations = nil
	w.containers[c.ID] = &container{Container: c, pod: pod, annotation: annotation, digest: d}
	select {
	case w.added <- struct{}{}:
	default:
	}
}

// Remove stops watching a container.
func (w *Watcher) Remove(id string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.containers, id)
}

// Reset makes these the only containers. What is known of those that were watched before is kept.
func (w *Watcher) Reset(pods map[string]nriconn.Pod, containers []nriconn.Container) {
	w.mu.Lock()
	defer w.mu.Unlock()
	old := w.containers
	w.containers = map[string]*container{}
	for _, c := range containers {
		switch {
		case c.Digest == "" || c.State == missed.Ended:
		case old[c.ID] != nil:
			w.containers[c.ID] = old[c.ID]
		default:
			w.add(pods[c.Sandbox], c)
		}
	}
}

// Count returns the number of containers in a state.
func (w *Watcher) Count(state State) (count int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, c := range w.containers {
		if c.agreed.State == state {
			count++
		}
	}
	return count
}

// Hung counts the looks that were abandoned and have not returned.
func (w *Watcher) Hung() int { return w.readers.Hung() }

// Run makes a round of looks in each interval until ctx ends. With no container to watch it sleeps.
func (w *Watcher) Run(ctx context.Context) {
	for ctx.Err() == nil {
		if len(w.list()) == 0 {
			select {
			case <-w.added:
			case <-ctx.Done():
			}
		}
		select {
		case <-time.After(interval):
			if w.Ready() == nil {
				w.Round(ctx)
			}
		case <-ctx.Done():
		}
	}
}

func (w *Watcher) list() []*container {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Collect(maps.Values(w.containers))
}

// Round looks at the containers once, and reports what is due. Only one call may run at a time.
//
// The time of a look is added to its pod's debt, and each round pays off some of every debt. A pod
// with a debt from earlier rounds is passed over, so costly files are looked at less often.
func (w *Watcher) Round(ctx context.Context) {
	payOff(w.debts, roundTime)
	indebted := maps.Clone(w.debts)
	containers := w.list()
	slices.SortFunc(containers, func(a, b *container) int { return a.lookedAt.Compare(b.lookedAt) })
	for _, c := range containers {
		if uid := c.pod.UID; indebted[uid] == 0 && w.debts[uid] < roundTime {
			c.lookedAt = time.Now()
			w.look(ctx, c)
			w.debts[uid] += time.Since(c.lookedAt)
		}
		w.reportIfDue(c)
	}
}

// payOff splits an amount evenly between the debts. What a small debt does not need goes to the
// larger ones, so an ordinary pod is clear after each round however many costly pods there are.
func payOff(debts map[string]time.Duration, amount time.Duration) {
	pods := slices.SortedFunc(maps.Keys(debts), func(a, b string) int { return cmp.Compare(debts[a], debts[b]) })
	for i, uid := range pods {
		paid := min(debts[uid], amount/time.Duration(len(pods)-i))
		amount -= paid
		if debts[uid] -= paid; debts[uid] == 0 {
			delete(debts, uid)
		}
	}
}

// A reading is a finding, and the fingerprint of the files that gave it.
type reading struct {
	Finding
	fingerprint volume.Fingerprint // 0 if they must be read again
}

// look examines a container's files. Its finding counts only if the look before found the same state,
// so a file that is caught in the middle of a write is not reported.
func (w *Watcher) look(ctx context.Context, c *container) {
	volumes, before := w.Volumes(c.pod), c.last
	now, err := throttle.Read(ctx, &w.readers, c.pod.UID, lookLimit, func(ctx context.Context) (_ reading, err error) {
		defer nriconn.Recover(&err, w.Log)
		return c.read(ctx, volumes, before)
	})
	if err != nil {
		now = reading{Finding: unreadable(err)}
	}
	if now.State == Unreadable && !volumes.Exists() { // The pod is gone.
		w.Remove(c.ID)
		return
	}
	c.last = now
	if ctx.Err() == nil && now.State == before.State {
		w.agree(c, now.Finding)
	}
}

// read compares the files with the digest, unless they are as they were before. It fails if trying
// again could give another result for the same files. It changes nothing, as it may be abandoned.
func (c *container) read(ctx context.Context, volumes volume.Pod, before reading) (reading, error) {
	wanted, err := spec.Parse(spec.Key(c.Name), c.annotation)
	if err != nil || wanted.OnChange == spec.OnChangeIgnore { // On CRI-O a pod can give its containers a false digest.
		return reading{}, err
	}
	fingerprint, err := source.Fingerprint(ctx, wanted.List, volumes.Snapshot)
	if err != nil || fingerprint == before.fingerprint {
		return before, err
	}
	set, err := source.Load(ctx, wanted.List, volumes.Snapshot, c.digest.lookup)
	if err == nil && c.digest.sumOf(set) == c.digest.sum {
		return reading{Finding{State: Current}, fingerprint}, nil
	}
	if err == nil {
		err = set.CheckSize()
	}
	switch {
	case err == nil:
		return reading{Finding{State: Outdated, Sources: wanted.Places(), Restart: wanted.OnChange == spec.OnChangeRestart}, fingerprint}, nil
	case volume.Changed(err) || fault.Is(err, fault.Internal):
		return reading{}, err
	}
	return reading{unreadable(err), fingerprint}, nil
}

func unreadable(err error) Finding {
	return Finding{State: Unreadable, Refusal: fault.From(err).Error()}
}

// agree records a finding that two looks agree on. If it is news, it logs it and makes its report due.
func (w *Watcher) agree(c *container, finding Finding) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if finding.State == c.agreed.State && finding.Refusal == c.agreed.Refusal {
		return
	}
	finding.Since = time.Now()
	c.agreed, c.due = finding, c.sentAt[finding.State].Add(minGap)
	switch finding.State {
	case Current:
		w.Log.Info("container's files give its variables again", c.pod.LogFields(c.Name)...)
	case Outdated:
		w.Log.Warn("container's variables are outdated", c.pod.LogFields(c.Name, zap.Strings("sources", finding.Sources))...)
	case Unreadable:
		w.Log.Warn("container's next start would be refused", c.pod.LogFields(c.Name, zap.String("error", finding.Refusal))...)
	}
}

func (w *Watcher) reportIfDue(c *container) {
	w.mu.Lock()
	finding, now := c.agreed, time.Now()
	isDue := finding.State != Current && !c.sending && !now.Before(c.due) && w.containers[c.ID] == c
	if isDue {
		c.sending, c.due = true, now.Add(repeatAfter)
	}
	w.mu.Unlock()
	if !isDue {
		return
	}
	w.Report(c.pod, c.Container, finding, func(err error) {
		w.mu.Lock()
		defer w.mu.Unlock()
		c.sending = false
		if err != nil {
			c.due = now.Add(retryAfter)
			return
		}
		c.sentAt[finding.State] = now
	})
}
