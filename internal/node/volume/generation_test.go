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
	"github.com/nri-envfile/nri-envfile/internal/rules/source"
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

func TestAChangeAfterTheFirstPass(t *testing.T) {
	past := time.Now().Add(-time.Hour)
	for name, c := range map[string]struct {
		change          func() error
		status, content bool // whether that alone shows it
	}{
		"nothing":                     {func() error { return nil }, false, false},
		"a busy neighbour":            {func() error { return errors.Join(write("log", "x"), write("..0/other", "x")) }, false, false},
		"a swapped link":              {func() error { return errors.Join(generation("..1"), turn("..data", "..1")) }, true, false},
		"a link away and back":        {func() error { return errors.Join(os.Rename("..data", "x"), os.Rename("x", "..data")) }, true, false},
		"a swapped directory":         {func() error { return errors.Join(os.Rename("..0", "x"), generation("..0"), write("..0/user", "new")) }, true, true},
		"a removed file":              {func() error { return os.Remove("..0/user") }, true, false},
		"a file made anew":            {func() error { return errors.Join(os.Remove("..0/user"), write("..0/user", "new")) }, true, true},
		"a rewrite with its old time": {func() error { return errors.Join(write("..0/user", "new"), os.Chtimes("..0/user", past, past)) }, true, true},
		"an absent file that came":    {func() error { return write("..0/absent", "x") }, true, false},
		"a new entry":                 {func() error { return write("d/B", "b") }, false, true},
		"an entry that came and went": {func() error { return errors.Join(write("d/B", "b"), os.Remove("d/B")) }, false, true},
		"a rewritten entry":           {func() error { return write("d/A", "b") }, true, true},
	} {
		for by, only := range map[string]struct {
			forget func(source.Reader)
			want   bool
		}{"status": {volume.ForgetContents, c.status}, "content": {volume.ForgetStatuses, c.content}} {
			t.Run(name+", by "+by, func(t *testing.T) {
				pod := project(t)
				must(t, write("d/A", "a"), os.Chtimes("..0/user", past, past))
				got := disturbed(t, pod, func(r source.Reader) error {
					for path, absent := range map[string]bool{"user": false, "password": false, "d": false, "..data/absent": true} {
						if _, err := read(t.Context(), r, path); (err != nil) != absent {
							t.Fatal(path, err)
						}
					}
					awaitTick(t)
					only.forget(r)
					return c.change()
				})
				if got != only.want {
					t.Errorf("a change was found: %t", got)
				}
			})
		}
	}
}

// A writer that swaps in step with both passes would give each the same mixture.
func TestAllPathsSeeOneTargetOfALink(t *testing.T) {
	pod := project(t)
	must(t, generation("..1"))
	if !disturbed(t, pod, func(r source.Reader) error {
		_, err := read(t.Context(), r, "user")
		must(t, err, turn("..data", "..1"))
		password, err := read(t.Context(), r, "password")
		if err == nil {
			t.Errorf("got the password of %s", password)
		}
		return err
	}) {
		t.Error("no change was found")
	}
}

// If this went unnoticed, an optional source would skip a file that every generation has.
func TestAFileMissedInASwapIsAChange(t *testing.T) {
	pod := project(t)
	must(t, os.Remove("..0/password")) // as if the link had been read just before the kubelet removed its generation
	if !disturbed(t, pod, func(r source.Reader) error {
		if _, err := read(t.Context(), r, "password"); !fault.Is(err, fault.FileNotFound) {
			t.Errorf("got %v", err)
		}
		return errors.Join(generation("..1"), turn("..data", "..1"), os.RemoveAll("..0"))
	}) {
		t.Error("no change was found")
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
