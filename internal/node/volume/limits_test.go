package volume_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/nri-envfile/nri-envfile/internal/node/volume"
	"github.com/nri-envfile/nri-envfile/internal/rules/fault"
	"github.com/nri-envfile/nri-envfile/internal/rules/source"
)

// chain makes links NAME0, NAME1 and on, each to the next, and the last to end.
func chain(name string, count int, end string) (err error) {
	for i := range count {
		target := fmt.Sprint(name, i+1)
		if i == count-1 {
			target = end
		}
		err = errors.Join(err, os.Symlink(target, fmt.Sprint(name, i)))
	}
	return err
}

func TestLimits(t *testing.T) {
	long := strings.Repeat("n", 256)
	for name, c := range map[string]struct {
		path, says string
		make       func() error
	}{
		"a long path":           {strings.Repeat("d/", 2048), "TooLarge: ", func() error { return nil }},
		"a long name in a link": {"l", "TooLarge: v/l: over the limit of 4,095 bytes for a path, or 255 for a name", func() error { return os.Symlink(long, "l") }},
		"39 links after 39":     {"d0/f0", "", func() error { return errors.Join(write("f", "x"), chain("d", 39, "."), chain("f", 39, "f")) }},
		"81 links":              {"l0", "UnsafeFile: v/l0: links loop", func() error { return errors.Join(write("f", "x"), chain("l", 81, "f")) }},
		"a full directory":      {"d", "", func() error { return fill("d", 1024) }},
		"one more entry":        {"d", "TooLarge: v/d: over the limit of 1,024 entries", func() error { return fill("d", 1025) }},
		"a long path behind links": {"l0", "TooLarge: v/l0: over the limit of 4,095 bytes", func() error {
			deep := strings.Repeat(long[1:]+"/", 10)
			return errors.Join(os.MkdirAll(deep, 0o700), os.MkdirAll("x/"+deep, 0o700), os.Rename("x", deep+"x"), os.Symlink(deep+"l1", "l0"), os.Symlink("x/"+deep, deep+"l1"))
		}},
		"links that multiply": {"l0", "UnsafeFile: v/l0: links loop", func() (err error) {
			for i := range 30 {
				err = errors.Join(err, os.Symlink(strings.Repeat(fmt.Sprint("l", i+1, "/"), 100), fmt.Sprint("l", i)))
			}
			return errors.Join(err, os.Symlink(".", "l30"))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			pod := inVolume(t)
			must(t, c.make())
			got, err := readAll(t.Context(), pod, c.path)
			if c.says == "" && (err != nil || !strings.HasSuffix(got, "x")) || !strings.Contains(fmt.Sprint(err), c.says) {
				t.Errorf("got %.50q, %v", got, err)
			}
		})
	}
}

func TestPathsAreBounded(t *testing.T) {
	names := make([]string, volume.MaxPaths)
	for i := range names {
		names[i] = fmt.Sprint("V", i)
	}
	_, err := query(t.Context(), inVolume(t), source.Query{Volume: "v", Path: ".", Only: names})
	if !fault.Is(err, fault.TooLarge) || !strings.Contains(err.Error(), "40,000 files, directories and links") {
		t.Errorf("got %v", err)
	}
}

// linksToOne makes as many links to one directory as a container can name beside one file.
func linksToOne(t testing.TB, entries int) (paths []string) {
	t.Helper()
	must(t, fill("d", entries))
	for i := range 31 {
		paths = append(paths, fmt.Sprint("l", i))
		must(t, os.Symlink("d", paths[i]))
	}
	return paths
}

func TestADirectoryWithManyNamesIsReadOnce(t *testing.T) {
	pod := inVolume(t)
	var places []string
	pod.OnRead = func(place string, _ volume.Access) { places = append(places, place) }
	if got, err := readAll(t.Context(), pod, linksToOne(t, 2)...); err != nil || strings.Count(got, "V0=x V1=x") != 31 {
		t.Errorf("got %q, %v", got, err)
	}
	if !slices.Equal(places, []string{"v/l0", "v/l0/V0", "v/l0/V1"}) {
		t.Errorf("read %q", places)
	}
}

func TestASnapshotStopsWithItsContext(t *testing.T) {
	pod, reads := inVolume(t), 0
	must(t, fill("d", 10))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	pod.OnRead = func(place string, _ volume.Access) {
		if strings.Contains(place, "/V") {
			reads++
			cancel()
		}
	}
	if _, err := readAll(ctx, pod, "d"); reads != 1 || !errors.Is(err, context.Canceled) {
		t.Errorf("%d reads, %v", reads, err)
	}
}

// BenchmarkSnapshot has the usual case, and the costliest that the limits allow.
func BenchmarkSnapshot(b *testing.B) {
	for _, c := range []struct {
		name string
		make func(b *testing.B) []string
	}{
		{"one file", func(b *testing.B) []string { must(b, fill(".", 1)); return []string{"V0"} }},
		{"one full directory", func(b *testing.B) []string { must(b, fill("d", 1024)); return []string{"d"} }},
		{"31 links to it", func(b *testing.B) []string { return linksToOne(b, 1024) }},
		{"32 full directories", func(b *testing.B) (paths []string) {
			for i := range 32 {
				paths = append(paths, fmt.Sprint("d", i))
				must(b, fill(paths[i], 1024))
			}
			return paths
		}},
	} {
		b.Run(c.name, func(b *testing.B) {
			pod := inVolume(b)
			paths := c.make(b)
			b.ReportAllocs()
			for b.Loop() {
				_, err := readAll(b.Context(), pod, paths...)
				must(b, err)
			}
		})
	}
}
