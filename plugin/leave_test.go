package plugin_test

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/nri-envfile/nri-envfile/internal/node/gate"
	"github.com/nri-envfile/nri-envfile/internal/node/podview/apitest"
	"github.com/nri-envfile/nri-envfile/plugin"
)

// withGate starts a plugin that serves the gate and has API server access.
func (n *node) withGate(server *apitest.Server) *instance {
	n.t.Helper()
	must(n.t, os.MkdirAll(gate.Dir(n.dir), 0o700))
	return n.plugin(withView(server), func(c *plugin.Config) { c.Gate = true })
}

// publish writes the kubelet's record of a pod's CSI volume, and stores the Pod with its app container in the
// given state.
func (n *node) publish(server *apitest.Server, pod, driver, state string) {
	n.t.Helper()
	record := filepath.Join(n.dir, "pods", pod, "volumes/kubernetes.io~csi/guard/vol_data.json")
	must(n.t, errors.Join(os.MkdirAll(filepath.Dir(record), 0o700), os.WriteFile(record, fmt.Appendf(nil, `{"driverName": %q}`, driver), 0o600)))
	server.Put(pod, fmt.Sprintf(`{"metadata": {"uid": %q}, "spec": {"containers": [{"name": "app"}]},
		"status": {"containerStatuses": [{"name": "app", "state": {%q: {}}}]}}`, pod, state))
}

// expectLeft waits for the end of Run, which must not have come from its time limit.
func (p *instance) expectLeft() {
	p.t.Helper()
	p.awaitLog("stopped")
	if has(p.log(), "shutting down, although") == nil {
		p.t.Errorf("the plugin waited for as long as it may:\n%s", p.log())
	}
}

const servingOn = "serving until the pods that have passed the gate have their containers map[uids:[job]]"

func TestLeavingWaitsForAPodThatHasPassedTheGate(t *testing.T) {
	n, server := newNode(t), apitest.New(t)
	p := n.withGate(server)
	n.publish(server, "job", gate.Driver, "waiting")
	n.publish(server, "running", gate.Driver, "running")
	n.publish(server, "other-driver", "other", "waiting")
	until(t, func() error { _, err := gate.Probe(t.Context(), n.dir); return err })
	p.stop()
	p.awaitLog(servingOn)
	if status, err := gate.Probe(t.Context(), n.dir); err != nil || status.Ready {
		t.Errorf("the gate is %+v, %v; want it closed", status, err)
	}

	server.Refuse(http.StatusServiceUnavailable) // An outage is no sign that the pod has started.
	time.Sleep(1500 * time.Millisecond)
	n.expect(n.pod("job", "v/a", "A=1"), "[A=1] [/app] marked")
	server.Refuse(0)
	n.publish(server, "job", gate.Driver, "terminated")
	p.expectLeft()
}

func TestLeavingDoesNotWaitInVain(t *testing.T) {
	for name, prepare := range map[string]func(*node, *apitest.Server){
		"the pod has started": func(n *node, server *apitest.Server) { n.publish(server, "job", gate.Driver, "running") },
		"a successor serves":  func(n *node, server *apitest.Server) { n.withGate(server) },
		"the role is gone":    func(_ *node, server *apitest.Server) { server.Refuse(http.StatusUnauthorized) },
	} {
		t.Run(name, func(t *testing.T) {
			n, server := newNode(t), apitest.New(t)
			p := n.withGate(server)
			n.publish(server, "job", gate.Driver, "waiting")
			prepare(n, server)
			t.Cleanup(func() { os.RemoveAll(n.dir + "/pods/job") }) // The successor must leave too.
			p.stop()
			p.expectLeft()
		})
	}
}

func TestAPluginThatCannotServeLeavesAtOnce(t *testing.T) {
	n, server := newNode(t), apitest.New(t)
	p := n.launch(withView(server), func(c *plugin.Config) { c.Gate, c.Socket = true, n.dir+"/absent.sock" })
	n.publish(server, "job", gate.Driver, "waiting")
	p.stop()
	p.expectLeft()
}
