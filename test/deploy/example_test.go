package deploy_test

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/nri-envfile/nri-envfile/internal/rules/resolve/resolvetest"
	"github.com/nri-envfile/nri-envfile/test/internal/require"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

func TestExplainChecksTheExampleChart(t *testing.T) {
	command := regexp.MustCompile(`helm template shop .*`).FindString(require.Read(t, tools.Repo("docs/secrets.md")))
	command = `cd "$0"; ` + strings.Replace(command, "bin/nri-envfile", tools.Built("nri-envfile"), 1)
	out := require.Run(t, "sh", "-ec", command, tools.Repo())
	if strings.Count(out, "DB_PASSWORD is the key password of the Secret shop-db") != 3 {
		t.Errorf("want three containers:\n%s", out)
	}
	for setting, want := range map[string]string{
		"migrations.podAnnotations=null":                               "the container migrate names this Secret, which a file stands in for in Deployment shop",
		`podAnnotations.vault\\.hashicorp\\.com/agent-init-first=null`: "warning: StartsBeforeWriter",
	} {
		out, err := tools.Run("sh", "-ec", strings.Replace(command, " |", " --set "+setting+" |", 1), tools.Repo())
		require.NoError(t, tools.Contains(fmt.Sprint(out, err), want))
	}
}

func TestAVaultTemplatePassesTplInBackticks(t *testing.T) {
	values := regexp.MustCompile("(?s)in backticks:\n\n```yaml\n(.*?)```").FindStringSubmatch(require.Read(t, tools.Repo("docs/secrets.md")))[1]
	chart := t.TempDir()
	require.NoError(t, resolvetest.WriteFiles(chart, map[string]string{
		"Chart.yaml": "{apiVersion: v2, name: a, version: 1.0.0}", "values.yaml": values,
		"templates/a.yaml": "{{ tpl (toYaml .Values.podAnnotations) . }}",
	}))
	out, err := tools.Run("helm", "template", chart)
	require.NoError(t, errors.Join(err, tools.Contains(out, `  {{ with secret "secret/data/shop" }}{{ .Data.data | toJSON }}{{ end }}`+"\n")))
}
