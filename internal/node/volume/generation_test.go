package volume_test

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nri-envfile/nri-envfile/internal/node/volume"
	"github.com/nri-envfile/nri-envfile/internal/rules/fault"
)

// generation writes two files that hold their directory's name.
func generation(dir string) error {
	return errors.Join(write(dir+"/user", dir), write(dir+"/password", dir))
}

// project lays out the first generation as the kubelet does a Secret.
func project(t *testing.T) volume.Pod {
	t.Helper()
	pod := inVolume(t)
	must(t, generation("..0"), turn("..data", "..0"), os.Symlink("..data/user", "user"), os.Symlink("..data/password", "password"))
	return pod
}

// awaitTick returns once a change would get a later time than any so far.
func awaitTick(t *testing.T) {
	t.Helper()
	clock := t.TempDir() + "/clock"
	now := func() time.Time {
		must(t, write(clock, "x"))
		info, err := os.Stat(clock)
		must(t, err)
		return info.ModTime()
	}
	for first := now(); !now().After(first); {
		time.Sleep(time.Millisecond)
	}
}

func TestVerify(t *testing.T) {
	past := time.Now().Add(-time.Hour)
	for name, c := range map[string]struct {
		change         func() error
		times, content bool // whether Verify can tell by that alone
	}{
		"nothing":                     {func() error { return nil }, false, false},
		"a busy neighbour":            {func() error { return errors.Join(write("log", "x"), write("..0/other", "x")) }, false, false},
		"a swapped link":              {func() error { return errors.Join(generation("..1"), turn("..data", "..1")) }, true, true},
		"a link away and back":        {func() error { return errors.Join(os.Rename("..data", "x"), os.Rename("x", "..data")) }, true, false},
		"a swapped directory":         {func() error { return errors.Join(os.Rename("..0", "x"), generation("..0")) }, true, true},
		"a removed file":              {func() error { return os.Remove("..0/user") }, true, true},
		"a file made anew":            {func() error { return errors.Join(os.Remove("..0/user"), write("..0/user", "new")) }, true, true},
		"a rewrite with its old time": {func() error { return errors.Join(write("..0/user", "new"), os.Chtimes("..0/user", past, past)) }, true, true},
		"an absent file that came":    {func() error { return write("..0/absent", "x") }, true, true},
		"a new entry":                 {func() error { return write("d/B", "b") }, true, true},
		"a rewritten entry":           {func() error { return write("d/A", "b") }, true, true},
	} {
		for by, want := range map[string]bool{"times": c.times, "content": c.content} {
			t.Run(name+", by "+by, func(t *testing.T) {
				snapshot := project(t).Snapshot()
				defer snapshot.Close()
				must(t, write("d/A", "a"), os.Chtimes("..0/user", past, past))
				for path, absent := range map[string]bool{"user": false, "password": false, "d": false, "..data/absent": true} {
					if _, err := read(t.Context(), snapshot, path); (err != nil) != absent {
						t.Fatal(path, err)
					}
				}
				awaitTick(t)
				must(t, c.change())
				if by == "times" {
					snapshot.TrustTimes()
				} else {
					snapshot.HideTimes()
				}
				err := snapshot.Verify(t.Context())
				changed := volume.Changed(err) && strings.HasPrefix(err.Error(), "envfile: UnsafeFile: v: ")
				if changed != want || !want && err != nil {
					t.Errorf("got %v; want a change: %t", err, want)
				}
			})
		}
	}
}

func TestAllPathsSeeOneTargetOfALink(t *testing.T) {
	snapshot := project(t).Snapshot()
	defer snapshot.Close()
	user, err := read(t.Context(), snapshot, "user")
	must(t, err, generation("..1"), turn("..data", "..1"))
	password, err := read(t.Context(), snapshot, "password")
	must(t, err)
	if user != password {
		t.Errorf("got a user of %s with a password of %s", user, password)
	}
}

// If this went unnoticed, optional would forgive a file that every generation has.
func TestAFileMissedInASwapIsAChange(t *testing.T) {
	snapshot := project(t).Snapshot()
	defer snapshot.Close()
	_, err := read(t.Context(), snapshot, "user")
	must(t, err, generation("..1"), turn("..data", "..1"), os.RemoveAll("..0"))
	_, err = read(t.Context(), snapshot, "password")
	if later := snapshot.Verify(t.Context()); !fault.Is(err, fault.FileNotFound) || !volume.Changed(later) {
		t.Errorf("got %v, and then %v", err, later)
	}
}

func TestRacingSwaps(t *testing.T) {
	for name, swap := range map[string]func(i int) error{
		"back and forth": func(i int) error { return turn("..data", fmt.Sprint("..", i%2)) },
		"as the kubelet does": func(i int) error {
			next := fmt.Sprint("..", i)
			return errors.Join(generation(next), turn("..data", next), os.RemoveAll(fmt.Sprint("..", i-1)))
		},
	} {
		t.Run(name, func(t *testing.T) {
			pod := project(t)
			must(t, generation("..1"))
			var (
				done   atomic.Bool
				writer sync.WaitGroup
			)
			defer writer.Wait()
			defer done.Store(true)
			writer.Go(func() {
				for i := 1; !done.Load() && !t.Failed(); i++ {
					if err := swap(i); err != nil {
						t.Error(err)
					}
					time.Sleep(time.Duration(i%20/19) * time.Millisecond)
				}
			})
			for served, changed, end := 0, 0, time.Now().Add(2*time.Minute); served < 200 || changed < 20; {
				got, err := readAll(t.Context(), pod, "user", "password")
				switch user, password, _ := strings.Cut(got, " "); {
				case time.Now().After(end):
					t.Fatalf("only %d were served and %d changed", served, changed)
				case volume.Changed(err):
					changed++
				case err != nil || user != password:
					t.Fatalf("got %q, %v", got, err)
				default:
					served++
				}
			}
		})
	}
}
