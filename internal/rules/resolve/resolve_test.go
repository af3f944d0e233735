package resolve_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/nri-envfile/nri-envfile/internal/node/volume"
	"github.com/nri-envfile/nri-envfile/internal/rules/fault"
	"github.com/nri-envfile/nri-envfile/internal/rules/resolve"
	"github.com/nri-envfile/nri-envfile/internal/rules/resolve/resolvetest"
	"github.com/nri-envfile/nri-envfile/internal/rules/spec"
)

// writeFiles returns a volume v with the texts as its files.
func writeFiles(t testing.TB, texts map[string]string) volume.Dirs {
	t.Helper()
	dir := t.TempDir()
	if err := resolvetest.WriteFiles(dir, texts); err != nil {
		t.Fatal(err)
	}
	return volume.Dirs{"v": dir}
}

func parse(t testing.TB, annotation string) *spec.Spec {
	t.Helper()
	s, err := spec.Parse(spec.PodKey, annotation)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func run(t *testing.T, annotation string, texts map[string]string, container resolve.Container, deny ...string) (resolve.Result, error) {
	t.Helper()
	list, err := resolve.NewDenyList(deny)
	if err != nil {
		t.Fatal(err)
	}
	return resolve.Policy{Deny: list}.Resolve(t.Context(), parse(t, annotation), writeFiles(t, texts), container)
}

func whole(path, fields string) string {
	return "{fileRef: {volumeName: v, path: " + path + fields + "}}"
}

func key(name, path, key, fields string) string {
	return fmt.Sprintf("{name: %s, valueFrom: {fileKeyRef: {volumeName: v, path: %s, key: %s%s}}}", name, path, key, fields)
}

const optional = ", optional: true"

func TestResolve(t *testing.T) {
	const filesWin = "precedence: file\nenvFrom: [v/b]"
	texts := map[string]string{"a": "A=1\nB=2\nE=", "b": "\nA=3", "empty": "", "comment": "#", "bad": "A=1\nB", "refs": "A='$(B)'\nB=b"}
	for _, c := range []struct {
		annotation string
		container  resolve.Container
		want       string // the variables and arguments, or the reason
	}{
		{annotation: "v/a, v/b", want: "A=3 added v/b:2 [v/a:1], B=2 added v/a:2 [], E= added v/a:3 []"},
		{annotation: "env: [" + key("A", "a", "E", "") + "]\nenvFrom: [" + whole("b", "") + "]", want: "A= added v/a:3 [v/b:2]"},
		{annotation: "env: [" + key("X", "b", "A", "") + ", " + key("X", "b", "B", optional) + "]", want: "X=3 added v/b:2 []"},
		{annotation: "v/comment", want: "FileEmpty"},
		{annotation: "envFrom: [" + whole("none", optional) + ", " + whole("empty", optional) + "]", want: ""},
		{annotation: "envFrom: [" + whole("none", optional) + ", " + whole("none", "") + "]", want: "FileNotFound"},
		{annotation: "env: [" + key("A", "empty", "A", optional) + ", " + key("B", "empty", "B", "") + "]", want: "FileEmpty"},
		{annotation: "env: [" + key("A", "comment", "A", "") + "]", want: "KeyNotFound"},
		{annotation: "env: [" + key("A", "bad", "A", optional) + "]", want: "ParseError"},
		{annotation: "envFrom: [" + whole("a", optional+", format: dir") + "]", want: "ParseError"},
		{filesWin, resolve.Container{Env: []string{"A=0"}}, "A=3 overrides v/b:2 []"},
		{filesWin, resolve.Container{Env: []string{"A=3", "A=0"}}, "Unsupported"},
		{"onConflict: fail\nenvFrom: [" + whole("b", "") + "]", resolve.Container{Env: []string{"A=0", "A=3"}}, "A=3 same v/b:2 []"},
		{"onConflict: fail\nenvFrom: [" + whole("b", "") + "]", resolve.Container{Env: []string{"A="}}, "Conflict"},
		{filesWin, resolve.Container{Env: []string{"X=$(A)"}, Args: []string{"$(A)"}}, "A=3 added v/b:2 []"},
		{
			"expand: true\nenvFrom: [" + whole("refs", "") + "]",
			resolve.Container{Env: []string{"B=$(A)", "X=$(A)$(B)", "Y=$(X)"}, Args: []string{"sh", "$(echo $(B))", "$$(B) $(B $B $()", "("}},
			`A=$(B) added v/refs:1 [], B=b overrides v/refs:2 [], X=$(B)b expanded the container's own variable [], sh, $(echo b), $b $(B $B $(), (`,
		},
		{
			"expand: true\nonConflict: keep\nenvFrom: [" + whole("b", "") + "]",
			resolve.Container{Env: []string{"A=own"}, Args: []string{"$(A)"}},
			"A=3 kept v/b:2 []",
		},
	} {
		c.container.Trace = true
		result, err := run(t, c.annotation, texts, c.container)
		var got []string
		for _, v := range result.Vars {
			got = append(got, fmt.Sprintf("%s=%s %s %s %s", v.Name, v.Value, v.Effect, v.Origin, v.Shadows))
		}
		if got = append(got, result.Args...); err != nil {
			got = append(got, string(fault.From(err).Reason))
		}
		if diff := cmp.Diff(c.want, strings.Join(got, ", ")); diff != "" {
			t.Errorf("%s (-want +got):\n%s", c.annotation, diff)
		}
	}
}

func TestDenyList(t *testing.T) {
	for name, denied := range map[string]bool{"LD_PRELOAD": true, "LD_a/b": true, "XLD_": false, "A_KEY": true, "B1": true, "B12": false} {
		if _, err := run(t, "v/a", map[string]string{"a": `{"` + name + `": 1}`}, resolve.Container{}, "LD_*", " *_KEY", "B[0-9]"); fault.Is(err, fault.Denied) != denied {
			t.Errorf("%s: got %v", name, err)
		}
	}
	_, err := run(t, "expand: true\nenvFrom: ["+whole("a", "")+"]", map[string]string{"a": "A=all"}, resolve.Container{Env: []string{"GPUS=$(A)"}}, "GPUS")
	if !fault.Is(err, fault.Denied) {
		t.Errorf("through expansion: got %v", err)
	}
	for _, pattern := range []string{"[", "A[", "", "A=*"} {
		if _, err := resolve.NewDenyList([]string{pattern}); err == nil {
			t.Errorf("%q passed for a glob", pattern)
		}
	}
}

// Result.Files has what the files gave, whatever the container made of it.
func TestSources(t *testing.T) {
	annotation, files := "onConflict: keep\nenvFrom: ["+whole("a", ", format: compose")+"]", vars{"a": "A=${B}"}
	container := resolve.Container{Env: []string{"A=own", "B=image", "B=pod"}}
	result, err := run(t, annotation, files, container)
	if err != nil || result.Vars[0].Effect != resolve.Kept || result.Files.Used()[0].Value != "pod" {
		t.Errorf("got %v, %v", result.Vars, err)
	}
}
