// Package nriconn keeps the plugin connected to the container runtime, and bounds what the runtime's
// requests can cost.
//
// A connection has three stages. The client dials, and waits if registering now would stall the node
// (register.go). The runtime then configures the plugin, and shows it every pod and container of the
// node (session.go). After that it calls the hooks, whose requests are filtered first (decode.go).
package nriconn

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/nri-envfile/nri-envfile/internal/rules/compat"
)

const (
	// While the plugin is disconnected, the runtime creates containers without it. So the plugin dials again
	// within a second.
	minBackoff = 25 * time.Millisecond
	maxBackoff = time.Second
	// Each connection costs the API server a list request, so a socket that keeps hanging up is tried less often.
	maxHangUpPause = time.Minute

	// The runtime creates no container during Synchronize. If Synchronize keeps failing, as it can with very
	// large environments, retries at a fixed rate would stall the node permanently. So the first pause is a
	// multiple of the time that the failed attempt took, and each further pause is twice as long.
	syncPauseFactor   = 5
	maxFirstSyncPause = 15 * time.Second
	maxSyncPause      = 5 * time.Minute
)

var errNotSynchronized = errors.New("not synchronized with the runtime")

// A Client is the plugin's end of NRI. Set its fields before the first call of a method.
type Client struct {
	Socket, Index string // not used by a launched plugin
	KubeletDir    string
	API           StopFinder // nil without API server access
	Plugin        Plugin
	Log           *zap.Logger
	Metrics       Metrics

	runtime   atomic.Pointer[compat.Runtime]
	readiness atomic.Pointer[func() error]
}

// Metrics are the metrics that a [Client] updates.
type Metrics struct {
	Connections        prometheus.Counter
	Connected, Waiting prometheus.Gauge
}

// Ready returns why the client cannot serve containers now, or nil.
func (c *Client) Ready() error {
	if check := c.readiness.Load(); check != nil {
		return (*check)()
	}
	return errNotSynchronized
}

// Runtime returns the runtime of the latest connection. Only a hook may call it.
func (c *Client) Runtime() compat.Runtime { return *c.runtime.Load() }

func (c *Client) setUnready(why error) {
	check := func() error { return why }
	c.readiness.Store(&check)
}

// Run serves one connection after another until ctx ends.
func (c *Client) Run(ctx context.Context) {
	pauses := newBackoff()
	lastFailure := ""
	for {
		started := c.socketTime()
		lasted, err := c.connect(ctx)
		if ctx.Err() != nil {
			return
		}
		if wrong, ok := errors.AsType[*wrongDirError](err); ok {
			c.awaitKubeletDir(ctx, wrong)
			continue
		}
		c.setUnready(fmt.Errorf("%w: %w", errNotSynchronized, err))
		pause := pauses.after(err, lasted)
		// A dial or registration that keeps failing in the same way is logged only once.
		if errors.Is(err, errClosed) || errors.Is(err, errSyncFailed) || err.Error() != lastFailure {
			c.Log.Warn("not connected to the runtime; retrying", zap.Error(err), zap.Stringer("pause", pause.Round(time.Millisecond)))
		}
		lastFailure = err.Error()
		c.pause(ctx, pause, started)
	}
}

// connect serves one connection. It returns how long the connection lasted (0 if there was none) and why it
// ended. It dials before it lists the node's Pods, so that a node without NRI sends no request to the API
// server.
func (c *Client) connect(ctx context.Context) (time.Duration, error) {
	conn, err := c.dial(ctx)
	if err != nil {
		return 0, err
	}
	started := c.socketTime()
	listed := c.findStops(ctx, started, stopHistory{})
	if listed.mustWait(0, 0) {
		conn.Close()
		listed = c.awaitStops(ctx, started, listed)
		if conn, err = c.dial(ctx); err != nil {
			return 0, err
		}
	}
	if listed.err != nil {
		c.Log.Warn("registering without a list of the node's pods", zap.Error(listed.err))
	}
	c.setUnready(errNotSynchronized)
	began := time.Now()
	err = (&session{client: c}).serve(ctx, conn)
	return time.Since(began), err
}

func (c *Client) dial(ctx context.Context) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", c.Socket)
	if err != nil {
		return nil, fmt.Errorf("%w; is NRI enabled in the runtime?", err)
	}
	return conn, nil
}

// awaitKubeletDir keeps the plugin unregistered while the kubelet's directory is wrong. If the plugin
// registered, it would refuse containers that another instance can serve.
//
// It returns after maxSyncPause at the latest. The pods that the check looks for may be gone by then, and the
// check could then never pass.
func (c *Client) awaitKubeletDir(ctx context.Context, wrong *wrongDirError) {
	// Readiness must not follow wrong.check, which would pass before the plugin has connected again.
	c.setUnready(wrong)
	c.Log.Error("not ready", zap.Error(wrong))
	ctx, cancel := context.WithTimeout(ctx, maxSyncPause)
	defer cancel()
	for wrong.check.Err() != nil {
		if !sleep(ctx, maxBackoff) {
			return
		}
	}
}

// A backoff chooses the pauses between connections.
type backoff struct{ plain, hangUp, sync wait.Backoff }

func newBackoff() backoff {
	return backoff{
		plain:  wait.Backoff{Duration: minBackoff / 2, Cap: maxBackoff / 2, Factor: 2, Jitter: 1, Steps: math.MaxInt},
		hangUp: wait.Backoff{Duration: minBackoff / 2, Cap: maxHangUpPause / 2, Factor: 2, Jitter: 1, Steps: math.MaxInt},
		sync:   wait.Backoff{Duration: minBackoff, Cap: maxSyncPause, Factor: 2, Steps: math.MaxInt},
	}
}

// after returns the pause after a connection that lasted for the given time and ended with err.
func (b *backoff) after(err error, lasted time.Duration) time.Duration {
	switch {
	case errors.Is(err, errSyncFailed):
		b.sync.Duration = max(b.sync.Duration, min(syncPauseFactor*lasted, maxFirstSyncPause))
		return b.sync.Step()
	case errors.Is(err, errClosed):
		*b = newBackoff()
	case lasted > 0 && lasted < maxBackoff: // The socket hung up. With a slow runtime, the failure takes longer.
		return b.hangUp.Step()
	}
	return b.plain.Step()
}

// sleep waits for the pause, and reports whether all of it passed before ctx ended.
func sleep(ctx context.Context, pause time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(pause):
		return true
	}
}
