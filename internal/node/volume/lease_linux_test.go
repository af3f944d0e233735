package volume_test

import (
	"hash/maphash"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/nri-envfile/nri-envfile/internal/node/volume"
	"github.com/nri-envfile/nri-envfile/internal/rules/fault"
)

// A file's owner may take a lease, so these tests need no capability.

func TestAFileThatIsOpenForWritingIsRefusedUntilItIsClosed(t *testing.T) {
	for _, c := range []struct{ source, written, want string }{
		{"d/A", "half", "half+rest"}, {"d/A", "", "+rest"}, {"d", "half", "A=half+rest"}, {"link", "half", "half+rest"},
	} {
		pod := inVolume(t)
		must(t, write("d/A", c.written), os.Symlink("d/A", "link"))
		writer, err := os.OpenFile("d/A", os.O_WRONLY|os.O_APPEND, 0)
		must(t, err)
		_, err = readAll(t.Context(), pod, c.source)
		if !fault.Is(err, fault.UnsafeFile) || !volume.Changed(err) || !strings.Contains(err.Error(), "open for writing") {
			t.Errorf("%+v: got %v", c, err)
		}
		sandboxed := pod
		sandboxed.Sandboxed = true
		if _, err := readAll(t.Context(), sandboxed, c.source); err != nil {
			t.Errorf("%+v, in a sandbox: %v", c, err)
		}
		_, err = writer.WriteString("+rest")
		must(t, err, writer.Close())
		if got, err := readAll(t.Context(), pod, c.source); got != c.want || err != nil {
			t.Errorf("%+v, once closed: got %q, %v", c, got, err)
		}
	}
}

// A read would be refused while the file is open for writing, and that would change the fingerprint.
func TestAFingerprintReadsNoFile(t *testing.T) {
	pod, seed := inVolume(t), maphash.MakeSeed()
	must(t, write("sub/file", "1"))
	before := afterAnHour(t, pod, seed)
	writer, err := os.OpenFile("sub/file", os.O_WRONLY, 0)
	must(t, err)
	defer writer.Close()
	if afterAnHour(t, pod, seed) != before {
		t.Error("the file was read")
	}
}

func TestOtherOpenFilesDoNoHarm(t *testing.T) {
	pod := inVolume(t)
	must(t, write("d/A", "whole"))
	reader, readErr := os.Open("d/A")
	next, writeErr := os.Create("d/.next")
	must(t, readErr, writeErr)
	defer reader.Close()
	defer next.Close()
	if got, err := readAll(t.Context(), pod, "d"); got != "A=whole" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

// The writer rewrites the file in place, in two steps. Its opens meet the reader's leases.
func TestAWriterIsNeverFailedAndNeverReadHalfDone(t *testing.T) {
	pod := inVolume(t)
	must(t, write("a", "A=1\nB=2\n"))
	var (
		writers sync.WaitGroup
		done    atomic.Bool
	)
	writers.Go(func() {
		defer done.Store(true)
		for range 1000 {
			file, err := os.Create("a")
			if err != nil {
				t.Error(err)
				return
			}
			_, _ = file.WriteString("A=1\n")
			_, _ = file.WriteString("B=2\n")
			file.Close()
		}
	})
	for !done.Load() {
		if got, err := readAll(t.Context(), pod, "a"); err == nil && got != "A=1\nB=2\n" || err != nil && !volume.Changed(err) {
			t.Errorf("got %q, %v", got, err)
			break
		}
	}
	writers.Wait()
}

func TestCheckLeases(t *testing.T) {
	inVolume(t)
	must(t, write("a", "1"), volume.CheckLeases("a"))
	if err := volume.CheckLeases(os.DevNull); err == nil {
		t.Error("a device can have a lease")
	}
}
