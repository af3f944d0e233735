package runtime_test

import (
	"fmt"
	"io"
	"net"
	"testing"

	"github.com/nri-envfile/nri-envfile/test/internal/node"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

// relay passes the plugin's next connection on to the runtime, but only the given number of bytes of the replies.
// The channel is closed when the connection closes.
func (r rig) relay(t *testing.T, listener net.Listener, bytes int64) (cut func(), closed <-chan struct{}) {
	t.Helper()
	plugin, err := listener.Accept()
	must(t, err)
	runtime, err := net.Dial("unix", r.NRISocket)
	must(t, err)
	done := make(chan struct{})
	cut = func() { plugin.Close(); runtime.Close() }
	go func() { _, _ = io.Copy(runtime, plugin); cut() }()
	go func() { _, _ = io.CopyN(plugin, runtime, bytes); cut(); close(done) }()
	return cut, done
}

// Each round drops two connections: one during the handshake, a byte later than in the round before, and one after
// the handshake.
func TestReconnects(t *testing.T) {
	t.Parallel()
	const rounds = 200
	r := newRig(t)
	listener, err := net.Listen("unix", r.Path("relay.sock"))
	must(t, err)
	defer listener.Close()
	plugin := r.launch(t, node.ReadAnyFile, "--nri-socket", r.Path("relay.sock"))
	b := r.bystander(t)

	connect := func() (cut func()) {
		must(t, plugin.AwaitMetric("nri_envfile_connected", 0))
		cut, _ = r.relay(t, listener, 1<<40)
		must(t, plugin.AwaitReady())
		return cut
	}
	usage := func() (goroutines, descriptors float64) {
		goroutines, err := plugin.Metric("go_goroutines")
		must(t, err)
		descriptors, err = plugin.Metric("process_open_fds")
		must(t, err)
		return goroutines, descriptors
	}
	cut := connect()
	goroutines, descriptors := usage()
	for round := range int64(rounds) {
		cut()
		_, closed := r.relay(t, listener, round)
		<-closed
		if round%50 == 0 {
			expectNoStart(t, b.pod)
		}
		cut = connect()
	}
	defer cut()
	must(t, tools.Until(func() error {
		g, d := usage()
		if g > goroutines || d > descriptors {
			return fmt.Errorf("goroutines went from %v to %v, and descriptors from %v to %v", goroutines, g, descriptors, d)
		}
		t.Logf("after %d reconnects: goroutines %v to %v, descriptors %v to %v", 2*rounds, goroutines, g, descriptors, d)
		return nil
	}))
	b.expectServed(t)
}
