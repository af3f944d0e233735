package plugin_test

import (
	"os"
	"testing"
	"time"

	"github.com/nri-envfile/nri-envfile/internal/node/podview/apitest"
)

func TestRegistrationWaitsForAPodToEnd(t *testing.T) {
	n, server := newNode(t), apitest.New(t)
	n.plugin(withView(server))
	server.PutStopping("slow", time.Hour)
	p := n.launch(withView(server))
	p.await("/readyz", "503 waiting to register", "default/slow")
	p.awaitLog("waiting to register map[graceLeft:")
	p.awaitMetric("registration_waiting", 1)
	p.await("/healthz", "200 ")
	n.expect(n.pod("meanwhile", "v/a", "A=1"), "[A=1] [/app] marked")
	p.awaitMetric("connections_total", 0)

	server.Delete("slow")
	p.await("/readyz", "200 ")
	p.awaitMetric("registration_waiting", 0)
}

func TestRegistrationWaitsForABusyAPIServer(t *testing.T) {
	n, server := newNode(t), apitest.New(t)
	server.PutStopping("slow", time.Hour)
	server.Throttle("3")
	began := time.Now()
	p := n.launch(withView(server))
	p.await("/readyz", "503 waiting to register", "429 Too Many Requests")
	server.Refuse(0)
	p.await("/readyz", "503 waiting to register", "default/slow")
	if took := time.Since(began); took < 3*time.Second {
		t.Errorf("the second list came within %v", took)
	}
	p.awaitMetric("connections_total", 0)
}

func TestTouchingTheSocketEndsTheWait(t *testing.T) {
	n, server := newNode(t), apitest.New(t)
	server.PutStopping("slow", time.Hour)
	p := n.launch(withView(server))
	p.await("/readyz", "503 waiting to register", "touch -c "+n.dir+"/nri.sock")
	must(t, os.Chtimes(n.dir+"/nri.sock", time.Time{}, time.Now()))
	p.await("/readyz", "200 ")
}

func TestARestartOfTheRuntimeEndsTheWait(t *testing.T) {
	n, server := newNode(t), apitest.New(t)
	server.PutStopping("slow", time.Hour)
	p := n.launch(withView(server))
	p.awaitLog("waiting to register")
	n.Stop()
	must(t, n.Start())
	p.await("/readyz", "200 ")
}
