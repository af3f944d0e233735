package podview

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/nri-envfile/nri-envfile/internal/rules/fault"
	"github.com/nri-envfile/nri-envfile/internal/rules/podspec"
)

const (
	// maxWait is how long a container waits for its Pod, which it does under the node's lock. The
	// kubelet's retry does any longer waiting.
	maxWait = 100 * time.Millisecond
	// After a fetch that did not help, a Pod is not fetched again for a time that doubles between these.
	minPause, maxPause = time.Second, 30 * time.Second
	// maxFetches is how many Pods are fetched at once.
	maxFetches = 2
	// maxCacheBytes bounds the memory of all specs but the newest. An ordinary one takes a few kilobytes.
	maxCacheBytes = 4 << 20
)

// A Cache holds the specs of the pods that it is told of, until it is told to forget them. What it
// keeps of a spec never changes, except that ephemeral containers are added.
type Cache struct {
	ctx     context.Context // bounds the fetches, which outlive the calls that start them
	client  *Client
	fetches chan struct{} // holds an item for each request under way

	mu      sync.Mutex        // guards entries, and the fields of each
	entries map[string]*entry // by sandbox
}

type entry struct {
	ref   Ref
	spec  *podspec.Pod
	bytes int   // that spec takes in memory
	err   error // of the last fetch

	fetched chan struct{} // closed when the fetch under way ends; nil without one
	awaited bool          // a container has already waited for that fetch
	pauses  wait.Backoff  // between fetches
	next    time.Time     // of the next fetch, at the earliest
}

// NewCache returns an empty cache, which sends no request once ctx has ended.
func NewCache(ctx context.Context, client *Client) *Cache {
	return &Cache{ctx: ctx, client: client, fetches: make(chan struct{}, maxFetches), entries: map[string]*entry{}}
}

// Prefetch starts to fetch a pod, and returns at once.
func (c *Cache) Prefetch(ref Ref) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.fetchLocked(c.entryLocked(ref), "")
}

// Forget drops a sandbox's pod.
func (c *Cache) Forget(sandbox string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.entries, sandbox)
}

// Reset makes these the cache's only pods, and keeps the specs that it has of them.
func (c *Cache) Reset(refs []Ref) {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.entries, func(_ string, e *entry) bool { return !slices.Contains(refs, e.ref) })
	for _, ref := range refs {
		c.entryLocked(ref)
	}
}

// Fill fetches all the specs that the cache lacks, with one request or none.
func (c *Cache) Fill(ctx context.Context) error {
	c.mu.Lock()
	lacking := slices.DeleteFunc(slices.Collect(maps.Values(c.entries)), func(e *entry) bool { return e.spec != nil })
	c.mu.Unlock()
	if len(lacking) == 0 {
		return nil
	}
	return c.client.list(ctx, func(pod []byte, _ time.Time) error {
		id, err := decode[identity](pod)
		if err != nil || !slices.ContainsFunc(lacking, func(e *entry) bool { return id.is(e.ref) }) {
			return err
		}
		spec, err := decodeSpec(pod)
		c.mu.Lock()
		defer c.mu.Unlock()
		for _, e := range lacking {
			// If there is a spec by now, a fetch has brought it, and the list may be older than that.
			if err == nil && id.is(e.ref) && e.spec == nil {
				c.storeLocked(e, spec)
			}
		}
		return err
	})
}

// Peek returns a sandbox's spec if the cache has it now, and nil otherwise.
func (c *Cache) Peek(sandbox string) *podspec.Pod {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e, found := c.entries[sandbox]; found {
		return e.spec
	}
	return nil
}

// PeekAfterFetch is Peek once the fetch under way, if any, has ended. It is for callers that do not
// hold the runtime's lock.
func (c *Cache) PeekAfterFetch(sandbox string) *podspec.Pod {
	var fetched chan struct{}
	c.mu.Lock()
	if e, found := c.entries[sandbox]; found {
		fetched = e.fetched
	}
	c.mu.Unlock()
	if fetched != nil {
		<-fetched
	}
	return c.Peek(sandbox)
}

// Get returns a spec that has the named container, and waits briefly for a fetch if need be. To spare
// the node's lock, only one container waits for each fetch, and none does while requests hang. The
// error is a PodUnavailable fault, or that of ctx.
func (c *Cache) Get(ctx context.Context, ref Ref, container string) (*podspec.Pod, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := ctx.Err(); err != nil { // A call that was abandoned must not bring a forgotten pod back.
		return nil, err
	}
	e := c.entryLocked(ref)
	if !hasContainer(e.spec, container) {
		c.fetchLocked(e, container)
		if fetched := e.fetched; fetched != nil && !e.awaited && !c.client.isHanging() {
			e.awaited = true
			c.mu.Unlock()
			select {
			case <-fetched:
			case <-time.After(maxWait):
			case <-ctx.Done():
			}
			c.mu.Lock()
		}
	}
	why := "the API server's copy does not have this container yet; the kubelet will try again"
	switch {
	case hasContainer(e.spec, container):
		return e.spec, nil
	case e.err != nil:
		why = e.err.Error()
	case e.fetched != nil || e.spec == nil:
		why = fmt.Sprintf("the API server has not sent it within %v; the kubelet will try again", maxWait)
	}
	return nil, fault.New(fault.PodUnavailable, "the container needs its Pod, but %s", why)
}

