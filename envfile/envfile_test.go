package envfile_test

import (
	"encoding/binary"
	"errors"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"

	"github.com/nri-envfile/nri-envfile/envfile"
)

func TestValues(t *testing.T) {
	digest := strings.Repeat("0f", 32)
	for _, c := range []struct {
		format      envfile.Format
		input, want string // want is the value of A
	}{
		{envfile.Env, "A=", ""},
		{envfile.Env, "A= \t\n", ""},
		{envfile.Env, "A =x", "x"},
		{envfile.Env, "A\t=\t'x'", "x"},
		{envfile.Env, "export\t A=x", "x"},
		{envfile.Env, "A=#x", "#x"},
		{envfile.Env, "\ufeffA=\ufffd", "\ufffd"},
		{envfile.Env, "A=x$ # c", "x$"},
		{envfile.Env, "A=~/x", "~/x"},
		{envfile.Env, "A=-Xmx1g -Da=b", "-Xmx1g -Da=b"},
		{envfile.Env, "A=Server=db;Port=1", "Server=db;Port=1"},
		{envfile.Env, "A=a\u00a0b", "a\u00a0b"},
		{envfile.Env, `A='x' # say "hi"`, "x"},
		{envfile.Env, `A='a'\'\''b'\'`, "a''b'"},
		{envfile.Env, `A=""`, ""},
		{envfile.Env, "A='x\r\ny'\r\n#\n", "x\r\ny"},
		{envfile.Env, "#\r\nA='x\r\ny'", "x\ny"},
		{envfile.Env, "A='x\ry'", "x\ry"},
		{envfile.Env, "export A={a}", "{a}"},
		{envfile.Dotenv, "A=$HOME${x}", "$HOME${x}"},
		{envfile.Dotenv, `A="\r\\n\$\""`, "\r\\n$\""},
		{envfile.DownwardAPI, "A=\"x \" \n", "x "},
		{envfile.Raw, "  A='x' \\n $y\r\n#\n", `'x' \n $y`},
		{envfile.Kubernetes, "A='x\n#y'\t# it's'", "x\n#y"},
		{envfile.Shell, `A="a\qb\!"`, `a\qb\!`},
		{envfile.Shell, "A=a\\\nb\"c\\\nd\"", "abcd"},
		{envfile.Shell, `A=$'\x41\101\u00e9\U0001F642\e\'\?\xag'`, "AAé🙂\x1b'?\ng"},
		{envfile.Shell, `declare -rx A="5$ a$"`, "5$ a$"},
		{envfile.Shell, `A={a,b}#~`, "{a,b}#~"},
		{envfile.Shell, `export A=\{a,b\}:\~`, "{a,b}:~"},
		{envfile.Shell, "export B # c\nA='<a>'", "<a>"},
		{envfile.JSON, `{"\u0041":"\ud83d\ude42\ufffd\/"}`, "🙂\ufffd/"},
		{envfile.JSON, `[{"tags":[{"value":"]"},1],"value":-0.10,"name":"A","n":null}]`, "-0.10"},
	} {
		wantVars(t, c.input, c.format, map[string]string{"A": c.want})
	}
	wantVars(t, "A="+digest+"\nAPI=\n", envfile.Env, map[string]string{"A": digest, "API": ""})
	wantVars(t, "a b='1'", envfile.Kubernetes, map[string]string{"a b": "1"})
}

