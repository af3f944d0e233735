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
// A registration takes the write lock. While it waits for that lock, CreateContainer and RunPodSandbox wait
// too, and the registration cannot be cancelled. So the plugin first lists the node's Pods, and stays
// unregistered while a container may be stopping.
//
// The runtime creates the NRI socket when it starts, and is not stopping any container at that time. So the
// plugin registers at once if the socket's mtime is recent. An administrator can force this by running touch on
// the socket.
const (
	// newRuntimeAge is how long the socket's mtime counts as recent. A restart of the runtime fails each
	// StopContainer, and the kubelet repeats the call after its backOffPeriod of 10 s. newRuntimeAge must be
	// shorter than that period:
	// https://github.com/kubernetes/kubernetes/blob/v1.37.2/pkg/kubelet/kubelet.go
	newRuntimeAge = 3 * time.Second
	socketPoll    = 100 * time.Millisecond

	// Once the plugin has waited for acceptStallAfter, it accepts stalling the node for up to acceptedStall.
	// Otherwise it would never register on a node where some pod is always terminating.
	acceptStallAfter = 2 * time.Minute
	acceptedStall    = 30 * time.Second

	// On a node with much pod churn, some pod always has most of its grace period left. If similar pods (those
	// with the same template) have stopped within acceptedStall throughout quickFor, the plugin assumes that
	// this pod will too, and does not wait for it. The assumption may be wrong, so it applies only to a pod
	// with at most maxTrustedGrace left.
	quickFor        = time.Minute
	maxTrustedGrace = 5 * time.Minute

	// maxAPIWait is how long the plugin waits for an API server that is busy, or that starts to fail while the
	// plugin is waiting to register.
	maxAPIWait = 30 * time.Second

	// listTimeout is much shorter than NRI's DefaultPluginRegistrationTimeout, which is 5 s from the dial.
	listTimeout  = 2 * time.Second
	minListPause = time.Second
	maxListPause = 10 * time.Second
)

// A StopFinder lists the node's Pods that are terminating, as [podview.Client.FindStops] does.
type StopFinder interface {
	FindStops(ctx context.Context, uptime time.Duration) ([]podview.Stop, error)
}

// A listResult is what one list of the node's Pods says about registering.
type listResult struct {
	stop *podview.Stop // the result of [stopHistory.longest]; nil if there is nothing to wait for, or the list failed
	err  error
}

// mustWait reports whether the plugin must stay unregistered. waited is how long it has already waited.
// unanswered is the time since the last successful list, or since the wait began if none has succeeded.
func (s listResult) mustWait(waited, unanswered time.Duration) bool {
	if s.err != nil {
		isBusy := podview.RetryAfter(s.err) > 0
		return (waited > 0 || isBusy) && unanswered < maxAPIWait
	}
	if s.stop == nil {
		return false
	}
	return waited < acceptStallAfter || s.stop.Left > acceptedStall
}

// A stopHistory holds a time for each [podview.Stop.Template]: when a stop with that template was last seen to
// take longer than acceptedStall, or else when the template was first seen.
//
// quickFor is longer than acceptedStall. So if that time is quickFor ago, the stop that was seen then has
// finished.
type stopHistory map[uint64]time.Time

// longest records the stops, and returns the stop with the most grace period left. It ignores stops that are
// expected to be quick, and returns nil if no other remains.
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

// findStops lists the node's terminating pods. It sends no request if the plugin has no API server access, or
// if the runtime has just started. started is the socket's mtime.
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
	began := time.Now()
	answered := began
	history := stopHistory{}
	c.Metrics.Waiting.Set(1)
	defer func() {
		c.Metrics.Waiting.Set(0)
		c.Log.Info("done waiting", zap.Stringer("waited", time.Since(began).Round(time.Second)))
	}()
	pauses := wait.Backoff{Duration: minListPause / 2, Cap: maxListPause / 2, Factor: 1.5, Jitter: 1, Steps: math.MaxInt}
	for listed.mustWait(time.Since(began), time.Since(answered)) {
		c.setUnready(c.whyWaiting(listed))
		pause := max(pauses.Step(), podview.RetryAfter(listed.err))
		if !c.pause(ctx, pause, started) {
			return listResult{}
		}
		listed = c.findStops(ctx, started, history)
		if listed.err == nil {
			answered = time.Now()
		}
	}
	return listed
}

func (c *Client) whyWaiting(listed listResult) error {
	if listed.err != nil {
		return fmt.Errorf("waiting to register until the node's pods can be listed: %w", listed.err)
	}
	return fmt.Errorf("waiting to register, because registering would block every new container on the node "+
		"while pod %s is terminating, for up to %v; "+
		"if that pod is still in a preStop hook, it is safe to register now: run touch -c %s on the node",
		listed.stop.Pod, listed.stop.Left, c.Socket)
}

// socketTime returns when the NRI socket was made or last touched, or zero if there is none.
func (c *Client) socketTime() time.Time {
	info, err := os.Stat(c.Socket)
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}

// pause waits for length, and reports whether all of it passed. It returns early if ctx ends, or if the
// socket's mtime differs from started.
func (c *Client) pause(ctx context.Context, length time.Duration, started time.Time) bool {
	end := time.Now().Add(length)
	for c.socketTime().Equal(started) {
		if !time.Now().Before(end) {
			return true
		}
		if !sleep(ctx, min(time.Until(end), socketPoll)) {
			break
		}
	}
	return false
}
