// Package formats_test tests the formats against the programs that define or write them. It needs
// no root, and its one server listens on loopback.
package formats_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/nri-envfile/nri-envfile/envfile"
)

type env = map[string]string

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func parse(text string, o envfile.Options) (env, error) {
	vars, err := o.Parse([]byte(text))
	values := env{}
	for _, v := range vars {
		values[v.Name] = v.Value
	}
	return values, err
}

func expect(t testing.TB, text string, o envfile.Options, want env) {
	t.Helper()
	got, err := parse(text, o)
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%.200q: %v (-want +got):\n%s", text, err, diff)
	}
}

func expectRefusal(t testing.TB, text, says string) {
	t.Helper()
	if _, err := parse(text, envfile.Options{}); err == nil || !strings.Contains(err.Error(), says) {
		t.Errorf("%.200q: got %v; want a refusal with %q", text, err, says)
	}
}

// A random makes the same texts in every run.
type random struct{ *rand.Rand }

func seeded() random { return random{rand.New(rand.NewPCG(1, 2))} }

func (r random) pick(pieces ...string) string { return pieces[r.IntN(len(pieces))] }

func (r random) join(most int, pieces ...string) string {
	var text strings.Builder
	for range r.IntN(most + 1) {
		text.WriteString(r.pick(pieces...))
	}
	return text.String()
}

// awkwardValues holds values that are easy to quote wrongly.
func awkwardValues() env {
	r, values := seeded(), env{"ALL": "it's \"a\" $B ${C} #d \\n \\\n\r\n"}
	for i := range 200 {
		values[fmt.Sprint("V", i)] = r.join(8, "'", `"`, `\`, `\n`, "$", "${A}", "`", "#", " #", "\n", "\r\n", "\t", " ", "=", "<&>", "a", "é", "🙂", "\u2028")
	}
	return values
}
