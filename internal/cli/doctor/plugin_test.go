package doctor

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	registration "k8s.io/kubelet/pkg/apis/pluginregistration/v1"

	"github.com/nri-envfile/nri-envfile/internal/node/gate"
)

// pages serves each path with its status, and a count of missed containers. It returns its address.
func pages(t *testing.T, readyz, podz, missed int) string {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/metrics" {
			fmt.Fprintf(w, "# TYPE nri_envfile_missed_containers gauge\nnri_envfile_missed_containers %d\nother 7\n", missed)
			return
		}
		http.Error(w, "the cause", map[string]int{"/readyz": readyz, "/podz": podz}[r.URL.Path])
	}))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func pluginPod(flags ...string) fakePod {
	return fakePod{
		labels: map[string]string{chartLabel: chartName}, hostPath: "/kubelet/pods", state: running,
		args: append([]string{"/usr/bin/nri-envfile", "run", "--index", "90", "--deny-env=A"}, flags...),
	}
}

func TestPlugin(t *testing.T) {
	const ready = "ok ns/p is ready"
	for name, c := range map[string]struct {
		flags           []string
		plugin, podView string
	}{
		"healthy":          {[]string{"--node-name=n", "--listen", pages(t, 200, 200, 0)}, ready, "ok ns/p can read Pods"},
		"not ready":        {[]string{"--listen", pages(t, 503, 200, 0)}, "FAIL ns/p is not ready: the cause", "ok .*"},
		"a broken view":    {[]string{"--node-name=n", "--listen", pages(t, 200, 503, 0)}, ready, "FAIL ns/p: the cause"},
		"no view":          {[]string{"--listen", pages(t, 200, 503, 0)}, ready, "warn ns/p: the cause"},
		"an odd answer":    {[]string{"--listen", pages(t, 500, 200, 0)}, "warn unknown: .*", ""},
		"without a server": {nil, "warn unknown: ns/p serves no HTTP", ""},
	} {
		t.Run(name, func(t *testing.T) {
			report := examine(t, Options{}, map[string]fakePod{"p": pluginPod(c.flags...)})
			expect(t, report, "plugin", c.plugin)
			expect(t, report, "API server access", c.podView)
		})
	}
	expect(t, examine(t, Options{PluginAddress: pages(t, 200, 200, 0)}, nil), "plugin", "ok 127.0.0.1:.* is ready")
}

func TestPluginAddress(t *testing.T) {
	for _, c := range []struct{ listen, podIP, want string }{
		{":9090", "192.0.2.1", "192.0.2.1:9090"},
		{":9090", "2001:db8::1", "[2001:db8::1]:9090"},
		{":9090", "", "127.0.0.1:9090"},
		{"", "192.0.2.1", ""},
	} {
		if got := parsePlugin(container{args: []string{"run", "--listen=" + c.listen}, podIP: c.podIP}).address; got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestPaths(t *testing.T) {
	dir := shortDir(t)
	old, newest := pluginPod("--nri-socket", dir+"/old.sock"), pluginPod("--nri-socket", dir+"/new.sock", "--kubelet-dir", dir+"/new")
	newest.created = 1
	pods := map[string]fakePod{"a": old, "b": newest}
	expect(t, examine(t, Options{}, pods), "NRI", "FAIL .*/new.sock: .*")
	report := examine(t, Options{Given: Paths{NRISocket: dir + "/given.sock"}}, pods)
	expect(t, report, "NRI", "FAIL .*/given.sock: .*")
	expect(t, report, "kubelet directory", "FAIL .*/new/pods: .*")
}

func TestTenantWithTheChartsLabel(t *testing.T) {
	tenant := pluginPod("--nri-socket", shortDir(t)+"/tenant.sock", "--listen", pages(t, 200, 200, 0))
	tenant.hostPath = "/kubelet/pods/tenant/volumes/kubernetes.io~empty-dir/pods"
	report := examine(t, Options{}, map[string]fakePod{"tenant": tenant})
	expect(t, report, "plugin", "warn none runs .*")
	expect(t, report, "NRI", "FAIL .*/default.sock: .*")
}

func TestPluginSettlesThePodsKey(t *testing.T) {
	for address, want := range map[string]string{
		pages(t, 200, 200, 1): "",
		pages(t, 200, 200, 2): "\nFAIL 1 of ns/b/app, ns/c/app missed injection; .*",
		pages(t, 200, 503, 1): "\nwarn unknown: each of ns/b/app, ns/c/app missed injection if .*",
		pages(t, 503, 200, 1): "\nwarn unknown: .*",
	} {
		own, podWide := fakePod{annotations: map[string]string{"envfile.nri/app": "v/a"}}, fakePod{annotations: map[string]string{"envfile.nri": "v/a"}}
		report := examine(t, Options{PluginAddress: address}, map[string]fakePod{"a": own, "b": podWide, "c": podWide})
		expect(t, report, "injection", "FAIL ns/a/app missed injection"+want)
	}
}

// serveGate returns a kubelet directory with the real gate in it.
func serveGate(t *testing.T, notReady error, registered bool) string {
	t.Helper()
	dir := shortDir(t)
	must(t, os.Mkdir(gate.Dir(dir), 0o700))
	go gate.Serve(t.Context(), gate.Options{
		KubeletDir: dir, Ready: func() error { return notReady }, Registered: new(atomic.Bool), Log: zap.NewNop(),
	})
	conn, err := grpc.NewClient("unix:"+gate.Dir(dir)+"/envfile.nri.sock", grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.WaitForReady(true)))
	must(t, err)
	defer conn.Close()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	kubelet := registration.NewRegistrationClient(conn)
	if _, err = kubelet.GetInfo(ctx, &registration.InfoRequest{}); registered {
		_, err = kubelet.NotifyRegistrationStatus(ctx, &registration.RegistrationStatus{PluginRegistered: true})
	}
	must(t, err)
	return dir
}

func TestGate(t *testing.T) {
	for want, flags := range map[string][]string{
		"ok open in .*": {"--gate", "--kubelet-dir", serveGate(t, nil, true)},
		"FAIL closed: the kubelet has not registered .*": {"--gate", "--kubelet-dir", serveGate(t, nil, false)},
		"FAIL closed: .* not ready.*":                    {"--gate", "--kubelet-dir", serveGate(t, errors.New("not yet"), true)},
		"FAIL no gate answers .*":                        {"--gate"},
		"warn off: .*":                                   {"--gate=false"},
	} {
		expect(t, examine(t, Options{}, map[string]fakePod{"p": pluginPod(flags...)}), "gate", want)
	}
}

func TestLeases(t *testing.T) {
	const check = "file leases"
	dir, p := t.TempDir(), pluginPod()
	o, hosts := Options{Given: Paths{KubeletDir: dir}}, dir+"/pods/a/etc-hosts"
	expect(t, examine(t, o, map[string]fakePod{"p": p}), check, "warn ns/p lacks CAP_LEASE, .*")
	p.capabilities = []string{"CAP_DAC_READ_SEARCH", "CAP_LEASE"}
	expect(t, examine(t, o, map[string]fakePod{"p": p}), check, "warn unknown: .*")
	must(t, errors.Join(os.MkdirAll(filepath.Dir(hosts), 0o700), os.Symlink(os.DevNull, hosts)))
	expect(t, examine(t, o, map[string]fakePod{"p": p}), check, "warn not available in .*")
}
