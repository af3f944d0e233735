package kubeenv_test

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/nri-envfile/nri-envfile/internal/rules/resolve/resolvetest"
)

// runStatic runs a static pod's manifest, while the API server has the mirror. It returns the refusal,
// or compares the process with the one that ConfigMaps would give the manifest.
func runStatic(t *testing.T, manifest, mirror pod, dir string) error {
	t.Helper()
	n := resolvetest.Model()
	container := n.Container(manifest)
	container.Static, container.View = true, n.Container(mirror).View
	got, err := resolvetest.Inject(t.Context(), manifest, container, dir)
	if err != nil {
		return err
	}
	want := n.Run(manifest.Native())
	if diff := cmp.Diff(want.Vars(), got.Vars()) + cmp.Diff(want.Args, got.Args); diff != "" {
		t.Errorf("%+v with the mirror %+v (-want +got):\n%s", manifest, mirror, diff)
	}
	return nil
}

func TestChangedMirror(t *testing.T) {
	const differs = ": the static pod's mirror differs"
	env := func(name, value string) pod { return pod{Env: items{{Name: name, Value: value}}} }
	fetches := func(name string) pod { return pod{Env: items{{Name: name, Value: "x", Fetched: true}}} }
	args := func(args ...string) pod { return pod{Args: args} }
	for name, c := range map[string]struct {
		manifest, mirror pod
		file, refusal    string // the one name that the file sets
	}{
		"unchanged, and env wins":               {env("A", "pod"), env("A", "pod"), "A", ""},
		"unchanged, and the image loses":        {pod{}, pod{}, "PATH", ""},
		"unchanged, with a reference":           {args("$(A)"), args("$(A)"), "A", ""},
		"the file's name is added":              {pod{}, env("A", "mirror"), "A", ""},
		"it is added with valueFrom":            {pod{}, fetches("A"), "A", ""},
		"a reference is added":                  {pod{}, env("X", "$(A)"), "A", ""},
		"an argument is added":                  {args("x"), args("x", "$(A)"), "A", ""},
		"the image's name is added":             {pod{}, env("IMAGE_A", "mirror"), "IMAGE_A", "IMAGE_A" + differs},
		"the image's name is added by fieldRef": {pod{}, fetches("IMAGE_A"), "IMAGE_A", "has a valueFrom for IMAGE_A"},
		"env is replaced":                       {env("A", "pod"), env("B", "mirror"), "A", "B" + differs},
		"a reference is overwritten":            {env("X", "$(A)"), env("X", "mirror"), "A", "X" + differs},
		"a reference becomes a valueFrom":       {env("X", "$(A)"), fetches("X"), "A", "X" + differs},
		"a reference is removed":                {env("X", "$(A)"), pod{}, "A", "X" + differs},
		"an argument is overwritten":            {args("$(A)"), args("mirror"), "A", "argument 1" + differs},
		"an argument is removed":                {args("$(A)", "x"), args("x"), "A", "the arguments" + differs},
		"many arguments are added":              {args("$(A)"), args("x", "y", "$(A)"), "A", "the arguments" + differs},
		"the command is shortened":              {pod{Command: []string{"nice", "app", "$(A)"}}, pod{Command: []string{"app", "$(A)"}}, "A", "the arguments" + differs},
	} {
		c.manifest.Files = layers{{Data: vars{c.file: "file"}}}
		if err := runStatic(t, c.manifest, c.mirror, t.TempDir()); c.refusal == "" && err != nil || c.refusal != "" && !says(err, c.refusal) {
			t.Errorf("%s: got %v, want %q", name, err, c.refusal)
		}
	}
}

// Admission adds items to env and arguments. Their texts are unlike any of the image's, since a mirror
// that repeats the image's value cannot be told from a manifest that does.
func TestRandomMirrors(t *testing.T) {
	dir, served := t.TempDir(), 0
	for seed := range uint64(300) {
		manifest, other := resolvetest.Ordinary(seed), resolvetest.Random(seed+1)
		manifest.EnvFrom = nil
		mirror := manifest
		for _, item := range other.Env[:min(len(other.Env), int(seed%3))] {
			item.Value += "!"
			mirror.Env = append(slices.Clone(mirror.Env), item)
		}
		if seed%5 == 0 {
			mirror.Args = slices.Concat(mirror.Args, other.Args)
		}
		if runStatic(t, manifest, mirror, dir) == nil {
			served++
		}
	}
	if served < 60 {
		t.Errorf("only %d pods are served", served)
	}
}
