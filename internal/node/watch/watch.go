// Package watch reports the state of running containers. A container is in one of these states:
//
//   - current: it has onChange, and its files still give the variables that it has.
//   - outdated: it has onChange, and its files give other variables.
//   - unreadable: it has onChange, and its next start would be refused.
//   - missed: it started without its variables, or with a placeholder (a dummy value that a file must replace).
//
// Each container is polled outside the runtime's lock. A poll reads the files only if stat shows a change. It
// compares their variables with the digests that were made when the container was created. No value is kept
// from one poll to the next.
package watch

import (
	"context"
	"hash/maphash"
	"maps"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/nri-envfile/nri-envfile/internal/node/podview"
	"github.com/nri-envfile/nri-envfile/internal/node/throttle"
	"github.com/nri-envfile/nri-envfile/internal/node/volume"
	"github.com/nri-envfile/nri-envfile/internal/rules/notice"
	"github.com/nri-envfile/nri-envfile/internal/rules/podspec"
	"github.com/nri-envfile/nri-envfile/internal/rules/resolve"
	"github.com/nri-envfile/nri-envfile/internal/rules/spec"
)

const (
	interval = 3 * time.Second
	// cpuShare is the fraction of time that the polls of all costly pods together may take, not counting
	// garbage collection.
	cpuShare = 0.025
	// A report is repeated after repeatAfter while its state lasts, or after retryAfter if it was lost.
	repeatAfter = notice.RepeatAfter
	retryAfter  = 15 * time.Second
	// If a file keeps changing, each state is reported at most once in minGap.
	minGap = time.Minute
)

// A Finding is the result of a poll. It holds no value.
type Finding struct {
	State   notice.Reason // EnvCurrent, EnvOutdated, EnvUnreadable or EnvMissed; empty while it is not known
	Refusal string        // if it is unreadable
	Sources []string      // each VOLUME/PATH, if it is outdated
	Restart bool          // the annotation says onChange: restart
	// Placeholder names a variable that still has a placeholder. It is set only for a missed container for
	// which no annotation names a file.
	Placeholder string
	// Since is when the state was confirmed. For an outdated container, it is when the files' present
	// values were confirmed.
	Since time.Time
	sum   string // the hash of those values
}

// Options connect a [Watcher] to the plugin.
type Options struct {
	Policy resolve.Policy
	// View returns the function that gets a container's Pod, or nil without API server access.
	View func(ctx context.Context, pod podview.Ref, container string) podspec.View
	// Ready fails while the plugin would not be told that a container has ended. Polling pauses meanwhile.
	Ready func() error
	// Report sends a finding without waiting, and later calls done with the outcome.
	Report func(c Container, finding Finding, done func(error))
	Log    *zap.Logger
}

// A Container describes a container that a [Watcher] is to watch.
type Container struct {
	ID, Name    string
	Pod         podview.Ref
	Volumes     volume.Pod
	Annotations map[string]string // see [spec.KeysFor]; parsed for each poll, as the parsed form can be much larger
	Digests     spec.Digests      // zero for a container that lacks the mark, and so may have missed injection
	Placeholder string            // a variable in which such a container has a placeholder that it may not keep
}

// A Watcher follows a node's containers. Make it with [New].
type Watcher struct {
	Options
	readers throttle.Readers // separate from the readers of injections, so that no poll can cause a refusal
	budget  throttle.Budget
	added   chan struct{}

	mu         sync.Mutex
	containers map[string]*container // by ID
}

type container struct {
	Container
	digest digest
	seed   maphash.Seed // of its fingerprints
	history

	// Watcher.mu guards these.
	confirmed Finding
	reported  notice.Reason // the state in the newest event; empty if unknown, as when another instance may have sent one
	sending   bool
	due       time.Time // when confirmed is to be reported
	sentAt    map[notice.Reason]time.Time
}

// New returns a watcher that has no containers.
func New(options Options) *Watcher {
	return &Watcher{
		Options:    options,
		budget:     throttle.Budget{NodeShare: cpuShare},
		added:      make(chan struct{}, 1),
		containers: map[string]*container{},
	}
}

// Add starts to watch a container that is being created. It replaces any container with the same name in the
// pod, because the runtime may have failed to create the earlier container without telling the plugin.
//
// isAnnounced means that the caller sends EnvInjected, so the first EnvCurrent is not due until repeatAfter has
// passed.
func (w *Watcher) Add(c Container, isAnnounced bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	maps.DeleteFunc(w.containers, func(_ string, old *container) bool { return old.Pod.UID == c.Pod.UID && old.Name == c.Name })
	w.addLocked(c, isAnnounced)
}

