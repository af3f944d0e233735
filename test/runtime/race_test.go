package runtime_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nri-envfile/nri-envfile/test/internal/cases"
	"github.com/nri-envfile/nri-envfile/test/internal/node"
)

// A raceCount counts the attempts of a race.
type raceCount struct{ injected, refused int }

// race creates the pod's app many times while a writer runs in a tight loop, until the counts reach those in
// least. Each attempt must either be refused as unsafe with the given words, or pass the check.
func (r rig) race(t *testing.T, pod *node.Pod, least raceCount, words string, writer func() error, check func(spec string) bool) {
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
	var got raceCount
	volume, failures := pod.Path("config"), 0
	for attempt := 0; attempt < 60 || got.injected < least.injected || got.refused < least.refused; attempt++ {
		if attempt == 3000 {
			t.Fatalf("got %+v, want at least %+v", got, least)
		}
		if failures == 20 { // The pod may have spent its share of the lock, so a new one takes over its files.
			pod, failures = r.bare(t, pod.Spec.Annotations["envfile.nri/app"]), 0
			must(t, errors.Join(os.Remove(pod.Path("config")), os.Symlink(volume, pod.Path("config"))))
		}
		failures++
		app, err := pod.Create("app")
		if isTimeout(err) {
			continue
		} else if err != nil {
			wantError(t, err, "envfile: UnsafeFile: ", words)
			got.refused++
			continue
		}
		spec, err := app.Inspect()
		must(t, errors.Join(err, app.Remove()))
		if !check(spec) {
			t.Fatal("a container got a wrong value")
		}
		got.injected, failures = got.injected+1, 0
	}
	t.Logf("%+v", got)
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
			r.race(t, pod, raceCount{injected: 1, refused: 1}, "", func() error {
				return unix.Renameat2(unix.AT_FDCWD, pod.Path("config/other"), unix.AT_FDCWD, pod.Path("config/"+path), unix.RENAME_EXCHANGE)
			}, func(spec string) bool {
				return strings.Contains(spec, `"A=mine"`) && !strings.Contains(spec, cases.Canary)
			})
			next.expectServed(t)
		})
	}

	// With a lease, the plugin would refuse the file for being open before it could see it grow.
	t.Run("a growing file, without a lease", func(t *testing.T) {
		r := newRig(t)
		must(t, r.launch(t, node.WithoutLease).AwaitReady())
		pod := r.bare(t, optional("x"))
		size, head := int64(900<<10), "A=whole\n"
		write(t, pod.Path("config/x"), head+strings.Repeat("\n", int(size)))
		must(t, os.Chown(pod.Path("config/x"), 1000, 0)) // Its owner could take a lease without the capability.
		file, err := os.OpenFile(pod.Path("config/x"), os.O_WRONLY|os.O_APPEND, 0)
		must(t, err)
		defer file.Close()
		grown := 0
		r.race(t, pod, raceCount{refused: 1}, "changed while it was read", func() error {
			if grown++; grown%100000 == 0 { // Stay under the limit of size.
				return file.Truncate(size)
			}
			_, err := file.WriteString("\n")
			return err
		}, func(spec string) bool { return strings.Contains(spec, `"A=whole"`) })
		r.bystander(t).expectServed(t)
	})

	t.Run("two files behind one link", func(t *testing.T) { r.raceForTwoFiles(t, r.bare(t, twoFiles)) })
	t.Run("the same with coarse times", func(t *testing.T) {
		pod := r.bare(t, twoFiles)
		must(t, errors.Join(os.Remove(pod.Path("config")), os.Symlink(coarseDir(t), pod.Path("config"))))
		r.raceForTwoFiles(t, pod)
	})
}

const twoFiles = "config/user.env, config/password.env"

// raceForTwoFiles swaps a link back and forth between two inodes, so only the link's timestamp tells one swap from the next.
func (r rig) raceForTwoFiles(t *testing.T, pod *node.Pod) {
	// The padding gives the writer time between the two reads.
	padding := strings.Repeat("\n", 20<<10)
	for _, generation := range []string{"..0", "..1"} {
		must(t, os.Mkdir(pod.Path("config/"+generation), 0o700))
		write(t, pod.Path("config/"+generation+"/user.env"), "USER="+generation+padding)
		write(t, pod.Path("config/"+generation+"/password.env"), "PASSWORD="+generation+padding)
		must(t, os.Symlink(generation, pod.Path("config/"+generation+".link")))
	}
	must(t, errors.Join(os.Symlink("..0", pod.Path("config/..data")),
		os.Symlink("..data/user.env", pod.Path("config/user.env")), os.Symlink("..data/password.env", pod.Path("config/password.env"))))
	swaps, seen := 0, map[bool]bool{}
	r.race(t, pod, raceCount{injected: 40}, "", func() error {
		swaps++
		time.Sleep(time.Duration(swaps%101/100) * 2 * time.Millisecond) // A pause, in which a snapshot can succeed.
		next := pod.Path("config/..data_tmp")
		return errors.Join(os.Link(pod.Path(fmt.Sprint("config/..", swaps%2, ".link")), next), os.Rename(next, pod.Path("config/..data")))
	}, func(spec string) bool {
		has := func(generation string) bool {
			return strings.Contains(spec, `"USER=`+generation+`"`) && strings.Contains(spec, `"PASSWORD=`+generation+`"`)
		}
		seen[has("..0")] = true
		return has("..0") || has("..1")
	})
	if len(seen) != 2 {
		t.Error("every container got the same generation")
	}
}
