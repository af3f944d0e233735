package compat_test

import (
	"testing"

	"github.com/nri-envfile/nri-envfile/internal/rules/compat"
)

func TestVersions(t *testing.T) {
	for _, c := range []struct {
		name, version string
		guard, args   bool
	}{
		{"containerd", "v1.7.25", false, false},
		{"containerd", "1.7.26~ds1", true, false},
		{"containerd", "v2.1.9-k3s1", true, false},
		{"containerd", "2.2.0+unknown", true, true},
		{"containerd", "v2.10.0", true, true},
		{"containerd", "a1b2c3d", true, false},
		{"v2", "v2.0.3", true, false},
		{"cri-o", "1.31.9", false, false},
		{"cri-o", "1.32.0", true, false},
		{"cri-o", "1.34.0", true, true},
		{"other", "9.0.0", true, false},
	} {
		r := compat.Runtime{Name: c.name, Version: c.version}
		if r.LiftsGuard() != c.guard || r.SetsArgs() != c.args {
			t.Errorf("%v: guard %t, arguments %t", r, r.LiftsGuard(), r.SetsArgs())
		}
	}
}
