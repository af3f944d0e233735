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
	"github.com/nri-envfile/nri-envfile/internal/rules/fault"
	"github.com/nri-envfile/nri-envfile/internal/rules/source"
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
	pod := volume.Pod{KubeletDir: t.TempDir(), UID: "u", Allowed: source.Allowed{Types: []string{source.EmptyDir}}}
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
func show(content source.Content) string {
	var files []string
	for _, file := range content.Files {
		files = append(files, file.Name+"="+string(file.Data))
	}
	return string(content.Data) + strings.Join(files, " ")
}

func read(ctx context.Context, r source.Reader, path string) (string, error) {
	content, err := r.Read(ctx, source.Query{Volume: "v", Path: path})
	return show(content), err
}

// readAll takes one snapshot of paths in "v", and joins what they hold.
func readAll(ctx context.Context, pod volume.Pod, paths ...string) (string, error) {
	var all []string
	_, err := pod.Snapshot(ctx, func(r source.Reader) error {
		all = nil
		for _, path := range paths {
			text, err := read(ctx, r, path)
			if err != nil {
				return err
			}
			all = append(all, text)
		}
		return nil
	})
	return strings.Join(all, " "), err
}

// query takes a snapshot for one query.
func query(ctx context.Context, pod volume.Pod, q source.Query) (content source.Content, err error) {
	_, err = pod.Snapshot(ctx, func(r source.Reader) (err error) {
		content, err = r.Read(ctx, q)
		return err
	})
	return content, err
}

// disturbed reports whether a snapshot found that the files changed during its first call of read.
func disturbed(t *testing.T, pod volume.Pod, read func(source.Reader) error) bool {
	t.Helper()
	calls := 0
	_, err := pod.Snapshot(t.Context(), func(r source.Reader) error {
		if calls++; calls > 1 {
			return nil
		}
		return read(r)
	})
	if changed := volume.Changed(err) && fault.Is(err, fault.UnsafeFile); err != nil && !changed {
		t.Fatal(err)
	}
	return calls > 1 || err != nil // A slow machine makes no second attempt.
}
