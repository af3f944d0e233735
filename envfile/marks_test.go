package envfile_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html"
	"net/url"
	"strings"
	"testing"

	"github.com/nri-envfile/nri-envfile/envfile"
)

// spellings returns files in which A has a value, with each kind of quote and escape that a format has.
func spellings(value string) map[envfile.Format][]string {
	inJSON, _ := json.Marshal(value)
	var everyEscape, backslashed strings.Builder
	for _, c := range value {
		fmt.Fprintf(&everyEscape, `\u%04X`, c)
		backslashed.WriteString(`\` + string(c))
	}
	escaped, doubled := everyEscape.String(), strings.ReplaceAll(value, `\`, `\\`)
	half := len(value) / 2
	quoted := []string{"A=" + value, "A='" + value + "' # c", `export A="` + doubled + `"`, "B=1\nA='x\n" + value + "'", "A='" + value + "'\nA=1"}
	return map[envfile.Format][]string{
		envfile.Env:         quoted,
		envfile.Dotenv:      append(quoted, `A="`+escaped+`"`),
		envfile.Compose:     append(quoted, "B='"+value+"'\nA=${B:+x}"),
		envfile.Shell:       append(quoted, "A="+backslashed.String(), "A=$'"+escaped+"'", "A='"+value[:half]+"''"+value[half:]+"'"),
		envfile.Kubernetes:  {"A=" + value, "A='" + value + "'"},
		envfile.JSON:        {`{"A":"` + doubled + `"}`, `{"A":` + string(inJSON) + `}`, `[{"key":"A","value":"` + escaped + `"}]`},
		envfile.Properties:  {"A=" + value, "A \\\n " + escaped},
		envfile.DownwardAPI: {`A="` + doubled + `"`, `A="` + escaped + `"`},
		envfile.Raw:         {"A=" + value, "A='" + value + "'"},
		envfile.Value:       {value, value + "\r\n"},
	}
}

func TestAMarkIsRefusedWhereverItStands(t *testing.T) {
	for mark, says := range map[string]string{
		"<no value>": "missing key", "<nil>": "missing key", "%!s(<nil>)": "missing key", "%!s(float64=5432)": "printf error",
		"map[pw:SECRET]": "whole map", "map[a b:<nil> c:[1]]": "whole map", "map[]": "whole map", "<sensitive>": "Terraform",
	} {
		inJSON, _ := json.Marshal(env{"pw": "x\n" + mark})
		inJSONTwice, _ := json.Marshal(string(inJSON))
		for _, value := range []string{
			mark, "pg://SECRET:" + mark + "@db", string(inJSON), string(inJSONTwice), url.QueryEscape(mark), url.PathEscape(mark), html.EscapeString(mark),
		} {
			for format, files := range spellings(value) {
				for _, file := range files {
					if strings.Contains(value, `"`) && strings.Contains(file, `"`+value[:1]) {
						continue // A quote inside the value would close the quotes around it.
					}
					checkReadings(t, []reading{{options: options{Format: format, Name: "A", Keys: []string{"A"}}, input: file, says: says}})
				}
			}
			if _, err := envfile.ParseDir([]envfile.File{{Name: "A", Data: []byte(value)}}); err == nil || !strings.Contains(err.Error(), says) {
				t.Errorf("%q in a directory: %v", value, err)
			}
			encoded := "A=" + base64.StdEncoding.EncodeToString([]byte(value))
			checkReadings(t, []reading{
				{input: "A='" + value + "'", says: "if the text is intended, write the source's values as base64, and set decode: base64"},
				{options: options{Decode: envfile.Base64}, input: encoded, want: env{"A": value}},
			})
		}
	}
}

func TestMarksOutsideAPlainValue(t *testing.T) {
	checkReadings(t, []reading{
		{input: `A="$SECRET:<no value>@h"`, says: "missing key"},
		{input: "<no value>\n", says: "missing key"},
		{input: "<no value>=SECRET", says: "missing key"},
		{input: "map[a:SECRET]", says: "whole map"},
		{input: `{"<no value>":"SECRET"}`, says: "missing key"},
		{input: `{"A":<no value>}`, says: "missing key"},
		{input: `{"A":map[a:SECRET]}`, says: "whole map"},
		{options: options{Format: envfile.Compose}, input: "B='<no '\nA=${B}value>", says: "missing key"},
		{options: options{Format: envfile.Shell}, input: "export data=map[dsn:host=db user=SECRET]", says: "whole map"},
		{options: options{Format: envfile.Raw}, input: "<nil>=SECRET", says: "missing key"},
		{options: options{Format: envfile.Properties}, input: "<no value>", says: "missing key"},
		{options: options{Format: envfile.Properties}, input: "data: map[a:SECRET]", says: "whole map"},
		{options: options{Nested: envfile.NestedJSON}, input: `{"A":["\u003cn\u0069l\u003e"]}`, says: "missing key"},
		{options: options{Nested: envfile.NestedFlatten}, input: `{"A":["<sensitive>"]}`, says: "Terraform"},
		{options: options{Decode: envfile.Base64}, input: "A='<no value>'", says: "missing key"},
		{options: options{Keys: []string{"B"}}, input: "A=<nil>\nB=1 # <nil>\n# <nil>", want: env{"B": "1"}},
	})
}

func TestTextThatResemblesAMark(t *testing.T) {
	for _, value := range []string{
		"sitemap[a:b]", "bitmap[]", "map[0]", "map[string]int:[]", "map[", "]map[", "<none>", "no value", "<nil", "100%!", "%3", "%3Cb%3E", "&lt;", `\u003`, `\`,
	} {
		wantVars(t, "A='"+value+"'", envfile.Auto, env{"A": value})
	}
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
			{options: options{Format: envfile.Value, Name: "A"}, input: printed, says: "printf error"},
			{input: "A='" + printed + "'", says: "printf error"},
			{input: `{"A":"` + strings.ReplaceAll(printed, "%", `\u0025`) + `"}`, says: "printf error"},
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
