package explain_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/nri-envfile/nri-envfile/internal/cli/explain"
	"github.com/nri-envfile/nri-envfile/internal/cli/manifest"
	"github.com/nri-envfile/nri-envfile/internal/node/volume"
	"github.com/nri-envfile/nri-envfile/internal/rules/resolve"
	"github.com/nri-envfile/nri-envfile/internal/rules/resolve/resolvetest"
	"github.com/nri-envfile/nri-envfile/internal/rules/source"
)

// explainApp explains a container with the items of env, whose volume v has the files.
func explainApp(t *testing.T, annotation string, files map[string]string, env []string) explain.Container {
	t.Helper()
	quoted, err := json.Marshal(annotation)
	if err != nil {
		t.Fatal(err)
	}
	workloads, err := manifest.Read(strings.NewReader(fmt.Sprintf(`
metadata: {annotations: {envfile.nri: %s}}
spec:
  volumes: [{name: v}]
  initContainers: [{name: writer, volumeMounts: [{name: v, mountPath: /v}]}]
  containers: [{name: app, env: [%s]}]`, quoted, strings.Join(env, ", "))))
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	if err := resolvetest.WriteFiles(dir, files); err != nil {
		t.Fatal(err)
	}
	options := explain.Options{Volumes: volume.Dirs{"v": dir}, Policy: resolve.Policy{Allowed: source.Allowed{Types: source.VolumeTypes()}}, ShowValues: true}
	return explain.Explain(t.Context(), workloads, options).Workloads[0].Containers[0]
}

// The runtime tests run the same samples on a node.
func TestSamples(t *testing.T) {
	samples, err := resolvetest.Samples()
	if err != nil || len(samples) == 0 {
		t.Fatal("no samples", err)
	}
	for _, sample := range samples {
		var env []string
		for name, value := range sample.Env {
			env = append(env, fmt.Sprintf("{name: %s, value: %q}", name, value))
		}
		app := explainApp(t, string(sample.Annotation), sample.Files, env)
		got, refusal := map[string]string{}, ""
		for _, v := range app.Variables {
			if v.Effect.Changes() {
				got[v.Name] = *v.Value
			}
		}
		for _, finding := range app.Errors {
			refusal += finding.Reason + ": " + finding.Message
		}
		if sample.Refuse == "" {
			if diff := cmp.Diff(sample.Want, got); diff != "" || refusal != "" {
				t.Errorf("%s: %s (-want +got):\n%s", sample.Name, refusal, diff)
			}
		} else if err := sample.CheckRefusal(refusal); err != nil || len(got) > 0 {
			t.Errorf("%s: %v, and the variables %v", sample.Name, err, got)
		}
	}
}

func TestDoublingReferencesAreRefused(t *testing.T) {
	env := []string{"{name: A0, value: xxxxxxxx}"}
	for i := range 34 {
		env = append(env, fmt.Sprintf(`{name: A%d, value: "$(A%d)$(A%[2]d)"}`, i+1, i))
	}
	if app := explainApp(t, "v/a", map[string]string{"a": "B=1"}, env); len(app.Errors) != 1 || app.Errors[0].Reason != "TooLarge" {
		t.Errorf("got %v", app.Errors)
	}
}

// The kubelet expands each reference from the items above it, and the last of a repeated name wins.
func TestOwnVariablesAreExpandedInOrder(t *testing.T) {
	env := []string{"{name: A, value: first}", "{name: A, value: $(A)-last}", `{name: URL, value: "$(A) $(HOST) $(LATER)"}`}
	app := explainApp(t, "{expand: true, envFrom: [v/a]}", map[string]string{"a": "HOST=db"}, env)
	if len(app.Variables) != 2 || *app.Variables[1].Value != "first-last db $(LATER)" {
		t.Errorf("got %+v", app)
	}
}

func TestValuesAreHiddenByDefault(t *testing.T) {
	workloads, err := manifest.Read(strings.NewReader(`
metadata: {annotations: {envfile.nri: "{expand: true, envFrom: [v/a]}"}}
spec:
  volumes: [{name: v}]
  containers: [{name: app, args: [$(A)], env: [{name: B, value: $(A)}], volumeMounts: [{name: v, mountPath: /v}]}]`))
	dir := t.TempDir()
	if err := errors.Join(err, os.WriteFile(dir+"/a", []byte("A=c4nary"), 0o600)); err != nil {
		t.Fatal(err)
	}
	for _, show := range []bool{false, true} {
		report := explain.Explain(t.Context(), workloads, explain.Options{Volumes: volume.Dirs{"v": dir}, Policy: resolve.Policy{Allowed: source.Allowed{Types: source.VolumeTypes()}}, ShowValues: show})
		var out strings.Builder
		if err := errors.Join(report.WriteTable(&out), json.NewEncoder(&out).Encode(report)); err != nil || !report.OK || strings.Contains(out.String(), "c4nary") != show {
			t.Errorf("with ShowValues %t: %v\n%s", show, err, &out)
		}
	}
}

func TestWriterMustStartFirst(t *testing.T) {
	const (
		app     = "{name: app, volumeMounts: [{name: v, mountPath: /proc/version/nri-envfile-required}]}"
		writes  = "name: writer, volumeMounts: [{name: v, mountPath: /v}]"
		sidecar = writes + ", restartPolicy: Always"
	)
	for initContainers, want := range map[string]string{
		"{" + writes + "}, " + app: "",
		app + ", {" + writes + "}": "StartsBeforeWriter",
		"{name: reader, volumeMounts: [{name: v, mountPath: /v, readOnly: true}]}, " + app: "StartsBeforeWriter",
		"{" + sidecar + "}, " + app:                   "SidecarWithoutStartupProbe",
		"{" + sidecar + ", startupProbe: {}}, " + app: "",
	} {
		workloads, err := manifest.Read(strings.NewReader(`
metadata: {annotations: {envfile.nri/app: v/a}}
spec: {volumes: [{name: v}], containers: [{name: last}], initContainers: [` + initContainers + `]}`))
		if err != nil {
			t.Fatal(err)
		}
		report, got := explain.Explain(t.Context(), workloads, explain.Options{Policy: resolve.Policy{Allowed: source.Allowed{Types: source.VolumeTypes()}}, Strict: true}), ""
		for _, warning := range report.Workloads[0].Containers[0].Warnings {
			got += warning.Reason
		}
		if got != want || report.OK != (want == "") {
			t.Errorf("%s: got %+v, want %q", initContainers, report, want)
		}
	}
}

func TestVaultsInjectorIsForeseen(t *testing.T) {
	for annotations, want := range map[string]string{
		`envfile.nri/app: vault-secrets-custom-0/a`:                                       "",
		`envfile.nri/app: vault-secrets-other/a`:                                          "VolumeNotFound",
		`envfile.nri/init: vault-secrets/a`:                                               "StartsBeforeWriter",
		`envfile.nri/init: vault-secrets/a, vault.hashicorp.com/agent-init-first: "true"`: "",
	} {
		workloads, err := manifest.Read(strings.NewReader(`
metadata: {annotations: {vault.hashicorp.com/agent-inject: "true", ` + annotations + `}}
spec: {containers: [{name: app}], initContainers: [{name: init}]}`))
		if err != nil {
			t.Fatal(err)
		}
		c, got := explain.Explain(t.Context(), workloads, explain.Options{}).Workloads[0].Containers[0], ""
		for _, finding := range append(c.Errors, c.Warnings...) {
			got += strings.TrimPrefix(finding.Reason, "MissingGuard")
		}
		if got != want {
			t.Errorf("%s: got %+v, want %q", annotations, c, want)
		}
	}
}
