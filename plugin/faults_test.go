package plugin_test

import (
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/containerd/nri/pkg/api"

	"github.com/nri-envfile/nri-envfile/plugin"
)

func TestAPanicRefusesOneContainer(t *testing.T) {
	n := newNode(t)
	p := n.plugin()
	r := n.pod("a", "v/a", "A=1")
	for _, where := range []string{"reading", "injected"} { // in the worker, and in the hook itself
		p.onLog.Store(new(func(message string) {
			if message == where {
				panic(canary)
			}
		}))
		n.expect(r, "envfile: Internal: ")
	}
	p.onLog.Store(new(func(string) {}))
	n.expect(r, "[A=1] [/app] marked")
	p.awaitLog("recovered from a panic", "TestAPanicRefusesOneContainer")
	p.awaitMetric("connections_total", 1)
}

func TestHungReadersMakeThePluginUnhealthy(t *testing.T) {
	n := newNode(t)
	p := n.plugin()
	var reading atomic.Int32
	release := make(chan struct{})
	p.onLog.Store(new(func(message string) {
		if message == "reading" {
			reading.Add(1)
			<-release
		}
	}))
	for i := range 8 {
		p.await("/healthz", "200 ")
		r := n.pod(fmt.Sprint("hung-", i), "v/a", "A=1")
		until(t, func() error {
			_, err := n.try(r)
			return errors.Join(has(fmt.Sprint(err), "envfile: Timeout: "), has(fmt.Sprint(reading.Load()), fmt.Sprint(i+1)))
		})
	}
	next := n.pod("next", "v/a", "A=1")
	n.expect(next, "Timeout: reads for 8 other pods have not returned")
	writer := n.pod("writer", "v/a", "A=1")
	writer.Container.Name = "writer"
	n.expect(writer, "[] [/app]")
	p.await("/healthz", "503 all 8 readers are hung")
	p.await("/readyz", "503 all 8 readers are hung")
	p.awaitMetric("hung_reads", 8)

	close(release)
	p.await("/readyz", "200 ")
	n.expect(next, "[A=1] [/app] marked")
}

func TestACostlyPodGetsItsRefusalAgain(t *testing.T) {
	n := newNode(t)
	p := n.plugin()
	hog := n.pod("hog", "v/a, v/bad", "A=1")
	n.write("hog", "bad", "not a variable")
	p.onLog.Store(new(func(message string) { // a slow disk
		if message == "reading" {
			time.Sleep(100 * time.Millisecond)
		}
	}))
	var previous, last error
	until(t, func() error {
		previous = last
		_, last = n.try(hog)
		if strings.Contains(p.get("/metrics"), "repeated_refusals_total 0\n") {
			return errors.New("no refusal has been repeated")
		}
		return nil
	})
	if previous == nil || fmt.Sprint(last) != previous.Error() {
		t.Errorf("the refusal %q was repeated as %q", previous, last)
	}
	p.onLog.Store(new(func(string) {}))
	n.expect(n.pod("honest", "v/a", "A=1"), "[A=1] [/app] marked")
}

// containerd 2.4.3 has this version of the adaptation package, in which a plugin's FailRequest policy
// would make both calls fail.
func TestAHungPluginFailsNoStopAndNoRemoval(t *testing.T) {
	n := newNode(t)
	relay, err := net.Listen("unix", n.dir+"/relay.sock")
	must(t, err)
	defer relay.Close()
	p := n.launch(func(c *plugin.Config) { c.Socket = relay.Addr().String() })
	r := n.pod("plain", "", "")
	for _, call := range []func() error{
		func() error {
			_, err := n.StopContainer(t.Context(), &api.StopContainerRequest{Pod: r.Pod, Container: r.Container})
			return err
		},
		func() error {
			return n.RemoveContainer(t.Context(), &api.RemoveContainerRequest{Pod: r.Pod, Container: r.Container})
		},
	} {
		near, nearErr := relay.Accept()
		far, farErr := net.Dial("unix", n.dir+"/nri.sock")
		must(t, errors.Join(nearErr, farErr))
		go func() { _, _ = io.Copy(near, far); near.Close() }()
		go func() { _, _ = io.Copy(far, near) }()
		p.await("/readyz", "200 ")
		n.expect(r, "[] [/app]")
		must(t, far.SetWriteDeadline(time.Now())) // No reply gets through any more.
		must(t, call())
		p.awaitMetric("connected", 0)
	}
}
