package deploy_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/nri-envfile/nri-envfile/internal/rules/resolve/resolvetest"
	"github.com/nri-envfile/nri-envfile/test/internal/manual"
	"github.com/nri-envfile/nri-envfile/test/internal/require"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

func TestTheStepsBeforeInstallingTheExampleChart(t *testing.T) {
	reader := manual.NewReader(t, "docs/secrets.md", tools.Built("nri-envfile"))
	out, err := reader.Run("1. Find the keys")
	require.NoError(t, errors.Join(err, tools.Contains(out, "key: username", "key: password")))

	reader.Save("3. Write")
	out, err = reader.Run("4. Check")
	require.NoError(t, err)
	if strings.Count(out, "DB_PASSWORD is the key password of the Secret shop-db") != 3 {
		t.Errorf("want three containers:\n%s", out)
	}
	for mistake, want := range map[string]string{
		"migrations.podAnnotations=null":                             "the container migrate names this Secret; a file stands in for it in Deployment shop",
		`podAnnotations.vault\.hashicorp\.com/agent-init-first=null`: "warning: StartsBeforeWriter",
	} {
		reader.Setup = `helm() { command helm "$@" --set '` + mistake + `'; }`
		out, err := reader.Run("4. Check")
		require.NoError(t, tools.Contains(fmt.Sprint(out, err), want))
	}
}

func TestTheStepForRotationWatchesOnlyTheDeployment(t *testing.T) {
	reader := manual.NewReader(t, "docs/secrets.md", tools.Built("nri-envfile"))
	reader.Save("3. Write")
	reader.Save("7. Optional")
	reader.Setup = `helm() { command helm "$@" -f rotate.yaml; }`
	out, err := reader.Run("4. Check")
	require.NoError(t, err)
	deployment, job, _ := strings.Cut(out, "Job shop-migrations")
	_, app, _ := strings.Cut(deployment, "container app")
	if !strings.Contains(app, "onChange: restart") || strings.Contains(app, "OnChangeHasNoEffect") || strings.Contains(job, "onChange") {
		t.Error(out)
	}
}

func TestAVaultTemplatePassesTplInBackticks(t *testing.T) {
	values := manual.Block(t, "docs/secrets.md", "Problems with real charts", "yaml")
	chart := t.TempDir()
	require.NoError(t, resolvetest.WriteFiles(chart, map[string]string{
		"Chart.yaml": "{apiVersion: v2, name: a, version: 1.0.0}", "values.yaml": values,
		"templates/a.yaml": "{{ tpl (toYaml .Values.podAnnotations) . }}",
	}))
	out, err := tools.Run("helm", "template", chart)
	require.NoError(t, errors.Join(err, tools.Contains(out, `  {{ with secret "secret/data/shop" }}{{ .Data.data | toJSON }}{{ end }}`+"\n")))
}
