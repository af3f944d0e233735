package source_test

import (
	"hash/maphash"
	"os"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// Package volume tests each kind of change. This tests that the right files are looked at.
func TestFingerprintCoversTheList(t *testing.T) {
	sources := list(t, "envFrom: [v/a, "+whole("none", optional)+"]\nenv: ["+key("K", "dir", "K", "")+"]")
	seed := maphash.MakeSeed()
	for path, matters := range map[string]bool{"a": true, "none": true, "dir/K": true, "dir/other": false, "b": false} {
		t.Run(path, func(t *testing.T) {
			t.Parallel()
			v := writeFiles(t, vars{"a": "A=1", "dir/K": "k"})
			time.Sleep(1200 * time.Millisecond) // The fingerprint of a file that was just written is not final.
			before, err := v.Fingerprint(t.Context(), seed, sources.Queries())
			must(t, err, os.WriteFile(v.dir+"/"+path, []byte("A=2"), 0o644))
			after, err := v.Fingerprint(t.Context(), seed, sources.Queries())
			if must(t, err); (after != before) != matters {
				t.Errorf("the fingerprint went from %x to %x", before, after)
			}
		})
	}
}

func TestChanged(t *testing.T) {
	v, past := writeFiles(t, vars{"old": "A=1", "new.tmp": "B=1", "..1/C": "1", "..2/C": "2"}), time.Unix(1, 0)
	must(t, os.Chtimes(v.dir+"/new.tmp", past, past), os.Symlink("..1", v.dir+"/..data"), os.Symlink("..data/C", v.dir+"/C"))
	expect := func(annotation, newest string) {
		t.Helper()
		time.Sleep(20 * time.Millisecond) // so that the kernel's clock moves on
		must(t, os.WriteFile(v.dir+"/unrelated-"+newest, nil, 0o644))
		_, changed, err := loadWithTime(t, annotation, v)
		var stat unix.Stat_t
		if must(t, err, unix.Lstat(v.dir+"/"+newest, &stat)); changed.UnixNano() != stat.Ctim.Nano() {
			t.Errorf("%s: got %v, want the change time of %s", annotation, changed, newest)
		}
	}
	expect("v/old", "old")
	must(t, os.Rename(v.dir+"/new.tmp", v.dir+"/new"))
	expect("v/new, v/old", "new")
	must(t, os.Symlink("..2", v.dir+"/..tmp"), os.Rename(v.dir+"/..tmp", v.dir+"/..data"))
	expect("env: ["+key("C", ".", "C", "")+"]", "..data")
	if _, changed, err := loadWithTime(t, "envFrom: ["+whole("none", optional)+"]", v); err != nil || !changed.IsZero() {
		t.Errorf("with no file: got %v, %v", changed, err)
	}
}

// The sources are a file, and a directory of five keys laid out as in a Secret volume.
func BenchmarkFingerprint(b *testing.B) {
	v := writeFiles(b, vars{"a": "A=1", "s/..1/A": "", "s/..1/B": "", "s/..1/C": "", "s/..1/D": "", "s/..1/E": ""})
	must(b, os.Symlink("..1", v.dir+"/s/..data"))
	for _, name := range "ABCDE" {
		must(b, os.Symlink("..data/"+string(name), v.dir+"/s/"+string(name)))
	}
	sources := list(b, "v/a, v/s")
	seed := maphash.MakeSeed()
	for b.Loop() {
		_, err := v.Fingerprint(b.Context(), seed, sources.Queries())
		must(b, err)
	}
}
