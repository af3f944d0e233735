// Package runtime_test tests the real binary against a real containerd, driven through CRI.
//
// NRI_ENVFILE_CONTAINERD picks the version, and NRI_ENVFILE_VALIDATOR=on turns NRI's validator on.
package runtime_test

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/nri-envfile/nri-envfile/internal/node/podview/apitest"
	"github.com/nri-envfile/nri-envfile/test/internal/cases"
	"github.com/nri-envfile/nri-envfile/test/internal/node"
	"github.com/nri-envfile/nri-envfile/test/internal/seal"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

// memoryCap is half of the chart's limit. Every plugin of these tests runs under it.
const memoryCap = 64 << 20

func TestMain(m *testing.M) {
	seal.Main("the runtime tests", func() error { return node.Prepare() }, m.Run)
}

// isModern reports whether this containerd lets a plugin set arguments, and has NRI's validator.
func isModern() bool { return node.Version() >= "2.2" }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error; want %q", parts)
	}
	wantText(t, err.Error(), parts...)
}

func wantText(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err := (cases.Case{Refusal: part}).CheckRefusal(text); err != nil {
			t.Fatal(tools.Tail(err.Error()))
		}
	}
}

// A rig is a containerd that one test has to itself.
type rig struct {
	*node.Node
	api *apitest.Server // has each of the rig's pods; nil unless the rig is from newRigWithAPIServer
}

// stoppedRig does not start containerd. When the test ends, its log is searched for the canary.
func stoppedRig(t *testing.T, options node.Options) rig {
	t.Helper()
	options.Validator = options.Validator || os.Getenv("NRI_ENVFILE_VALIDATOR") == "on"
	n, err := node.New(options)
	must(t, err)
	t.Cleanup(func() {
		must(t, n.Close())
		if n.Containerd != nil {
			checkLog(t, "containerd", n.Containerd.Log())
		}
	})
	return rig{Node: n}
}

func newRig(t *testing.T) rig {
	t.Helper()
	r := stoppedRig(t, node.Options{})
	must(t, r.Start())
	return r
}

// newRigWithAPIServer returns a rig whose plugin runs and can read Pods, as it does with the chart's defaults.
func newRigWithAPIServer(t *testing.T) (rig, *node.Plugin) {
	t.Helper()
	r := newRig(t)
	r.api = apitest.New(t)
	return r, r.plugin(t, r.api.Flags()...)
}

func checkLog(t *testing.T, whose, log string) {
	t.Helper()
	for line := range strings.Lines(log) {
		if strings.Contains(line, cases.Canary) {
			t.Errorf("a value is in the log of %s: %.600s", whose, line)
		}
	}
	if t.Failed() {
		t.Logf("the log of %s ends:\n%s", whose, tools.Tail(log))
	}
}

// launch starts a plugin at the debug level. When the test ends, its log and metrics are searched
// for the canary.
func (r rig) launch(t *testing.T, capabilities string, flags ...string) *node.Plugin {
	t.Helper()
	plugin, err := r.StartPlugin(capabilities, append([]string{"--log-level=debug"}, flags...)...)
	must(t, err)
	must(t, seal.CapMemory(plugin.PID(), memoryCap))
	t.Cleanup(func() {
		metrics, _ := plugin.Get("/metrics") // Some tests have killed it.
		plugin.Stop(syscall.SIGKILL)
		checkLog(t, "the plugin", metrics+plugin.Log())
	})
	return plugin
}

// plugin starts a plugin and waits until it is ready.
func (r rig) plugin(t *testing.T, flags ...string) *node.Plugin {
	t.Helper()
	plugin := r.launch(t, node.ReadAnyFile, flags...)
	must(t, plugin.AwaitReady())
	return plugin
}
