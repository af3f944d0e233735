// Package manual gives the tests the commands and files that the project's pages show, so that a wrong page fails a test.
package manual

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/nri-envfile/nri-envfile/test/internal/require"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

var (
	nextHeading = regexp.MustCompile(`(?m)^##+ `)
	fileToSave  = regexp.MustCompile("Save this as `([^`]+)`")
)

// section returns a page's text from the heading that starts with the given words up to the next heading.
// page is a path in the checkout.
func section(t testing.TB, page, heading string) string {
	t.Helper()
	_, rest, found := strings.Cut(require.Read(t, tools.Repo(page)), "## "+heading)
	if !found {
		t.Fatalf("%s has no heading %q", page, heading)
	}
	return nextHeading.Split(rest, 2)[0]
}

// Block returns the first code block of a language, such as sh, under a heading.
func Block(t testing.TB, page, heading, language string) string {
	t.Helper()
	_, rest, found := strings.Cut(section(t, page, heading), "```"+language+"\n")
	if !found {
		t.Fatalf("%s has no %s block under %q", page, language, heading)
	}
	block, _, _ := strings.Cut(rest, "```")
	return block
}

// A Reader follows a page's steps in a directory that looks like a checkout after make build.
type Reader struct {
	t    testing.TB
	page string
	dir  string
	// Setup is shell code that runs before each command of the page.
	Setup string
}

// NewReader returns a Reader whose bin/nri-envfile is the given program.
func NewReader(t testing.TB, page, program string) *Reader {
	t.Helper()
	dir := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(dir, "bin"), 0o700))
	require.NoError(t, os.Symlink(program, filepath.Join(dir, "bin/nri-envfile")))
	require.NoError(t, os.Symlink(tools.Repo("examples"), filepath.Join(dir, "examples")))
	return &Reader{t: t, page: page, dir: dir}
}

// Save writes the YAML under a heading to the file that the text names.
func (r *Reader) Save(heading string) {
	r.t.Helper()
	name := fileToSave.FindStringSubmatch(section(r.t, r.page, heading))
	if name == nil {
		r.t.Fatalf("%s names no file to save under %q", r.page, heading)
	}
	require.NoError(r.t, os.WriteFile(filepath.Join(r.dir, name[1]), []byte(Block(r.t, r.page, heading, "yaml")), 0o600))
}

// Run runs the commands under a heading, and returns their output.
func (r *Reader) Run(heading string) (string, error) {
	r.t.Helper()
	script := `cd "$0"` + "\n" + r.Setup + "\n" + Block(r.t, r.page, heading, "sh")
	return tools.Run("bash", "-eo", "pipefail", "-c", script, r.dir)
}
