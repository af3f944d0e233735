package watch

import (
	"os"
	"path/filepath"
	"testing"
)

// Closing a file changes nothing that stat shows, so the refusal must not be remembered.
func TestAFileThatIsOpenForWritingIsReadAgainOnceClosed(t *testing.T) {
	simulate(t, func(n *node) {
		n.create("pod", wholeFile, "A=1")
		n.write("pod", "A=2")
		writer, err := os.OpenFile(filepath.Join(n.dir, "pods/pod/volumes/kubernetes.io~empty-dir/v/a"), os.O_WRONLY, 0)
		if err != nil {
			n.t.Fatal(err)
		}
		n.expect(twoPolls, "pod unreadable []envfile: UnsafeFile: v/a: it is open for writing")
		writer.Close()
		n.expect(twoPolls, "pod outdated")
	})
}
