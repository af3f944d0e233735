package plugin

import (
	"context"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/nri-envfile/nri-envfile/internal/fault"
)

const (
	// timeout is well inside the 2 s after which the runtime carries on without the plugin.
	timeout = 500 * time.Millisecond
	// maxWorkers caps what reads that never return can hold: a thread and their buffers each.
	maxWorkers = 8
)

// workers runs injections under a time limit. A system call cannot be interrupted, so one that
// overruns is abandoned. Its pod gets no other until it ends, and so cannot use up those of the rest.
type workers struct {
	mu   sync.Mutex
	busy map[string]bool // by pod UID
}

func (w *workers) run(ctx context.Context, podUID string, log *zap.Logger, work func(context.Context) (injection, error)) (injection, error) {
	limit := timeout
	if deadline, ok := ctx.Deadline(); ok {
		limit = min(limit, time.Until(deadline)/2)
	}
	if err := w.acquire(podUID); err != nil {
		return injection{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()

	var (
		result injection
		err    error
		done   = make(chan struct{})
	)
	go func() {
		defer close(done)
		defer w.release(podUID)
		defer recoverInto(&err, log)
		result, err = work(ctx)
	}()
	select {
	case <-done:
		if err == nil || ctx.Err() == nil {
			return result, err
		}
	case <-ctx.Done():
	}
	return injection{}, fault.New(fault.Timeout, "the pod's files were not read within %v; check the node's load and disk", limit.Round(time.Millisecond))
}

func (w *workers) acquire(podUID string) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case w.busy[podUID]:
		return fault.New(fault.Timeout, "an earlier read of the pod's files has not returned; check the node's load and disk")
	case len(w.busy) >= maxWorkers:
		return fault.New(fault.Timeout, "reads for %d other pods have not returned; check the node's load and disk", maxWorkers)
	case w.busy == nil:
		w.busy = map[string]bool{}
	}
	w.busy[podUID] = true
	return nil
}

func (w *workers) release(podUID string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.busy, podUID)
}
