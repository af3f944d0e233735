//go:build kind

package cluster_test

import (
	"regexp"
	"testing"

	"github.com/nri-envfile/nri-envfile/test/internal/cluster"
	"github.com/nri-envfile/nri-envfile/test/internal/require"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

func TestQuickStart(t *testing.T) {
	firstBlock := regexp.MustCompile("(?s)\n#+ Quick start\n.*?```sh\n(.*?)```")
	match := firstBlock.FindStringSubmatch(require.Read(t, tools.Repo("README.md")))
	if match == nil {
		t.Fatal(`README.md has no commands under "Quick start"`)
	}
	output, err := cluster.RunKindScript(match[1])
	must(t, err)
	t.Log(output)
	must(t, tools.Contains(output, "\nDB_HOST=db.example\n", "\nDB_PASSWORD=tin$Kettle9\n"))
}
