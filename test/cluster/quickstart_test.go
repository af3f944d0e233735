//go:build kind

package cluster_test

import (
	"testing"

	"github.com/nri-envfile/nri-envfile/test/internal/cluster"
	"github.com/nri-envfile/nri-envfile/test/internal/manual"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

func TestQuickStart(t *testing.T) {
	output, err := cluster.RunKindScript(manual.Block(t, "README.md", "Quick start", "sh"))
	must(t, err)
	t.Log(output)
	must(t, tools.Contains(output, "\nDB_HOST=db.example\n", "\nDB_PASSWORD=tin$Kettle9\n"))
}
