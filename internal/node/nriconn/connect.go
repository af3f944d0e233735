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
	// Between connections the runtime creates containers without the plugin, so it dials again within a second.
	minBackoff, maxBackoff = 25 * time.Millisecond, time.Second
	// Each connection costs the API server a list, so a socket that keeps hanging up is tried less often.
	maxHangUpPause = time.Minute

	// The runtime creates no container during Synchronize. If that keeps failing, as with
	// very large environments, steady retries would stall the node for good. The first pause is a
	// multiple of the stall, and each further one is twice the last.
	syncPauseFactor                 = 5
	maxFirstSyncPause, maxSyncPause = 15 * time.Second, 5 * time.Minute
)

var errNotSynchronized = errors.New("not synchronized with the runtime")

// A Client is the plugin's end of NRI. Set its fields before the first call of a method.
type Client struct {
	Socket, Index string // not used by a launched plugin
	KubeletDir    string
	API           StopFinder // nil without the Pod view
	Plugin        Plugin
	Log           *zap.Logger
	Metrics       Metrics

	runtime   atomic.Pointer[compat.Runtime]
	readiness atomic.Pointer[func() error]
}

// Metrics are what a [Client] reports of itself.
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

func (c *Client) setUnready(why error) { c.readiness.Store(new(func() error { return why })) }

// Run serves one connection after another until ctx ends.
func (c *Client) Run(ctx context.Context) {
	pauses := newBackoff()
	for lastFailure := ""; ; {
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
		// An outage gets one line, not one a second.
		if errors.Is(err, errClosed) || errors.Is(err, errSyncFailed) || err.Error() != lastFailure {
			c.Log.Warn("not connected to the runtime; retrying", zap.Error(err), zap.Stringer("pause", pause.Round(time.Millisecond)))
		}
		lastFailure = err.Error()
		c.pause(ctx, pause, started)
	}
}

// connect serves one connection, and says how long it lasted, which is 0 if there was none, and why it
// ended. It dials before it lists the node's Pods, so that a node without NRI asks nothing of the API server.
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

// awaitKubeletDir stays unregistered while the kubelet's directory is wrong. Registered, the plugin
// would refuse containers that another instance can serve. The pods that the check knows of may end,
// so it returns after a long time in any case.
func (c *Client) awaitKubeletDir(ctx context.Context, wrong *wrongDirError) {
	c.setUnready(wrong) // and not its check, which passes before there is a connection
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

// after returns the pause after a connection that lasted so long, and ended with err.
func (b *backoff) after(err error, lasted time.Duration) time.Duration {
	switch {
	case errors.Is(err, errSyncFailed):
		b.sync.Duration = max(b.sync.Duration, min(syncPauseFactor*lasted, maxFirstSyncPause))
		return b.sync.Step()
	case errors.Is(err, errClosed):
		*b = newBackoff()
	case lasted > 0 && lasted < maxBackoff: // A runtime that is only slow fails later than that.
		return b.hangUp.Step()
	}
	return b.plain.Step()
}

// sleep reports whether the time passed before ctx ended.
func sleep(ctx context.Context, pause time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(pause):
		return true
	}
}
