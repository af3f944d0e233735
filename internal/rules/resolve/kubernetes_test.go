package resolve_test

import (
	"strings"
	"testing"

	"github.com/nri-envfile/nri-envfile/internal/rules/fault"
	"github.com/nri-envfile/nri-envfile/internal/rules/podspec"
	"github.com/nri-envfile/nri-envfile/internal/rules/resolve"
	"github.com/nri-envfile/nri-envfile/internal/rules/resolve/resolvetest"
)

type (
	vars   = map[string]string
	pod    = resolvetest.Case
	items  = []resolvetest.Item
	layers = []resolvetest.Source
)

func says(err error, part string) bool { return err != nil && strings.Contains(err.Error(), part) }

func TestKubernetesPrecedence(t *testing.T) {
	file := layers{{Data: vars{"HOST": "new", "IMAGE_A": "real", "MODE": "file"}}}
	for name, c := range map[string]struct {
		pod  pod
		want vars
	}{
		"a file beats the image, and env a file": {pod{Files: file, Env: items{{Name: "MODE", Value: "pod"}}}, vars{"IMAGE_A": "real", "MODE": "pod"}},
		"a file beats envFrom, in references too": {
			pod{Files: file, EnvFrom: layers{{Data: vars{"HOST": "old", "DB": "shop"}}}, Env: items{{Name: "URL", Value: "$(HOST)/$(DB)$(PATH) $$(HOST)"}}},
			vars{"HOST": "new", "URL": "new/shop$(PATH) $(HOST)"},
		},
		"a key takes the place of env's item": {
			pod{Keys: items{{Name: "HOST", Value: "new", Fetched: true}}, Env: items{{Name: "HOST", Value: "old"}, {Name: "URL", Value: "pg://$(HOST)/db"}}},
			vars{"HOST": "new", "URL": "pg://new/db"},
		},
		"but not an optional key that is missing": {
			pod{Keys: items{{Name: "HOST", Fetched: true, Optional: true, Missing: true}}, Env: items{{Name: "HOST", Value: "old"}}},
			vars{"HOST": "old"},
		},
		"env extends what it hides": {
			pod{Files: file, EnvFrom: layers{{Data: vars{"OPTS": "-v"}}}, Env: items{{Name: "OPTS", Value: "$(OPTS) -h $(HOST)"}}},
			vars{"OPTS": "-v -h new"},
		},
	} {
		process, err := resolvetest.Model().Inject(t.Context(), c.pod, t.TempDir())
		for variable, want := range c.want {
			if got := process.Vars()[variable]; got != want || err != nil {
				t.Errorf("%s: %s is %q, want %q: %v", name, variable, got, want, err)
			}
		}
	}
}

func TestKubernetesPrecedenceNeverGuesses(t *testing.T) {
	const annotation = "precedence: kubernetes\nenvFrom: [v/a]"
	files := vars{"a": "A=1"}
	container := resolvetest.Model().Container(pod{Env: items{{Name: "X", Value: "$(A)"}}, Args: []string{"$(A)"}})
	for want, edit := range map[string]func(*resolve.Container){
		"Unsupported: precedence: X: the runtime's text differs":             func(c *resolve.Container) { c.Env = []string{"X=another plugin's"} },
		"Unsupported: precedence: argument 1: the runtime's text differs":    func(c *resolve.Container) { c.Args = []string{"app", "another"} },
		"Unsupported: precedence: the arguments: the runtime's text differs": func(c *resolve.Container) { c.Args = nil },
		"PodUnavailable: the plugin does not read Pods":                      func(c *resolve.Container) { c.View = nil },
		"PodUnavailable: the API server's Pod has no container other":        func(c *resolve.Container) { c.Name = "other" },
		"PodUnavailable: it is down": func(c *resolve.Container) {
			c.View = func() (*podspec.Pod, error) { return nil, fault.New(fault.PodUnavailable, "it is down") }
		},
	} {
		edited := container
		edit(&edited)
		if _, err := run(t, annotation, files, edited); !says(err, want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

// Another plugin has removed a variable that the Pod sets.
func TestKeptNameMustBeThere(t *testing.T) {
	container := resolvetest.Model().Container(pod{Env: items{{Name: "A", Value: "pod"}}, Args: []string{"$(B)"}})
	container.Env = nil
	if _, err := run(t, "precedence: kubernetes\nenvFrom: [v/a]", vars{"a": "A=file\nB=1"}, container); !says(err, "A: the runtime's text differs") {
		t.Errorf("got %v", err)
	}
}

func TestThePodIsNeededOnlyWhereItMatters(t *testing.T) {
	for name, c := range map[string]struct {
		pod   pod
		file  string
		needs bool
	}{
		"other names and references": {pod{Env: items{{Name: "B", Value: "$(C)"}}, Args: []string{"$(B)", "$(D)", "$A"}}, "A=1", false},
		"a name of env":              {pod{Env: items{{Name: "A", Value: "pod"}}}, "A=1", true},
		"with the same value":        {pod{Env: items{{Name: "A", Value: "1"}}}, "A=1", true},
		"a name of the image":        {pod{}, "IMAGE_A=1", true},
		"a reference in env":         {pod{Env: items{{Name: "B", Value: "$$$(A)"}}}, "A=1", true},
		"a reference in args":        {pod{Args: []string{"-$(A)"}}, "A=1", true},
	} {
		container := resolvetest.Model().Container(c.pod)
		container.View = nil
		_, err := run(t, "v/a", vars{"a": c.file}, container)
		if c.needs != (err != nil) || c.needs && (!fault.Is(err, fault.PodUnavailable) || !says(err, "or set precedence: file")) {
			t.Errorf("%s: got %v", name, err)
		}
		if result, err := run(t, "precedence: file\nenvFrom: [v/a]", vars{"a": c.file}, container); err != nil || result.Vars[0].Effect == resolve.Kept {
			t.Errorf("%s, with the advice followed: got %v, %v", name, result.Vars, err)
		}
	}
}
