package deploy_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/nri-envfile/nri-envfile/internal/rules/fault"
	"github.com/nri-envfile/nri-envfile/test/internal/require"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

func TestExamplesPassExplain(t *testing.T) {
	files, err := filepath.Glob(tools.Repo("examples/*.yaml"))
	if err != nil || len(files) == 0 {
		t.Fatal("no examples", err)
	}
	for _, file := range files {
		if out := require.Run(t, tools.Built("nri-envfile"), "explain", "-f", file); strings.Contains(out, "warning") || !strings.Contains(out, "  container ") {
			t.Errorf("%s:\n%s", file, out)
		}
	}
}

func TestDependencies(t *testing.T) {
	packages := require.Run(t, "go", "-C", tools.Repo(), "list", "-deps", "./cmd/nri-envfile")
	// Of client-go the binary needs the configuration and the transport. The API's types would double its size.
	for _, unwanted := range []string{"k8s.io/client-go/kubernetes", "k8s.io/client-go/informers", "k8s.io/api/", "compose-go"} {
		if strings.Contains(packages, unwanted) {
			t.Errorf("the binary holds %s", unwanted)
		}
	}
	if got := require.Run(t, "go", "-C", tools.Repo(), "list", "-deps", `-f={{with .Module}}{{if ne .Path "golang.org/x/text"}}{{$.Name}}{{end}}{{end}}`, "./envfile"); got != "envfile\n" {
		t.Errorf("envfile needs more than the standard library and x/text: %s", got)
	}
}

func TestEveryReasonIsDocumented(t *testing.T) {
	page := require.Read(t, tools.Repo("docs/troubleshooting.md"))
	for _, reason := range fault.Reasons() {
		if !strings.Contains(page, "| `"+string(reason)+"` |") {
			t.Errorf("no row for %s", reason)
		}
	}
}
