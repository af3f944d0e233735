package runtime_test

import (
	"context"
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/containerd/nri/pkg/api"
	"github.com/containerd/nri/pkg/stub"
	core "k8s.io/api/core/v1"

	"github.com/nri-envfile/nri-envfile/test/internal/cases"
	"github.com/nri-envfile/nri-envfile/test/internal/node"
)

func TestPluginAbsent(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	b := r.bystander(t)
	r.expectBlocked(t, b.pod)
	plugin := r.plugin(t)
	b.expectServed(t)
	if code := plugin.Stop(syscall.SIGTERM); code != 0 {
		t.Errorf("exit code %d after SIGTERM", code)
	}
	expectNoStart(t, b.pod)
}

func TestPluginKilledInMidCall(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	plugin := r.plugin(t)
	b := r.bystander(t)
	must(t, plugin.Freeze()) // It holds the call until it is killed.
	time.AfterFunc(time.Second, func() { plugin.Signal(syscall.SIGKILL) })
	expectNoStart(t, b.pod)
	r.plugin(t)
	b.expectServed(t)
}

func TestPluginFrozen(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	plugin := r.plugin(t)
	b := r.bystander(t)
	must(t, plugin.Freeze())
	_, err := b.pod.Start("app")
	wantError(t, err, cases.GuardError) // The validator does not stop this container either.
	plugin.Signal(syscall.SIGCONT)
	must(t, plugin.AwaitMetric("nri_envfile_connections_total", 2))
	b.expectServed(t)
}

func TestRuntimeComesAndGoes(t *testing.T) {
	t.Parallel()
	r := stoppedRig(t, node.Options{})
	plugin := r.launch(t, node.ReadAnyFile) // The socket does not exist yet.
	must(t, r.Start())
	must(t, plugin.AwaitReady())
	b := r.bystander(t)
	start(t, b.pod)

	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		r.Containerd.Stop(signal)
		must(t, plugin.AwaitMetric("nri_envfile_connected", 0))
		_, err := plugin.Get("/readyz")
		wantError(t, err, "503", "not synchronized")
		_, err = plugin.Get("/healthz")
		must(t, err)

		must(t, r.Start())
		if app, err := b.pod.Start("app"); err == nil { // It races with the plugin's return.
			report, err := app.Report()
			must(t, err)
			must(t, b.Check(report))
		} else if app != nil {
			must(t, app.Remove())
		}
		must(t, plugin.AwaitReady())
		b.expectServed(t)
	}
	wantText(t, plugin.Log(), "is NRI enabled in the runtime?")

	// The first app still has the mark of its injection, so a new plugin counts only the app that starts without the mark.
	plugin.Stop(syscall.SIGTERM)
	start(t, r.pod(t, cases.Basic("missed").Pod()))
	must(t, r.plugin(t).AwaitMetric("nri_envfile_missed_containers", 1))
}

func TestTwoInstances(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	first, second := r.plugin(t), r.plugin(t)
	b := r.bystander(t)
	b.expectServed(t)
	const successes = `nri_envfile_injections_total{reason="",result="success"}`
	must(t, first.AwaitMetric(successes, 1))
	must(t, second.AwaitMetric(successes, 0))
	first.Stop(syscall.SIGTERM)
	b.expectServed(t)
	must(t, second.AwaitMetric(successes, 1))
}

// A neighbour is another NRI plugin, which goes first and sets variables in containers named app.
type neighbour struct {
	env   map[string]string
	ready chan struct{}
}

func (n neighbour) Synchronize(context.Context, []*api.PodSandbox, []*api.Container) ([]*api.ContainerUpdate, error) {
	close(n.ready)
	return nil, nil
}

func (n neighbour) CreateContainer(_ context.Context, _ *api.PodSandbox, c *api.Container) (*api.ContainerAdjustment, []*api.ContainerUpdate, error) {
	adjustment := &api.ContainerAdjustment{}
	for name, value := range n.env {
		if c.GetName() == "app" {
			adjustment.AddEnv(name, value)
		}
	}
	return adjustment, nil, nil
}

func (r rig) neighbour(t *testing.T, env map[string]string) {
	t.Helper()
	n := neighbour{env, make(chan struct{})}
	s, err := stub.New(n, stub.WithPluginName("neighbour"), stub.WithPluginIdx("10"), stub.WithSocketPath(r.NRISocket), stub.WithLogger(silent{}))
	must(t, err)
	must(t, s.Start(context.WithoutCancel(t.Context())))
	t.Cleanup(s.Stop)
	<-n.ready
}

type silent struct{}

func (silent) Debugf(context.Context, string, ...any) {}
func (silent) Infof(context.Context, string, ...any)  {}
func (silent) Warnf(context.Context, string, ...any)  {}
func (silent) Errorf(context.Context, string, ...any) {}

func TestAnotherPluginSetsTheName(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.neighbour(t, map[string]string{"A": "neighbour", "B": "neighbour"})
	r.plugin(t)
	for choice, c := range map[string]cases.Case{
		"override": {Want: map[string]string{"A": cases.Canary, "B": "neighbour"}},
		"keep":     {Want: map[string]string{"A": "neighbour", "B": "neighbour"}},
		"fail":     {Refusal: "envfile: Conflict: "},
	} {
		c.Name, c.Annotation, c.Files = choice, cases.WholeFile(fmt.Sprint("onConflict: ", choice)), cases.Basic("").Files
		expect(t, r.guarded(t, c), c)
	}
}

// The plugin refuses to override a name that both the image and the pod set. This shows why: the
// runtime drops such a change from any plugin. When it stops doing so, the refusal can go.
func TestRuntimeLosesAChangeToANameSetTwice(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.neighbour(t, map[string]string{"FROM_IMAGE": "plugin", "FROM_POD": "plugin"})
	c := cases.Case{
		Name: "twice", Env: []core.EnvVar{{Name: "FROM_IMAGE", Value: "pod"}, {Name: "FROM_POD", Value: "pod"}},
		Want: map[string]string{"FROM_IMAGE": "pod", "FROM_POD": "plugin"},
	}
	expect(t, r.pod(t, c.Pod()), c)
}
