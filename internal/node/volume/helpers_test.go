package volume_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nri-envfile/nri-envfile/internal/node/volume"
)

// The tests that need root or mounts are in test/runtime.

func must(t testing.TB, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// inVolume makes a pod with the emptyDir "v", and moves into that.
func inVolume(t testing.TB) volume.Pod {
	t.Helper()
	pod := volume.Pod{KubeletDir: t.TempDir(), UID: "u", Allowed: []volume.Type{volume.EmptyDir}}
	dir := pod.KubeletDir + "/pods/u/volumes/kubernetes.io~empty-dir/v"
	must(t, os.MkdirAll(dir, 0o700))
	t.Chdir(dir)
	return pod
}

func write(path, text string) error {
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600))
}

// fill writes files of one byte, V0 and on, into a directory.
func fill(dir string, count int) (err error) {
	for i := 0; i < count && err == nil; i++ {
		err = write(fmt.Sprint(dir, "/V", i), "x")
	}
	return err
}

// turn points a link somewhere in one step, as the kubelet does with ..data.
func turn(link, target string) error {
	return errors.Join(os.Symlink(target, link+"_tmp"), os.Rename(link+"_tmp", link))
}

// show returns a file's text, or NAME=text for each file of a directory.
func show(content volume.Content) string {
	var files []string
	for _, file := range content.Files {
		files = append(files, file.Name+"="+string(file.Data))
	}
	return string(content.Data) + strings.Join(files, " ")
}

func read(ctx context.Context, snapshot *volume.Snapshot, path string) (string, error) {
	content, err := snapshot.Read(ctx, volume.Request{Volume: "v", Path: path, BytesLeft: volume.MaxTotalBytes})
	return show(content), err
}

// readAll takes one snapshot of paths in "v", and joins what they hold.
func readAll(ctx context.Context, pod volume.Pod, paths ...string) (string, error) {
	snapshot := pod.Snapshot()
	defer snapshot.Close()
	var all []string
	for _, path := range paths {
		text, err := read(ctx, snapshot, path)
		if err != nil {
			if later := snapshot.Verify(ctx); volume.Changed(later) {
				return "", later
			}
			return "", err
		}
		all = append(all, text)
	}
	return strings.Join(all, " "), snapshot.Verify(ctx)
}
