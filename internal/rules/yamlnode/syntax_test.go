package yamlnode_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/nri-envfile/nri-envfile/internal/rules/yamlnode"
)

func TestStringsReadAsInJSON(t *testing.T) {
	for _, text := range []string{`"a\/b"`, `"\\/"`, `"\\\/"`, `"\ud83d\uDE42!"`, `"\\ud83d\u00e9"`, `"\u00e9\u00e9\n\""`, `"\ud83d\u0041"`} {
		var want string
		if err := json.Unmarshal([]byte(text), &want); err != nil {
			t.Fatal(err)
		}
		if node, err := yamlnode.Parse(text); err != nil || node.Value != want {
			t.Errorf("%s: got %+v, %v; want %q", text, node, err, want)
		}
	}
}

// In these texts "_" stands for a non-breaking space, and "'" for a backtick.
func parse(text string) error {
	_, err := yamlnode.Parse(strings.NewReplacer("_", "\u00a0", "'", "`").Replace(text))
	return err
}

func TestCausesAreNamed(t *testing.T) {
	const harmless = "a: |\n  x_y\n  \tz\n  '''\n"
	for text, want := range map[string]string{
		"a:\n\t- b":                      "line 2: a tab",
		"a:\n  b: c\n\td: e":             "line 3: a tab",
		"a:\n  \tb: c":                   "line 2: a tab",
		"a: |\n\tb":                      "line 2: a tab",
		harmless + "b: c\nd:\n\te: f":    "line 7: a tab",
		"'''yaml\na: b\n'''":             "line 1: a Markdown",
		"a: [b]\n'''":                    "line 2: a Markdown",
		"~~~\na: b\n~~~":                 "line 1: a Markdown",
		"Try this\n\n'''yaml\na: b\n'''": "line 3: a Markdown",
		"a:\n__b: c":                     "line 2: a non-breaking",
		"a:\n _b: c":                     "line 2: a non-breaking",
		"a:\n__- b":                      "line 2: a non-breaking",
		"a:\n _- b":                      "line 2: a non-breaking",
		"a:\n  -_b":                      "line 2: a non-breaking",
		"a:\n  b:_c":                     "line 2: a non-breaking",
		"a:_b\nc: d":                     "line 1: a non-breaking",
		"a:_b\nc:_d":                     "line 1: a non-breaking",
		"a: {b: c,_d: e}":                "line 1: a non-breaking",
		"a_: b":                          "line 1: a non-breaking",
		harmless + "b: c\n d: e":         "line 6: mapping values are not allowed",
		"a: *hunter":                     "a value starts with *, but names no anchor; put it in quotes",
	} {
		if err := parse(text); !strings.HasPrefix(fmt.Sprint(err), want) {
			t.Errorf("%q: got %v; want %q", text, err, want)
		}
	}
	for _, text := range []string{harmless, "a: 10_km", `"_a": "b:_c"`, "a: b # c:_d", "{\n\t\"a\": 1\n}"} {
		if err := parse(text); err != nil {
			t.Errorf("%q: %v", text, err)
		}
	}
}
