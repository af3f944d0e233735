package resolve_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/nri-envfile/nri-envfile/internal/rules/compat"
	"github.com/nri-envfile/nri-envfile/internal/rules/fault"
	"github.com/nri-envfile/nri-envfile/internal/rules/podspec"
	"github.com/nri-envfile/nri-envfile/internal/rules/resolve"
	"github.com/nri-envfile/nri-envfile/internal/rules/resolve/resolvetest"
)

func TestLimitsAreOnTheResult(t *testing.T) {
	result, err := run(t, "v/big, v/small", vars{"big": "A=" + strings.Repeat("x", 1<<19), "small": "A=1"}, resolve.Container{})
	if err != nil || result.Vars[0].Value != "1" {
		t.Errorf("a large value that is overridden: %v", err)
	}
}

func lines(count int, format string) []string {
	all := make([]string, count)
	for i := range all {
		all[i] = fmt.Sprintf(format, i)
	}
	return all
}

// crowded returns a container with X=$(A) and nearly as many other variables as it may have.
func crowded(format string) resolve.Container {
	container := resolvetest.Model().Container(pod{EnvFrom: layers{{}}, Env: items{{Name: "X", Value: "$(A)"}}})
	container.Env = append(container.Env, lines(compat.MaxEnv-100, format)...)
	return container
}

// Each case would exceed the bound if its input were indexed, or expanded before it was measured.
// The bound is on all that is allocated, and so on what is held at any one time.
func TestMemoryIsBounded(t *testing.T) {
	const expand = "expand: true\nenvFrom: "
	dirs := writeFiles(t, vars{
		"a": "A=1\nE=", "big": "A=" + strings.Repeat("x", 100000), "names": strings.Join(lines(10000, "V%d="), "\n"),
		"many": strings.Join(lines(120000, "V%d="), "\n"), "few-refs": "A=${V0}${V1}", "refs": "A=" + strings.Join(lines(200, "${N%d:-}"), ""),
	})
	// An unknown name stays in the text, which each further item doubles.
	doubled := items{{Name: "X", Value: "$(A)$(" + strings.Repeat("N", 100000) + ")"}}
	tangled := resolvetest.Model().Container(pod{Env: doubled})
	view, _ := tangled.View()
	view.Containers[0].Env = append(view.Containers[0].Env, slices.Repeat([]podspec.EnvVar{{Name: "X", Value: "$(X)$(X)"}}, 20)...)
	tangled.View = func() (*podspec.Pod, error) { return view, nil }
	refs, plain := strings.Repeat("$(A)", 30000), crowded("V%d=")
	for name, c := range map[string]struct {
		annotation string
		container  resolve.Container
		tooLarge   bool
	}{
		"a variable that expands":    {expand + "[v/big]", resolve.Container{Env: []string{"X=" + refs}}, true},
		"an argument that expands":   {expand + "[v/big]", resolve.Container{Args: []string{"app", refs}}, true},
		"a million empty references": {expand + "[v/a]", resolve.Container{Args: []string{"app", strings.Repeat("$(E)", 1<<20)}}, false},
		"a long prefix":              {"envFrom: [{prefix: " + strings.Repeat("P", 60000) + ", fileRef: {volumeName: v, path: names}}]", resolve.Container{}, true},
		"one file 32 times":          {strings.Repeat("v/names,", 31) + "v/names", resolve.Container{}, false},
		"a name that doubles":        {"precedence: kubernetes\nenvFrom: [v/a]", tangled, true},
		"too many names":             {"v/many", resolve.Container{}, true},
		"too large a crowd":          {"v/missing", resolve.Container{Env: make([]string, 500000)}, true},
		"a crowd, expanded":          {expand + "[v/a]", plain, false},
		"a crowd that refers":        {expand + "[v/a]", crowded("V%d=$(E)"), true},
		"a crowd, overridden":        {"v/names", plain, false},
		"a crowd, as in Kubernetes":  {"precedence: kubernetes\nenvFrom: [v/a]", plain, false},
		"a crowd, looked up":         {"envFrom: [" + whole("few-refs", ", format: compose") + "]", plain, false},
		"a crowd, looked up often":   {"envFrom: [" + whole("refs", ", format: compose") + "]", plain, true},
	} {
		s := parse(t, c.annotation)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := resolve.Policy{}.Resolve(t.Context(), s, dirs, c.container)
		runtime.ReadMemStats(&after)
		allocated := after.TotalAlloc - before.TotalAlloc
		if (err != nil) != c.tooLarge || err != nil && !fault.Is(err, fault.TooLarge) || allocated > 5<<20 {
			t.Errorf("%s: %v, after %d bytes", name, err, allocated)
		}
	}
}

// An expiring is a context that ends after a set number of calls to Err.
type expiring struct {
	context.Context
	checks int
}

func (e *expiring) Err() error {
	e.checks--
	if e.checks < 0 {
		return context.DeadlineExceeded
	}
	return nil
}

func TestLongLoopsEndWithTheContext(t *testing.T) {
	dirs, container := writeFiles(t, vars{"a": "A=1"}), crowded("V%d=")
	for annotation, checks := range map[string]int{"v/a": 20, "expand: true\nenvFrom: [v/a]": 60} {
		ctx := &expiring{t.Context(), checks}
		if _, err := (resolve.Policy{}).Resolve(ctx, parse(t, annotation), dirs, container); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("%s: got %v", annotation, err)
		}
	}
}
