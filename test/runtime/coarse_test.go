package runtime_test

import (
	"errors"
	"hash/maphash"
	"os"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nri-envfile/nri-envfile/internal/node/volume"
	"github.com/nri-envfile/nri-envfile/internal/rules/source"
	"github.com/nri-envfile/nri-envfile/internal/rules/spec"
	"github.com/nri-envfile/nri-envfile/test/internal/require"
)

// coarseDir returns a directory on a file system that keeps whole seconds: ext2 with small inodes.
func coarseDir(t *testing.T) string {
	t.Helper()
	image, dir := t.TempDir()+"/image", t.TempDir()
	must(t, errors.Join(os.WriteFile(image, nil, 0o600), os.Truncate(image, 8<<20)))
	require.Run(t, "busybox", "mke2fs", "-F", "-I", "128", image)
	require.Run(t, "busybox", "mount", "-t", "ext2", "-o", "loop", image, dir) // The loop device ends with the mount.
	t.Cleanup(func() { must(t, unix.Unmount(dir, unix.MNT_DETACH)) })
	return dir
}

// The writer rewrites files in place with values of the same size, within the second of their last
// write. Nothing that stat shows is different afterwards.
func TestAChangeThatStatDoesNotShow(t *testing.T) {
	t.Parallel()
	dir := coarseDir(t)
	pod := volume.Pod{KubeletDir: t.TempDir(), UID: "u", Allowed: source.Allowed{Types: []string{source.EmptyDir}}}
	volumes := pod.KubeletDir + "/pods/u/volumes/kubernetes.io~empty-dir"
	wanted, err := spec.Parse(spec.PodKey, twoFiles)
	must(t, errors.Join(err, os.MkdirAll(volumes, 0o700), os.Symlink(dir, volumes+"/config")))
	generation := func(n string) (stat unix.Stat_t) {
		write(t, dir+"/user.env", "USER="+n)
		write(t, dir+"/password.env", "PASSWORD="+n)
		must(t, unix.Stat(dir+"/user.env", &stat))
		stat.Atim = unix.Timespec{}
		return stat
	}
	// hidden runs a step until the change that it makes falls into the same second as the first write.
	hidden := func(step func(change func())) {
		for tries, same := 0, false; !same; tries++ {
			if tries == 20 {
				t.Fatal("stat shows each change")
			}
			before := generation("0")
			step(func() { same = generation("1") == before })
		}
	}

	hidden(func(change func()) {
		changed, disturbed := false, pod
		disturbed.OnRead = func(place string, _ volume.Access) {
			if place == "config/password.env" && !changed {
				changed = true
				change()
			}
		}
		var set *source.Set
		_, err := source.Snapshot(t.Context(), disturbed, false, func(loader *source.Loader) (err error) {
			set, err = loader.Load(t.Context(), wanted.List, nil)
			return err
		})
		if !volume.Changed(err) && (err != nil || set.Find("USER").Value != "1" || set.Find("PASSWORD").Value != "1") {
			t.Fatalf("got %+v, %v", set, err)
		}
	})

	seed := maphash.MakeSeed()
	hidden(func(change func()) {
		before, beforeErr := pod.Fingerprint(t.Context(), seed, wanted.Queries())
		change()
		time.Sleep(2 * time.Second)
		after, afterErr := pod.Fingerprint(t.Context(), seed, wanted.Queries())
		if must(t, errors.Join(beforeErr, afterErr)); after == before {
			t.Fatal("the fingerprint stays the same, so the change would never be noticed")
		}
	})
}
