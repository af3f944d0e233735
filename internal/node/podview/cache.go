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
	// maxWait is how long a container waits for its Pod. The runtime's lock is held meanwhile, so if the Pod
	// takes longer, the container is refused and the kubelet retries.
	maxWait = 100 * time.Millisecond
	// After a fetch that fails or lacks the wanted container, the Pod is not fetched again for a while. That
	// pause doubles from minPause up to maxPause.
	minPause = time.Second
	maxPause = 30 * time.Second
	// maxFetches is how many Pods are fetched at once.
	maxFetches = 2
	// maxCacheBytes bounds the memory of all specs but the newest. A typical spec takes a few kilobytes.
	maxCacheBytes = 4 << 20
)

// A Cache holds the Pod specs of the sandboxes that it is given, until Forget or Reset removes them. The fields
// that it keeps never change in a Pod, except that ephemeral containers can be added.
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
	bytes int   // the estimated memory of spec
	err   error // of the last fetch

	fetched chan struct{} // closed when the fetch under way ends; nil without one
	awaited bool          // a container has already waited for that fetch
	pauses  wait.Backoff  // between fetches
	next    time.Time     // the earliest time for the next fetch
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

// Reset replaces the cache's pods with refs. It keeps the specs that it already has for those pods.
func (c *Cache) Reset(refs []Ref) {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.entries, func(_ string, e *entry) bool { return !slices.Contains(refs, e.ref) })
	for _, ref := range refs {
		c.entryLocked(ref)
	}
}

// Fill fetches all the specs that the cache lacks, with at most one list request.
func (c *Cache) Fill(ctx context.Context) error {
	c.mu.Lock()
	entries := slices.Collect(maps.Values(c.entries))
	lacking := slices.DeleteFunc(entries, func(e *entry) bool { return e.spec != nil })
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
			// If a fetch has stored a spec in the meantime, keep that spec: the list may be older.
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

// PeekAfterFetch is like Peek, but first waits for any fetch of the Pod that is in progress. The caller must
// not hold the runtime's lock.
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

// Get returns a spec that has the named container, and waits briefly for a fetch if necessary. The error is a
// PodUnavailable fault, or that of ctx.
//
// Waiting holds the runtime's lock. So only one container waits for each fetch, and no container waits while
// requests to the API server are hanging.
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

// fetchLocked starts to fetch a Pod, unless a fetch is in progress or the pause after the last fetch has not
// ended. container names the container that needs the Pod. It is empty for a prefetch.
func (c *Cache) fetchLocked(e *entry, container string) {
	if e.fetched != nil || time.Now().Before(e.next) {
		return
	}
	e.fetched = make(chan struct{})
	e.awaited = false
	go func() {
		spec, err := c.getInTurn(e, container)
		c.mu.Lock()
		defer c.mu.Unlock()
		close(e.fetched)
		e.fetched = nil
		e.err = err
		e.next = time.Now().Add(RetryAfter(err))
		if err == nil {
			c.storeLocked(e, spec)
		}
		switch {
		case container == "": // A failed prefetch starts no backoff, which would delay the first container.
		case hasContainer(spec, container):
			e.pauses = fetchPauses()
		default:
			pause := max(e.pauses.Step(), RetryAfter(err))
			e.next = time.Now().Add(pause)
		}
	}()
}

// getInTurn gets a Pod as soon as fewer than maxFetches requests are in progress. It sends no request if the
// cache has forgotten the pod by then.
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

// storeLocked stores a spec. If the cache is too large, it drops the largest of the other specs, which are
// fetched again when they are needed. So large pods evict each other, and small pods stay cached.
func (c *Cache) storeLocked(newest *entry, spec *podspec.Pod) {
	newest.spec = spec
	newest.bytes = sizeOf(spec)
	newest.err = nil
	total := 0
	smallestFirst := slices.SortedFunc(maps.Values(c.entries), func(a, b *entry) int { return a.bytes - b.bytes })
	for _, e := range smallestFirst {
		if e == newest {
			continue
		}
		total += e.bytes
		if total > maxCacheBytes {
			e.spec = nil
			e.bytes = 0
		}
	}
}

// sizeOf estimates the memory that a spec holds. The sizes allow for the unused capacity of each slice.
func sizeOf(spec *podspec.Pod) (bytes int) {
	const (
		container = 256
		text      = 24
		variable  = 64
	)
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
