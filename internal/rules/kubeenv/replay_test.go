package kubeenv_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/nri-envfile/nri-envfile/internal/rules/resolve/resolvetest"
)

// These tests drive the replay through package resolve, and compare it with a model of the kubelet.

type (
	vars   = map[string]string
	pod    = resolvetest.Case
	items  = []resolvetest.Item
	layers = []resolvetest.Source
)

func says(err error, part string) bool { return err != nil && strings.Contains(err.Error(), part) }

// expectNative returns the refusal of a case, or compares its process with that of its ConfigMaps.
func expectNative(t *testing.T, c pod, dir string) error {
	t.Helper()
	n := resolvetest.Model()
	got, err := n.Inject(t.Context(), c, dir)
	if err != nil {
		return err
	}
	want := n.Run(c.Native())
	if diff := cmp.Diff(want.Vars(), got.Vars()) + cmp.Diff(want.Args, got.Args); diff != "" {
		t.Fatalf("%+v (-ConfigMaps +files):\n%s", c, diff)
	}
	return nil
}

// TestDifferential in test/cluster checks the model against a real kubelet.
func TestKubernetesPrecedenceAgainstTheModel(t *testing.T) {
	const count = 3000
	dir, refused := t.TempDir(), map[string]int{}
	for seed := range uint64(count) {
		if err := expectNative(t, resolvetest.Ordinary(seed), dir); err != nil {
			t.Fatalf("ordinary pod %d: %+v: %v", seed, resolvetest.Ordinary(seed), err)
		}
		c := resolvetest.Random(seed)
		switch err := expectNative(t, c, dir); {
		case err == nil:
		case says(err, "both the image and the pod") && changesRepeatedName(c):
			refused["the runtime would drop it"]++
		case says(err, "optional valueFrom"):
			refused["an optional key"]++
		case says(err, "before the pod's env replaced it"):
			refused["a hidden value"]++
		default:
			t.Fatalf("pod %d: %+v: %v", seed, c, err)
		}
	}
	total := 0
	for _, n := range refused {
		total += n
	}
	t.Logf("of %d pods, %d are refused: %v", count, total, refused)
	if total >= count/10 || len(refused) != 3 {
		t.Error("want each kind of refusal, in under one pod in ten")
	}
}

// changesRepeatedName reports whether the right answer changes a name that the runtime lists twice.
func changesRepeatedName(c pod) bool {
	n := resolvetest.Model()
	before, after, seen := n.Run(c), n.Run(c.Native()).Vars(), map[string]bool{}
	for _, entry := range before.Env {
		name, value, _ := strings.Cut(entry, "=")
		if seen[name] && value != after[name] {
			return true
		}
		seen[name] = true
	}
	return false
}

func TestTangledReferencesAreBounded(t *testing.T) {
	doubling, hidden, text := items{{Name: "X", Value: "$(A)"}}, items{}, strings.Repeat("y", 300)
	for range 60 {
		doubling = append(doubling, resolvetest.Item{Name: "X", Value: "$(X)$(X)"})
	}
	for i := range 8 {
		hidden = append(hidden, resolvetest.Item{Name: fmt.Sprint("H", i), Value: "z"})
	}
	hidden = append(items{{Name: "X", Value: "$(H0)$(H1)$(H2)$(H3)$(H4)$(H5)$(H6)$(H7)$(A)"}}, hidden...)
	for _, c := range []pod{
		{EnvFrom: layers{{Data: vars{"A": ""}}}, Env: doubling},
		{EnvFrom: layers{{Data: vars{"H0": text}}}, Env: hidden},
	} {
		c.Files = layers{{Data: vars{"A": "1"}}}
		if _, err := resolvetest.Model().Inject(t.Context(), c, t.TempDir()); !says(err, "TooLarge: precedence: the container's $(NAME) references") {
			t.Errorf("%.200v: got %v", c, err)
		}
	}
}

// A chart's secretKeyRef to the placeholder, for any name of the files, changes nothing.
func TestThePlaceholderIsAsIfItWereNotThere(t *testing.T) {
	n, dir := resolvetest.Model(), t.TempDir()
	for seed := range uint64(500) {
		c := resolvetest.Ordinary(seed)
		want := n.Run(c.Native())
		for name := range c.Files[0].Data {
			name = c.Files[0].Prefix + name
			_, inImage := n.Image[name]
			if !inImage && !slices.ContainsFunc(c.Env, func(item resolvetest.Item) bool { return item.Name == name }) {
				c.Env = slices.Insert(c.Env, 0, resolvetest.Item{Name: name, Value: "replaced-by-nri-envfile", Fetched: true})
			}
		}
		got, err := n.Inject(t.Context(), c, dir)
		if diff := cmp.Diff(want.Vars(), got.Vars()) + cmp.Diff(want.Args, got.Args); err != nil || diff != "" {
			t.Fatalf("%+v: %v (-want +got):\n%s", c, err, diff)
		}
	}
}
