package watch

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nri-envfile/nri-envfile/internal/node/volume"
	"github.com/nri-envfile/nri-envfile/internal/rules/fault"
	"github.com/nri-envfile/nri-envfile/internal/rules/resolve"
	"github.com/nri-envfile/nri-envfile/internal/rules/source"
	"github.com/nri-envfile/nri-envfile/internal/rules/spec"
)

const composeSource = "envFrom: [{fileRef: {volumeName: v, path: a, format: compose}}]"

func digestOf(t *testing.T, id, annotation, file string, env ...string) (resolve.Result, spec.Digests, error) {
	t.Helper()
	dir := t.TempDir()
	wanted, err := spec.Parse(spec.PodKey, annotation)
	if err == nil {
		err = os.WriteFile(dir+"/a", []byte(file), 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	return Resolve(t.Context(), resolve.Policy{}, wanted, volume.Dirs{"v": dir}, resolve.Container{Env: env}, id)
}

type storedFormat struct{ annotation, file, value, files string }

// Running containers hold these texts, so they must never change. They were worked out apart from
// this package, from the description of the format.
func storedFormats() []storedFormat {
	return []storedFormat{
		{wholeFile, "B='é\n'\nA=1", "é\n", "v1:7b7d097c894064e0cc698eb47ee423f04a4a70ad4942cacfb7801908d0ec5261::"},
		{composeSource, "URL=${HOST}:${PORT:-80}/${DIR:-x}", "db:80/x", "v1:291946d74cf355682c59271063e9a60f4945a6571a3782dd78dd3d484165bf91:fed51d5fa920:52a38ed280ee"},
	}
}

func TestTheStoredFormat(t *testing.T) {
	for _, c := range storedFormats() {
		result, got, err := digestOf(t, "id", c.annotation, c.file, "HOST=db", "DIR=")
		if err != nil || got.Files != c.files || result.Vars[0].Value != c.value {
			t.Errorf("%q: got %s, %v, %v", c.file, got, result.Vars, err)
		}
		if _, other, _ := digestOf(t, "other", c.annotation, c.file, "HOST=db", "DIR="); other.Files[:20] == got.Files[:20] || other.Own == got.Own {
			t.Errorf("another container has the digest %s too", other)
		}
	}
	const own = "v1:2:0921ca1bb2f41c14bef4b82c25cad1519cc839d1630b7ac156bf61ebe003b47b6fbbef33c23a62c98159c4a58ef801a2cd4f9cf493bbcdf3a986fbecda5efc110e13"
	if _, got, err := digestOf(t, "id", "v/a", "A=1\nB=2", "HOST=db", "DIR=", "T=1", "T=2", "A="+spec.Placeholder); err != nil || got.Own != own {
		t.Errorf("got %s, %v", got.Own, err)
	}
}

func TestTheStoredFormatOfTheEffectiveDigest(t *testing.T) {
	plain := storedFormats()[0]
	_, got, err := digestOf(t, "id", wholeFile+"\nonConflict: keep", plain.file+"\nKEPT=file", "KEPT=own")
	if err != nil || got.Effective+"::" != plain.files || got.Files == plain.files {
		t.Errorf("got %+v, %v", got, err)
	}
	if _, got, err := digestOf(t, "id", wholeFile, plain.file, "OTHER=own"); err != nil || got.Effective != "" {
		t.Errorf("with nothing left out: got %+v, %v", got, err)
	}
}

func TestADigestIsBounded(t *testing.T) {
	var file strings.Builder
	for i := range maxTags {
		fmt.Fprintf(&file, "A=${N%d:-}\n", i)
	}
	var own []string
	for i := range maxOwn {
		fmt.Fprintf(&file, "P%d=\n", i)
		own = append(own, fmt.Sprint("P", i, "=", spec.Placeholder))
	}
	if _, got, err := digestOf(t, "id", "v/a", "A=1", append(slices.Repeat([]string{"B="}, maxOwn), "C=")...); err != nil || got.Own != "" {
		t.Errorf("with too many variables: %d bytes, %v", len(got.Own), err)
	}
	if _, got, err := digestOf(t, "id", composeSource, file.String(), own...); err != nil || got.Own == "" || len(got.Files+got.Own) > spec.MaxDigestBytes {
		t.Errorf("%d bytes, %v", len(got.Files+got.Own), err)
	}
	file.WriteString("B=${MORE:-}\n")
	if _, _, err := digestOf(t, "id", composeSource, file.String()); !fault.Is(err, fault.TooLarge) {
		t.Errorf("got %v", err)
	}
	if _, _, err := digestOf(t, "id", composeSource, "MORE=\n"+file.String()); err != nil {
		t.Errorf("after the advice: %v", err)
	}
}

// inTurn takes each snapshot from the next directory.
type inTurn struct{ dirs []string }

func (v *inTurn) Snapshot(ctx context.Context, read func(source.Reader) error) (time.Time, error) {
	dir := v.dirs[0]
	v.dirs = v.dirs[1:]
	return volume.Dirs{"v": dir}.Snapshot(ctx, read)
}

// A compose file is read twice.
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
	_, _, err = Resolve(t.Context(), resolve.Policy{}, wanted, &inTurn{dirs}, resolve.Container{Env: []string{"OWN=1"}}, "id")
	if !fault.Is(err, fault.UnsafeFile) {
		t.Errorf("got %v", err)
	}
}
