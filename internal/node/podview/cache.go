package podview

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"
	"unsafe"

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
	// maxRemoved is how many removed sandboxes are remembered, for calls that were under way at the time.
	maxRemoved = 256
)

var errRemoved = errors.New("its sandbox is gone")

// A Ref names a Pod, and the sandbox that runs it.
type Ref struct{ Sandbox, Namespace, Name, UID string }

// A Cache holds the specs of the pods that it is told of, until it is told to forget them. What it
// keeps of a spec never changes, except that ephemeral containers are added.
type Cache struct {
	ctx     context.Context // bounds the fetches, which outlive the calls that start them
	client  *Client
	fetches chan struct{} // holds an item for each request under way

	// mu guards these and every entry. The exported methods and fetch take it, and the rest need it.
	mu      sync.Mutex
	entries map[string]*entry // by sandbox
	removed []string          // sandboxes, the latest last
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
	c.startFetch(c.entry(ref), "")
}

// Forget drops a sandbox's pod. A Get that comes late does not bring it back.
func (c *Cache) Forget(sandbox string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.remove(sandbox)
}

// Reset makes these the cache's only pods, and keeps the specs that it has of them.
func (c *Cache) Reset(refs []Ref) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for sandbox, e := range c.entries {
		if !slices.Contains(refs, e.ref) {
			c.remove(sandbox)
		}
	}
	for _, ref := range refs {
		c.entry(ref)
	}
}