func hasContainer(spec *podspec.Pod, name string) bool {
	_, kind := spec.Find(name)
	return kind != podspec.Absent
}

// entryLocked returns a pod's entry, which it adds if there is none.
func (c *Cache) entryLocked(ref Ref) *entry {
	if c.entries[ref.Sandbox] == nil {
		c.entries[ref.Sandbox] = &entry{ref: ref, pauses: fetchPauses()}
	}
	return c.entries[ref.Sandbox]
}

func fetchPauses() wait.Backoff {
	return wait.Backoff{Duration: minPause, Factor: 2, Cap: maxPause, Steps: math.MaxInt}
}

// fetchLocked starts to get a Pod, unless a fetch is under way or it is the pause after one.
// container is the one that the Pod is wanted for, or empty.
func (c *Cache) fetchLocked(e *entry, container string) {
	if e.fetched != nil || time.Now().Before(e.next) {
		return
	}
	e.fetched, e.awaited = make(chan struct{}), false
	go func() {
		spec, err := c.getInTurn(e, container)
		c.mu.Lock()
		defer c.mu.Unlock()
		close(e.fetched)
		e.fetched, e.err, e.next = nil, err, time.Now().Add(RetryAfter(err))
		if err == nil {
			c.storeLocked(e, spec)
		}
		switch {
		case container == "": // The first container need not wait out a pause because the prefetch failed.
		case hasContainer(spec, container):
			e.pauses = fetchPauses()
		default:
			e.next = time.Now().Add(max(e.pauses.Step(), RetryAfter(err)))
		}
	}()
}

// getInTurn waits for one of the maxFetches, and sends no request for a pod that is forgotten by then.
//
// If it had to wait, many pods are starting at once or the API server is slow. It then lists all the node's
// Pods, since with one request for each the last of them would wait for seconds.
func (c *Cache) getInTurn(e *entry, container string) (*podspec.Pod, error) {
	hadToWait := len(c.fetches) == maxFetches
	c.fetches <- struct{}{}
	defer func() { <-c.fetches }()
	wanted, spec := c.lookUp(e)
	if wanted && spec == nil && hadToWait {
		_ = c.Fill(c.ctx) // If it fails, the get below says why.
		wanted, spec = c.lookUp(e)
	}
	switch {
	case !wanted:
		return nil, errors.New("its sandbox is gone")
	case spec != nil && (container == "" || hasContainer(spec, container)):
		return spec, nil
	}
	return c.client.get(c.ctx, e.ref)
}

// lookUp reports whether an entry is still in the cache, and returns its spec.
func (c *Cache) lookUp(e *entry) (wanted bool, spec *podspec.Pod) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.entries[e.ref.Sandbox] == e, e.spec
}

// storeLocked keeps a spec, and makes room by dropping the largest others, which are fetched again
// when they are needed. So large pods push out each other, and not their neighbours.
func (c *Cache) storeLocked(newest *entry, spec *podspec.Pod) {
	newest.spec, newest.bytes, newest.err = spec, sizeOf(spec), nil
	total := 0
	for _, e := range slices.SortedFunc(maps.Values(c.entries), func(a, b *entry) int { return a.bytes - b.bytes }) {
		if e == newest {
			continue
		}
		if total += e.bytes; total > maxCacheBytes {
			e.spec, e.bytes = nil, 0
		}
	}
}

// sizeOf estimates the memory that a spec holds. Each list has room to spare.
func sizeOf(spec *podspec.Pod) (bytes int) {
	const container, text, variable = 256, 24, 64
	sizeOfRef := func(ref *podspec.KeyRef) int {
		if ref == nil {
			return 0
		}
		return variable + len(ref.Name) + len(ref.Key)
	}
	for _, c := range slices.Concat(spec.InitContainers, spec.Containers, spec.EphemeralContainers) {
		bytes += container
		for _, arg := range slices.Concat(c.Command, c.Args) {
			bytes += text + len(arg)
		}
		for _, v := range c.Env {
			bytes += variable + len(v.Name) + len(v.Value)
			if from := v.ValueFrom; from != nil {
				bytes += sizeOfRef(from.SecretKeyRef) + sizeOfRef(from.ConfigMapKeyRef) + sizeOfRef(from.FileKeyRef)
			}
		}
		for _, from := range c.EnvFrom {
			bytes += variable + len(from.Prefix) + sizeOfRef(from.SecretRef)
		}
	}
	for _, use := range spec.OtherUses {
		bytes += variable + len(use.Secret) + len(use.Volume)
	}
	return bytes
}
