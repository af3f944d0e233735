package kubeenv_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/nri-envfile/nri-envfile/internal/node/volume"
	"github.com/nri-envfile/nri-envfile/internal/rules/resolve"
	"github.com/nri-envfile/nri-envfile/internal/rules/resolve/resolvetest"
	"github.com/nri-envfile/nri-envfile/internal/rules/source"
)

// A tally counts cases, and their refusals by cause.
type tally struct {
	cases, refused int
	causes         map[string]int
}

// add checks a case against the model, and fails for a refusal that the manual does not list.
func (y *tally) add(t *testing.T, c pod, dir string) {
	t.Helper()
	y.cases++
	err := expectNative(t, c, dir)
	if err == nil {
		return
	}
	causes := []string{"both the image and the pod", "optional valueFrom", "before the pod's env replaced it"}
	if c.HasOtherEnvFrom() {
		causes = append(causes, "a later item of its envFrom")
	}
	if c.Cluster != resolvetest.WithPolicy {
		causes = append(causes, "the files lack the optional key")
	}
	i := slices.IndexFunc(causes, func(cause string) bool { return says(err, "Unsupported: ") && says(err, cause) })
	if i < 0 {
		t.Fatalf("%+v: %v", c, err)
	}
	if y.causes == nil {
		y.causes = map[string]int{}
	}
	y.refused++
	y.causes[causes[i]]++
}

// TestSoakStandIns in test/cluster checks the model against a real kubelet.
func TestStandInsAgainstTheModel(t *testing.T) {
	t.Parallel()
	var alone, beside, dense tally
	dir := t.TempDir()
	for seed := range uint64(3000) {
		dense.add(t, resolvetest.RandomWithSecrets(seed), dir)
		if c := resolvetest.UsualWithSecrets(seed); c.HasOtherEnvFrom() {
			beside.add(t, c, dir)
		} else {
			alone.add(t, c, dir)
		}
	}
	t.Logf("without another envFrom: %+v; with one: %+v; the denser cases: %+v", alone, beside, dense)
	if alone.refused*100 >= alone.cases || beside.refused*4 >= beside.cases {
		t.Error("want refusals under 1 in 100 without another envFrom, and under 1 in 4 with one")
	}
}

func TestStandInsInOtherClustersAndBesideAKey(t *testing.T) {
	for name, edit := range map[string]func(c *pod, seed uint64){
		"placeholders": func(c *pod, _ uint64) { c.Cluster = resolvetest.WithPlaceholders },
		"old values":   func(c *pod, _ uint64) { c.Cluster = resolvetest.WithOldValues },
		"a key of its own": func(c *pod, seed uint64) {
			c.Files, c.Keys = resolvetest.Random(seed).Files, resolvetest.Random(seed).Keys
			c.Cluster = resolvetest.Cluster(seed % 3)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var all tally
			dir := t.TempDir()
			for seed := range uint64(1500) {
				c := resolvetest.RandomWithSecrets(seed)
				edit(&c, seed)
				all.add(t, c, dir)
			}
			// The cases set the image's names far more often than pods do, and a Secret that exists then sets them twice.
			if t.Logf("%+v", all); all.refused*2 >= all.cases {
				t.Error("want most to be served")
			}
		})
	}
}

// If Used stays the same when a key changes, the container must too. For a key that the container does
// not name, Used must stay the same.
func TestUsedChangesWithTheContainer(t *testing.T) {
	t.Parallel()
	n, dir, ignored := resolvetest.Model(), t.TempDir(), 0
	used := func(c pod) (texts []string) {
		container := n.Container(c)
		s, err := resolvetest.Prepare(c, container, dir)
		if err != nil {
			t.Fatal(err)
		}
		files, err := resolve.Load(t.Context(), s, volume.Dirs{"config": dir}, container, source.LookupIn(nil))
		if err != nil {
			t.Fatal(err)
		}
		for _, v := range files.Used() {
			texts = append(texts, v.Name+"="+v.Value)
		}
		return texts
	}
	for seed := range uint64(1000) {
		c := resolvetest.RandomWithSecrets(seed)
		before, usedBefore := n.Run(c), used(c)
		key := slices.Min(slices.Collect(maps.Keys(c.Secrets["db"])))
		c.Secrets["db"][key] = "rotated" // The items of envFrom share this map.
		isNamed := slices.ContainsFunc(c.EnvFrom, func(source resolvetest.Source) bool { return source.Secret == "db" })
		for i, item := range c.Env {
			if item.Secret == "db" && item.Key == key {
				c.Env[i].Value, isNamed = "rotated", true
			}
		}
		switch isSame := slices.Equal(usedBefore, used(c)); {
		case isSame && !cmp.Equal(before, n.Run(c)):
			t.Fatalf("%+v: a change to %s goes unnoticed", c, key)
		case !isSame && !isNamed:
			t.Fatalf("%+v: %s counts, though nothing names it", c, key)
		case isSame && isNamed:
			ignored++
		}
	}
	if ignored == 0 {
		t.Error("no key was ignored because a later item replaces it")
	}
}
