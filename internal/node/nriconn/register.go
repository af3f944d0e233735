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

// containerd's StopContainer holds NRI's BlockPluginSync, a read lock, until the container has ended:
// https://github.com/containerd/containerd/blob/v2.4.3/internal/cri/server/container_stop.go
// A registration takes the write lock, and while it waits for that, CreateContainer and RunPodSandbox
// wait too. It cannot be called off, so the plugin lists the node's Pods first, and waits unregistered.
//
// The runtime creates the NRI socket when it starts, and has no stop under way then. So the plugin
// registers at once if the socket's mtime is new, which the node's root can also ask for with touch.
const (
	// A restart of the runtime fails each StopContainer. The kubelet calls it again after backOffPeriod,
	// 10 s, which newRuntimeAge stays under: https://github.com/kubernetes/kubernetes/blob/v1.37.2/pkg/kubelet/kubelet.go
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

	// listTimeout is well inside NRI's DefaultPluginRegistrationTimeout, which is 5 s from the dial.
	listTimeout                = 2 * time.Second
	minListPause, maxListPause = time.Second, 10 * time.Second
)

// A StopFinder lists the node's Pods that are ending, as [podview.Client.FindStops] does.
type StopFinder interface {
	FindStops(ctx context.Context, uptime time.Duration) ([]podview.Stop, error)
}

// A listResult is what one list of the node's Pods says about registering.
type listResult struct {
	stop *podview.Stop // of those that count, the one with the most grace left; nil if there is none, or the list failed
	err  error
}

// mustWait reports whether to stay unregistered. waited is how long the plugin has done so already,
// and unanswered how long ago a list last succeeded in that time.
func (s listResult) mustWait(waited, unanswered time.Duration) bool {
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
func (c *Client) findStops(ctx context.Context, started time.Time, history stopHistory) listResult {
	uptime := time.Since(started).Abs() // A clock that has been set back does not make the runtime new.
	if c.API == nil || uptime < newRuntimeAge {
		return listResult{}
	}
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	stops, err := c.API.FindStops(ctx, uptime)
	return listResult{history.longest(stops), err}
}

// awaitStops returns the last list's result when it is time to register, or ctx has ended.
func (c *Client) awaitStops(ctx context.Context, started time.Time, listed listResult) listResult {
	if listed.stop != nil {
		c.Log.Info("waiting to register", zap.String("stopping", listed.stop.Pod), zap.Stringer("graceLeft", listed.stop.Left))
	} else {
		c.Log.Info("waiting to register", zap.Error(listed.err))
	}
	began, answered, history := time.Now(), time.Now(), stopHistory{}
	c.Metrics.Waiting.Set(1)
	defer func() {
		c.Metrics.Waiting.Set(0)
		c.Log.Info("done waiting", zap.Stringer("waited", time.Since(began).Round(time.Second)))
	}()
	pauses := wait.Backoff{Duration: minListPause / 2, Cap: maxListPause / 2, Factor: 1.5, Jitter: 1, Steps: math.MaxInt}
	for listed.mustWait(time.Since(began), time.Since(answered)) {
		c.setUnready(c.whyWaiting(listed))
		if !c.pause(ctx, max(pauses.Step(), podview.RetryAfter(listed.err)), started) {
			return listResult{}
		}
		if listed = c.findStops(ctx, started, history); listed.err == nil {
			answered = time.Now()
		}
	}
	return listed
}

func (c *Client) whyWaiting(listed listResult) error {
	if listed.err != nil {
		return fmt.Errorf("waiting to register until the node's pods can be listed: %w", listed.err)
	}
	return fmt.Errorf("waiting to register, which would hold up every new container on the node while pod %s ends, for up to %v; "+
		"if that pod is still in a preStop hook, it is safe to register now: run touch -c %s on the node", listed.stop.Pod, listed.stop.Left, c.Socket)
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
		if !time.Now().Before(end) {
			return true
		}
		if !sleep(ctx, min(time.Until(end), socketPoll)) {
			break
		}
	}
	return false
}
