package kubeletdir_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/nri-envfile/nri-envfile/internal/node/kubeletdir"
)

func mkdir(t *testing.T, path string) {
	t.Helper()
	if err := os.MkdirAll(path, 0o700); err != nil {
		t.Fatal(err)
	}
}

func TestCheck(t *testing.T) {
	for name, c := range map[string]struct {
		exists string            // beneath the directory
		mounts map[string]string // a source for each pod's UID; DIR stands for the directory
		want   string
	}{
		"no pods run, and there is room for them": {"pods", nil, "<nil>"},
		"no pods directory":                       {"", nil, "to the kubelet's --root-dir"},
		"one of two pods is there":                {"pods/b", map[string]string{"a": "/k/pods/a/etc-hosts", "b": "/k/pods/b/containers/app/1"}, "<nil>"},
		"the pods are elsewhere":                  {"pods", map[string]string{"a": "/data/k/pods/a/volumes/kubernetes.io~projected/t"}, "to /data/k, which"},
		"the directory is not mounted":            {"pods", map[string]string{"a": "DIR/pods/a/etc-hosts"}, "mount the node's DIR/pods"},
		"a mount of another pod's file":           {"pods", map[string]string{"a": "/k/pods/b/etc-hosts"}, "<nil>"},
		"a hostPath that only looks alike":        {"pods", map[string]string{"a": "/srv/pods/a/data"}, "<nil>"},
	} {
		check := &kubeletdir.Check{Dir: t.TempDir()}
		mkdir(t, check.Dir+"/"+c.exists)
		for uid, source := range c.mounts {
			check.Observe(uid, strings.ReplaceAll(source, "DIR", check.Dir))
		}
		if got := fmt.Sprint(check.Err()); !strings.Contains(got, strings.ReplaceAll(c.want, "DIR", check.Dir)) {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestAPassOutlastsThePodThatShowedIt(t *testing.T) {
	check := &kubeletdir.Check{Dir: t.TempDir()}
	check.Observe("a", "/k/pods/a/etc-hosts")
	before := check.Err()
	mkdir(t, check.Dir+"/pods/a")
	during := check.Err()
	if err := os.Remove(check.Dir + "/pods/a"); err != nil {
		t.Fatal(err)
	}
	if after := check.Err(); before == nil || during != nil || after != nil {
		t.Errorf("before the pod: %v; with it: %v; after it: %v", before, during, after)
	}
}
