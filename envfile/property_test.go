package envfile_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/joho/godotenv"

	"github.com/nri-envfile/nri-envfile/envfile"
)

func seeded() *rand.Rand { return rand.New(rand.NewPCG(1, 2)) }

func join(r *rand.Rand, pieces []string, most int) string {
	var s strings.Builder
	for range r.IntN(most + 1) {
		s.WriteString(pieces[r.IntN(len(pieces))])
	}
	return s.String()
}

// awkwardValues favours values that are hard to quote, and includes every ASCII character but NUL.
func awkwardValues(n int) map[string]string {
	pieces := []string{"'", `"`, `\`, "$", "\n", "\r\n", " ", " #", "$(id)", "${A}", "{a,b}", ":~", "é", "🙂", "\u00a0", "\ufeff", "<"}
	pieces = slices.Repeat(pieces, 8)
	for c := range rune(127) {
		pieces = append(pieces, string(c+1))
	}
	r, values := seeded(), map[string]string{}
	for i := range n {
		values[fmt.Sprint("V", i)] = join(r, pieces, 10)
	}
	return values
}

// shell runs a script with only the given environment.
func shell(t *testing.T, env map[string]string, script string, command ...string) string {
	t.Helper()
	if _, err := exec.LookPath(command[0]); err != nil && os.Getenv("CI") == "" { // In CI the command then fails.
		t.Skipf("%s is not installed", command[0])
	}
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Dir, cmd.Env, cmd.Stdin = t.TempDir(), []string{}, strings.NewReader(script)
	for name, value := range env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v", command, err)
	}
	return string(out)
}

func TestShellOutputComesBack(t *testing.T) {
	values := awkwardValues(1000)
	const printfQ = `for n in ${!V*}; do printf 'export %s=%q\n' "$n" "${!n}"; done`
	for _, c := range []struct {
		name, script string
		command      []string
		format       envfile.Format
	}{
		{"printf %q", printfQ, []string{"bash"}, envfile.Shell},
		{"printf %q in UTF-8", "LC_ALL=C.UTF-8; " + printfQ, []string{"bash"}, envfile.Shell},
		{"bash export -p", "export -p", []string{"bash"}, envfile.Shell},
		{"posix export -p", "export -p", []string{"bash", "--posix"}, envfile.Shell},
		{"dash export -p", "export -p", []string{"dash"}, envfile.Shell},
		{"dash export -p as auto", "export -p", []string{"dash"}, envfile.Auto},
	} {
		t.Run(c.name, func(t *testing.T) {
			vars, err := envfile.Parse([]byte(shell(t, values, c.script, c.command...)), c.format)
			if err != nil {
				t.Fatal(err)
			}
			got := asMap(vars)
			for name, want := range values {
				if value, found := got[name]; !found || value != want {
					t.Errorf("%s: got %q, want %q", name, value, want)
				}
			}
		})
	}
}

func TestJSONComesBack(t *testing.T) {
	values := awkwardValues(1000)
	data, err := json.MarshalIndent(values, "", "\t")
	if err != nil {
		t.Fatal(err)
	}
	wantVars(t, string(data), envfile.Auto, values)
}

// accepted returns random single assignments that the format accepts, with their values.
func accepted(t *testing.T, format envfile.Format, starts ...string) map[string]string {
	t.Helper()
	pieces := []string{"'", "'", `"`, `"`, `\`, `\'`, `"'"`, `\"`, `\$`, `\n`, "$", "$'", "`", "\n", " ", " # ", "#", "a", "B", "é", "!", "~", ":", "{", ",", "}", "*", "="}
	r, found := seeded(), map[string]string{}
	for range 60000 {
		start := starts[r.IntN(len(starts))]
		line := start + join(r, pieces, 6) + strings.Trim(start, "export A=") + "\n"
		if vars, err := envfile.Parse([]byte(line), format); err == nil && len(vars) == 1 {
			found[line] = vars[0].Value
		}
	}
	if len(found) < 1000 {
		t.Fatalf("only %d lines were accepted", len(found))
	}
	return found
}

// TestShellFilesEqualBash is the same for the format shell.
func TestAcceptedValuesEqualBash(t *testing.T) {
	found := accepted(t, envfile.Env, `A='`, `A="`, `export A='`, `export A="`, "export A=")
	lines := slices.Sorted(maps.Keys(found))
	script := strings.Join(lines, `printf '%s\0' "${A-unset}"; unset A`+"\n") + `printf '%s' "$A"`
	values := strings.Split(shell(t, map[string]string{"HOME": "/home", "PATH": "/none"}, script, "bash", "--posix"), "\x00")
	if len(values) != len(lines) {
		t.Fatalf("bash gave %d values for %d lines", len(values), len(lines))
	}
	for i, line := range lines {
		if found[line] != values[i] {
			t.Errorf("%q: got %q, and bash %q", line, found[line], values[i])
		}
	}
}

// The known differences from godotenv 1.5.1. In each, the value here is the one that bash gives or
// that the line spells out.
func TestAgainstGodotenv(t *testing.T) {
	known := []struct {
		why     string
		applies func(line, value string) bool
	}{
		{"it takes any quote after a backslash as escaped", func(line, _ string) bool {
			return strings.Contains(line, `\'`) || strings.Contains(line, `\\"`)
		}},
		{"it does not join quotes", func(line, _ string) bool { return strings.Contains(line, `'"'`) }},
		{"it trims quotes from the ends of a value", func(_, value string) bool { return strings.HasSuffix(value, `"`) }},
		{"it reads a backslash before a final $ as an escape", func(_, value string) bool { return strings.HasSuffix(value, `\$`) }},
		{"it cuts a comment at the last # instead of the first", func(line, _ string) bool { return strings.Count(line, " #") > 1 }},
		{"it takes the comment after an empty value as the value", func(line, value string) bool {
			return value == "" && strings.Contains(line, " #")
		}},
	}
	seen := make([]bool, len(known))
	for line, value := range accepted(t, envfile.Env, `A='`, `A="`, `A=`) {
		if theirs, err := godotenv.Unmarshal(line); err == nil && maps.Equal(theirs, map[string]string{"A": value}) {
			continue
		}
		explained := false
		for i, difference := range known {
			if difference.applies(line, value) {
				seen[i], explained = true, true
			}
		}
		if !explained {
			t.Errorf("%q: got %q, and godotenv differs", line, value)
		}
	}
	if i := slices.Index(seen, false); i >= 0 {
		t.Errorf("no longer a difference: %s", known[i].why)
	}
}

// Every word of these inputs has a letter that no message uses, so a match means that a message quotes its input.
func TestErrorsHoldNoInput(t *testing.T) {
	pieces := []string{"Zq", "Zq", "Zq=", "ЖЖ", "'", `"`, `\`, `\Z`, "$", "$'", "${Zq", ":?", `\u`, "`", "\n", "\r", " ", "#", ": ", "{", "}", "[", "]", ",", `{"Zq":`, `"Zq"`, "export ", "\x00", "\xff"}
	r, refused := seeded(), 0
	for range 10000 {
		input := join(r, pieces, 12)
		for _, format := range envfile.Formats() {
			_, err := envfile.Options{Format: format, Name: "A"}.Parse([]byte(input))
			if format == envfile.Dir {
				_, err = envfile.ParseDir([]envfile.File{{Name: "A", Data: []byte(input)}, {Name: "-" + input}})
			}
			if err == nil {
				continue
			}
			if refused++; strings.ContainsAny(err.Error(), "ZЖ\x00\n\r\ufffd") {
				t.Fatalf("%s %q: %v", format, input, err)
			}
		}
	}
	if refused < 10000 {
		t.Errorf("only %d inputs were refused", refused)
	}
}
