package manifest_test

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/nri-envfile/nri-envfile/internal/cli/manifest"
	"github.com/nri-envfile/nri-envfile/internal/rules/podspec"
)

func TestRead(t *testing.T) {
	found, err := manifest.Read(strings.NewReader(`
first: &first {name: first, args: ["1", "true"], restartPolicy: Always}
second: &second {name: second, args: [], command: [app]}
spec:
  volumes: [{name: plain, secret: null}, {name: gate, csi: {driver: envfile.nri}}]
  containers:
  - <<: [*first, *second]
    name: app
    startupProbe:
    envFrom: [{prefix: P_}]
    env: [{name: A, valueFrom: {secretKeyRef: {optional: yes}}}, {name: B, valueFrom: {fieldRef: {}}}]
`))
	want := []manifest.Container{{Kind: podspec.App, Container: podspec.Container{
		Name: "app", RestartPolicy: "Always", Command: []string{"app"}, Args: []string{"1", "true"}, EnvFrom: []podspec.EnvFrom{{Prefix: "P_"}},
		Env: []podspec.EnvVar{
			{Name: "A", ValueFrom: &podspec.ValueFrom{SecretKeyRef: &podspec.KeyRef{Optional: true}}},
			{Name: "B", ValueFrom: &podspec.ValueFrom{}},
		},
	}}}
	if err != nil || len(found.Workloads) != 1 {
		t.Fatalf("%+v, %v", found, err)
	}
	pod, volumes := found.Workloads[0].Pod, map[string]manifest.Volume{"plain": {Type: "emptyDir"}, "gate": {Type: "csi", Driver: "envfile.nri"}}
	if diff := cmp.Diff(want, pod.Containers) + cmp.Diff(volumes, pod.Volumes); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestContainersAreInTheOrderOfTheirStart(t *testing.T) {
	found, err := manifest.Read(strings.NewReader(`
spec:
  ephemeralContainers: [{name: debug}]
  containers: [{name: app, volumeMounts: [{name: v, mountPath: /v, readOnly: true}, {name: w, readOnly: false}]}]
  initContainers: [{name: init}]`))
	if err != nil || len(found.Workloads) != 1 {
		t.Fatalf("%+v, %v", found, err)
	}
	want := []manifest.Container{
		{Kind: podspec.Init, Container: podspec.Container{Name: "init"}},
		{Kind: podspec.App, Container: podspec.Container{Name: "app"}, Mounts: []manifest.Mount{{Name: "v", Path: "/v", ReadOnly: true}, {Name: "w"}}},
		{Kind: podspec.Ephemeral, Container: podspec.Container{Name: "debug"}},
	}
	if diff := cmp.Diff(want, found.Workloads[0].Pod.Containers); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestWhatIsFound(t *testing.T) {
	const pod, annotated = "spec: {containers: [{name: app}]}", "metadata: {name: x, annotations: {a: b}}"
	for text, want := range map[string]string{
		"{kind: Pod, " + annotated + ", " + pod + "}":                                                          "Pod x: 1 containers;",
		"{kind: List, metadata: {}, items: [{kind: Job, " + annotated + ", spec: {template: {" + pod + "}}}]}": "Job x: 1 containers;",
		"{kind: TaskRun, " + annotated + "}":                                                                   "TaskRun x: metadata.annotations;",
		"{kind: Workflow, metadata: {name: w}, steps: [{" + annotated + "}]}":                                  "Workflow w: steps[0].metadata.annotations;",
		"{kind: Secret, " + annotated + ", stringData: {" + pod + "}}":                                         "",
		"{kind: CustomResourceDefinition, " + annotated + ", example: {" + pod + "}}":                          "",
	} {
		found, err := manifest.Read(strings.NewReader(text))
		got := ""
		for _, w := range found.Workloads {
			if w.Path == "" {
				w.Path = fmt.Sprint(len(w.Pod.Containers), " containers")
			}
			got += fmt.Sprintf("%s %s: %s;", w.Kind, w.Meta.Name, w.Path)
		}
		if got != want || err != nil {
			t.Errorf("%s: got %q, %v; want %q", text, got, err, want)
		}
	}
}

func TestKeysMatchInCase(t *testing.T) {
	found, err := manifest.Read(strings.NewReader(`
metadata: {Annotations: {envfile.nri: v/a}}
spec: {containers: [{name: app, Name: other, VolumeMounts: [{name: v}]}], initcontainers: [{name: init}]}
---
spec: {Containers: [{name: app}]}`))
	want := []manifest.Workload{{Pod: manifest.Pod{
		Containers: []manifest.Container{{Kind: podspec.App, Container: podspec.Container{Name: "app"}}}, Volumes: map[string]manifest.Volume{},
	}}}
	if diff := cmp.Diff(want, found.Workloads); err != nil || diff != "" {
		t.Errorf("%v (-want +got):\n%s", err, diff)
	}
}

func TestSavedForms(t *testing.T) {
	const clean = "kind: Pod\nmetadata: {name: é, labels: {a: b, a: c}}\nspec: {containers: [{name: a}]}\n---\nspec: {containers: [{name: b}]}\n"
	want, err := manifest.Read(strings.NewReader(clean))
	if err != nil || len(want.Workloads) != 2 {
		t.Fatal(want, err)
	}
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	if err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{utf16, "\ufeff---\n" + clean, strings.ReplaceAll(clean, "\n", "\r\n"), strings.ReplaceAll(clean, "\n", "\r"), clean + "...\n"} {
		got, err := manifest.Read(strings.NewReader(text))
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%q: %v (-want +got):\n%s", text, err, diff)
		}
	}
}

type endless struct{}

func (endless) Read(into []byte) (int, error) { return len(into), nil }

func TestRefusals(t *testing.T) {
	many := func(item string) string { return "[" + strings.Repeat(item+",", 5000) + "]" }
	if _, err := manifest.Read(endless{}); !strings.Contains(fmt.Sprint(err), "32 MiB") {
		t.Errorf("endless input: got %v", err)
	}
	for text, want := range map[string]string{
		strings.Repeat("- a\n", 600001):                                                              "keys and items",
		"a: &a " + many("x") + "\nb: " + many("*a"):                                                  "aliases",
		"a: &a " + many("x") + "\nspec: {containers: " + many("{args: *a}") + "}":                    "aliases",
		"a: &a " + strings.Repeat("x", 1<<20) + "\nspec: {containers: [{args: " + many("*a") + "}]}": "aliases",
		"a: &a {spec: {containers: " + many("{}") + "}}\nb: [*a, *a, *a, *a]":                        "containers",
		"a: &a " + strings.Repeat("<", 1<<20) + "\nb: [" + strings.Repeat("*a,", 9) + "]":            "aliases",
		"a: &a {<<: [*a, *a]}": "aliases",
		strings.Repeat("---\na: &a "+many("x")+"\nb: ["+strings.Repeat("*a,", 70)+"]\n", 7): "aliases",
		"a: 1\n---\nspec: 1\nspec: 2":                  "line 4: the key is repeated",
		"a: 1\n---\nb: 1\n c: 2":                       "line 4: ",
		"a: {{ .Values.c4nary }}":                      "line 1: a key is not a string",
		"a: !!int c4nary":                              "kubectl cannot read it: cannot decode",
		"~: c4nary":                                    "kubectl cannot read it: unsupported map key",
		"--- c4nary":                                   "kubectl cannot read it: invalid Yaml document separator",
		"kind: Job\nmetadata: {annotations: [c4nary]}": "Job: annotations: expected a mapping",
		"annotations:\n  {a: 1, a: 2}":                 "line 2: the key is repeated",
		"spec: {containers: [{env: [{name: A, value: 8080}]}]}":      "spec.containers.env.value: expected a string, in quotes",
		"spec: {containers: [{args: [yes]}]}":                        "spec.containers.args: expected a string, in quotes",
		`spec: {containers: [{volumeMounts: [{readOnly: "true"}]}]}`: "spec.containers.volumeMounts.readOnly: expected true or false",
		"spec: {containers: [{args: app}]}":                          "spec.containers.args: expected a list",
	} {
		if _, err := manifest.Read(strings.NewReader(text)); !strings.Contains(fmt.Sprint(err), want) || strings.Contains(err.Error(), "c4nary") {
			t.Errorf("%.60q: got %v; want %q", text, err, want)
		}
	}
}

func configMap(keys int) io.Reader {
	var text strings.Builder
	text.WriteString("kind: ConfigMap\nmetadata: {name: large}\ndata:\n")
	for i := range keys {
		fmt.Fprintf(&text, "  KEY_%d: x\n", i)
	}
	return strings.NewReader(text.String() + "---\nspec: {containers: [{name: app}]}")
}

func TestManyKeys(t *testing.T) {
	if found, err := manifest.Read(configMap(80000)); err != nil || len(found.Workloads) != 1 {
		t.Errorf("%d workloads, %v", len(found.Workloads), err)
	}
}

// Ten times the keys should take about ten times as long.
func BenchmarkManyKeys(b *testing.B) {
	for _, keys := range []int{8000, 80000} {
		b.Run(fmt.Sprint(keys), func(b *testing.B) {
			for b.Loop() {
				if _, err := manifest.Read(configMap(keys)); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func TestARepeatedKeyThatIsNotReadDoesNoHarm(t *testing.T) {
	found, err := manifest.Read(strings.NewReader(`
kind: Secret
data: {a: "", a: ""}
---
metadata: {labels: {app: a, app: b}}
spec: {containers: [{name: app, securityContext: {runAsUser: 1, runAsUser: 2}}]}
`))
	if err != nil || len(found.Workloads) != 1 {
		t.Errorf("got %v, %v", found, err)
	}
}