// Fill fetches all the specs that the cache lacks, with one request or none. If the API server asks
// for a pause, it returns the error after that pause.
func (c *Cache) Fill(ctx context.Context) error {
	var lacking []*entry
	c.mu.Lock()
	for _, e := range c.entries {
		if e.spec == nil {
			lacking = append(lacking, e)
		}
	}
	c.mu.Unlock()
	if len(lacking) == 0 {
		return nil
	}
	err := c.client.list(ctx, func(pod []byte, _ time.Time) error {
		id, err := decode[identity](pod)
		if err != nil || !slices.ContainsFunc(lacking, func(e *entry) bool { return id.is(e.ref) }) {
			return err
		}
		spec, err := decodeSpec(pod)
		if err != nil {
			return err
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		for _, e := range lacking {
			// If there is a spec by now, a fetch has brought it, and the list may be older than that.
			if id.is(e.ref) && e.spec == nil {
				c.store(e, spec)
			}
		}
		return nil
	})
	select {
	case <-time.After(RetryAfter(err)):
	case <-ctx.Done():
	}
	return err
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
// hold the runtime's lock, and leaves the one waiting place of [Cache.Get] to a container.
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

// Get returns a spec that has the named container, and waits briefly for a fetch if need be. The
// error is a PodUnavailable fault.
func (c *Cache) Get(ctx context.Context, ref Ref, container string) (*podspec.Pod, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	spec, err := c.get(ctx, ref, container)
	if err != nil {
		return nil, fault.New(fault.PodUnavailable, "the container needs its Pod, but %v", err)
	}
	return spec, nil
}

func (c *Cache) get(ctx context.Context, ref Ref, container string) (*podspec.Pod, error) {
	if c.entries[ref.Sandbox] == nil && slices.Contains(c.removed, ref.Sandbox) {
		return nil, errRemoved
	}
	e := c.entry(ref)
	if !hasContainer(e.spec, container) {
		c.startFetch(e, container)
		c.await(ctx, e)
	}
	switch {
	case hasContainer(e.spec, container):
		return e.spec, nil
	case e.err != nil:
		return nil, e.err
	case e.fetched != nil || e.spec == nil:
		return nil, fmt.Errorf("the API server has not sent it within %v; the kubelet will try again", maxWait)
	}
	return nil, errors.New("the API server's copy does not have this container yet; the kubelet will try again")
}

func hasContainer(spec *podspec.Pod, name string) bool {
	if spec == nil {
		return false
	}
	_, kind := spec.Find(name)
	return kind != podspec.Absent
}

// entry returns a pod's entry, which it adds if there is none.
func (c *Cache) entry(ref Ref) *entry {
	if c.entries[ref.Sandbox] == nil {
		c.entries[ref.Sandbox] = &entry{ref: ref, pauses: fetchPauses()}
	}
	return c.entries[ref.Sandbox]
}

func (c *Cache) remove(sandbox string) {
	delete(c.entries, sandbox)
	c.removed = append(c.removed[max(len(c.removed)+1-maxRemoved, 0):], sandbox)
}

func fetchPauses() wait.Backoff {
	return wait.Backoff{Duration: minPause, Factor: 2, Cap: maxPause, Steps: math.MaxInt}
}

// startFetch does nothing while a fetch is under way, or during the pause after one. container is
// the one that the Pod is wanted for, or empty.
func (c *Cache) startFetch(e *entry, container string) {
	if e.fetched == nil && !time.Now().Before(e.next) {
		e.fetched, e.awaited = make(chan struct{}), false
		go c.fetch(e, container)
	}
}

// await waits for the fetch under way, with c.mu released. To spare the node's lock, only one
// container waits for each fetch, and none does while requests hang.
func (c *Cache) await(ctx context.Context, e *entry) {
	fetched := e.fetched
	if fetched == nil || e.awaited || c.client.isHanging() {
		return
	}
	e.awaited = true
	c.mu.Unlock()
	defer c.mu.Lock()
	select {
	case <-fetched:
	case <-time.After(maxWait):
	case <-ctx.Done():
	}
}

// fetch gets a Pod when its turn comes, unless it has been forgotten by then.
func (c *Cache) fetch(e *entry, container string) {
	c.fetches <- struct{}{}
	defer func() { <-c.fetches }()
	c.mu.Lock()
	defer c.mu.Unlock()
	var spec *podspec.Pod
	err := errRemoved
	if c.entries[e.ref.Sandbox] == e {
		c.mu.Unlock()
		spec, err = c.client.get(c.ctx, e.ref)
		c.mu.Lock()
	}
	close(e.fetched)
	e.fetched, e.err = nil, err
	if err == nil {
		c.store(e, spec)
	}
	switch {
	case err == nil && (container == "" || hasContainer(spec, container)):
		e.pauses = fetchPauses()
	case container == "": // The first container need not wait out a pause because the prefetch failed.
		e.next = time.Now().Add(RetryAfter(err))
	default:
		e.next = time.Now().Add(max(e.pauses.Step(), RetryAfter(err)))
	}
}

// store keeps a spec, and makes room by dropping the largest others, which are fetched again when
// they are needed. So large pods push out each other, and not their neighbours.
func (c *Cache) store(newest *entry, spec *podspec.Pod) {
	newest.spec, newest.bytes, newest.err = spec, sizeOf(spec), nil
	for {
		total, largest := 0, &entry{}
		for _, e := range c.entries {
			if e == newest {
				continue
			}
			total += e.bytes
			if e.bytes > largest.bytes {
				largest = e
			}
		}
		if total <= maxCacheBytes {
			return
		}
		largest.spec, largest.bytes = nil, 0
	}
}

// sizeOf estimates the memory that a spec holds.
func sizeOf(spec *podspec.Pod) (bytes int) {
	for _, list := range [][]podspec.Container{spec.InitContainers, spec.Containers, spec.EphemeralContainers} {
		bytes += sizeOfList(list, func(c podspec.Container) int {
			return len(c.Name) +
				sizeOfList(c.Command, func(text string) int { return len(text) }) +
				sizeOfList(c.Args, func(text string) int { return len(text) }) +
				sizeOfList(c.Env, func(v podspec.EnvVar) int { return len(v.Name) + len(v.Value) }) +
				sizeOfList(c.EnvFrom, func(from podspec.EnvFrom) int { return len(from.Prefix) })
		})
	}
	return bytes
}

// sizeOfList adds the size of a list's own array to that of the texts which its items point to.
func sizeOfList[T any](list []T, texts func(T) int) int {
	var item T
	bytes := cap(list) * int(unsafe.Sizeof(item))
	for _, item := range list {
		bytes += texts(item)
	}
	return bytes
}
