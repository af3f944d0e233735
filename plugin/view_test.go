package plugin_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/containerd/nri/pkg/api"

	"github.com/nri-envfile/nri-envfile/internal/node/podview/apitest"
)

// putPod stores a Pod with the init container writer, the ephemeral container debug, and app with the further fields.
func putPod(server *apitest.Server, name, appFields string) {
	server.Put(name, fmt.Sprintf(`{"metadata": {"uid": %q}, "spec": {"initContainers": [{"name": "writer"}], "ephemeralContainers": [{"name": "debug"}],
		"containers": [{"name": "app", "command": ["/app"] %s}, {"name": "agent"}]}}`, name, appFields))
}

// withPodKey returns a container of the pod a, which has the pod-wide annotation.
func (n *node) withPodKey(container string) *api.CreateContainerRequest {
	r := n.pod("a", "", "A=1")
	r.Pod.Annotations["envfile.nri"], r.Container.Name, r.Container.Id = "v/a", container, "a-"+container
	return r
}

func awaitEvent(t *testing.T, server *apitest.Server, want string) {
	t.Helper()
	until(t, func() error { return has(fmt.Sprint(server.Events()), want) })
	if all := fmt.Sprint(server.Events()); strings.Contains(all, canary) {
		t.Errorf("a value is in an event: %s", all)
	}
}

func TestWhatAPodCostsTheAPIServer(t *testing.T) {
	n, server := newNode(t), apitest.New(t)
	p := n.plugin(withView(server))
	putPod(server, "a", "")
	plain, app := n.pod("plain", "", ""), n.withPodKey("app")
	for _, r := range []*api.CreateContainerRequest{plain, app} {
		must(t, n.RunPodSandbox(t.Context(), &api.RunPodSandboxRequest{Pod: r.Pod}))
	}
	until(t, func() error { return has(fmt.Sprint(server.Requests("get")), "1") }) // before any container needs the Pod
	n.expect(plain, "[] [/app]")
	n.expect(n.withPodKey("writer"), "[] [/app]")
	for range 20 {
		n.expect(app, "[A=1] [/app] marked")
	}
	p.awaitMetric(`events_total{result="sent"}`, 6)
	if got := fmt.Sprint(server.Requests("list"), server.Requests("get"), server.Requests("create")); got != "1 1 6" {
		t.Errorf("lists, gets and events: %s; want the list before registering, the Pod, and events for the first six starts", got)
	}

	must(t, n.RemovePodSandbox(t.Context(), &api.RemovePodSandboxRequest{Pod: app.Pod}))
	for range 5 {
		p.await("/podz", "200 ")
	}
	if server.Requests("list") != 2 {
		t.Errorf("%d lists after five checks", server.Requests("list"))
	}
}

func TestEvents(t *testing.T) {
	n, server := newNode(t), apitest.New(t)
	n.run(n.pod("missed", "v/a", ""), api.ContainerState_CONTAINER_RUNNING)
	n.plugin(withView(server))
	awaitEvent(t, server, "{Warning EnvMissed Container app runs without its variables")

	putPod(server, "stale", `, "env": [{"name": "HOST", "value": "old"}, {"name": "URL", "value": "pg://$(HOST)"}]`)
	stale := n.pod("stale", long("precedence: file"), "HOST="+canary)
	stale.Container.Env = []string{"HOST=old", "URL=pg://old"}
	must(t, n.RunPodSandbox(t.Context(), &api.RunPodSandboxRequest{Pod: stale.Pod}))
	until(t, func() error {
		n.expect(stale, "[URL=pg://old HOST="+canary+"] [/app] marked")
		return has(fmt.Sprint(server.Events()), "EnvStaleReference")
	})
	awaitEvent(t, server, "{Normal EnvInjected Container app got 1 variable from v/a: HOST; overridden: HOST; last changed at 20")
	awaitEvent(t, server, "{Warning EnvStaleReference Container app has an old value for $(HOST) in URL, because the kubelet expanded it before a file replaced the variable; ")
}

