package envfile_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/nri-envfile/nri-envfile/envfile"
)

func TestShellStatements(t *testing.T) {
	o := options{Format: envfile.Shell}
	checkReadings(t, []reading{
		{options: o, input: "export A=0;\nexport B='re;ed' ; # c\n", want: env{"A": "0", "B": "re;ed"}},
		{options: o, input: "A=1 B=2;export C=3 D=;#c", want: env{"A": "1", "B": "2", "C": "3", "D": ""}},
		{options: o, input: "A=1; B=2; export A B;", want: env{"A": "1", "B": "2"}},
		{options: o, input: "export \\\r\n  A=1 \\\r\n  B=2\r\n", want: env{"A": "1", "B": "2"}},
		{options: o, input: `A="k7$^wq" B="5$ 6" C=$% D="$'x'" E=$;`, want: env{"A": "k7$^wq", "B": "5$ 6", "C": "$%", "D": "$'x'", "E": "$"}},
		{options: o, input: "export A=two SECRET", says: "1:14: a second word"},
		{options: o, input: "export A=1\u00a0B=SECRET", says: "1:11: a non-breaking space"},
		{options: o, input: "A=1 export SECRET=2", says: "a second word"},
		{options: o, input: "A=a;SECRET", says: "1:5: what follows the \";\" is not an assignment"},
		{options: o, input: "A=SECRET;;", says: "not an assignment"},
		{options: o, input: "A=1 && SECRET=2", says: "a shell operator"},
		{options: o, input: "readonly A=SECRET", says: "a shell declaration"},
		{options: o, input: "A=\"$\\\nSECRET\"", says: "would be expanded"},
		{options: o, input: "A=$[1+SECRET]", says: "would be expanded"},
		{options: o, input: "declare -rx A=1\nA=SECRET", says: "2:2: the variable is read-only"},
		{options: o, input: "declare -rx B A; A=SECRET", says: "read-only"},
		{options: options{Format: envfile.Shell, MaxVars: 2}, input: "declare -rx A B C", says: "limit of 2", is: envfile.ErrTooLarge},
	})
}

// randomShellFile joins pieces of shell syntax at random, so most of its files are malformed or run something.
func randomShellFile(r *rand.Rand) string {
	starts := []string{"A=", "export A=", "declare -x A=", "export B; A=", `A="`, "A='", "A=$'"}
	pieces := []string{
		"'", "'", `"`, `"`, `\`, "\\\n", "\n", "$", "$", "$'", "`", " ", " ", "\t", ";", ";", "#", " B=", ";B=", "\nB=", "; export C=", " export ", "A", "B", "C=",
		"a", "n", "1", "é", "!", "~", ":", "{", ",", "..", "}", "[", "]", "(", ")", "*", "?", "@", "-", "+", "=", "^", "%", "/", "&", "|",
	}
	start := starts[r.IntN(len(starts))]
	return start + join(r, pieces, 8) + strings.TrimLeft(start[len(start)-1:], "=")
}

// plainShellFile makes a file in which bash runs and expands nothing.
func plainShellFile(r *rand.Rand) string {
	parts := []string{"a", "é", "=", "%#", "$^", "$/", `\$`, `\;`, `\ `, "'$A;\n`'", `"$ ;'"`, `"a\n\$"`, `"$"`, `$'\n\''`, "a\\\nb"}
	var file strings.Builder
	for range 1 + r.IntN(3) {
		file.WriteString([]string{"", "export ", "declare -x ", "export \\\n"}[r.IntN(4)] + "A=" + join(r, parts, 4))
		for range r.IntN(3) {
			file.WriteString([]string{" B=", "\tC=", " \\\n B="}[r.IntN(3)] + join(r, parts, 4))
		}
		file.WriteString([]string{";", " ; ", "\n", ";\n", " # c;\n", ";# c\n", "; export A B\n"}[r.IntN(7)])
	}
	return file.String()
}

// The format shell gives what bash gives, or refuses. It must not refuse a plain file.
func TestShellFilesEqualBash(t *testing.T) {
	r, read := seeded(), map[string]env{}
	for range 50000 {
		file := randomShellFile(r)
		if vars, err := envfile.Parse([]byte(file), envfile.Shell); err == nil {
			read[file] = asMap(vars)
		}
	}
	if len(read) < 5000 {
		t.Fatalf("only %d random files were accepted", len(read))
	}
	for range 2000 {
		file := plainShellFile(r)
		vars, err := envfile.Parse([]byte(file), envfile.Shell)
		if err != nil {
			t.Fatalf("%q: %v", file, err)
		}
		read[file] = asMap(vars)
	}

	// Every expansion gives some text, and every command or syntax error prints a message.
	files := slices.Sorted(maps.Keys(read))
	var script strings.Builder
	script.WriteString("exec 2>&1; set -- one; a=x n=x\n")
	for _, file := range files {
		fmt.Fprintf(&script, "eval '%s'\n", strings.ReplaceAll(file, "'", `'\''`))
		for _, name := range namesToCompare(read[file]) {
			fmt.Fprintf(&script, `printf '%%s|' "${%s-unset}"; unset %[1]s; `, name)
		}
		script.WriteString("printf '\\0'\n")
	}
	for _, locale := range []string{"C", "C.UTF-8"} {
		outputs := strings.Split(shell(t, env{"HOME": "/home", "PATH": "/none", "LC_ALL": locale}, script.String(), "bash"), "\x00")
		if len(outputs) != len(files)+1 {
			t.Fatalf("bash read %d of %d files", len(outputs)-1, len(files))
		}
		for i, file := range files {
			got := ""
			for _, name := range namesToCompare(read[file]) {
				value, found := read[file][name]
				if !found {
					value = "unset"
				}
				got += value + "|"
			}
			if got != outputs[i] {
				t.Errorf("%q in the locale %s: got %q, and bash %q", file, locale, got, outputs[i])
			}
		}
	}
}

// namesToCompare returns the names that were read, and those that most files could set.
func namesToCompare(read env) []string {
	names := append(slices.Collect(maps.Keys(read)), "A", "B", "C")
	slices.Sort(names)
	return slices.Compact(names)
}