// Reset replaces the set of watched containers. A container that was already watched keeps its state. The state
// of every other container is reported even if it is current, to replace an earlier instance's report.
func (w *Watcher) Reset(containers []Container) {
	w.mu.Lock()
	defer w.mu.Unlock()
	old := w.containers
	w.containers = map[string]*container{}
	for _, c := range containers {
		if old[c.ID] != nil {
			w.containers[c.ID] = old[c.ID]
		} else {
			w.addLocked(c, false)
		}
	}
}

func (w *Watcher) addLocked(c Container, isAnnounced bool) {
	d, ok := parseDigest(c.ID, c.Digests)
	if !ok && c.Digests.Files != "" {
		w.Log.Warn("cannot follow the container's files, as a later version of the plugin created it", c.Pod.LogFields(c.Name)...)
		return
	}
	added := &container{
		Container: c,
		digest:    d,
		seed:      maphash.MakeSeed(),
		history:   history{vars: d.count},
		sentAt:    map[notice.Reason]time.Time{},
	}
	if isAnnounced {
		added.confirmed = Finding{State: notice.EnvCurrent, Since: time.Now()}
		added.reported = notice.EnvCurrent
		added.due = time.Now().Add(repeatAfter)
	}
	w.containers[c.ID] = added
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

// Count returns the number of containers in a state.
func (w *Watcher) Count(state notice.Reason) (count int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, c := range w.containers {
		if c.confirmed.State == state {
			count++
		}
	}
	return count
}

// Hung counts the polls that were abandoned and have not returned.
func (w *Watcher) Hung() int { return w.readers.Hung() }

// Run polls the containers once per interval until ctx ends, and sleeps while there are none. It skips a pod
// that has used up its [throttle.Budget], so costly files are polled less often.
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
		case <-ctx.Done():
		}
		if ctx.Err() != nil || w.Ready() != nil {
			continue
		}
		for _, c := range w.list() {
			if limit, _ := w.budget.Admit(c.Pod.UID, c.Name); limit == throttle.Timeout {
				began := time.Now()
				w.poll(ctx, c)
				w.budget.Charge(c.Pod.UID, c.Name, time.Since(began), nil)
			}
			w.reportIfDue(c)
		}
	}
}

func (w *Watcher) list() []*container {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Collect(maps.Values(w.containers))
}

// confirm records a finding. If it differs from the previous finding, its report becomes due.
func (w *Watcher) confirm(c *container, finding Finding) {
	w.mu.Lock()
	defer w.mu.Unlock()
	old := c.confirmed
	if finding.State == old.State && finding.Refusal == old.Refusal && finding.sum == old.sum {
		return
	}
	// A container's first finding keeps the files' time, because an earlier instance may have reported the same
	// change. With a new time, the restarter would treat it as a new change.
	if old.State != "" || finding.Since.IsZero() || finding.Since.After(time.Now()) {
		finding.Since = time.Now()
	}
	c.confirmed = finding
	c.due = c.sentAt[finding.State].Add(minGap)
	// The restarter may be about to act on an EnvOutdated event, so any other state is reported at once.
	restartMayBePending := c.reported == notice.EnvOutdated || c.reported == ""
	if restartMayBePending && finding.State != notice.EnvOutdated {
		c.due = time.Time{}
	}
	switch fields := c.Pod.LogFields(c.Name); {
	case finding.State == notice.EnvOutdated:
		w.Log.Warn("container's variables are outdated", append(fields, zap.Strings("sources", finding.Sources))...)
	case finding.State == notice.EnvUnreadable:
		w.Log.Warn("container's next start would be refused", append(fields, zap.String("error", finding.Refusal))...)
	case finding.Placeholder != "":
		w.Log.Warn("container runs with a placeholder; give it a file", append(fields, zap.String("variable", finding.Placeholder))...)
	case finding.State == notice.EnvMissed:
		w.Log.Warn("container missed injection; restart it to give it its variables", fields...)
	case old.State != "":
		w.Log.Info("container's variables match its files again", fields...)
	}
}

// reportIfDue reports a container's confirmed state if a report is due. It reports a container as current only
// if a recent poll has found it current.
func (w *Watcher) reportIfDue(c *container) {
	w.mu.Lock()
	finding := c.confirmed
	now := time.Now()
	isKnown := finding.State != "" && (finding.State != notice.EnvCurrent || now.Sub(c.currentAt) < minGap)
	isWatched := w.containers[c.ID] == c
	canSend := isKnown && isWatched && !c.sending
	isDue := canSend && !now.Before(c.due)
	if isDue {
		c.sending = true
		c.due = now.Add(repeatAfter)
		c.reported = finding.State
	}
	w.mu.Unlock()
	if !isDue {
		return
	}
	w.Report(c.Container, finding, func(err error) {
		w.mu.Lock()
		defer w.mu.Unlock()
		c.sending = false
		if err != nil {
			c.due = now.Add(retryAfter)
			c.reported = "" // The API server may or may not have stored the event.
			return
		}
		c.sentAt[finding.State] = now
	})
}
