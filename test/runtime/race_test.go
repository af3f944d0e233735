package runtime_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/nri-envfile/nri-envfile/test/internal/cases"
	"github.com/nri-envfile/nri-envfile/test/internal/node"
)

// race creates the pod's app many times while a writer runs in a tight loop. Each attempt must be
// refused as unsafe, or pass the check.
func race(t *testing.T, pod *node.Pod, writer func() error, check func(spec string) bool) (injected, refused int) {
	t.Helper()
	var (
		done    atomic.Bool
		writers sync.WaitGroup
	)
	defer writers.Wait()
	defer done.Store(true)
	writers.Go(func() {
		for !done.Load() {
			if err := writer(); err != nil {
				t.Error(err)
				return
			}
		}
	})
	for attempt := 0; attempt < 60 || refused == 0 && attempt < 2000; attempt++ {
		app, err := pod.Create("app")
		if err != nil {
			wantError(t, err, "envfile: UnsafeFile: ")
			refused++
			continue
		}
		spec, err := app.Inspect()
		must(t, errors.Join(err, app.Remove()))
		if injected++; !check(spec) {
			t.Fatal("a container got a wrong value")
		}
	}
	t.Logf("%d injected, %d refused", injected, refused)
	return injected, refused
}

// These tests need a core for the writer, so they do not run beside others.
func TestRacingWriter(t *testing.T) {
	r := newRig(t)
	r.plugin(t)
	next := r.bystander(t)

	for name, path := range map[string]string{"a swapped link": "x/app.env", "a swapped parent": "x"} {
		t.Run(name, func(t *testing.T) {
			pod := r.bare(t, "config/x/app.env")
			must(t, os.Mkdir(pod.Path("config/x"), 0o700))
			write(t, pod.Path("config/x/app.env"), "A=mine")
			must(t, os.Symlink(filepath.Join(next.pod.Path("config"), strings.TrimPrefix(path, "x")), pod.Path("config/other")))
			injected, refused := race(t, pod, func() error {
				return unix.Renameat2(unix.AT_FDCWD, pod.Path("config/other"), unix.AT_FDCWD, pod.Path("config/"+path), unix.RENAME_EXCHANGE)
			}, func(spec string) bool {
				return strings.Contains(spec, `"A=mine"`) && !strings.Contains(spec, cases.Canary)
			})
			if injected == 0 || refused == 0 {
				t.Error("the race was never lost, or never won")
			}
			next.expectServed(t)
		})
	}

	t.Run("a growing file", func(t *testing.T) {
		pod := r.bare(t, optional("x"))
		size, head := int64(900<<10), "A=whole\n"
		write(t, pod.Path("config/x"), head+strings.Repeat("\n", int(size)))
		file, err := os.OpenFile(pod.Path("config/x"), os.O_WRONLY|os.O_APPEND, 0)
		must(t, err)
		defer file.Close()
		grown := 0
		_, refused := race(t, pod, func() error {
			if grown++; grown%100000 == 0 { // Stay under the limit of size.
				return file.Truncate(size)
			}
			_, err := file.WriteString("\n")
			return err
		}, func(spec string) bool { return strings.Contains(spec, `"A=whole"`) })
		if refused == 0 {
			t.Error("the growth was never noticed")
		}
		next.expectServed(t)
	})
}
