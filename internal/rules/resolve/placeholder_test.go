package resolve_test

import (
	"slices"
	"testing"

	"github.com/nri-envfile/nri-envfile/internal/rules/resolve"
	"github.com/nri-envfile/nri-envfile/internal/rules/resolve/resolvetest"
)

// It is spelled out, since users have it in their Secrets.
const placeholder = "replaced-by-nri-envfile"

// modes returns a field for each way to rank the files.
func modes() []string {
	return []string{"", "precedence: kubernetes", "precedence: file", "onConflict: override", "onConflict: keep", "onConflict: fail", "expand: true"}
}

func fromSecret(name string) resolvetest.Item {
	return resolvetest.Item{Name: name, Value: placeholder, Fetched: true}
}

func TestThePlaceholderLosesWithoutThePod(t *testing.T) {
	for how, p := range map[string]pod{
		"a secretKeyRef":  {Env: items{fromSecret("PW")}},
		"an optional one": {Env: items{{Name: "PW", Value: placeholder, Fetched: true, Optional: true}}},
		"a value":         {Env: items{{Name: "PW", Value: placeholder}}},
		"a secretRef":     {EnvFrom: layers{{Data: vars{"PW": placeholder}}}},
	} {
		for _, mode := range modes() {
			container := resolvetest.Model().Container(p)
			container.View = nil
			result, err := run(t, "envFrom: [v/a]\n"+mode, vars{"a": "PW=reed"}, container)
			if got := resolvetest.Apply(container, result).Vars()["PW"]; got != "reed" || err != nil {
				t.Errorf("%s, %q: got %q, %v", how, mode, got, err)
			}
		}
	}
}

func TestReferencesToThePlaceholderGetTheFilesValue(t *testing.T) {
	container := resolvetest.Model().Container(pod{
		Env:  items{fromSecret("PW"), {Name: "COPY", Value: "$(PW)"}, {Name: "URL", Value: "pg://$(COPY)@db"}},
		Args: []string{"--password=$(PW)"},
	})
	_, err := run(t, "envFrom: [v/a]\nexpand: true", vars{"a": "PW=reed"}, container)
	if !says(err, "KeyNotFound: COPY: ") || !says(err, "set precedence: kubernetes in place of any onConflict and expand") {
		t.Errorf("under precedence: file, got %v", err)
	}
	result, err := run(t, "v/a", vars{"a": "PW=reed"}, container)
	got := resolvetest.Apply(container, result)
	if err != nil || got.Vars()["URL"] != "pg://reed@db" || !slices.Contains(got.Args, "--password=reed") {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestThePlaceholderNeverRemains(t *testing.T) {
	for want, c := range map[string]struct {
		pod  pod
		file string
	}{
		"PW":         {pod{Env: items{fromSecret("PW")}}, "PASSWD=c4nary"},
		"URL":        {pod{Env: items{{Name: "URL", Value: "pg://" + placeholder + "@db"}}}, "PW=c4nary"},
		"argument 1": {pod{Env: items{fromSecret("PW")}, Args: []string{"-p" + placeholder}}, "PW=c4nary"},
		"DUMPED":     {pod{}, "DUMPED=" + placeholder},
	} {
		for _, mode := range modes() {
			result, err := run(t, "envFrom: [v/a]\n"+mode, vars{"a": c.file}, resolvetest.Model().Container(c.pod))
			if !says(err, "KeyNotFound: "+want+": it holds the placeholder") || says(err, "c4nary") || result.Vars != nil {
				t.Errorf("%s, %q: got %v", want, mode, err)
			}
		}
	}
}

// onConflict: keep would not help here, so it must not be advised.
func TestThePlaceholderInANameOfTheImage(t *testing.T) {
	for _, mode := range modes() {
		_, err := attempt{pod{Env: items{fromSecret("IMAGE_A")}}, "envFrom: [v/a]\n" + mode, "IMAGE_A=file"}.run(t)
		if !says(err, "remove it from the pod's env and envFrom") || says(err, "keep") {
			t.Errorf("%q: got %v", mode, err)
		}
	}
}

func TestThePlaceholderInAContainerWithoutFiles(t *testing.T) {
	if err := resolve.CheckPlaceholder("reloader", []string{"A=1", "PW=" + placeholder}, nil); !says(err, "KeyNotFound: PW: ") || !says(err, "envfile.nri/reloader") {
		t.Errorf("got %v", err)
	}
	// containerd lists the image's value first, and the process gets the pod's.
	if err := resolve.CheckPlaceholder("reloader", []string{"PW=" + placeholder, "PW=real"}, []string{"run"}); err != nil {
		t.Error(err)
	}
}
