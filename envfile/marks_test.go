package envfile_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/nri-envfile/nri-envfile/envfile"
)

func TestMarks(t *testing.T) {
	const quote, escape = "single-quote the value", `as \u003c`
	for _, c := range []struct {
		format     envfile.Format
		refused    []string // with % for the mark
		fix, meant string   // meant has % for the mark less its "<"
	}{
		{envfile.Env, []string{"A=%", "A = % # c", `export A="%"`, "export A=%"}, quote, "A='<%'"},
		{envfile.Dotenv, []string{"A=%", `A="%"`}, quote, "A='<%'"},
		{envfile.Compose, []string{"A: %", `A="%"`, "B=%\nA=$B"}, quote, "A= '<%'"},
		{envfile.Shell, []string{"A=%", `declare -x A="%"`}, quote, "A=$'<%'"},
		{envfile.Kubernetes, []string{"A=%", `A="%"`}, quote, "A='<%'"},
		{envfile.JSON, []string{`{"A":"%"}`, `[{"key":"A","value":"%"}]`, `{"A":%}`}, escape, `{"A":"\u003c%"}`},
		{envfile.Properties, []string{"A=%", "A \\\n %"}, escape, `A=\u003c%`},
		{envfile.DownwardAPI, []string{`A="%"`}, "fieldRef", `A="\u003c%"`},
		{envfile.Raw, []string{"A=%"}, "as JSON", ""},
		{envfile.Value, []string{"%", "%\r\n"}, "decode: base64", ""},
	} {
		o := options{Format: c.format, Name: "A", Keys: []string{"A"}}
		for _, mark := range []string{"<no value>", "<nil>", "<sensitive>"} {
			for _, input := range c.refused {
				checkReadings(t, []reading{{options: o, input: strings.ReplaceAll(input, "%", mark), says: c.fix}})
			}
			if c.meant != "" {
				checkReadings(t, []reading{{options: o, input: strings.ReplaceAll(c.meant, "%", mark[1:]), want: env{"A": mark}}})
			}
		}
	}
	checkReadings(t, []reading{
		{input: "A=%!s(<nil>)", says: "Go template"},
		{input: `A="$SECRET:<no value>@h"`, says: "Go template"},
		{input: "<no value>\n", says: "Go template"},
		{input: "A=a <sensitive> b", want: env{"A": "a <sensitive> b"}},
		{options: options{Format: envfile.Raw}, input: "A='<nil>'", says: "Go template"},
		{options: options{Format: envfile.Dotenv}, input: "A=$'<nil>'", says: "Go template"},
		{options: options{Format: envfile.Properties}, input: "<no value>", says: "Go template"},
		{options: options{Nested: envfile.NestedJSON}, input: `{"A":["<nil>"]}`, says: "Go template"},
		{options: options{Nested: envfile.NestedFlatten}, input: `{"A":["<sensitive>"]}`, says: "Go template"},
		{options: options{Keys: []string{"B"}}, input: "A=<nil>\nB=1", want: env{"B": "1"}},
		{options: options{Format: envfile.Value, Name: "A", Decode: envfile.Base64}, input: "PG5pbD4=", want: env{"A": "<nil>"}},
	})
	if _, err := envfile.ParseDir([]envfile.File{{Name: "A", Data: []byte("pg://<no value>@h\n")}}); err == nil || !strings.HasPrefix(err.Error(), "A:1:1: the value holds a Go template") {
		t.Errorf("in a directory: %v", err)
	}
}

func TestOnlySingleQuotesMeanAMarkInAShellWord(t *testing.T) {
	o := options{Format: envfile.Shell}
	checkReadings(t, []reading{
		{options: o, input: `A='x'"<nil>"`, says: "Go template"},
		{options: o, input: `A='x'"<no value>"'y'`, says: "Go template"},
		{options: o, input: `A=$'\''"<nil>"`, says: "Go template"},
		{options: o, input: `A="'<nil>'"`, says: "Go template"},
		{options: o, input: `A=\'"<nil>"\'`, says: "Go template"},
		{options: o, input: `A='x'%!s(int=1)`, says: "Go template"},
		{options: o, input: `A='"<nil>"'`, want: env{"A": `"<nil>"`}},
		{options: o, input: `A="x"'<nil>'`, want: env{"A": "x<nil>"}},
		{options: o, input: `A='it'\''s <nil>'`, want: env{"A": "it's <nil>"}},
	})
}

