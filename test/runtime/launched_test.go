package runtime_test

import (
	"errors"
	"os"
	"syscall"
	"testing"

	core "k8s.io/api/core/v1"

	"github.com/nri-envfile/nri-envfile/internal/node/gate"
	"github.com/nri-envfile/nri-envfile/internal/node/podview/apitest"
	"github.com/nri-envfile/nri-envfile/test/internal/cases"
	"github.com/nri-envfile/nri-envfile/test/internal/node"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

func (r rig) install(t *testing.T, settings string) {
	t.Helper()
	must(t, errors.Join(os.Mkdir(r.Path("plugins"), 0o700), os.Mkdir(r.Path("conf.d"), 0o700)))
	_, err := tools.Run("cp", tools.Built("nri-envfile"), r.Path("plugins/90-envfile"))
	must(t, err)
	write(t, r.Path("conf.d/90-envfile.conf"), settings)
}

func TestLaunchedByTheRuntime(t *testing.T) {
	t.Parallel()
	r := stoppedRig(t, node.Options{})
	r.install(t, "kubelet-dir: "+r.KubeletDir+"\ndeny-env: [B*]\nlisten: 127.0.0.1:0\nlog-level: debug\nlog-file: "+r.Path("launched.log"))
	log := func() string { return tools.ReadLog(r.Path("launched.log")) }
	must(t, r.Start())
	b := r.bystander(t)
	b.expectServed(t) // with no wait for readiness: there is no gap
	denied := cases.Case{Annotation: "config/b", Files: map[string]string{"b": "B=1"}, Refusal: "envfile: Denied: "}
	expect(t, r.withFiles(t, denied), denied)
	endpoint, err := node.FindEndpoint(log)
	must(t, errors.Join(err, endpoint.AwaitReady()))

	r.Containerd.Stop(syscall.SIGKILL)
	must(t, tools.Until(func() error {
		if _, err := endpoint.Get("/healthz"); err == nil {
			return errors.New("the plugin outlives its runtime")
		}
		return nil
	}))
	must(t, r.Start())
	b.expectServed(t)
	r.plugin(t) // A DaemonSet's instance can run beside it.
	b.expectServed(t)
	checkLog(t, "the plugin", log())
}

func TestALaunchedPluginLeavesToTheDaemonSetWhatNeedsThePod(t *testing.T) {
	t.Parallel()
	r := stoppedRig(t, node.Options{})
	r.api = apitest.New(t)
	r.install(t, "kubelet-dir: "+r.KubeletDir)
	must(t, errors.Join(os.MkdirAll(r.KubeletDir+"/plugins_registry", 0o700), r.Start()))
	needingItsPod := func(name, refusal string) {
		c := cases.Case{
			Name: name, Annotation: "config/a", Files: map[string]string{"a": "A=file\nB=file"}, Env: []core.EnvVar{{Name: "A", Value: "own"}},
			Want: map[string]string{"A": "own", "B": "file"}, Refusal: refusal,
		}
		expect(t, r.guarded(t, c), c)
	}
	const alone = "wait for the DaemonSet beside it"
	needingItsPod("before", alone)
	daemonSet := r.plugin(t, append(r.api.Flags(), "--gate")...)
	must(t, tools.Until(func() error {
		_, err := gate.Probe(t.Context(), r.KubeletDir)
		return err
	}))
	needingItsPod("beside", "")
	daemonSet.Stop(syscall.SIGKILL)
	needingItsPod("after", alone)
}

func TestLaunchedWithBadSettings(t *testing.T) {
	t.Parallel()
	r := stoppedRig(t, node.Options{})
	r.install(t, "kubeletDir: /x\n")
	must(t, r.Start())
	r.expectBlocked(t, r.bystander(t).pod)
	wantText(t, r.Containerd.Log(), `the configuration file: line 1: unknown field \"kubeletDir\"`)
}
