package explain_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/nri-envfile/nri-envfile/internal/cli/explain"
	"github.com/nri-envfile/nri-envfile/internal/cli/manifest"
	"github.com/nri-envfile/nri-envfile/internal/rules/resolve"
	"github.com/nri-envfile/nri-envfile/internal/rules/source"
)

// In this workload, a sidecar rewrites the volume "live", and only an init container writes "once".
const rotating = `
%s
  template:
    metadata:
      annotations: {%s}
    spec:
      volumes: [{name: live}, {name: once}, {name: secret, secret: {}}]
      initContainers:
      - {name: init, volumeMounts: [{name: once, mountPath: /once}]}
      - {name: sidecar, restartPolicy: Always, startupProbe: {}, volumeMounts: [{name: live, mountPath: /live}]}
      - {name: migrate}
      - {name: proxy, restartPolicy: Always}
      containers:
      - name: app
        volumeMounts:
        - {name: once, mountPath: /once, readOnly: true}
        - {name: once, mountPath: /proc/version/nri-envfile-required}
        - {name: secret, mountPath: /secret, readOnly: true}`

func TestOnChange(t *testing.T) {
	const (
		deployment = "kind: Deployment\nmetadata: {}\nspec:"
		job        = "kind: Job\nmetadata: {}\nspec:"
		restart    = `envfile.nri: "{onChange: restart, envFrom: [live/a]}"`
		vault      = `envfile.nri: "{onChange: warn, envFrom: [vault-secrets/a]}", vault.hashicorp.com/agent-inject: "true"`
	)
	for _, c := range []struct{ owner, annotations, want string }{
		{deployment, restart, ""},
		{deployment, `envfile.nri: "{onChange: warn, envFrom: [once/a]}"`, ".* never change; .*"},
		{deployment, `envfile.nri: "{onChange: ignore, envFrom: [once/a]}"`, ""},
		{deployment, `envfile.nri: "{onChange: warn, envFrom: [once/a, live/a]}"`, ""},
		{deployment, `envfile.nri: "{onChange: warn, envFrom: [secret/a]}"`, ""},
		{deployment, vault, ""},
		{deployment, vault + `, vault.hashicorp.com/agent-pre-populate-only: "true"`, ".* never change; .*"},
		{deployment, `envfile.nri: once/a, envfile.nri/migrate: "{onChange: warn, envFrom: [live/a]}"`, "an init container .*"},
		{deployment, `envfile.nri: once/a, envfile.nri/proxy: "{onChange: warn, envFrom: [live/a]}"`, ""},
		{job, restart, ".* a Job; .*"},
		{job, `envfile.nri: "{onChange: warn, envFrom: [live/a]}"`, ""},
		{"kind: CronJob\nmetadata: {}\nspec:", restart, ".* a CronJob; .*"},
		{"kind: Pod\nmetadata: {}\nspec:", restart, ".* a Pod without an owner; .*"},
		{"kind: Pod\nmetadata: {ownerReferences: [{kind: ReplicaSet}]}\nspec:", restart, ""},
		{"kind: Pod\nmetadata: {ownerReferences: [{kind: Job}]}\nspec:", restart, ".* a Job; .*"},
		{"kind: DaemonSet\nmetadata: {}\nspec:\n  updateStrategy: {type: OnDelete}", restart, ".* a DaemonSet whose updateStrategy is OnDelete; .*"},
		{"kind: StatefulSet\nmetadata: {}\nspec:\n  updateStrategy: {type: RollingUpdate}", restart, ""},
	} {
		workloads, err := manifest.Read(strings.NewReader(fmt.Sprintf(rotating, c.owner, c.annotations)))
		if err != nil {
			t.Fatal(err)
		}
		report := explain.Explain(t.Context(), workloads, explain.Options{Policy: resolve.Policy{Allowed: source.Allowed{Types: source.VolumeTypes()}}})
		var got []string
		for _, warning := range report.Workloads[0].Containers[0].Warnings {
			if warning.Reason == "OnChangeHasNoEffect" {
				got = append(got, warning.Message)
			}
		}
		if !report.OK || !regexp.MustCompile("^"+c.want+"$").MatchString(strings.Join(got, "\n")) {
			t.Errorf("%+v: got %+v", c, report)
		}
	}
}

func TestOnChangeInLargeAnnotations(t *testing.T) {
	for onChange, errors := range map[string]int{"warn": 1, "ignore": 0} {
		annotation := "envFrom: [v/a]\nonChange: " + onChange + "\n#" + strings.Repeat("x", 32<<10)
		if app := explainApp(t, annotation, map[string]string{"a": "A=1"}, nil); len(app.Errors) != errors {
			t.Errorf("%s: got %v", onChange, app.Errors)
		}
	}
}
