package deploy_test

import (
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
	kind "sigs.k8s.io/kind/pkg/apis/config/v1alpha4"

	"github.com/nri-envfile/nri-envfile/internal/fault"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

func TestWorkflow(t *testing.T) {
	run(t, "actionlint", tools.Repo(".github/workflows/ci.yaml"))
}

func TestKindConfiguration(t *testing.T) {
	var cluster kind.Cluster
	decoder := yaml.NewDecoder(strings.NewReader(string(read(t, tools.Repo("test/cluster/kind.yaml")))))
	decoder.KnownFields(true)
	must(t, decoder.Decode(&cluster))
	if cluster.Kind != "Cluster" || cluster.APIVersion != "kind.x-k8s.io/v1alpha4" || len(cluster.Nodes) != 1 || cluster.Nodes[0].Role != kind.ControlPlaneRole {
		t.Errorf("the provider needs one control-plane node: %+v", cluster)
	}
}

func TestExamplesPassExplain(t *testing.T) {
	files, err := filepath.Glob(tools.Repo("examples/*.yaml"))
	if err != nil || len(files) == 0 {
		t.Fatal("no examples", err)
	}
	for _, file := range files {
		if out := run(t, tools.Built("nri-envfile"), "explain", "-f", file); strings.Contains(out, "warning") || !strings.Contains(out, "  container ") {
			t.Errorf("%s:\n%s", file, out)
		}
	}
}

func TestDependencies(t *testing.T) {
	modules := run(t, "go", "version", "-m", tools.Built("nri-envfile"))
	for _, unwanted := range []string{"k8s.io/client-go", "k8s.io/api\t", "k8s.io/apimachinery", "compose-go"} {
		if strings.Contains(modules, unwanted) {
			t.Errorf("the binary holds %s", unwanted)
		}
	}
	if got := run(t, "go", "-C", tools.Repo(), "list", "-deps", "-f={{if not .Standard}}{{.Name}}{{end}}", "./envfile"); got != "envfile\n" {
		t.Errorf("envfile needs more than the standard library: %s", got)
	}
}

func TestEveryReasonIsDocumented(t *testing.T) {
	page := string(read(t, tools.Repo("docs/troubleshooting.md")))
	for _, reason := range fault.Reasons() {
		if !strings.Contains(page, "| `"+string(reason)+"` |") {
			t.Errorf("no row for %s", reason)
		}
	}
}
