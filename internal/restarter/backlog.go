package restarter

import (
	"context"
	"log/slog"
	"math"
	"slices"
	"sync"
	"time"

	core "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/workqueue"

	"github.com/nri-envfile/nri-envfile/internal/rules/spec"
)

const (
	// maxHints is the limit for one namespace. A hint beyond it is dropped, until its node repeats it.
	maxHints = 2000
	// maxIDBytes leaves room for a container's ID and for a pod's UID.
	maxIDBytes = 64
)

// A claim is what an event says, which may be false or out of date.
type claim struct {
	namespace, pod string
	uid            types.UID
	containerID    string
	missed         bool // the container has no variables, as opposed to outdated ones
}

// A hint is a claim that waits to be checked.
type hint struct {
	claim
	since    time.Time // when the node first noticed, by its own clock
	due      time.Time // of the next check
	retries  wait.Backoff
	unlisted int // how many checks found no such container in the Pod's status
}

// newHint returns false for an event that no node would send. A hint's size is therefore limited.
func newHint(event *core.Event) (*hint, bool) {
	pod, id := event.InvolvedObject, event.Annotations[spec.EventContainerID]
	if pod.Kind != "Pod" || pod.Namespace != event.Namespace || !isName(pod.Name) || id == "" || max(len(id), len(pod.UID)) > maxIDBytes {
		return nil, false
	}
	return &hint{
		claim:   claim{event.Namespace, pod.Name, pod.UID, id, event.Reason == envMissed},
		since:   event.FirstTimestamp.Time,
		retries: wait.Backoff{Duration: time.Second, Factor: 2, Jitter: 0.2, Steps: math.MaxInt, Cap: time.Minute},
	}, true
}

// A backlog holds the hints of each namespace, in the order of their arrival.
//
// Its work queue holds namespaces, and a namespace goes to the back after each hint. So a flood of
// events slows only the namespace that it is in, and no two workers ever look at the same workload.
type backlog struct {
	queue workqueue.TypedDelayingInterface[string]
	log   *slog.Logger

	mu    sync.Mutex
	hints map[string][]*hint
	full  map[string]bool // the namespace's overflow has been logged
}

func newBacklog(log *slog.Logger) *backlog {
	return &backlog{queue: workqueue.NewTypedDelayingQueue[string](), log: log, hints: map[string][]*hint{}, full: map[string]bool{}}
}

func (b *backlog) close() { b.queue.ShutDown() }

// add keeps a hint, unless one with the same claim waits already or its namespace is full.
func (b *backlog) add(h *hint) {
	b.mu.Lock()
	defer b.mu.Unlock()
	hints := b.hints[h.namespace]
	switch {
	case slices.ContainsFunc(hints, func(known *hint) bool { return known.claim == h.claim }):
	case len(hints) < maxHints:
		b.hints[h.namespace] = append(hints, h)
		b.queue.Add(h.namespace)
	case !b.full[h.namespace]:
		b.full[h.namespace] = true
		b.log.Warn("too many events wait in one namespace; further ones are dropped until their nodes repeat them", "namespace", h.namespace)
	}
}

// work checks hints until the backlog is closed. check returns the time after which it wants the
// hint again, or 0 to drop it.
func (b *backlog) work(ctx context.Context, check func(context.Context, *hint) time.Duration) {
	for {
		namespace, closed := b.queue.Get()
		if closed {
			return
		}
		if h := b.next(namespace); h != nil {
			b.settle(h, check(ctx, h))
			b.queue.Add(namespace)
		}
		b.queue.Done(namespace)
	}
}

// next returns a namespace's first hint that is due. If none is, it queues the namespace for later.
func (b *backlog) next(namespace string) *hint {
	b.mu.Lock()
	defer b.mu.Unlock()
	hints, now := b.hints[namespace], time.Now()
	if len(hints) == 0 {
		delete(b.hints, namespace)
		delete(b.full, namespace)
		return nil
	}
	for _, h := range hints {
		if !h.due.After(now) {
			return h
		}
	}
	b.queue.AddAfter(namespace, slices.MinFunc(hints, func(x, y *hint) int { return x.due.Compare(y.due) }).due.Sub(now))
	return nil
}

func (b *backlog) settle(h *hint, pause time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	h.due = time.Now().Add(pause)
	if pause == 0 {
		b.hints[h.namespace] = slices.DeleteFunc(b.hints[h.namespace], func(known *hint) bool { return known == h })
	}
}
