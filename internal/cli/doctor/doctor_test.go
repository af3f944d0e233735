package doctor

import (
	"net"
	"os"
	"runtime"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/nri-envfile/nri-envfile/internal/rules/compat"
	"github.com/nri-envfile/nri-envfile/internal/rules/spec"
)

const running = cri.ContainerState_CONTAINER_RUNNING

func TestMissed(t *testing.T) {
	type keys = map[string]string
	own, podWide := keys{"envfile.nri/app": "v/a"}, keys{"envfile.nri": "v/a"}
	const none, missed = "ok 0 injected, none missed", "FAIL ns/pod/app missed injection"
	for name, c := range map[string]struct {
		pod  fakePod
		want string
	}{
		"no key":                      {fakePod{state: running}, none},
		"another container's key":     {fakePod{annotations: keys{"envfile.nri/other": "v/a"}, state: running}, none},
		"injected":                    {fakePod{annotations: own, mark: "pod"}, "ok 1 injected, none missed"},
		"another container's mark":    {fakePod{annotations: own, mark: "other", state: running}, missed},
		"a mark on the pod":           {fakePod{annotations: keys{"envfile.nri/app": "v/a", spec.Mark: "pod"}}, missed},
		"a mount that is no guard":    {fakePod{annotations: own, mount: "/mainctrfs" + spec.ShortGuardPath}, missed},
		"blocked at gVisor's path":    {fakePod{annotations: own, mount: spec.GuardPath, handler: "runsc"}, none},
		"not blocked under gVisor":    {fakePod{annotations: own, mount: spec.ShortGuardPath, handler: "runsc"}, missed},
		"runs without":                {fakePod{annotations: own, state: running}, missed},
		"will run without":            {fakePod{annotations: own}, missed},
		"blocked by the guard":        {fakePod{annotations: own, mount: spec.ShortGuardPath}, none},
		"runs in spite of the guard":  {fakePod{annotations: own, mount: spec.ShortGuardPath, state: running}, missed},
		"has exited":                  {fakePod{annotations: own, state: cri.ContainerState_CONTAINER_EXITED}, none},
		"beside a mistyped key":       {fakePod{annotations: keys{"envfile.nri/app": "v/a", "envfile.nri/a.b": "v/a"}}, missed},
		"none":                        {fakePod{annotations: keys{"envfile.nri": "v/a", "envfile.nri/app": "none"}}, none},
		"none for the pod":            {fakePod{annotations: keys{"envfile.nri": "none"}}, none},
		"injected by the pod's key":   {fakePod{annotations: podWide, mark: "pod"}, "ok 1 injected, none missed"},
		"blocked under the pod's key": {fakePod{annotations: podWide, mount: spec.ShortGuardPath}, none},
		"perhaps a sidecar":           {fakePod{annotations: podWide}, "warn unknown: each of ns/pod/app missed injection if the annotation envfile.nri or a stand-in covers it"},
		"gone since it was listed":    {fakePod{annotations: own, err: status.Error(codes.NotFound, "gone")}, none},
	} {
		t.Run(name, func(t *testing.T) {
			expect(t, examine(t, Options{}, map[string]fakePod{"pod": c.pod}), "injection", c.want)
		})
	}
}

func TestGuardThatGVisorIgnores(t *testing.T) {
	report := examine(t, Options{}, map[string]fakePod{
		"a": {handler: "gvisor", mount: spec.ShortGuardPath},
		"b": {handler: "runsc", mount: spec.GuardPath},
		"c": {handler: "runsc", mount: "/data"},
		"d": {mount: spec.ShortGuardPath},
	})
	expect(t, report, "guard", "warn ns/a/app may run under gVisor, .*")
}

func TestUnreadableContainers(t *testing.T) {
	own := map[string]string{"envfile.nri/app": "v/a"}
	report := examine(t, Options{}, map[string]fakePod{
		"a": {annotations: own, err: status.Error(codes.Unknown, "broken")},
		"b": {annotations: own, garbled: true},
		"c": {annotations: own},
	})
	expect(t, report, "runtime", "ok containerd .*")
	expect(t, report, "injection", "warn unknown: cannot read ns/a/app: .*broken\nwarn unknown: cannot read ns/b/app: .*OCI spec\nFAIL ns/c/app missed injection")
}