func TestRefusals(t *testing.T) {
	wrapped := "A=" + strings.Repeat("QUJD", 16) + "\n"
	for _, c := range []struct {
		format             envfile.Format
		input, place, says string
	}{
		{envfile.Auto, "\n\nA=é$x", "3:4", "set format: raw"},
		{envfile.Auto, `A="a$x"`, "1:5", "set format: dotenv"},
		{envfile.Auto, "B=1\nA=\"a\nb$x\"", "2:3", "at line 3, column 2"},
		{envfile.Auto, `A="a$^x"`, "1:5", `readers disagree about "$"`},
		{envfile.Auto, "A=\"a\nB=\"b\"", "1:3", "closing quote"},
		{envfile.Auto, `A=$'x'`, "1:3", "set format: shell"},
		{envfile.Auto, "A=`id`", "1:3", "backtick"},
		{envfile.Auto, "A= 'x'", "1:3", "whitespace after"},
		{envfile.Auto, "A= #x", "1:4", "comment"},
		{envfile.Auto, "A=x B=y", "1:4", "second statement"},
		{envfile.Auto, "A=x;export A", "1:4", "second statement"},
		{envfile.Auto, "export A=a:~/x", "1:12", `"~"`},
		{envfile.Auto, "export A={a,b}", "1:14", "braces"},
		{envfile.Auto, "export A", "1:1", "without a value"},
		{envfile.Auto, "A=<no value>", "1:1", "Go template"},
		{envfile.Auto, "export A=<no value>", "1:10", "Go template"},
		{envfile.Dotenv, `A="db://u:<no value>@h"`, "1:1", "Go template"},
		{envfile.Auto, wrapped + "abcd==", "2:1", "base64 -w0"},
		{envfile.Dotenv, wrapped + "QUI=\n", "2:1", "base64 -w0"},
		{envfile.Auto, "A=x\u00a0", "1:4", "non-breaking"},
		{envfile.Auto, "A='x'\u00a0", "1:6", "non-breaking"},
		{envfile.Auto, "A\u00a0=x", "1:2", "non-breaking"},
		{envfile.Auto, "A=1\n\ufeffB=2", "2:1", "byte order mark"},
		{envfile.Auto, "A='x\r\ny'", "1:3", "CRLF"},
		{envfile.Raw, "A=1\rB=2", "1:4", "CR without LF"},
		{envfile.Auto, "db: x", "1:1", "Vault's default template"},
		{envfile.Raw, "data: map[a:b=c]", "1:1", "Vault's default template"},
		{envfile.Auto, `declare -x A="1"`, "1:1", "set format: shell"},
		{envfile.Shell, `declare -ix A="1+1"`, "1:1", "attributes"},
		{envfile.Auto, "\n[db]\nA=1", "2:1", "INI section"},
		{envfile.Auto, "A=1\n[db]", "2:1", "INI section"},
		{envfile.Auto, "```sh\nA=1\n```", "1:1", "Markdown"},
		{envfile.Auto, "{{ .Data }}", "1:1", "template"},
		{envfile.Auto, "// c\n{}", "1:1", "commented JSON"},
		{envfile.Auto, "# c\n{}", "2:1", "JSON where"},
		{envfile.Auto, "{\n // c\n}", "2:2", "comment"},
		{envfile.Auto, "{\"A\":1,\n}", "1:7", "trailing comma"},
		{envfile.Auto, `{"data":{"A":"1"}}`, "1:9", "envelope"},
		{envfile.Auto, `{"A":"1"`, "1:9", "is incomplete"},
		{envfile.Auto, `{"A":"1"]`, "1:9", "invalid JSON"},
		{envfile.Auto, `{"A":NaN}`, "1:6", "number that JSON"},
		{envfile.Auto, `{'A':1}`, "1:2", "single quote"},
		{envfile.Auto, "{\"A\":\"x\ny\"}", "1:8", "not escaped"},
		{envfile.Auto, `{}{}`, "1:3", "after the JSON"},
		{envfile.Auto, `{"A":"\udc00\udc00"}`, "1:7", "surrogate"},
		{envfile.Auto, `[{"key":"A","name":"B","value":""}]`, "1:2", "two names"},
		{envfile.Auto, `[{"key":"A"}]`, "1:2", "item"},
		{envfile.Auto, `["A=1"]`, "1:2", "item"},
		{envfile.JSON, `"{}"`, "1:1", "jq -r"},
		{envfile.JSON, "```json\n{}\n```", "1:1", "Markdown"},
		{envfile.JSON, ``, "1:1", "is incomplete"},
		{envfile.Auto, "A\x00=\x001\x00", "1:2", "UTF-16"},
		{envfile.Auto, "\xff\xfe\x00\x00A\x00\x00\x00", "1:1", "UTF-32"},
		{envfile.Auto, "\xff\xfeA\x00=\x00\x00\xd8a\x00", "1:3", "UTF-16"},
		{envfile.Auto, "\xff\xfeA\x00=", "1:2", "UTF-16"},
		{envfile.Auto, "\xfe\xff\x00A\x00=\xd8\x00", "1:3", "UTF-16"},
		{envfile.Auto, "A=\xe9", "1:3", "Windows-1252"},
		{envfile.Auto, "\ufeffA=\xe9", "1:3", "Windows-1252"},
		{envfile.Kubernetes, "export A='1'", "1:1", "export"},
		{envfile.Kubernetes, "A=\n", "1:3", "single quote"},
		{envfile.Kubernetes, "A ='1'", "1:2", "whitespace"},
		{envfile.Shell, "A =1", "1:2", "whitespace"},
		{envfile.Shell, "a.b=1", "1:2", "shell variable"},
		{envfile.Shell, "A=(a b)", "1:3", "array"},
		{envfile.Shell, "A=x:~", "1:5", `"~"`},
		{envfile.Shell, `A=$"x"`, "1:3", "expanded"},
		{envfile.Shell, `A=$'\q'`, "1:5", "escape"},
		{envfile.Shell, `A=$'\xff'`, "1:3", "UTF-8"},
		{envfile.Shell, "export A={1..3}", "1:15", "braces"},
	} {
		got := refusal(t, c.input, c.format).Error()
		if !strings.HasPrefix(got, c.place+": ") || !strings.Contains(got, c.says) {
			t.Errorf("%s %q: got %q; want place %s and %q", c.format, c.input, got, c.place, c.says)
		}
	}
}

