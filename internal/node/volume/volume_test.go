package volume_test

import (
	"errors"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/nri-envfile/nri-envfile/envfile"
	"github.com/nri-envfile/nri-envfile/internal/node/volume"
	"github.com/nri-envfile/nri-envfile/internal/rules/fault"
	"github.com/nri-envfile/nri-envfile/internal/rules/source"
)

func TestRead(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	must(t, write("outside", "secret"), write("v/..2031/B", "b"), write("v/..2031/A", "a"), write("v/.x/nested/d/A", ""),
		os.Symlink("..2031", "v/..data"), os.Symlink("..data/A", "v/A"), os.Symlink("..data/B", "v/B"),
		os.Symlink("../../outside", "v/.x/out"), os.Symlink(dir+"/v/A", "v/.x/absolute"), os.Symlink("loop", "v/.x/loop"),
		os.Symlink("secret", "v/.x/dangling"), syscall.Mkfifo("v/.x/fifo", 0o600),
		os.Mkdir("v/.x/named", 0o700), syscall.Mkfifo("v/.x/named/A=secret", 0o600))

	for path, want := range map[string]source.Content{
		"A": {Data: []byte("a")},
		".": {IsDir: true, Files: []envfile.File{{Name: "A", Data: []byte("a")}, {Name: "B", Data: []byte("b")}}},
	} {
		got, err := volume.Read(t.Context(), "v", path)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v (-want +got):\n%s", path, err, diff)
		}
	}
	for path, want := range map[string]fault.Reason{
		"none": fault.FileNotFound, "A/x": fault.FileNotFound, ".x/dangling": fault.FileNotFound,
		".x/out": fault.UnsafeFile, ".x/absolute": fault.UnsafeFile, ".x/loop": fault.UnsafeFile, ".x/fifo": fault.UnsafeFile,
		".x/named": fault.UnsafeFile, ".x/nested": fault.ParseError,
	} {
		if _, err := volume.Read(t.Context(), "v", path); !fault.Is(err, want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: got %v, want %s", path, err, want)
		}
	}
}

// The observer runs between the opening and the read, so it can play a writer with perfect timing.
func TestChangesDuringARead(t *testing.T) {
	past := time.Now().Add(-time.Hour)
	// resize keeps the file's time, as a write does within one tick of a coarse clock.
	resize := func(size int64) func() error {
		return func() error { return errors.Join(os.Truncate("d/A", size), os.Chtimes("d/A", past, past)) }
	}
	for name, c := range map[string]struct {
		path    string
		change  func() error
		changed bool
	}{
		"growth":               {"d/A", resize(9), true},
		"truncation":           {"d/A", resize(1), true},
		"a rewrite":            {"d/A", func() error { return write("d/A", "new") }, true},
		"a new entry":          {"d", func() error { return write("d/B", "new") }, true},
		"a turned link":        {"link", func() error { return errors.Join(write("e/A", "new"), turn("link", "e")) }, true},
		"a rename over a file": {"d/A", func() error { return errors.Join(write("new", "new"), os.Rename("new", "d/A")) }, false},
	} {
		t.Run(name, func(t *testing.T) {
			pod := inVolume(t)
			must(t, write("d/A", "old"), os.Symlink("d", "link"), os.Chtimes("d/A", past, past), os.Chtimes("d", past, past))
			pod.OnRead = func(place string, _ volume.Access) {
				if strings.HasSuffix(place, "/A") {
					must(t, c.change())
				}
			}
			var got string
			changed := disturbed(t, pod, func(r source.Reader) (err error) {
				got, err = read(t.Context(), r, c.path)
				return err
			})
			if changed != c.changed || !changed && got != "old" {
				t.Errorf("got %q; a change was found: %t", got, changed)
			}
		})
	}
}

func TestOnly(t *testing.T) {
	pod := inVolume(t)
	must(t, write("d/token", "t"), write("d/user", "u"), write("d/large", strings.Repeat("x", source.MaxBytes+1)), write("d/.hidden", "h"),
		write("d/sub/A", "a"), syscall.Mkfifo("d/fifo", 0o600), os.Symlink("none", "d/dangling"), write("empty/.hidden", "h"), fill("d", 1024))
	for _, c := range []struct {
		path, only, want string
		empty            bool
		refusal          fault.Reason
	}{
		{path: "d", only: "none token user", want: "token=t user=u"},
		{path: "d", only: "none .hidden sub/A ../d/token " + strings.Repeat("x", 256)},
		{path: "d/token", only: "user", want: "t"},
		{path: "empty", only: "token", empty: true},
		{path: "d", only: "large", refusal: fault.TooLarge},
		{path: "d", only: "sub", refusal: fault.ParseError},
		{path: "d", only: "fifo", refusal: fault.UnsafeFile},
		{path: "d", only: "dangling", refusal: fault.UnsafeFile},
	} {
		got, err := query(t.Context(), pod, source.Query{Volume: "v", Path: c.path, Only: strings.Fields(c.only)})
		if c.refusal != "" && !fault.Is(err, c.refusal) || c.refusal == "" && (err != nil || show(got) != c.want || got.Empty() != c.empty) {
			t.Errorf("%.40s of %s: got %q (empty: %t), %v", c.only, c.path, show(got), got.Empty(), err)
		}
	}
}

func TestPatterns(t *testing.T) {
	pod := inVolume(t)
	must(t, write("a.env", "a"), write("[b].env", "b"))
	for path, isPattern := range map[string]bool{"*.env": true, "?.env": true, "[a].env": true, "{a,b}.env": true, "*/a.env": true, "c.env": false} {
		_, err := readAll(t.Context(), pod, path)
		if !fault.Is(err, fault.FileNotFound) || strings.Contains(err.Error(), "not a pattern") != isPattern || strings.Contains(err.Error(), "check the volume") == isPattern {
			t.Errorf("%s: got %v", path, err)
		}
	}
	if got, err := readAll(t.Context(), pod, "[b].env"); got != "b" {
		t.Errorf("a file with such a name: got %q, %v", got, err)
	}
}

func TestPod(t *testing.T) {
	kubelet := t.TempDir()
	const static = "0f3a9c" // not a UUID
	must(t, write(kubelet+"/pods/"+static+"/volumes/kubernetes.io~secret/s/f", "x"))
	for _, c := range []struct {
		uid, volume string
		allowed     string
		says        string
	}{
		{static, "s", "secret", ""},
		{static, "s", source.EmptyDir, "VolumeNotFound: s: the volume's type is secret"},
		{static, "other", "secret", "VolumeNotFound: other: the pod has no such volume"},
		{"unknown", "s", "secret", "NodeMisconfigured"},
		{"unknown/../" + static, "s", "secret", "cannot name a directory"},
		{static, "../kubernetes.io~secret/s", source.EmptyDir, "cannot name a directory"},
	} {
		pod := volume.Pod{KubeletDir: kubelet, UID: c.uid, Allowed: source.Allowed{Types: []string{c.allowed}}}
		got, err := query(t.Context(), pod, source.Query{Volume: c.volume, Path: "f"})
		if c.says == "" && string(got.Data) != "x" || c.says != "" && (err == nil || !strings.Contains(err.Error(), c.says)) {
			t.Errorf("%+v: got %q, %v", c, got.Data, err)
		}
	}
}
