package resolve_test

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	"github.com/nri-envfile/nri-envfile/internal/rules/compat"
	"github.com/nri-envfile/nri-envfile/internal/rules/resolve"
	"github.com/nri-envfile/nri-envfile/internal/rules/resolve/resolvetest"
)

func TestExpandedProgram(t *testing.T) {
	files := vars{"a": "A=c4nary\nBIN='/opt/my app/run'\nLINE='app -p c4nary'\nURL=pg://c4nary@db\nPEM='c4nary\n'\nLONG=" + strings.Repeat("c4nary", 50)}
	for program, want := range map[string]string{
		"app --password=$(A)": "", "app login $(A)": "", "/bin/app $(A)": "", "/bin/app -p$(A)": "", "/bin/app /run/$(A)": "",
		"/bin/app user:$(A)": "", "$(BIN) $(A)": "", "$(LINE)": "", "--password=$(A)": "", "PASSWORD=$(A)": "", "$(URL)": "", "$(PEM)": "", "$(LONG)": "",

		"$(A)":                    "c4nary",
		"$(BIN)":                  "/opt/my app/run",
		"/opt/my app/$(A)":        "/opt/my app/c4nary",
		"/opt/$(A)/my app":        "/opt/c4nary/my app",
		"/opt/App $(A) - x/run":   "/opt/App c4nary - x/run",
		"/opt/v=$(A)/run":         "/opt/v=c4nary/run",
		"app --password=$(OTHER)": "app --password=$(OTHER)",
	} {
		for _, mode := range []string{"expand: true", "precedence: kubernetes"} {
			container := resolvetest.Model().Container(pod{Command: []string{program, "$(A)"}})
			result, err := run(t, mode+"\nenvFrom: [v/a]", files, container)
			refused := says(err, "Unsupported: argument 0: ") && !says(err, "c4nary")
			if want == "" && !refused || want != "" && !slices.Equal(result.Args, []string{want, "c4nary"}) {
				t.Errorf("%s, %s: got %q, %v", program, mode, result.Args, err)
			}
		}
	}
	// The runtime shows the old value in the reference's place, so only the Pod tells where the file's value goes.
	container := resolvetest.Model().Container(pod{EnvFrom: layers{{Data: vars{"A": "old"}}}, Command: []string{"/bin/app $(A)"}})
	if _, err := run(t, "precedence: kubernetes\nenvFrom: [v/a]", files, container); !says(err, "whole command line") {
		t.Errorf("got %v", err)
	}
}

func TestOldRuntimes(t *testing.T) {
	container := resolvetest.Model().Container(pod{Args: []string{"$(A)"}})
	for _, c := range []struct{ version, mode, refusal string }{
		{"2.0.14", "expand: false", ""},
		{"2.0.14", "expand: true", "Unsupported: expand: containerd 2.0.14 would ignore a change to the arguments"},
		{"2.0.14", "precedence: kubernetes", "Unsupported: precedence: containerd 2.0.14 would ignore"},
		{"2.2.0", "precedence: kubernetes", ""},
	} {
		container.Runtime = compat.Runtime{Name: "containerd", Version: c.version}
		result, err := run(t, c.mode+"\nenvFrom: [v/a]", vars{"a": "A=1"}, container)
		if c.refusal == "" && err != nil || c.refusal != "" && (!says(err, c.refusal) || result.Vars != nil) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestStaleReferences(t *testing.T) {
	url := items{{Name: "URL", Value: "pg://$(HOST)"}}
	old := items{{Name: "HOST", Value: "old"}}
	for name, c := range map[string]struct {
		pod  pod
		mode string
		want []resolve.StaleReference
	}{
		"from env":     {pod: pod{Env: slices.Concat(old, url)}, want: []resolve.StaleReference{{"HOST", "URL"}}},
		"from envFrom": {pod: pod{EnvFrom: layers{{Data: vars{"HOST": "old"}}}, Env: url}, want: []resolve.StaleReference{{"HOST", "URL"}}},
		"at one remove": {
			pod:  pod{Env: slices.Concat(old, url), Command: []string{"app", "$(HOST)"}, Args: []string{"$(URL)"}},
			want: []resolve.StaleReference{{"HOST", "URL"}, {"HOST", "command"}, {"HOST", "args"}},
		},
		"the image's, which the kubelet cannot see": {pod: pod{EnvFrom: layers{{}}, Args: []string{"$(IMAGE_A)"}}},
		"a forward reference":                       {pod: pod{Env: slices.Concat(url, old)}},
		"an escaped one":                            {pod: pod{Env: old, Args: []string{"$$(HOST)"}}},
		"in a variable that is replaced too":        {pod: pod{Env: slices.Concat(old, items{{Name: "MODE", Value: "$(HOST)"}})}},
		"the same value":                            {pod: pod{Env: slices.Concat(items{{Name: "HOST", Value: "new"}}, url)}},
		"a value that is kept":                      {pod: pod{Env: slices.Concat(old, url)}, mode: "onConflict: keep"},
		"Kubernetes' precedence":                    {pod: pod{EnvFrom: layers{{Data: vars{"HOST": "old"}}}, Env: url}, mode: "precedence: kubernetes"},
	} {
		container := resolvetest.Model().Container(c.pod)
		result, err := run(t, "envFrom: [v/a]\n"+cmp.Or(c.mode, "precedence: file"), vars{"a": "HOST=new\nIMAGE_A=file\nMODE=file"}, container)
		view, _ := container.View()
		if got := resolve.StaleReferences(&view.Containers[0], result); err != nil || !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
	}
}
