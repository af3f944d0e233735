package envfile_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/nri-envfile/nri-envfile/envfile"
)

// Each input is refused as auto, with advice that gives the value that its writer meant.
func TestFollowingAdvice(t *testing.T) {
	as := func(format envfile.Format) options { return options{Format: format, Name: "F"} }
	inContainer := options{Format: envfile.Compose, Lookup: func(string) (string, bool, error) { return "/bin", true, nil }}
	for _, c := range []struct {
		input, advice string
		options       options
		edited        string // the input after the advice, if that changes it
		want          env
	}{
		{"N=x\nA=\"${N}y\"", "format: compose", as(envfile.Compose), "", env{"N": "x", "A": "xy"}},
		{"export A=$PATH:/opt", "format: compose", inContainer, "", env{"A": "/bin:/opt"}},
		{"A=${N:-x}", "format: compose", as(envfile.Compose), "", env{"A": "x"}},
		{"A=$$2a$$08", "format: compose", as(envfile.Compose), "", env{"A": "$2a$08"}},
		{"A=tin$Kettle", "format: raw", as(envfile.Raw), "", env{"A": "tin$Kettle"}},
		{"A=tin$Kettle", "single-quote", options{}, "A='tin$Kettle'", env{"A": "tin$Kettle"}},
		{`A="$2a$08"`, "format: dotenv", as(envfile.Dotenv), "", env{"A": "$2a$08"}},
		{`A=a\&b`, "format: shell", as(envfile.Shell), "", env{"A": "a&b"}},
		{`a.url=pg\://db?ssl\=true`, "format: properties", as(envfile.Properties), "", env{"a.url": "pg://db?ssl=true"}},
		{`city=Z\u00FCrich`, "format: properties", as(envfile.Properties), "", env{"city": "Zürich"}},
		{"a=1,\\\n  2", "format: properties", as(envfile.Properties), "", env{"a": "1,2"}},
		{"! c\na=1", "format: properties", as(envfile.Properties), "", env{"a": "1"}},
		{"hosts[0]=a", "format: properties", as(envfile.Properties), "", env{"hosts[0]": "a"}},
		{"a.b : 1", "format: properties", as(envfile.Properties), "", env{"a.b": "1"}},
		{"a.b: 1", "format: properties", as(envfile.Properties), "", env{"a.b": "1"}},
		{`a.io/name="a\nb"`, "format: downwardAPI", as(envfile.DownwardAPI), "", env{"a.io/name": "a\nb"}},
		{"ghp_token\n", "format: value", as(envfile.Value), "", env{"F": "ghp_token"}},
		{"pg://u:p@db/?ssl=true\n", "format: value", as(envfile.Value), "", env{"F": "pg://u:p@db/?ssl=true"}},
		{"-----BEGIN A-----\nQQ==\n", "format: value", as(envfile.Value), "", env{"F": "-----BEGIN A-----\nQQ=="}},
		{`A='it\'s'`, "format: compose", as(envfile.Compose), "", env{"A": "it's"}},
		{"A=Host(`a`)", "if you mean the text itself, single-quote", options{}, "A='Host(`a`)'", env{"A": "Host(`a`)"}},
		{`export A="$(echo x)"`, "write the command's output", options{}, `export A="x"`, env{"A": "x"}},
		{"A=Server=db;User Id=app", "format: raw to keep it", as(envfile.Raw), "", env{"A": "Server=db;User Id=app"}},
		{"A=Server=db;User Id=app\nB='x'", "format: dotenv to keep it", as(envfile.Dotenv), "", env{"A": "Server=db;User Id=app", "B": "x"}},
		{"A=1 B=2", "format: shell", as(envfile.Shell), "", env{"A": "1", "B": "2"}},
		{"A=1 B=2", "write one variable per line", options{}, "A=1\nB=2", env{"A": "1", "B": "2"}},
		{"A=host=db user=otter", "if it is all one value, single-quote", options{}, "A='host=db user=otter'", env{"A": "host=db user=otter"}},
		{"export A=1;\nexport B='2' ;", "format: shell", as(envfile.Shell), "", env{"A": "1", "B": "2"}},
		{`export A="1";export B="2" C=3`, "format: shell", as(envfile.Shell), "", env{"A": "1", "B": "2", "C": "3"}},
		{"A=1; export A", "format: shell", as(envfile.Shell), "", env{"A": "1"}},
		{`export A="k7$^wq"`, "format: shell", as(envfile.Shell), "", env{"A": "k7$^wq"}},
		{`export A="k7$^wq"`, `format: dotenv to keep the "$"`, as(envfile.Dotenv), "", env{"A": "k7$^wq"}},
		{`export A="CORP\nora"`, "keeps the backslash in double quotes, set format: shell", as(envfile.Shell), "", env{"A": `CORP\nora`}},
		{`export A="CORP\dora"`, "keeps the backslash in double quotes, set format: shell", as(envfile.Shell), "", env{"A": `CORP\dora`}},
		{`export A="up\ndown"`, "format: dotenv to read it as an escape", as(envfile.Dotenv), "", env{"A": "up\ndown"}},
		{"A=\"$1\"\nB=\"a\\nb\"", `to keep the "$" and to read escapes`, as(envfile.Dotenv), "", env{"A": "$1", "B": "a\nb"}},
		{`A="a\u0026b"`, "format: dotenv", as(envfile.Dotenv), "", env{"A": "a&b"}},
		{`A="a\nb"`, "double it", options{}, `A="a\\nb"`, env{"A": `a\nb`}},
		{"A=\"-a \\\n  -b\"", "join the lines", options{}, `A="-a -b"`, env{"A": "-a -b"}},
		{"A=\"-a \\\r\n-b\"\r\n", "remove the backslash to keep the line break", options{}, "A=\"-a \r\n-b\"\r\n", env{"A": "-a \n-b"}},
		{"A=-a \\\n  -b", "join the lines", options{}, "A=-a -b", env{"A": "-a -b"}},
		{`A=end\`, "or else single-quote", options{}, `A='end\'`, env{"A": `end\`}},
		{`{"Name":"A","Value":"1"}`, "put it inside [ ]", options{}, `[{"Name":"A","Value":"1"}]`, env{"A": "1"}},
		{`{"name":"db","value":"1","tags":{}}`, "select the keys", options{Keys: []string{"value"}}, "", env{"value": "1"}},
		{`{"key":"A","value":1}{"key":"B","value":2}`, "one array of items", options{}, `[{"key":"A","value":1},{"key":"B","value":2}]`, env{"A": "1", "B": "2"}},
		{"export B\nexport A=\"1\"", "format: shell", as(envfile.Shell), "", env{"A": "1"}},
		{`A='a'$'\n''b'`, "format: shell", as(envfile.Shell), "", env{"A": "a\nb"}},
		{"a.b='{0}' is %s:\\n", "format: properties", as(envfile.Properties), "", env{"a.b": "'{0}' is %s:\n"}},
		{"a.b='c', or d", "format: properties", as(envfile.Properties), "", env{"a.b": "'c', or d"}},
		{"text/html=utf-8", "format: properties", as(envfile.Properties), "", env{"text/html": "utf-8"}},
		{"handlers= a.B", "format: properties", as(envfile.Properties), "", env{"handlers": "a.B"}},
		{"a.b=${c.d}/e", "format: properties", as(envfile.Properties), "", env{"a.b": "${c.d}/e"}},
		{"a.b 1\nc:2", "format: properties", as(envfile.Properties), "", env{"a.b": "1", "c": "2"}},
		{`{"A":[1]}`, "nested: flatten", options{Nested: envfile.NestedFlatten}, "", env{"A__0": "1"}},
		{`{"P":[{"Name":"A","Value":1}]}`, "set select", options{Select: "/P"}, "", env{"A": "1"}},
		{`{"data":{"A":1},"metadata":{}}`, "select: /data;", options{Select: "/data"}, "", env{"A": "1"}},
		{`{"data":{"A":1,"data":{}},"metadata":{}}`, "select: /data;", options{Select: "/data", Nested: envfile.NestedSkip}, "", env{"A": "1"}},
		{`{"auth":null,"data":{"A":1}}`, "select: /data;", options{Select: "/data"}, "", env{"A": "1"}},
		{`{"data":{"A":"MQ=="},"kind":"Secret","metadata":{}}`, "select: /data and decode: base64", options{Select: "/data", Decode: envfile.Base64}, "", env{"A": "1"}},
		{"dbUsers=\n", "NAME=''", options{}, "dbUsers=''", env{"dbUsers": ""}},
		{`{"data":{"data":{"A":1}}}`, "select: /data/data", options{Select: "/data/data"}, "", env{"A": "1"}},
		{`{"A":[1]}`, "nested: json", options{Nested: envfile.NestedJSON}, "", env{"A": "[1]"}},
		{`{"A":null,"B":1}`, "nested: skip", options{Nested: envfile.NestedSkip}, "", env{"B": "1"}},
		{`{"é":1,"B":1}`, "select the keys", options{Keys: []string{"B"}}, "", env{"B": "1"}},
	} {
		if err := refusal(t, c.input, envfile.Auto); !strings.Contains(err.Fix, c.advice) {
			t.Errorf("%q: got %v; want the advice %q", c.input, err, c.advice)
		}
		if c.edited != "" {
			c.input = c.edited
		}
		checkReadings(t, []reading{{options: c.options, input: c.input, want: c.want}})
	}
}

func TestAdviceThatWouldMisread(t *testing.T) {
	wrapped := "A=" + strings.Repeat("QUJD", 16) + "\nabcd==\n"
	for advice, inputs := range map[string][]string{
		"format: raw":        {"export A=a$b", "A=a$b\nB='x'", "B=1 # c\nA=a\\b", "B = 1\nA=`", "A= 'x'", "A=a$b # c", "A=`${B}`", "B=a$b\n" + wrapped},
		"format: dotenv":     {"A=\"a\\nb\"\nB=${A}", "A=\"$x\"\nB=b #7", `A="C:\new"`, `A=$'x'`},
		"format: compose":    {"A=$(id)", "A=${b.c}", `A='it\'s \\d'`, `A=it\'s`, "a: ${B}", "export A=${B} C=2", "export A=${B};", "A=$2a$08$Abc"},
		"format: shell":      {`A="{"a":"b"}"`, `A='it\'s'`, `A='src 'self''`, `A=C:\dir`, `A=^a\.b`, `A="\\filer\docs"`, "A=1 B=2\nC=3;", "A=a b=c d", `A=a\ "b"`, "A=a\\ b\nB=$C"},
		"format: properties": {"a.b:\n  p: 1\nc:\n  p: 2", "a.b: 'x'", "a.b: 1 # c", "a.b: [1]", "data: map[a:b]", `a.b="{"a":"b"}"`, "a.b=$x\nc=\"y\"", `a.b=C:\temp`, `a.b=^\d`, "a.b=1\nsome words", "[a]\nb.c=1"},
		"format: value":      {"\"A\": \"1\"\n\"B\": \"2\"", "Title\nA=1", "Title\na: 1", "pg://<no value>@h", "A=1\nB", "null", "- a", `"token"`, `"A=1"`, "<html>\n</html>", "502 Bad Gateway"},
		"double it":          {"A=\"a \\\n b\""},
		"jq -s":              {`{"key":"A","value":1}{"key":"B","value":2}`},
		"format: ":           {"A=<nil>", "A=a$b\nB=<nil>", "A=a$b\n" + strings.Repeat("#\n", 20<<10)},
		"select":             {`{"A":["a"]}`, `{"A":[]}`, `{"A":[{"b":1}]}`},
	} {
		for _, input := range inputs {
			if err := refusal(t, input, envfile.Auto); strings.Contains(err.Fix, advice) {
				t.Errorf("%.80q: %v", input, err)
			}
		}
	}
}

func TestNoFormatIsNamedForWhatAShellWouldRun(t *testing.T) {
	for _, line := range []string{
		`export T="$(cat /run/token)"`, "T=$(id)", "T=`id`", "export T=\"`id`\"", `T="$B-$(id)"`, `T="${B:-$(id)}"`, `T="a\n$(id)"`, "T=\"$B\n$(id)\"",
		`T=a\b$(id)`, "T=1 U=$(id)", "T=$((1+2))", "export $(cat .env)", "`id`", "$(id)", `eval "$(id)"`, ". /etc/profile", "source a.env",
	} {
		for _, format := range []envfile.Format{envfile.Auto, envfile.Shell} {
			if err := refusal(t, line, format); strings.Contains(err.Fix, "format:") || !strings.Contains(err.Cause, " run") {
				t.Errorf("%s %q: %v", format, line, err)
			}
			// For the first error alone the advice would suggest a format, but that format would read the command too.
			for _, first := range []string{"A=a$b\n", "A=\"a\\nb\"\n", "A=${B}\n", "a.b: 1\n"} {
				if err := refusal(t, first+line, format); strings.Contains(err.Fix, "format:") {
					t.Errorf("%s %q: %v", format, first+line, err)
				}
			}
		}
	}
	for _, line := range []string{"A=1; echo hi", "A=1 ./run", "A=1 && run", "A=1|run", "A=~/x"} { // Env would read each as one value.
		if err := refusal(t, line, envfile.Shell); strings.Contains(err.Fix, "format:") {
			t.Errorf("%q: %v", line, err)
		}
	}
	if err := refusal(t, "A=a$b # `c`\nB='$(x)'", envfile.Auto); !strings.Contains(err.Fix, "format: dotenv") {
		t.Errorf("a comment and single quotes run nothing: %v", err)
	}
}

// A refusal mentions a character only if the file contains it.
func TestAdviceIsAboutTheFile(t *testing.T) {
	pieces := []string{"a", "B=", " ", ";", "'", `"`, `\`, `\n`, "$", "^", "`", "(", "\nC="}
	r := seeded()
	for range 20000 {
		file := []string{"A=", "export A=", `A="`}[r.IntN(3)] + join(r, pieces, 6)
		_, err := envfile.Parse([]byte(file), envfile.Auto)
		for words, character := range map[string]string{"backtick": "`", "backslash": `\`, "escapes such as": `\`, `"$`: "$", `";"`: ";"} {
			if err != nil && strings.Contains(err.Error(), words) && !strings.Contains(file, character) {
				t.Fatalf("%q: %v", file, err)
			}
		}
	}
}

func TestASelectThatMissesIsToldTheRightOne(t *testing.T) {
	const template, answer = `{"data":{"A":1},"metadata":{}}`, `{"data":{"data":{"A":1},"metadata":{}}}`
	checkReadings(t, []reading{
		{options: options{Select: "/data/data"}, input: template, says: "set select: /data;", is: envfile.ErrNotFound},
		{options: options{Select: "/Data/data"}, input: answer, says: "set select: /data/data;", is: envfile.ErrNotFound},
		{options: options{Select: "/data"}, input: answer, says: "set select: /data/data;"},
		{options: options{Select: "/data"}, input: `{"data":{"A":[1]},"metadata":{}}`, says: "should be; set nested: json"},
		{options: options{Select: "/data/A"}, input: `{"data":{"A":{"B":[1]}},"metadata":{}}`, says: "should be; set nested: json"},
	})
}

func TestAdviceNeverNamesTheFormatInUse(t *testing.T) {
	for _, input := range []string{"A=${B}\nB=1", "A=${UNSET}"} {
		if err := refusal(t, input, envfile.Compose); strings.Contains(err.Fix, "format: compose") {
			t.Errorf("%q: %v", input, err)
		}
	}
}

func TestYAMLIsCalledYAML(t *testing.T) {
	for _, input := range []string{"db:\n  password: a=b", `"A": "1"`, "'A' : 1", "---\na: 1", "- name: A", "a.io/b: 1", "1a: b"} {
		for _, format := range []envfile.Format{envfile.Auto, envfile.Raw, envfile.Shell, envfile.JSON} {
			if err := refusal(t, input, format); !strings.Contains(err.Cause, "YAML") || !strings.Contains(err.Fix, "write JSON") {
				t.Errorf("%s %q: %v", format, input, err)
			}
		}
	}
}

// A writer is a tool that writes a line for each variable.
type writer struct {
	name string
	line func(name, value string) string
	// is lists the conditions in the advice, such as "for a shell", that are true of this writer.
	is []string
}

func writers() []writer {
	escaping := func(start, end string, pairs ...string) func(name, value string) string {
		return func(name, value string) string {
			return name + start + strings.NewReplacer(pairs...).Replace(value) + end
		}
	}
	printfQ := func(name, value string) string {
		return name + "=" + regexp.MustCompile(`[^\w.:=é-]`).ReplaceAllString(value, `\$0`)
	}
	toJSON := func(name, value string) string {
		quoted, _ := json.Marshal(value)
		return name + "=" + string(quoted)
	}
	// Inside double quotes, a shell needs no second backslash before a letter.
	byHand := func(name, value string) string {
		return "export " + name + `="` + strings.ReplaceAll(escaping("", "", `"`, `\"`, "$", `\$`, "`", "\\`", `\`, `\\`)("", value), `\\a`, `\a`) + `";`
	}
	const keep, escapes, shell = "to keep", "as an escape", "for a shell, set"
	return []writer{
		{"echo", escaping("=", ""), []string{keep, escapes}},
		{"a template", escaping(`="`, `"`, `\`, `\\`), []string{keep, escapes, shell}},
		{"toJSON", toJSON, []string{keep, escapes, shell}},
		{"printf %q", printfQ, []string{shell}},
		{"a shell's user", byHand, []string{shell, "keeps the backslash"}},
		{"python-dotenv", escaping("='", "'", "'", `\'`), []string{keep, escapes, shell, "Docker Compose"}},
		{"Compose", escaping(`="`, `"`, `"`, `\"`, `\`, `\\`, "$", "$$"), []string{"Docker Compose", "as one"}},
		{"Java", escaping(".x=", "", `\`, `\\`, ":", `\:`, "=", `\=`, "#", `\#`, "é", `\u00E9`), []string{"Java"}},
		{"YAML", func(name, value string) string { return name + ".x:\n  key: " + value }, []string{keep, escapes, shell, "Docker Compose", "Java", "one value"}},
	}
}

// Every format that a refusal names must read the file. Where the advice has no condition, or one
// that is true of the file's writer, it must give the values that were written.
func TestEveryFormatInAdviceIsRight(t *testing.T) {
	pieces := []string{"a", "b", "Id", "é", "1", "'", `"`, `\`, "$", "${N}", "`", " ", " #a", "=", ":", "&", "{", "}", ";", "."}
	clause := regexp.MustCompile(`(?:; (?:if|for) [^;]*)?format: (\w+)[^,;]*`)
	container := func(string) (string, bool, error) { return "set", true, nil }
	r, followed := seeded(), map[envfile.Format]int{}
	for _, w := range writers() {
		for range 2000 {
			var file string
			meant := env{}
			for i := range 1 + r.IntN(3) {
				name, value := fmt.Sprint("V", i), "x"+join(r, pieces, 4)+"x"
				line := w.line(name, value) + "\n"
				// Leave out a line that Env accepts with a different value: no advice is given for such a line.
				if vars, err := envfile.Parse([]byte(line), envfile.Env); err != nil || vars[0].Value == value {
					file, meant[name] = file+line, value
				}
			}
			if _, err := envfile.Parse([]byte(file), envfile.Auto); err == nil {
				continue
			}
			for _, advice := range clause.FindAllStringSubmatch(refusal(t, file, envfile.Auto).Fix, -1) {
				format := envfile.Format(advice[1])
				vars, err := options{Format: format, Name: "V", Lookup: container}.Parse([]byte(file))
				applies := format == envfile.Env || slices.ContainsFunc(w.is, func(is string) bool { return strings.Contains(advice[0], is) })
				got := env{}
				for _, v := range vars {
					got[strings.TrimSuffix(v.Name, ".x")] = v.Value
				}
				if err != nil || applies && !maps.Equal(got, meant) {
					t.Fatalf("%s wrote %q, and %q gives %q, %v", w.name, file, advice[0], got, err)
				}
				if applies {
					followed[format]++
				}
			}
		}
	}
	for _, format := range []envfile.Format{envfile.Raw, envfile.Dotenv, envfile.Compose, envfile.Shell, envfile.Properties} {
		if followed[format] < 100 {
			t.Errorf("format %s was advised only %d times", format, followed[format])
		}
	}
}

func TestRandomTokensAreRefused(t *testing.T) {
	r := seeded()
	for range 2000 {
		key := make([]byte, 16+r.IntN(80))
		for i := range key {
			key[i] = byte(r.Uint32())
		}
		standard := base64.StdEncoding.EncodeToString(key)
		for _, token := range []string{standard + "\n", "whsec_" + standard, base64.URLEncoding.EncodeToString(key)} {
			if err := refusal(t, token, envfile.Auto); !strings.Contains(err.Fix, "format: value") {
				t.Fatalf("%q: %v", token, err)
			}
		}
	}
}