// The marks come from package fmt itself.
func TestPrintfErrors(t *testing.T) {
	for format, args := range map[string][]any{
		"%s": {5432.0}, "%s ": {true}, "%d": {"text"}, "%d ": {json.Number("1")}, "%q": {[]float32{1}}, "%s:%s": {"one"},
		"one": {2}, "p%&": nil, "p%": nil, "%*d": {"x", 1}, "%.*d": {"x", 1}, "%[2]d": {1}, "%t": {uint8(1)},
	} {
		printed := fmt.Sprintf(format, args...)
		checkReadings(t, []reading{
			{input: `A="pg://` + printed + `"`, says: "printf error"},
			{input: `{"A":"` + printed + `"}`, says: `\u0025`},
			{options: options{Format: envfile.Value, Name: "A"}, input: printed, says: "printf error"},
			{input: "A='" + printed + "'", want: env{"A": printed}},
			{input: `{"A":"` + strings.ReplaceAll(printed, "%", `\u0025`) + `"}`, want: env{"A": printed}},
		})
	}
}

// The alphabet is small, so that the start of a mark turns up far more often than in real passwords.
func TestNoPasswordIsAPrintfError(t *testing.T) {
	r, pieces := seeded(), []string{"%!", "%", "!", "(", ")", "=", "s", "d", "7", "q", "K", ".", "*"}
	for range 20000 {
		password := "k" + join(r, pieces, 16)
		wantVars(t, `{"A":"`+password+`"}`, envfile.JSON, env{"A": password})
	}
}

func TestSopsCiphertext(t *testing.T) {
	const (
		cipher = "ENC[AES256_GCM,data:SECRET==,iv:b3R0ZXI=,tag:a2VscA==,type:str]"
		flat   = `{"A":"` + cipher + `","B_unencrypted":"1","sops":{"mac":"` + cipher + `"}}`
		tree   = `{"db":{"A":"` + cipher + `"},"sops":{"mac":"` + cipher + `"}}`
		dotenv = "A=" + cipher + "\nsops_age__list_0__map_enc=a\\nb\nsops_mac=" + cipher + "\n"
		yaml   = "A: " + cipher + "\nsops:\n    mac: " + cipher + "\n"
	)
	for _, r := range []reading{
		{input: flat},
		{input: tree},
		{input: dotenv},
		{input: yaml},
		{input: "[db]\nA = " + cipher + "\n[sops]\n"},
		{input: "A='pg://u:" + cipher + "@db'"},
		{input: flat, options: options{Keys: []string{"A"}}},
		{input: flat, options: options{Nested: envfile.NestedSkip}},
		{input: flat, options: options{Nested: envfile.NestedSkip, Decode: envfile.Base64}},
		{input: tree, options: options{Nested: envfile.NestedFlatten}},
		{input: tree, options: options{Nested: envfile.NestedJSON, Keys: []string{"db"}}},
		{input: tree, options: options{Select: "/db"}},
		{input: dotenv, options: options{Format: envfile.Raw}},
		{input: dotenv, options: options{Format: envfile.Dotenv}},
		{input: dotenv + "URL=pg://$A", options: options{Format: envfile.Compose, Keys: []string{"URL"}}},
		{input: yaml, options: options{Format: envfile.Properties}},
		{input: cipher + "\n", options: options{Format: envfile.Value, Name: "A"}},
		{input: `{"A":"` + base64.StdEncoding.EncodeToString([]byte(cipher)) + `"}`, options: options{Decode: envfile.Base64}},
	} {
		r.says = "never decrypted; write the output of sops decrypt"
		checkReadings(t, []reading{r})
	}
	for _, document := range []string{flat, dotenv, yaml} { // An app may decrypt a whole file itself.
		quoted, _ := json.Marshal(document)
		wantVars(t, `{"A":`+string(quoted)+`}`, envfile.JSON, env{"A": document})
	}
	wantVars(t, "A=op://shop/db/pw\nB=vault:secret/data/db#pw\nC=ENC(b3R0ZXI=)", envfile.Auto,
		env{"A": "op://shop/db/pw", "B": "vault:secret/data/db#pw", "C": "ENC(b3R0ZXI=)"})
}