func TestOrderAndLines(t *testing.T) {
	want := []envfile.Var{{Name: "B", Value: "3", Line: 5}, {Name: "A", Value: "x\ny", Line: 3}}
	for format, input := range map[envfile.Format]string{
		envfile.Env:   "B=1\n# c\nA='x\ny'\nB=3",
		envfile.Shell: "B=1\n\nA=$'x\ny'\nB=3",
	} {
		got, err := envfile.Parse([]byte(input), format)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v (-want +got):\n%s", format, err, diff)
		}
	}
	for _, input := range []string{"{\"B\":1,\n\n\"A\":\n2}", "[{\n\"value\":1,\"key\":\"B\"\n},{\"key\":\"A\",\n\"value\":2}]"} {
		got, err := envfile.Parse([]byte(input), envfile.JSON)
		if diff := cmp.Diff([]envfile.Var{{"B", "1", 1}, {"A", "2", 3}}, got); err != nil || diff != "" {
			t.Errorf("%q: %v (-want +got):\n%s", input, err, diff)
		}
	}
}

func TestSavedVariants(t *testing.T) {
	inUTF16 := func(order binary.AppendByteOrder, s string) string {
		var data []byte
		for _, unit := range utf16.Encode([]rune("\ufeff" + s)) {
			data = order.AppendUint16(data, unit)
		}
		return string(data)
	}
	crlf := func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") }
	for format, clean := range map[envfile.Format]string{
		envfile.Env:         "# c\nA=é🙂\nB=\"x\ny\"\n",
		envfile.Dotenv:      "A=é🙂\nB=\"x\\ny\"\n",
		envfile.Compose:     "A=é🙂\nB=\"x\ny\"\n",
		envfile.Properties:  "A=é🙂\nB=x\\n\\\n  y\n#\n",
		envfile.DownwardAPI: "A=\"é🙂\"\nB=\"x\\ny\"\n",
		envfile.Shell:       "A=é🙂\nB='x\ny'\n",
		envfile.Kubernetes:  "A='é🙂'\nB='x\ny'\n",
		envfile.Auto:        "{\n\"A\":\"é🙂\",\n\"B\":\"x\\ny\"\n}\n",
	} {
		for _, saved := range []string{
			crlf(clean), "\ufeff" + clean, "\n\n \t" + clean + " \n\n", strings.Replace(clean, "\n", "\r\n", 1),
			strings.TrimSpace(clean), strings.TrimSpace(crlf(clean)),
			inUTF16(binary.LittleEndian, crlf(clean)), inUTF16(binary.BigEndian, clean),
		} {
			wantVars(t, saved, format, map[string]string{"A": "é🙂", "B": "x\ny"})
		}
	}
}

func TestFormatMistakesAreNotSyntaxErrors(t *testing.T) {
	for _, format := range []envfile.Format{envfile.Dir, "", "yaml"} {
		_, err := envfile.Parse([]byte("A=1"), format)
		if _, syntax := errors.AsType[*envfile.SyntaxError](err); err == nil || syntax {
			t.Errorf("format %q: got %v", format, err)
		}
	}
}

func TestParseDir(t *testing.T) {
	got, err := envfile.ParseDir([]envfile.File{
		{"B", []byte(" 'x' $y\n\n")},
		{"..data", []byte{0}},
		{"A", nil},
		{"windows", []byte("\ufeffx\r\ny\r\n")},
		{"header", []byte("x\r\ny")},
	})
	want := []envfile.Var{{Name: "B", Value: " 'x' $y\n"}, {Name: "A"}, {Name: "windows", Value: "x\ny"}, {Name: "header", Value: "x\r\ny"}}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%v (-want +got):\n%s", err, diff)
	}
	for name, want := range map[string]string{"A": "A:1:2: a NUL", "A=secret": `a file cannot be a variable: the name holds "="`} {
		_, err := envfile.ParseDir([]envfile.File{{name, []byte("x\x00")}})
		if err == nil || !strings.HasPrefix(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: got %v; want %s", name, err, want)
		}
	}
}
