package volume_test

import (
	"context"
	"errors"
	"hash/maphash"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nri-envfile/nri-envfile/internal/node/volume"
	"github.com/nri-envfile/nri-envfile/internal/rules/source"
)

func fingerprint(t *testing.T, pod volume.Pod, seed maphash.Seed) uint64 {
	t.Helper()
	var queries []source.Query
	for _, path := range []string{"sub/file", "link", "dir", "none", "keys"} {
		queries = append(queries, source.Query{Volume: "v", Path: path})
	}
	queries[len(queries)-1].Only = []string{"K"}
	got, err := pod.Fingerprint(t.Context(), seed, queries)
	must(t, err)
	return got
}

// afterAnHour returns the fingerprint as it is once the files are no longer fresh.
func afterAnHour(t *testing.T, pod volume.Pod, seed maphash.Seed) (sum uint64) {
	t.Helper()
	later := time.Now().Add(time.Hour)
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(later))
		sum = fingerprint(t, pod, seed)
	})
	return sum
}

func TestFingerprint(t *testing.T) {
	past, seed := time.Unix(1, 0), maphash.MakeSeed()
	for name, c := range map[string]struct {
		change  func() error
		differs bool
	}{
		"nothing":                           {func() error { return nil }, false},
		"an unrelated file":                 {func() error { return errors.Join(write("other", "x"), write("sub/other", "x")) }, false},
		"a rewrite that restores the time":  {func() error { return errors.Join(write("sub/file", "2"), os.Chtimes("sub/file", past, past)) }, true},
		"a rename over the file":            {func() error { return os.Rename("spare", "sub/file") }, true},
		"the file's mode":                   {func() error { return os.Chmod("sub/file", 0o400) }, true},
		"the mode of a directory above it":  {func() error { return os.Chmod("sub", 0o750) }, true},
		"a removal":                         {func() error { return os.Remove("sub/file") }, true},
		"a missing file that appears":       {func() error { return write("none", "") }, true},
		"a swap of ..data":                  {func() error { return turn("..data", "..2") }, true},
		"a new file in a directory":         {func() error { return write("dir/B", "") }, true},
		"a rename in a directory":           {func() error { return os.Rename("dir/A", "dir/B") }, true},
		"a rewrite in a directory":          {func() error { return write("dir/A", "2") }, true},
		"a selected key that appears":       {func() error { return write("keys/K", "") }, true},
		"a directory that is empty no more": {func() error { return write("keys/other", "") }, true},
	} {
		t.Run(name, func(t *testing.T) {
			pod := inVolume(t)
			must(t, write("sub/file", "1"), write("spare", "1"), os.Chtimes("sub/file", past, past), os.Chtimes("spare", past, past), write("dir/A", "1"),
				write("..1/f", "1"), write("..2/f", "1"), os.Symlink("..1", "..data"), os.Symlink("..data/f", "link"), os.Mkdir("keys", 0o700))
			before := afterAnHour(t, pod, seed)
			time.Sleep(20 * time.Millisecond) // so that the kernel's clock moves on
			must(t, c.change())
			if after := afterAnHour(t, pod, seed); (after != before) != c.differs {
				t.Errorf("the fingerprint went from %x to %x", before, after)
			}
		})
	}
}

// A second write in the same tick of the kernel's clock would leave the same times.
func TestFingerprintOfAFreshFileIsNotFinal(t *testing.T) {
	pod := inVolume(t)
	must(t, write("sub/file", "1"))
	var fresh uint64
	seed := maphash.MakeSeed()
	synctest.Test(t, func(t *testing.T) { fresh = fingerprint(t, pod, seed) }) // Its clock starts in the past.
	if fresh == afterAnHour(t, pod, seed) {
		t.Error("the fingerprint stays the same")
	}
}

func TestFingerprintEndsWithTheContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := inVolume(t).Fingerprint(ctx, maphash.MakeSeed(), []source.Query{{Volume: "v", Path: "f"}}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
