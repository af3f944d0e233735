// Package deploy_test tests what is shipped, without a cluster: the chart, the manifest, the image
// and the release files.
package deploy_test

import (
	"os"
	"testing"

	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

func TestMain(m *testing.M) {
	tools.Main("the deployment tests", func() (int, error) {
		if err := tools.Install("helm", "actionlint"); err != nil {
			return 0, err
		}
		if err := tools.Build("cmd/nri-envfile"); err != nil {
			return 0, err
		}
		return m.Run(), nil
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func run(t *testing.T, program string, args ...string) string {
	t.Helper()
	out, err := tools.Run(program, args...)
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return out
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return data
}
