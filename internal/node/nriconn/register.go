package nriconn

import (
	"context"
	"fmt"
	"math"
	"os"
	"time"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/nri-envfile/nri-envfile/internal/node/podview"
)

// containerd lets a plugin register only while no container is being stopped, and creates nothing on
// the node while one waits to. That wait cannot be called off, so the plugin lists the node's Pods
// first, and does its waiting unregistered.
//
// The time of the NRI socket tells when the runtime started. A new runtime has no stop under way, so
// the plugin registers with it at once. The node's root can ask for the same by touching the socket.
const (
	// newRuntimeAge is less than the kubelet takes to repeat the stops that a restart has failed.
	newRuntimeAge = 3 * time.Second
	socketPoll    = 100 * time.Millisecond

	// After acceptStallAfter the plugin accepts a stall of acceptedStall, so that it also registers on
	// a node where some pod is always ending.
	acceptStallAfter, acceptedStall = 2 * time.Minute, 30 * time.Second
	// Under churn some pod always has most of its grace left. So a stop does not count at all once
	// the pods of its template have ended within acceptedStall for quickFor. In case it is unlike
	// them, that holds only if it has at most maxTrustedGrace left.
	quickFor, maxTrustedGrace = time.Minute, 5 * time.Minute
	// maxAPIWait is how long it waits for an API server that is busy, or fails in the middle of a wait.
	maxAPIWait = 30 * time.Second

	// listTimeout is well inside the 5 s that the runtime gives a new connection to register.
	listTimeout                = 2 * time.Second
	minListPause, maxListPause = time.Second, 10 * time.Second
)

// A sighting is the result of one list of the node's Pods.
type sighting struct {
	stop *podview.Stop // of those that count, the one with the most grace left; nil if there is none, or the list failed
	err  error
}

// mustWait reports whether to stay unregistered. waited is how long the plugin has done so already,
// and unanswered how long ago a list last succeeded in that time.
func (s sighting) mustWait(waited, unanswered time.Duration) bool {
	if s.err != nil {
		return (waited > 0 || podview.RetryAfter(s.err) > 0) && unanswered < maxAPIWait
	}
	return s.stop != nil && (waited < acceptStallAfter || s.stop.Left > acceptedStall)
}

// A stopHistory holds, for each [podview.Stop.Template], since when its stops have been seen and all
// have been quick. A single stop cannot be quick for quickFor, so earlier ones have then ended.
type stopHistory map[uint64]time.Time

// longest records the stops, and returns the one with the most grace left of those that count.
func (h stopHistory) longest(stops []podview.Stop) (longest *podview.Stop) {
	for _, stop := range stops {
		if _, known := h[stop.Template]; !known || stop.Elapsed > acceptedStall {
			h[stop.Template] = time.Now()
		}
	}
	for _, stop := range stops {
		isQuick := time.Since(h[stop.Template]) >= quickFor && stop.Left <= maxTrustedGrace
		if !isQuick && (longest == nil || stop.Left > longest.Left) {
			longest = &stop
		}
	}
	return longest
}

// findStops sends no request without the Pod view, or if the runtime is new.
func (c *Client) findStops(ctx context.Context, started time.Time, history stopHistory) sighting {
	uptime := time.Since(started).Abs() // A clock that has been set back does not make the runtime new.
	if c.API == nil || uptime < newRuntimeAge {
		return sighting{}
	}
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	stops, err := c.API.FindStops(ctx, uptime)
	return sighting{history.longest(stops), err}
}

// awaitStops returns its last sighting when it is time to register, or ctx has ended.
func (c *Client) awaitStops(ctx context.Context, started time.Time, seen sighting) sighting {
	if seen.stop != nil {
		c.Log.Info("waiting to register", zap.String("stopping", seen.stop.Pod), zap.Stringer("graceLeft", seen.stop.Left))
	} else {
		c.Log.Info("waiting to register", zap.Error(seen.err))
	}
	began, answered, history := time.Now(), time.Now(), stopHistory{}
	c.Metrics.Waiting.Set(1)
	defer func() {
		c.Metrics.Waiting.Set(0)
		c.Log.Info("done waiting", zap.Stringer("waited", time.Since(began).Round(time.Second)))
	}()
	pauses := wait.Backoff{Duration: minListPause / 2, Cap: maxListPause / 2, Factor: 1.5, Jitter: 1, Steps: math.MaxInt}
	for seen.mustWait(time.Since(began), time.Since(answered)) {
		c.setUnready(c.whyWaiting(seen))
		if !c.pause(ctx, max(pauses.Step(), podview.RetryAfter(seen.err)), started) {
			return sighting{}
		}
		if seen = c.findStops(ctx, started, history); seen.err == nil {
			answered = time.Now()
		}
	}
	return seen
}

func (c *Client) whyWaiting(seen sighting) error {
	if seen.err != nil {
		return fmt.Errorf("waiting to register until the node's pods can be listed: %w", seen.err)
	}
	return fmt.Errorf("waiting to register, which would hold up every new container on the node while pod %s ends, for up to %v; "+
		"if that pod is still in a preStop hook, it is safe to register now: run touch -c %s on the node", seen.stop.Pod, seen.stop.Left, c.Socket)
}

// socketTime returns when the NRI socket was made or last touched, or zero if there is none.
func (c *Client) socketTime() time.Time {
	info, err := os.Stat(c.Socket)
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}

// pause reports whether the whole time has passed. It ends early with ctx, and when the socket's time
// is no longer started.
func (c *Client) pause(ctx context.Context, length time.Duration, started time.Time) bool {
	for end := time.Now().Add(length); c.socketTime().Equal(started); {
		if time.Now().After(end) {
			return true
		}
		if !sleep(ctx, min(time.Until(end), socketPoll)) {
			break
		}
	}
	return false
}
