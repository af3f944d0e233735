package resolve_test

import (
	"slices"
	"testing"

	"github.com/nri-envfile/nri-envfile/internal/rules/resolve"
	"github.com/nri-envfile/nri-envfile/internal/rules/resolve/resolvetest"
	"github.com/nri-envfile/nri-envfile/internal/rules/spec"
)

// The placeholders are spelled out here, since users have them in their Secrets.
const (
	barePlaceholder = "replaced-by-nri-envfile"
	placeholder     = barePlaceholder + "-c4nary"
)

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
		"a bare one":      {Env: items{{Name: "PW", Value: barePlaceholder}}},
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

// Both values start as a placeholder does, but only one is a placeholder itself. A $(NAME) built the other.
func TestAValueThatIsBuiltOnThePlaceholderStillWins(t *testing.T) {
	container := resolvetest.Model().Container(pod{Env: items{
		{Name: "PW", Value: barePlaceholder, Fetched: true}, {Name: "LOGIN", Value: "$(PW)@db"}, fromSecret("TOKEN"),
	}})
	result, err := run(t, "v/a", vars{"a": "PW=reed\nLOGIN=file\nTOKEN=kelp"}, container)
	if got := resolvetest.Apply(container, result).Vars(); err != nil || got["LOGIN"] != "reed@db" || got["TOKEN"] != "kelp" {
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
	for _, c := range []struct {
		env, args           []string
		atStart, everywhere string // the place that each rule refuses
	}{
		{[]string{"A=1", "PW=" + placeholder}, nil, "PW", "PW"},
		{[]string{"PW=" + barePlaceholder}, nil, "PW", "PW"},
		{[]string{"SCRIPT=echo " + placeholder}, nil, "", "SCRIPT"},
		{nil, []string{"create", placeholder}, "", "argument 1"},
		{[]string{placeholder + "=1", "PW=replaced-by-nri"}, nil, "", ""},
		// containerd lists the image's value first, and the process gets the pod's.
		{[]string{"PW=" + placeholder, "PW=real"}, nil, "", ""},
		{[]string{"PW=real", "PW=" + placeholder}, nil, "PW", "PW"},
	} {
		for rule, place := range map[spec.PlaceholderCheck]string{spec.CheckValueStarts: c.atStart, spec.CheckEverywhere: c.everywhere, spec.CheckNothing: ""} {
			err := resolve.CheckPlaceholder(rule, "job", c.env, c.args)
			isRefused := says(err, "KeyNotFound: "+place+": ") && says(err, "envfile.nri/job") && !says(err, "c4nary")
			if place == "" && err != nil || place != "" && !isRefused {
				t.Errorf("%q %q, rule %d: got %v", c.env, c.args, rule, err)
			}
		}
	}
}

func TestAContainerWithoutAPlaceholderCostsNoAllocation(t *testing.T) {
	env := slices.Repeat([]string{"PATH=/bin", "A=replaced"}, 50)
	allocations := testing.AllocsPerRun(10, func() {
		if err := resolve.CheckPlaceholder(spec.CheckValueStarts, "app", env, env); err != nil {
			t.Error(err)
		}
	})
	if allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}
