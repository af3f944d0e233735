package volume_test

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/nri-envfile/nri-envfile/internal/node/volume"
	"github.com/nri-envfile/nri-envfile/internal/rules/fault"
	"github.com/nri-envfile/nri-envfile/internal/rules/source"
)

// byKernel returns the text of the file that the kernel finds beneath the working directory, or
// "directory", or the reason that its error stands for.
func byKernel(t *testing.T, path string) string {
	t.Helper()
	fd, err := unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{Resolve: unix.RESOLVE_BENEATH})
	switch {
	case errors.Is(err, unix.EAGAIN), errors.Is(err, unix.EINTR):
		return byKernel(t, path)
	case errors.Is(err, unix.ENOENT), errors.Is(err, unix.ENOTDIR):
		return string(fault.FileNotFound)
	case errors.Is(err, unix.EXDEV), errors.Is(err, unix.ELOOP):
		return string(fault.UnsafeFile)
	}
	must(t, err)
	file := os.NewFile(uintptr(fd), path)
	defer file.Close()
	text, err := io.ReadAll(file)
	if errors.Is(err, unix.EISDIR) {
		return "directory"
	}
	must(t, err)
	return string(text)
}

func TestPathsLeadWhereTheKernelSays(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	randomPath := func() string {
		names := make([]string, 1+random.IntN(3))
		for i := range names {
			names[i] = []string{"d", "d", "e", "f", "f", "k", "l", "m", "..", "..", ".", ""}[random.IntN(12)]
		}
		return strings.Join(names, "/") + []string{"", "", "", "/"}[random.IntN(4)]
	}
	outcomes := map[string]int{}
	for range 60 {
		pod := inVolume(t)
		must(t, write("../f", "outside"))
		for _, dir := range []string{".", "d", "d/d", "d/e", "e"} {
			must(t, write(dir+"/f", "in "+dir), os.Symlink("./"+randomPath(), dir+"/k"), os.Symlink(randomPath()+".", dir+"/l"), os.Symlink("../"+randomPath(), dir+"/m"))
		}
		for range 100 {
			path := "./" + randomPath()
			content, err := query(t.Context(), pod, source.Query{Volume: "v", Path: path, Only: []string{"none"}})
			got := string(content.Data)
			if err != nil {
				got = string(fault.From(err).Reason)
			} else if content.IsDir {
				got = "directory"
			}
			if want := byKernel(t, path); got != want {
				t.Fatalf("%s: got %s, want %s", path, got, want)
			}
			outcomes[got]++
		}
	}
	if len(outcomes) != 8 {
		t.Errorf("want each of five files, a directory and two reasons: %v", outcomes)
	}
}

func TestDescriptorsAreFewAndReleased(t *testing.T) {
	count := func() int {
		open, err := os.ReadDir("/proc/self/fd")
		must(t, err)
		return len(open)
	}
	pod := inVolume(t)
	for i := range 100 {
		must(t, write(fmt.Sprint(".", i%30, "/deep/", i), "x"), os.Symlink(fmt.Sprint(".", i%30, "/deep/", i), fmt.Sprint("V", i)))
	}
	must(t, os.Symlink("../none", ".0/dangling"))
	before, most := count(), 0
	pod.OnRead = func(string, volume.Access) { most = max(most, count()-before) }
	var got string
	_, err := pod.Snapshot(t.Context(), func(r source.Reader) (err error) {
		for _, path := range []string{".0/none/x", ".0/dangling", "V0/x", ".0/deep", "V0", "../x"} {
			r.Neighbours(t.Context(), "v", path)
		}
		got, err = read(t.Context(), r, ".")
		return err
	})
	if left := count() - before; err != nil || strings.Count(got, "=x") != 100 || most > 3 || left != 0 {
		t.Errorf("held %d descriptors and left %d, for %.50q, %v", most, left, got, err)
	}
}
