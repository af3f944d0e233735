// Package watch reports the state of running containers: whether their files still give the variables
// that they have, for those that set onChange, and whether they missed injection.
//
// It polls each container off the runtime's lock. A poll reads the files only if stat shows a change,
// and compares their variables with the digests that were made when the container was created. No
// value is kept from one poll to the next.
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
	// cpuShare is how much of the time the polls of all costly pods may take. The garbage collector's work comes on top.
	cpuShare = 0.025
	// A report is sent again after repeatAfter while it holds, and after retryAfter if it was lost. A
	// file that keeps changing gets at most one report of each state in minGap.
	repeatAfter, retryAfter, minGap = notice.RepeatAfter, 15 * time.Second, time.Minute
)

// A Finding is the result of a poll. It holds no value.
type Finding struct {
	State   notice.Reason // EnvCurrent, EnvOutdated, EnvUnreadable or EnvMissed; empty while it is not known
	Refusal string        // if it is unreadable
	Sources []string      // each VOLUME/PATH, if it is outdated
	Restart bool          // the annotation says onChange: restart
	// Placeholder is set for a missed container that no annotation gives files. It names the variable.
	Placeholder string
	Since       time.Time // when it was confirmed; for an outdated container, when the files' present values were
	sum         string    // of those values
}

// Options connect a [Watcher] to the plugin.
type Options struct {
	Policy resolve.Policy
	// View returns the view of a container's Pod, or nil without the Pod view.
	View func(ctx context.Context, pod podview.Ref, container string) podspec.View
	// Ready fails while the plugin would not hear that a container has ended. No poll is made then.
	Ready func() error
	// Report sends a finding without waiting, and later calls done with the outcome.
	Report func(c Container, finding Finding, done func(error))
	Log    *zap.Logger
}

// A Container is what a [Watcher] is told of a container.
type Container struct {
	ID, Name    string
	Pod         podview.Ref
	Volumes     volume.Pod
	Annotations map[string]string // see [spec.KeysFor]; they are parsed for each poll, as that form can be much larger
	Digests     spec.Digests      // zero for a container that lacks the mark, and so may have missed injection
	Placeholder string            // a variable in which such a container has a placeholder that it may not keep
}

// A Watcher follows a node's containers. Make it with [New].
type Watcher struct {
	Options
	readers throttle.Readers // apart from those of injections, so that no poll can cause a refusal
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
	reported  notice.Reason // the newest state that an event may tell; empty if another instance may have sent any
	sending   bool
	due       time.Time // when confirmed is to be reported
	sentAt    map[notice.Reason]time.Time
}

// New returns a watcher that has no containers.
func New(options Options) *Watcher {
	return &Watcher{Options: options, budget: throttle.Budget{NodeShare: cpuShare}, added: make(chan struct{}, 1), containers: map[string]*container{}}
}

// Add starts to watch a container that is being created. It takes the place of any other of its name
// in the pod, in case the runtime failed to create that one and did not say so. isAnnounced means that the
// caller sends EnvInjected, so the first EnvCurrent is not due until repeatAfter has passed.
func (w *Watcher) Add(c Container, isAnnounced bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	maps.DeleteFunc(w.containers, func(_ string, old *container) bool { return old.Pod.UID == c.Pod.UID && old.Name == c.Name })
	w.addLocked(c, isAnnounced)
}

// Reset makes these the only containers. What is known of those that were watched before is kept. The
// others have their state reported even if they are current, to overrule what an earlier instance said.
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
	added := &container{Container: c, digest: d, seed: maphash.MakeSeed(), history: history{vars: d.count}, sentAt: map[notice.Reason]time.Time{}}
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

// Run polls the containers in each interval until ctx ends. With none to watch it sleeps. An
// overdrawn pod is passed over, so costly files are polled less often.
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

// confirm records a finding. If it is news, its report becomes due.
func (w *Watcher) confirm(c *container, finding Finding) {
	w.mu.Lock()
	defer w.mu.Unlock()
	old := c.confirmed
	if finding.State == old.State && finding.Refusal == old.Refusal && finding.sum == old.sum {
		return
	}
	// A change that an earlier instance may have reported keeps its time, or the restarter would take it for a new one.
	if old.State != "" || finding.Since.IsZero() || finding.Since.After(time.Now()) {
		finding.Since = time.Now()
	}
	c.confirmed, c.due = finding, c.sentAt[finding.State].Add(minGap)
	if (c.reported == notice.EnvOutdated || c.reported == "") && finding.State != notice.EnvOutdated { // A restart may be waiting.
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
		w.Log.Info("container's files give its variables again", fields...)
	}
}

// reportIfDue reports a state for as long as it holds. A container is said to be current only just after
// a poll has found it so.
func (w *Watcher) reportIfDue(c *container) {
	w.mu.Lock()
	finding, now := c.confirmed, time.Now()
	isKnown := finding.State != "" && (finding.State != notice.EnvCurrent || now.Sub(c.currentAt) < minGap)
	isDue := isKnown && !c.sending && !now.Before(c.due) && w.containers[c.ID] == c
	if isDue {
		c.sending, c.due, c.reported = true, now.Add(repeatAfter), finding.State
	}
	w.mu.Unlock()
	if !isDue {
		return
	}
	w.Report(c.Container, finding, func(err error) {
		w.mu.Lock()
		defer w.mu.Unlock()
		if c.sending = false; err != nil { // The API server may or may not have stored it.
			c.due, c.reported = now.Add(retryAfter), ""
			return
		}
		c.sentAt[finding.State] = now
	})
}
