package spec_test

import (
	"fmt"
	"io/fs"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/nri-envfile/nri-envfile/envfile"
	"github.com/nri-envfile/nri-envfile/internal/rules/fault"
	"github.com/nri-envfile/nri-envfile/internal/rules/source"
	"github.com/nri-envfile/nri-envfile/internal/rules/spec"
)

const longForm = `
# a comment
envFrom:
- prefix: APP_
  fileRef: {volumeName: config, path: ./a//base.env, optional: true, format: raw}
env:
- name: PORT
  valueFrom:
    fileKeyRef: {volumeName: db, path: 2024, key: 1.50, optional: false}
onConflict: keep
expand: true
onChange: restart
`

const longJSON = `{
	"envFrom": [{"prefix": "APP_", "fileRef": {"volumeName": "config", "path": "a\/base.env", "optional": true, "format": "raw"}}],
	"env": [{"name":"PORT","valueFrom":{"fileKeyRef":{"volumeName":"db","path":"2024","key":"1.50"}}}],
	"onConflict": "keep", "expand": true, "onChange": "restart"
}`

func TestParse(t *testing.T) {
	whole := func(volume, path string) source.FileEnvSource {
		return source.FileEnvSource{File: spec.File{Volume: volume, Path: path, Options: source.Options{Format: envfile.Auto}}}
	}
	long := &spec.Spec{
		List: source.List{
			EnvFrom: []source.FileEnvSource{{File: spec.File{Volume: "config", Path: "a/base.env", Options: source.Options{Format: envfile.Raw}}, Rename: source.Rename{Prefix: "APP_"}, Optional: true}},
			Env:     []source.FileKeySelector{{File: whole("db", "2024").File, Name: "PORT", Key: "1.50"}},
		},
		Precedence: spec.FilePrecedence, OnConflict: spec.Keep, Expand: true, OnChange: spec.OnChangeRestart,
	}
	for value, want := range map[string]*spec.Spec{
		"config/a:b.env":                             {List: source.List{EnvFrom: []source.FileEnvSource{whole("config", "a:b.env")}}, Precedence: spec.KubernetesPrecedence, OnConflict: spec.Override},
		"\ta/x/y,\n b/, c/.\n":                       {List: source.List{EnvFrom: []source.FileEnvSource{whole("a", "x/y"), whole("b", "."), whole("c", ".")}}, Precedence: spec.KubernetesPrecedence, OnConflict: spec.Override},
		"precedence: kubernetes\nenvFrom: [a/x, b/]": {List: source.List{EnvFrom: []source.FileEnvSource{whole("a", "x"), whole("b", ".")}}, Precedence: spec.KubernetesPrecedence, OnConflict: spec.Override},
		"onChange: ignore\nenvFrom: [a/x]":           {List: source.List{EnvFrom: []source.FileEnvSource{whole("a", "x")}}, Precedence: spec.KubernetesPrecedence, OnConflict: spec.Override},
		longForm:                                     long,
		longJSON:                                     long,
		strings.ReplaceAll(longForm, "\n", "\r\n"):   long,
	} {
		got, err := spec.Parse(spec.PodKey, value)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%q: %v (-want +got):\n%s", value, err, diff)
		}
	}
}

