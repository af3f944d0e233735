package nriconn

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"

	"github.com/nri-envfile/nri-envfile/internal/node/kubeletdir"
	"github.com/nri-envfile/nri-envfile/internal/node/podview"
	"github.com/nri-envfile/nri-envfile/internal/node/podview/apitest"
)

func TestFailedSynchronizationsBackOffToMinutes(t *testing.T) {
	b := newBackoff()
	var pauses []time.Duration
	for range 8 {
		pauses = append(pauses, b.after(errSyncFailed, 2*time.Second))
		if other := b.after(errNoConfigure, time.Second); other > maxBackoff {
			t.Errorf("a pause of %v after a failure that stalls nothing", other)
		}
	}
	if got, want := fmt.Sprint(pauses), "[10s 20s 40s 1m20s 2m40s 5m0s 5m0s 5m0s]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if closed, failed := b.after(errClosed, time.Hour), b.after(errSyncFailed, time.Second); closed > minBackoff || failed != 5*time.Second {
		t.Errorf("after a success: %v, and then %v", closed, failed)
	}
}

func TestOnlyQuickHangUpsBackOffBeyondASecond(t *testing.T) {
	for lasted, want := range map[time.Duration]time.Duration{0: maxBackoff, time.Millisecond: maxHangUpPause, 5 * time.Second: maxBackoff} {
		b := newBackoff()
		for range 15 {
			b.after(errNoConfigure, lasted)
		}
		if got := b.after(errNoConfigure, lasted); got < want/2 || got > want {
			t.Errorf("after connections of %v: a pause of %v, want up to %v", lasted, got, want)
		}
	}
}

// stopsFunc is an API server whose node has the stops that the function returns.
type stopsFunc func() []podview.Stop

func (f stopsFunc) FindStops(context.Context, time.Duration) ([]podview.Stop, error) { return f(), nil }

// hangingUp returns a client of a socket that accepts and hangs up.
func hangingUp(t *testing.T) *Client {
	t.Helper()
	dir, err := os.MkdirTemp("", "") //nolint:usetesting // The path of t.TempDir can be too long for a socket.
	if err != nil {
		t.Fatal(err)
	}
	c := &Client{Socket: dir + "/nri.sock", Index: "90", Log: zap.NewNop()}
	listener, err := net.Listen("unix", c.Socket)
	if err := errors.Join(err, os.Chtimes(c.Socket, time.Time{}, time.Now().Add(-time.Hour))); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close(); os.RemoveAll(dir) })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			conn.Close()
		}
	}()
	return c
}

// Doubling pauses outgrow maxBackoff within ten connections. A slow machine only gets there sooner.
func TestASocketThatHangsUpCostsFewLists(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	c, lists, last := hangingUp(t), 0, time.Now()
	c.API = stopsFunc(func() []podview.Stop {
		if lists++; lists > 12 || time.Since(last) > maxBackoff*3/2 {
			cancel()
		}
		last = time.Now()
		return nil
	})
	if c.Run(ctx); lists > 12 {
		t.Error("the pauses between lists do not grow")
	}
}

func TestANewRuntimeCostsNoListAndNoWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, started := &Client{API: stopsFunc(func() []podview.Stop { return []podview.Stop{{Left: time.Hour}} })}, time.Now()
		for _, waits := range []bool{false, true} {
			if got := c.findStops(t.Context(), started, stopHistory{}).mustWait(0, 0); got != waits {
				t.Errorf("%v after the runtime's start, the plugin waits: %t", time.Since(started), got)
			}
			time.Sleep(newRuntimeAge)
		}
	})
}

func TestAPauseEndsWithANewSocket(t *testing.T) {
	c := hangingUp(t)
	started := c.socketTime()
	time.AfterFunc(socketPoll, func() { _ = os.Chtimes(c.Socket, time.Time{}, time.Now()) })
	if c.pause(t.Context(), time.Minute, started) || !c.pause(t.Context(), time.Millisecond, c.socketTime()) {
		t.Error("only the first pause should have ended early")
	}
}