func TestAnOutageHoldsUpOnlyWhatNeedsThePod(t *testing.T) {
	for says, outage := range map[string]func(*apitest.Server){
		"does not answer":              (*apitest.Server).Close,
		"has not sent it within 100ms": func(s *apitest.Server) { s.Stall(true) },
		"403 Forbidden":                func(s *apitest.Server) { s.Refuse(http.StatusForbidden) },
	} {
		t.Run(says, func(t *testing.T) {
			n, server := newNode(t), apitest.New(t)
			server.PutStopping("unseen", time.Hour)
			outage(server)
			p := n.plugin(withView(server))
			p.awaitLog("registering without a list of the node's pods")
			released := guard(n.pod("released", long("expand: true"), "A=1"), ownGuard)
			released.Container.Env = []string{"A=0"}
			must(t, n.RunPodSandbox(t.Context(), &api.RunPodSandboxRequest{Pod: released.Pod}))
			n.expect(released, "[A=1] [/app] marked")
			n.expect(n.pod("default", "v/a", "A=1"), "[A=1] [/app] marked")
			n.expect(n.withPodKey("app"), says)
			shadowed := n.pod("shadowed", "v/a", "A=1")
			shadowed.Container.Env = []string{"A=0"}
			n.expect(shadowed, "; or set precedence: file")
			p.await("/podz", "503 the API server ")
			p.await("/readyz", "200 ")
		})
	}
}

func TestACopiedGuard(t *testing.T) {
	n, server := newNode(t), apitest.New(t)
	putPod(server, "a", "")
	n.plugin(withView(server))
	const refused = "the container has the guard mount, but the pod lacks this annotation"
	for _, c := range []struct{ annotation, container, volume, want string }{
		{"v/a", "agent", "downward-api/nri-envfile-guard", "[] [/app]"},
		{"v/a", "writer", "csi/nri-envfile-guard/mount", "[] [/app]"},
		{"v/a", "agent", "downward-api/nri-envfile-guard-2", "[] [/app]"},
		{"v/a", "agent", "empty-dir/nri-envfile-guard", refused},
		{"v/a", "agent", "downward-api/nri-envfile-guards", refused},
		{"v/a", "debug", "downward-api/nri-envfile-guard", refused},
		{"none", "agent", "downward-api/nri-envfile-guard", refused},
		{"", "agent", "downward-api/nri-envfile-guard", refused},
	} {
		r := guard(n.pod("a", c.annotation, "A=1"), c.volume)
		r.Container.Name = c.container
		n.expect(r, c.want)
	}
}

func TestAHandWrittenGuardThatAWebhookCopied(t *testing.T) {
	n, server := newNode(t), apitest.New(t)
	server.Put("a", `{"metadata": {"uid": "a", "managedFields": [{"fieldsV1": {"f:spec": {
			"f:initContainers": {"k:{\"name\":\"writer\"}": {"f:name": {}}}, "f:containers": {"k:{\"name\":\"app\"}": {"f:name": {}}}}}}]},
		"spec": {"initContainers": [{"name": "writer"}, {"name": "vault-agent-init"}], "containers": [{"name": "app"}, {"name": "vault-agent"}]}}`)
	n.plugin(withView(server))
	for container, want := range map[string]string{"vault-agent-init": "[] [/app]", "vault-agent": "[] [/app]", "writer": "the pod lacks this annotation"} {
		r := guard(n.pod("a", "v/a", "A=1"), ownGuard)
		r.Container.Name = container
		n.expect(r, want)
	}
}

func TestMissedUnderThePodsKey(t *testing.T) {
	n, server := newNode(t), apitest.New(t)
	putPod(server, "a", "")
	for _, container := range []string{"app", "writer", "debug"} {
		n.run(n.withPodKey(container), api.ContainerState_CONTAINER_RUNNING)
	}
	server.Refuse(http.StatusServiceUnavailable)
	p := n.plugin(withView(server))
	p.awaitLog("cannot read the node's pods")
	server.Refuse(0)
	p.awaitMetric("missed_containers", 1)
	p.awaitLog("its variables map[container:app ")
}
