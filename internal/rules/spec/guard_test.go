package spec_test

import (
	"testing"

	"github.com/nri-envfile/nri-envfile/internal/rules/fault"
	"github.com/nri-envfile/nri-envfile/internal/rules/spec"
)

func TestGuardWith(t *testing.T) {
	for _, c := range []struct {
		before             spec.Guard
		path, volume, kind string
		want               spec.Guard
	}{
		{spec.NoGuard, "/proc/nri-envfile-required", "config", "emptyDir", spec.OwnGuard},
		{spec.NoGuard, "/proc/version/nri-envfile-required", "config", "emptyDir", spec.OwnGuard},
		{spec.NoGuard, "proc//version/./nri-envfile-required/", "nri-envfile-guard", "csi", spec.PolicyGuard},
		{spec.NoGuard, spec.GuardPath, "nri-envfile-guard-2", "downwardAPI", spec.PolicyGuard},
		{spec.NoGuard, spec.GuardPath, "nri-envfile-guards", "downwardAPI", spec.OwnGuard},
		{spec.NoGuard, spec.GuardPath, "nri-envfile-guard", "emptyDir", spec.OwnGuard},
		{spec.NoGuard, "/mainctrfs" + spec.GuardPath, "nri-envfile-guard", "csi", spec.NoGuard},
		{spec.NoGuard, spec.GuardPath + "/below", "config", "emptyDir", spec.NoGuard},
		{spec.PolicyGuard, "/data", "config", "emptyDir", spec.PolicyGuard},
		{spec.PolicyGuard, spec.ShortGuardPath, "config", "emptyDir", spec.OwnGuard},
		{spec.OwnGuard, spec.ShortGuardPath, "nri-envfile-guard", "csi", spec.OwnGuard},
	} {
		if got := c.before.With(c.path, c.volume, c.kind); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}

func TestCheckVisible(t *testing.T) {
	const share, kind = "dev.gvisor.spec.mount.v.share", "dev.gvisor.spec.mount.v.type"
	for _, c := range []struct {
		annotations keys
		runtime     string
		hidden      bool
	}{
		{keys{share: "pod", kind: "bind"}, "runsc", true},
		{keys{share: "container"}, "sandbox", true},
		{keys{share: "shared", kind: "tmpfs"}, "gvisor", true},
		{keys{"dev.gvisor.flag.overlay2": "all:memory"}, "runsc", true},
		{keys{"dev.gvisor.flag.overlay2": "root:self"}, "runsc", false},
		{keys{share: "shared", kind: "bind"}, "runsc", false},
		{keys{"dev.gvisor.spec.mount.other.share": "pod"}, "runsc", false},
		{keys{share: "pod", kind: "tmpfs"}, "", false},
		{keys{share: "pod", kind: "tmpfs"}, "crun", false},
	} {
		if err := spec.CheckVisible(c.annotations, c.runtime, "v"); fault.Is(err, fault.Unsupported) != c.hidden {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}
