package restarter

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"sync"
	"time"

	apps "k8s.io/api/apps/v1"
	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/workqueue"

	"github.com/nri-envfile/nri-envfile/internal/rules/fault"
	"github.com/nri-envfile/nri-envfile/internal/rules/spec"
)

const (
	// maxRequests is the limit for one namespace. A request beyond it is dropped, and comes back when its node repeats the event.
	maxRequests = 2000
	// maxIDBytes limits the length of a container's ID and of a pod's UID.
	maxIDBytes = 64
)

// A claim is what an event says, which may be false or out of date.
type claim struct {
	namespace, pod string
	uid            types.UID
	containerID    string
}

// A request is a claim that waits to be checked.
type request struct {
	claim
	due      time.Time // of the next check
	retries  wait.Backoff
	unlisted int  // how many checks found no such container in the Pod's status
	renewed  bool // another event has come since the last check began

	// While one request of a group waits for its workload, the group's other requests are not checked. Only the
	// worker that has the namespace uses these fields, so they need no lock.
	group      string
	waitsUntil time.Time
}

// groupOf returns the key of a pod's group. The pods of a group have the same controller, the same template and
// the same readiness.
func groupOf(pod *core.Pod) string {
	owner := cmp.Or(meta.GetControllerOf(pod), &meta.OwnerReference{UID: pod.UID})
	return fault.Clip(fmt.Sprint(isReady(pod), pod.Labels[apps.ControllerRevisionHashLabelKey], owner.UID))
}

// newRequest returns the request for an event. It returns false for an event that no node would send, which also
// limits the size of a request.
func newRequest(event *core.Event) (*request, bool) {
	pod := event.InvolvedObject
	if pod.Kind != "Pod" || pod.Namespace != event.Namespace || !isName(pod.Name) {
		return nil, false
	}
	id := event.Annotations[spec.EventContainerID]
	if id == "" || max(len(id), len(pod.UID)) > maxIDBytes {
		return nil, false
	}
	return &request{
		claim:   claim{event.Namespace, pod.Name, pod.UID, id},
		due:     time.Now(),
		retries: wait.Backoff{Duration: time.Second, Factor: 2, Jitter: 0.2, Steps: math.MaxInt, Cap: time.Minute},
	}, true
}

// A backlog holds the requests of each namespace, in the order of their arrival.
//
// Its work queue holds namespaces, and a namespace goes to the back after each request. So a flood of
// events slows only the namespace that it is in, and no two workers ever look at the same workload.
type backlog struct {
	queue workqueue.TypedDelayingInterface[string]
	log   *slog.Logger

	mu       sync.Mutex
	requests map[string][]*request
	full     map[string]bool // the namespace's overflow has been logged
}

func newBacklog(log *slog.Logger) *backlog {
	return &backlog{queue: workqueue.NewTypedDelayingQueue[string](), log: log, requests: map[string][]*request{}, full: map[string]bool{}}
}

func (b *backlog) close() { b.queue.ShutDown() }

// add keeps a request, unless one with the same claim waits already or its namespace is full.
func (b *backlog) add(req *request) {
	b.mu.Lock()
	defer b.mu.Unlock()
	requests := b.requests[req.namespace]
	switch known := slices.IndexFunc(requests, func(known *request) bool { return known.claim == req.claim }); {
	case known >= 0:
		requests[known].renewed = true
	case len(requests) < maxRequests:
		b.requests[req.namespace] = append(requests, req)
		b.queue.Add(req.namespace)
	case !b.full[req.namespace]:
		b.full[req.namespace] = true
		b.log.Warn("too many events are waiting in one namespace; "+
			"further ones are dropped until their nodes repeat them", "namespace", req.namespace)
	}
}

// work checks requests until the backlog is closed. check returns the time after which to check the request again,
// or 0 to drop it.
func (b *backlog) work(ctx context.Context, check func(context.Context, *request) time.Duration) {
	for {
		namespace, closed := b.queue.Get()
		if closed {
			return
		}
		if req := b.next(namespace); req != nil {
			pause := check(ctx, req)
			b.settle(req, pause)
			b.queue.Add(namespace)
		}
		b.queue.Done(namespace)
	}
}

// next returns a namespace's request that has been due for longest. If none is due, it queues the namespace for later.
func (b *backlog) next(namespace string) *request {
	b.mu.Lock()
	defer b.mu.Unlock()
	requests := b.requests[namespace]
	now := time.Now()
	if len(requests) == 0 {
		delete(b.requests, namespace)
		delete(b.full, namespace)
		return nil
	}
	first := slices.MinFunc(requests, func(x, y *request) int { return x.due.Compare(y.due) })
	if first.due.After(now) {
		b.queue.AddAfter(namespace, first.due.Sub(now))
		return nil
	}
	first.renewed = false
	return first
}

// sharedWait returns how long a request's check can be skipped, because a request of the same group is already
// waiting for the workload.
func (b *backlog) sharedWait(req *request) (wait time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, other := range b.requests[req.namespace] {
		if other.group == req.group {
			wait = max(wait, time.Until(other.waitsUntil))
		}
	}
	return wait
}

// settle schedules the next check of a request. A pause of 0 drops the request, unless a new event came during the check.
func (b *backlog) settle(req *request, pause time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	req.due = time.Now().Add(pause)
	if pause == 0 && !req.renewed {
		b.requests[req.namespace] = slices.DeleteFunc(b.requests[req.namespace], func(known *request) bool { return known == req })
	}
}
