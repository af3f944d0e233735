package envfile_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/nri-envfile/nri-envfile/envfile"
)

func addCorpus(f *testing.F) {
	for _, c := range corpus(f) {
		f.Add(c.data())
	}
	f.Add([]byte("A=${B:-${C+x}}\nD : \"\\u00e9$$A\"\\\n"))
}

// FuzzParse checks that every format keeps the contracts of Var and SyntaxError.
func FuzzParse(f *testing.F) {
	addCorpus(f)
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, format := range envfile.Formats() {
			vars, err := envfile.Options{Format: format, Name: "A"}.Parse(data)
			if format == envfile.Dir {
				vars, err = envfile.ParseDir([]envfile.File{{Name: "A", Data: data}})
			}
			if err != nil {
				syntax, ok := errors.AsType[*envfile.SyntaxError](err)
				if !ok || vars != nil || min(syntax.Line, syntax.Column) < 1 && syntax.Entry == "" || syntax.Fix == "" || len(err.Error()) > 400 {
					t.Fatalf("%s: %+v, %#v", format, vars, err)
				}
			}
			if len(asMap(vars)) != len(vars) {
				t.Fatalf("%s: a name comes twice in %+v", format, vars)
			}
			for _, v := range vars {
				if envfile.CheckName(v.Name) != nil || !utf8.ValidString(v.Value) || strings.Contains(v.Value, "\x00") {
					t.Fatalf("%s: %+v", format, v)
				}
			}
		}
	})
}

// FuzzFormatsAgree checks that Dotenv accepts all that Env does, with the same values.
func FuzzFormatsAgree(f *testing.F) {
	addCorpus(f)
	f.Fuzz(func(t *testing.T, data []byte) {
		if vars, err := envfile.Parse(data, envfile.Env); err == nil {
			wantVars(t, string(data), envfile.Dotenv, asMap(vars))
		}
	})
}

// FuzzJSON checks accepted objects against encoding/json.
func FuzzJSON(f *testing.F) {
	addCorpus(f)
	f.Fuzz(func(t *testing.T, data []byte) {
		if _, err := envfile.Parse(data, envfile.JSON); err != nil || !bytes.HasPrefix(data, []byte("{")) {
			return
		}
		decoder := json.NewDecoder(bytes.NewReader(data))
		decoder.UseNumber()
		var object map[string]any // strings, numbers and booleans
		if err := decoder.Decode(&object); err != nil {
			t.Fatal(err)
		}
		want := map[string]string{}
		for name, value := range object {
			want[name] = fmt.Sprint(value)
		}
		wantVars(t, string(data), envfile.JSON, want)
	})
}

// FuzzSelect checks select, nested and keys against encoding/json, and against reading every key.
func FuzzSelect(f *testing.F) {
	f.Add(`{"a":{"b":[{"Name":"K","value":{"x":1}}],"K":null,"L":[ 1 ]}}`, "a", "L")
	f.Add(`{"a/~":[{"key":"K","VALUE":"\u00e9"},2]}`, "a/~", "K")
	f.Fuzz(func(t *testing.T, document, member, key string) {
		o := options{Select: "/" + strings.NewReplacer("~", "~0", "/", "~1").Replace(member), Nested: envfile.NestedJSON}
		whole, err := o.Parse([]byte(document))
		o.Keys = []string{key}
		one, keyErr := o.Parse([]byte(document))
		var members map[string]json.RawMessage
		if err != nil || json.Unmarshal([]byte(document), &members) != nil || strings.Contains(member, "\ufffd") {
			return
		}
		checkReadings(t, []reading{{options: options{Nested: envfile.NestedJSON}, input: string(members[member]), want: asMap(whole)}})
		want := asMap(whole)
		maps.DeleteFunc(want, func(name, _ string) bool { return name != key })
		if keyErr != nil || !maps.Equal(asMap(one), want) {
			t.Fatalf("got %v, %v; want %v", one, keyErr, want)
		}
	})
}

// FuzzDownwardAPI checks that every text comes back from the kubelet's quoting.
func FuzzDownwardAPI(f *testing.F) {
	f.Add("a \"b\"\r\n$c\\\u00a0\x01")
	f.Fuzz(func(t *testing.T, value string) {
		c := reading{options: options{Format: envfile.DownwardAPI}, input: fmt.Sprintf("a.io/b=%q\nc=%[1]q", value), says: "NUL byte or invalid UTF-8"}
		if utf8.ValidString(value) && !strings.Contains(value, "\x00") {
			c.want = env{"a.io/b": value, "c": value}
		}
		checkReadings(t, []reading{c})
	})
}

// FuzzProperties checks that every text comes back from Java's escapes, with a line end anywhere.
func FuzzProperties(f *testing.F) {
	f.Add(" a=b\n🙂\\", uint(9))
	f.Fuzz(func(t *testing.T, value string, cut uint) {
		if !utf8.ValidString(value) || strings.Contains(value, "\x00") {
			return
		}
		var line strings.Builder
		for _, unit := range utf16.Encode([]rune(value)) {
			fmt.Fprintf(&line, `\u%04X`, unit)
		}
		head := strings.TrimSuffix(line.String()[:cut%uint(line.Len()+1)], `\`)
		wantVars(t, "a "+head+"\\\r\n\t"+line.String()[len(head):], envfile.Properties, env{"a": value})
	})
}
