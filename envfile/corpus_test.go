package envfile_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/nri-envfile/nri-envfile/envfile"
)

// A corpusCase is a line of testdata/corpus.jsonl, whose cases are model-written and model-labelled.
type corpusCase struct {
	Name   string
	Format envfile.Format
	Input  string
	Binary []byte `json:"input_base64"`
	Want   map[string]string
	Refuse bool
	Line   int
}

func (c corpusCase) data() []byte { return append([]byte(c.Input), c.Binary...) }

func corpus(t testing.TB) []corpusCase {
	t.Helper()
	data, err := os.ReadFile("testdata/corpus.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	var cases []corpusCase
	for line := range bytes.Lines(data) {
		var c corpusCase
		if err := json.Unmarshal(line, &c); err != nil {
			t.Fatal(err)
		}
		cases = append(cases, c)
	}
	return cases
}

func TestCorpus(t *testing.T) {
	for _, c := range corpus(t) {
		t.Run(c.Name, func(t *testing.T) {
			if !c.Refuse {
				wantVars(t, string(c.data()), c.Format, c.Want)
			} else if err := refusal(t, string(c.data()), c.Format); c.Line != 0 && err.Line != c.Line {
				t.Errorf("%v: want line %d", err, c.Line)
			}
		})
	}
}

func asMap(vars []envfile.Var) map[string]string {
	m := make(map[string]string, len(vars))
	for _, v := range vars {
		m[v.Name] = v.Value
	}
	return m
}

func wantVars(t *testing.T, input string, format envfile.Format, want map[string]string) {
	t.Helper()
	vars, err := envfile.Parse([]byte(input), format)
	if err != nil {
		t.Fatalf("%s %q: %v", format, input, err)
	}
	if diff := cmp.Diff(want, asMap(vars)); diff != "" {
		t.Errorf("%s %q (-want +got):\n%s", format, input, diff)
	}
}

func refusal(t *testing.T, input string, format envfile.Format) *envfile.SyntaxError {
	t.Helper()
	vars, err := envfile.Parse([]byte(input), format)
	syntax, ok := errors.AsType[*envfile.SyntaxError](err)
	if !ok || vars != nil {
		t.Fatalf("%s %q: got %+v, %v; want only a SyntaxError", format, input, vars, err)
	}
	return syntax
}