func TestInvalid(t *testing.T) {
	ref := func(fields string) string { return "envFrom: [{fileRef: {volumeName: v, path: p" + fields + "}}]" }
	for value, says := range map[string]string{
		"":                              "empty",
		"a/b,":                          "empty",
		"app.env":                       "not VOLUME/PATH",
		"/config/app.env":               "not its mount path",
		"Config/app.env":                "not a volume's name",
		"a/b c/d":                       "commas",
		"a//etc/passwd":                 "absolute",
		"a/b/../c":                      `".."`,
		"a/b\x00":                       "control",
		"a/" + strings.Repeat("x", 256): "255",
		"{}":                            "no file is named",
		"# only: a comment":             "no file is named",
		"env: []":                       "no file is named",
		"envFrom:":                      "line 1: expected a list",
		"envFrom: [{}]":                 "fileRef: the field is missing",
		"envFrom: [":                    "correct the YAML",
		"envFrom: [{fileRef: {volumeName: v, path: ''}}]":            "path is empty",
		"envFrom: [{prefix: -x, fileRef: {volumeName: v, path: p}}]": "prefix",
		"envFrom:\n- a/b, c/d":                                       "line 2: envFrom: whitespace inside VOLUME/PATH; give each file an item",
		"envFrom: [app.env]":                                         "not VOLUME/PATH",
		"envFrom: [v/../a]":                                          `".."`,
		"envFrom: [&a v/a]":                                          "anchors",
		"envFrom: [~]":                                               "expected a string",
		ref("") + "\nprecedence: pod":                                "one of [file kubernetes]",
		ref("") + "\nprecedence: kubernetes\nexpand: true":           "remove onConflict and expand",
		ref("") + "\nonConflict: override\nprecedence: kubernetes":   "remove onConflict and expand",
		ref("") + "\nonChange: reload":                               "one of [ignore warn restart]",
		ref(", select: data"):                                        "select",
		ref(", select: /data, format: raw"):                          "select",
		ref(", nested: join"):                                        "one of [refuse json skip flatten]",
		ref(", decode: hex"):                                         "one of [base64]",
		"env: [{name: A, valueFrom: {fileKeyRef: {volumeName: v, path: p, key: K, format: value}}}]": "remove the key",
		ref(", path: q"):                  "repeated",
		ref(", key: K"):                   `unknown field "key"`,
		ref(", optional: 'true'"):         "without quotes",
		ref(", optional: yes"):            "true or false",
		ref(", format: yaml"):             "one of [auto env",
		ref(", <<: {}"):                   "unknown field",
		ref(", format: !!binary cmF3"):    "tags",
		ref("") + "\nexpand: &a true":     "anchors",
		ref("") + "\nonConflict: ask":     "line 2: expected one of [override keep fail]",
		ref("") + "\n---\nexpand: true":   "after the YAML",
		"env: [{name: A, value: secret}]": `unknown field "value"`,
		"env: [{name: A=B, valueFrom: {fileKeyRef: {volumeName: v, path: p, key: K}}}]": `name: the name holds "="`,
		"env: [{name: A, valueFrom: {fileKeyRef: {volumeName: v, path: p}}}]":           "key: the name is empty",
	} {
		_, err := spec.Parse(spec.PodKey, value)
		if !fault.Is(err, fault.InvalidAnnotation) || !strings.Contains(err.Error(), says) || !strings.Contains(err.Error(), "new pod") {
			t.Errorf("%q: got %v; want %q", value, err, says)
		}
	}
}

func TestSourcesCountFilesNotKeys(t *testing.T) {
	selectors := func(n, files int) (value string) {
		for i := range n {
			value += fmt.Sprintf("- {name: A, valueFrom: {fileKeyRef: {volumeName: v, path: p%d, key: K}}}\n", i%files)
		}
		return "envFrom: [{fileRef: {volumeName: v, path: p0}}]\nenv:\n" + value
	}
	if _, err := spec.Parse(spec.PodKey, selectors(800, 32)); err != nil {
		t.Error(err)
	}
	if _, err := spec.Parse(spec.PodKey, selectors(33, 33)); !fault.Is(err, fault.TooLarge) {
		t.Errorf("got %v", err)
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{longForm, longJSON, "a/b, c/d/", "env: &a [*a]"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		s, err := spec.Parse(spec.PodKey, value)
		if err != nil {
			if s != nil || fault.Is(err, fault.Internal) || !strings.HasSuffix(err.Error(), "new pod)") {
				t.Fatalf("%+v, %v", s, err)
			}
			return
		}
		files := s.Files()
		if len(files) == 0 || len(files) > 32 {
			t.Fatalf("%d files", len(files))
		}
		for _, file := range files {
			if path := strings.ToValidUTF8(file.Path, "x"); !fs.ValidPath(path) || strings.ContainsAny(file.Volume, "./") || file.Volume == "" {
				t.Fatalf("%#v", file)
			}
		}
		for _, selector := range s.Env {
			if envfile.CheckName(selector.Name) != nil {
				t.Fatalf("%#v", selector)
			}
		}
	})
}

func TestPrecedenceByDefault(t *testing.T) {
	for fields, want := range map[string]spec.Precedence{
		"": "kubernetes", "onChange: warn": "kubernetes", "precedence: kubernetes": "kubernetes",
		"precedence: file": "file", "onConflict: override": "file", "expand: false": "file", "expand: true\nprecedence: file": "file",
	} {
		if got, err := spec.Parse(spec.PodKey, "envFrom: [v/a]\n"+fields); err != nil || got.Precedence != want {
			t.Errorf("%q: got %+v, %v", fields, got, err)
		}
	}
}
