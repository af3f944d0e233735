package throttle

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/nri-envfile/nri-envfile/internal/rules/fault"
)

const (
	// Timeout is the longest time limit. After DefaultPluginRequestTimeout, 2 s, the runtime carries on
	// without the plugin: https://github.com/containerd/nri/blob/v0.12.5/pkg/api/timeouts.go
	Timeout = 500 * time.Millisecond
	// maxReaders limits the resources of reads that never return. Each such read holds a thread and its
	// buffers.
	maxReaders = 8
	// A read that is over its time limit stops at its next step. If it still runs after hungAfter, it is stuck
	// in a system call.
	hungAfter = 2 * Timeout

	// On a busy node the plugin gets CPU time in proportion to its CPU request, which is small by default.
	slowNodeAdvice = "if the node is busy, raise the plugin's CPU request (the chart's resources.requests.cpu); otherwise check the node's disk"
)

// Readers tracks the reads that are in progress. A system call cannot be interrupted, so a read that exceeds
// its time limit is abandoned. Its pod gets no new read until the abandoned read ends, so one pod cannot use up
// the readers of other pods. The zero value is ready for use.
type Readers struct {
	mu   sync.Mutex
	busy map[string]time.Time // the start of each read, by pod UID
}

// Read runs work on a goroutine of its own, and returns its result or a Timeout fault. It waits for
// the limit, or for half of the time to ctx's deadline if that is less.
func Read[T any](
	ctx context.Context, r *Readers, podUID string, limit time.Duration, work func(context.Context) (T, error),
) (none T, _ error) {
	advice := slowNodeAdvice
	if limit < Timeout {
		advice = "the pod has had its share of the node's time, so its remaining containers wait for the kubelet's next attempts"
	}
	if deadline, ok := ctx.Deadline(); ok {
		limit = min(limit, time.Until(deadline)/2)
	}
	if err := r.acquire(podUID); err != nil {
		return none, err
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()

	var (
		result T
		err    error
		done   = make(chan struct{})
	)
	go func() {
		defer close(done)
		defer r.release(podUID)
		result, err = work(ctx)
	}()
	select {
	case <-done:
		if err == nil || ctx.Err() == nil {
			return result, err
		}
	case <-ctx.Done():
	}
	return none, fault.New(fault.Timeout, "the pod's files were not read within %v; %s", limit.Round(time.Millisecond), advice)
}

func (r *Readers) acquire(podUID string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	_, busy := r.busy[podUID]
	switch {
	case busy:
		return fault.New(fault.Timeout, "an earlier read of the pod's files has not returned; %s", slowNodeAdvice)
	case len(r.busy) >= maxReaders:
		return fault.New(fault.Timeout, "reads for %d other pods have not returned; %s", maxReaders, slowNodeAdvice)
	case r.busy == nil:
		r.busy = map[string]time.Time{}
	}
	r.busy[podUID] = time.Now()
	return nil
}

func (r *Readers) release(podUID string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.busy, podUID)
}

// Hung counts the reads that have not returned within hungAfter.
func (r *Readers) Hung() (count int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, since := range r.busy {
		if time.Since(since) > hungAfter {
			count++
		}
	}
	return count
}

// Health fails if all readers are hung, because every annotated container is then refused.
func (r *Readers) Health() error {
	if r.Hung() >= maxReaders {
		return fmt.Errorf("all %d readers are hung; check the disk of the kubelet's directory", maxReaders)
	}
	return nil
}
