package watch

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/nri-envfile/nri-envfile/internal/node/volume"
	"github.com/nri-envfile/nri-envfile/internal/rules/fault"
	"github.com/nri-envfile/nri-envfile/internal/rules/resolve"
	"github.com/nri-envfile/nri-envfile/internal/rules/spec"
)

const composeSource = "envFrom: [{fileRef: {volumeName: v, path: a, format: compose}}]"

func digestOf(t *testing.T, id, annotation, file string, env ...string) (resolve.Result, string, error) {
	t.Helper()
	dir := t.TempDir()
	wanted, err := spec.Parse(spec.PodKey, annotation)
	if err == nil {
		err = os.WriteFile(dir+"/a", []byte(file), 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	return Resolve(t.Context(), resolve.Policy{}, wanted, volume.Dirs{"v": dir}.Snapshot, resolve.Container{Env: env}, id)
}

// Running containers hold these texts, so they must never change. They were worked out apart from
// this package, from the description of the format.
func TestTheStoredFormat(t *testing.T) {
	for _, c := range []struct{ annotation, file, value, want string }{
		{"v/a", "B='é\n'\nA=1", "é\n", "v1:7b7d097c894064e0cc698eb47ee423f04a4a70ad4942cacfb7801908d0ec5261::"},
		{composeSource, "URL=${HOST}:${PORT:-80}/${DIR:-x}", "db:80/x", "v1:291946d74cf355682c59271063e9a60f4945a6571a3782dd78dd3d484165bf91:fed51d5fa920:52a38ed280ee"},
	} {
		result, got, err := digestOf(t, "id", c.annotation, c.file, "HOST=db", "DIR=")
		if err != nil || got != c.want || result.Vars[0].Value != c.value {
			t.Errorf("%q: got %s, %v, %v", c.file, got, result.Vars, err)
		}
		if parsed, ok := parseDigest("id", c.want); !ok || parsed.String() != c.want {
			t.Errorf("%s was read as %s", c.want, parsed)
		}
		if _, other, _ := digestOf(t, "other", c.annotation, c.file, "HOST=db", "DIR="); other[:20] == got[:20] {
			t.Errorf("another container has the digest %s too", other)
		}
	}
}

func TestADigestIsBounded(t *testing.T) {
	var file strings.Builder
	for i := range maxTags {
		fmt.Fprintf(&file, "A=${N%d:-}\n", i)
	}
	if _, got, err := digestOf(t, "id", composeSource, file.String()); err != nil || len(got) > spec.MaxDigestBytes {
		t.Errorf("%d bytes, %v", len(got), err)
	}
	file.WriteString("B=${MORE:-}\n")
	if _, _, err := digestOf(t, "id", composeSource, file.String()); !fault.Is(err, fault.TooLarge) {
		t.Errorf("got %v", err)
	}
	if _, _, err := digestOf(t, "id", composeSource, "MORE=\n"+file.String()); err != nil {
		t.Errorf("after the advice: %v", err)
	}
}

// A file that refers to the container's own values is read twice.
func TestAChangeBetweenTheTwoReadsIsUnsafe(t *testing.T) {
	wanted, err := spec.Parse(spec.PodKey, composeSource)
	dirs := []string{t.TempDir(), t.TempDir()}
	for _, dir := range dirs {
		err = errors.Join(err, os.WriteFile(dir+"/a", []byte("A=${OWN}"), 0o600))
		time.Sleep(20 * time.Millisecond) // The kernel's clock for files is coarse.
	}
	if err != nil {
		t.Fatal(err)
	}
	_, _, err = Resolve(t.Context(), resolve.Policy{}, wanted, func() *volume.Snapshot {
		dir := dirs[0]
		dirs = dirs[1:]
		return volume.Dirs{"v": dir}.Snapshot()
	}, resolve.Container{Env: []string{"OWN=1"}}, "id")
	if !fault.Is(err, fault.UnsafeFile) {
		t.Errorf("got %v", err)
	}
}
