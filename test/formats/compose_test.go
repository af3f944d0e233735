package formats_test

import (
	"io"
	"maps"
	"strings"
	"testing"

	"github.com/compose-spec/compose-go/v2/dotenv"
	"github.com/sirupsen/logrus"

	"github.com/nri-envfile/nri-envfile/envfile"
)

// outside is the container's environment.
func outside(name string) (string, bool) {
	value, found := env{"OUT": "o$A'", "EMPTY": ""}[name]
	return value, found
}

func readCompose(text string) (env, error) {
	return parse(text, envfile.Options{Format: envfile.Compose, Lookup: func(name string) (string, bool, error) {
		value, found := outside(name)
		return value, found, nil
	}})
}

// compareWithCompose fails unless compose-go gives what was read here, or differs as documented.
func compareWithCompose(t *testing.T, text string, ours env) {
	t.Helper()
	logrus.SetOutput(io.Discard)
	theirs, err := dotenv.ParseWithLookup(strings.NewReader(text), outside)
	if err == nil && maps.Equal(ours, theirs) {
		return
	}
	_, hasOut := ours["OUT"]
	_, hasEmpty := ours["EMPTY"]
	_, operands, _ := strings.Cut(text, "${")
	switch {
	case hasOut, hasEmpty: // compose-go prefers the environment to earlier lines.
	case strings.Contains(operands, "{}"), strings.Contains(operands, "{{"): // compose-go misses a brace right after "{".
	case strings.Contains(text, "\r\n"), strings.HasPrefix(text, "\xff"), strings.HasPrefix(text, "\xfe"): // compose-go supports neither CRLF nor UTF-16.
	default:
		t.Errorf("%q: got %q, and compose-go %q, %v", text, ours, theirs, err)
	}
}

func (r random) interpolation(depth int) string {
	var text strings.Builder
	for range r.IntN(4) {
		switch kind := r.IntN(4); {
		case kind == 0:
			text.WriteString(r.pick("$A/", "${A}", "$OUT.", "${EMPTY}", "${A:?no}", "${EMPTY?}"))
		case kind == 1 && depth > 0:
			text.WriteString("${" + r.pick("A", "OUT", "EMPTY", "NONE") + r.pick(":-", "-", ":+", "+") + r.interpolation(depth-1) + "}")
		default:
			text.WriteString(r.pick("x", "a b", "$$", "$1", "é", "a#", ":-", "=", "{x}", "`", `\q`, `\t`, `\\`))
		}
	}
	return text.String()
}

func TestWellFormedComposeFiles(t *testing.T) {
	r := seeded()
	for range 5000 {
		text := "A=a\n"
		for range 3 {
			quote := r.pick("", "", `"`, "'")
			text += r.pick("", "export ", "# c\n\n  ") + r.pick("B", "C", "d.e-f[0]") + r.pick("=", " = ", ": ") + quote + "v" + r.interpolation(3) + r.pick("", `\n`) + quote + r.pick("\n", " # c\n")
		}
		ours, err := readCompose(text)
		if err != nil {
			t.Fatalf("%q: %v", text, err)
		}
		compareWithCompose(t, text, ours)
	}
}

func TestRandomComposeFiles(t *testing.T) {
	r, accepted := seeded(), 0
	for range 100000 {
		quote := r.pick("", `"`, "'")
		text := "A=a\nB=" + quote + r.join(7, "$", "$", "${", "${A", "${N", "{", "}", "}", ":", "-", "+", "?", "A", "OUT", "'", `"`, `\`, `\`, "n", "0", "c",
			" ", "\t", "#", "\n", "\nC=", "\v", "\u00a0", "\u0085") + quote + r.pick("", "\n")
		if ours, err := readCompose(text); err == nil {
			accepted++
			compareWithCompose(t, text, ours)
		}
	}
	if accepted < 10000 {
		t.Errorf("only %d files were accepted", accepted)
	}
}

func FuzzCompose(f *testing.F) {
	f.Add("export A=1 # c\nB: \"${A:+${N-x}}\\n\\$$OUT\"\nC='it\\'s'\n")
	f.Fuzz(func(t *testing.T, text string) {
		if ours, err := readCompose(text); err == nil {
			compareWithCompose(t, text, ours)
		}
	})
}