func TestMustWait(t *testing.T) {
	server := apitest.New(t)
	server.Throttle("1")
	busy, down := podview.NewClient(apitest.Node, server.Kubeconfig).Check(t.Context()), errors.New("no answer")
	left := func(seconds time.Duration) listResult {
		return listResult{stop: &podview.Stop{Left: seconds * time.Second}}
	}
	for name, c := range map[string]struct {
		listed             listResult
		waited, unanswered time.Duration
		want               bool
	}{
		"no stop":                        {listResult{}, 0, 0, false},
		"a stop at its end":              {left(0), 0, 0, true},
		"a short stop":                   {left(30), 119 * time.Second, 0, true},
		"a short stop after two minutes": {left(30), 2 * time.Minute, 0, false},
		"a long stop after an hour":      {left(31), time.Hour, 0, true},
		"an outage":                      {listResult{err: down}, 0, 0, false},
		"an outage during a wait":        {listResult{err: down}, time.Hour, 29 * time.Second, true},
		"a long outage during a wait":    {listResult{err: down}, time.Hour, 30 * time.Second, false},
		"a busy API server":              {listResult{err: busy}, 0, 0, true},
		"one that stays busy":            {listResult{err: busy}, 30 * time.Second, 30 * time.Second, false},
	} {
		if got := c.listed.mustWait(c.waited, c.unanswered); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

// Each case is the stops that the node has at any time, and the time after which the plugin registers.
// That time is exact if the stops are seen every 5 s. The client's own pauses between lists are random.
func TestRegisteringUnderChurn(t *testing.T) {
	const never = time.Hour / 2
	// churn is a pod that has just begun to terminate, and the pod before it.
	churn := func(grace, oldest time.Duration) []podview.Stop {
		return []podview.Stop{{Left: grace, Template: 1}, {Left: grace - oldest, Elapsed: oldest, Template: 1}}
	}
	beside := func(from, grace time.Duration, template uint64) func(time.Duration) []podview.Stop {
		return func(at time.Duration) []podview.Stop {
			if at < from || at > from+grace {
				return churn(time.Minute, 5*time.Second)
			}
			return append(churn(time.Minute, 5*time.Second), podview.Stop{Left: grace - (at - from), Elapsed: at - from, Template: template})
		}
	}
	for name, c := range map[string]struct {
		stops func(at time.Duration) []podview.Stop
		want  time.Duration
	}{
		"pods that end quickly":           {func(time.Duration) []podview.Stop { return churn(time.Minute, 5*time.Second) }, time.Minute},
		"pods that use their grace":       {func(time.Duration) []podview.Stop { return churn(time.Minute, 55*time.Second) }, never},
		"quick pods with an hour's grace": {func(time.Duration) []podview.Stop { return churn(time.Hour, 5*time.Second) }, never},
		"an hour's stop begins":           {beside(time.Minute, time.Hour, 2), never},
		"one of the same template begins": {beside(time.Minute, time.Hour, 1), never},
		"one of them is slow once":        {beside(0, time.Minute, 1), 2 * time.Minute},
		"another pod is slow":             {beside(0, 200*time.Second, 2), 170 * time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			history, began := stopHistory{}, time.Now()
			for time.Since(began) < never && (listResult{stop: history.longest(c.stops(time.Since(began)))}).mustWait(time.Since(began), 0) {
				time.Sleep(5 * time.Second)
			}
			if got := time.Since(began); got != c.want {
				t.Errorf("%s: with a list every 5 s, registered after %v, want %v", name, got, c.want)
			}
		})
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), never)
			defer cancel()
			began := time.Now()
			client := &Client{
				API: stopsFunc(func() []podview.Stop { return c.stops(time.Since(began)) }),
				Log: zap.NewNop(), Metrics: Metrics{Waiting: prometheus.NewGauge(prometheus.GaugeOpts{})},
			}
			client.awaitStops(ctx, client.socketTime(), client.findStops(ctx, client.socketTime(), stopHistory{}))
			if got := time.Since(began); got < c.want-maxListPause || got > c.want+2*maxListPause {
				t.Errorf("%s: registered after %v, want %v", name, got, c.want)
			}
		})
	}
}

func TestNotReadyBeforeAConnectionThoughTheKubeletsDirectoryHasAppeared(t *testing.T) {
	c := &Client{Log: zap.NewNop()}
	dir := t.TempDir()
	if err := os.Mkdir(dir+"/pods", 0o700); err != nil {
		t.Fatal(err)
	}
	if c.awaitKubeletDir(t.Context(), &wrongDirError{&kubeletdir.Check{Dir: dir}}); c.Ready() == nil {
		t.Error("it is ready")
	}
}