func TestFindNode(t *testing.T) {
	dir := shortDir(t)
	absent, stale := dir+"/absent.sock", dir+"/stale.sock"
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: stale})
	must(t, err)
	listener.SetUnlinkOnClose(false)
	listener.Close()
	withoutCRI := serve(t, cri.UnimplementedRuntimeServiceServer{})
	idle, busy := serve(t, fakeRuntime{}), serve(t, fakeRuntime{pods: map[string]fakePod{"pod": {}}})

	for want, sockets := range map[string][]string{
		busy: {absent, stale, withoutCRI, idle, busy},
		idle: {absent, stale, idle, withoutCRI, serve(t, fakeRuntime{})},
	} {
		n, err := findNode(t.Context(), sockets)
		if err != nil || n.socket != want {
			t.Errorf("got %+v, %v; want %s", n, err, want)
		}
	}
	for want, sockets := range map[string][]string{
		"there is no socket at " + absent: {absent, absent + "2"},
		"cannot use " + absent:            {absent},
		"cannot use " + stale:             {absent, stale},
	} {
		_, err := findNode(t.Context(), sockets)
		if err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

// The process behind this socket is the test's, which has no --config either.
func TestValidatorOnK3s(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux shows the process behind a socket")
	}
	expect(t, examine(t, Options{}, nil), "NRI validator", "warn unknown: k3s does not show .*")
}

func TestConfigArgument(t *testing.T) {
	for _, c := range []struct{ version, cmdline, want string }{
		{"v2.2.2", "containerd", "/etc/containerd/config.toml"},
		{"v2.2.2", "containerd --address=/a --config=/etc/k0s/containerd.toml", "/etc/k0s/containerd.toml"},
		{"v2.2.2", "containerd --config /a --root /b", "/a"},
		{"v2.2.2-k3s1", "containerd -c /rke2/config.toml", "/rke2/config.toml"},
		{"v2.2.2-k3s1", "containerd ", ""},
	} {
		got, err := configArgument(compat.Runtime{Name: "containerd", Version: c.version}, strings.Split(c.cmdline, " "))
		if got != c.want || (err != nil) != (c.want == "") {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
	}
}

func TestValidatorThatLetsOnePass(t *testing.T) {
	for version, want := range map[string]string{"v2.4.2": "warn on in /c, but .* one container start .*", "v2.4.3": "ok on in /c"} {
		expect(t, Report{checkEnabledValidator(compat.Runtime{Name: "containerd", Version: version}, "/c")}, "NRI validator", want)
	}
}

func TestLaterConfigurationWins(t *testing.T) {
	set := func(value string) string {
		return "plugins.'" + nriPlugin + "'.default_validator.enable = " + value + "\n"
	}
	for _, c := range []struct {
		main, imported string
		want           bool
	}{
		{"", "", false},
		{set("true"), "", true},
		{set("true"), set("false"), false},
		{set("false"), set("true") + "imports = ['/config.toml']", true},
	} {
		root := t.TempDir()
		must(t, os.WriteFile(root+"/config.toml", []byte(c.main+"imports = ['extra*.toml']"), 0o600))
		must(t, os.WriteFile(root+"/extra.toml", []byte(c.imported), 0o600))
		if got, err := validatorEnabled(root, "/config.toml"); got != c.want || err != nil {
			t.Errorf("%+v: got %t, %v", c, got, err)
		}
	}
}

func TestOnlyAFailureIsUnhealthy(t *testing.T) {
	for level, want := range map[Level]bool{OK: true, Warn: true, Fail: false} {
		if got := (Report{{Level: OK}, {Level: level}}).Healthy(); got != want {
			t.Errorf("%s: got %t", level, got)
		}
	}
}

func TestValidatorNoticesExit(t *testing.T) {
	for version, want := range map[string]bool{
		"v2.2.10": false, "v2.3.7": false, "v2.3.8": true, "v2.3.10-k3s1": true,
		"2.4.0": false, "v2.4.2": false, "v2.4.3": true, "v2.5.0": true, "unknown": false,
	} {
		if got := validatorNoticesExit(compat.Runtime{Name: "containerd", Version: version}); got != want {
			t.Errorf("%s: got %t", version, got)
		}
	}
}
