package convert_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/nri-envfile/nri-envfile/envfile"
	"github.com/nri-envfile/nri-envfile/internal/cli/convert"
)

func FuzzMarshalReadsBack(f *testing.F) {
	for _, value := range []string{"", "'", "a\r\nb\r\n", "\r", "$(x) `y` \\ \"<&>\u2028", "\n#"} {
		for _, name := range []string{"A", "a.b", "#", "export A", " A", "{", "a b"} {
			f.Add(name, value)
		}
	}
	f.Fuzz(func(t *testing.T, name, value string) {
		vars, err := envfile.ParseDir([]envfile.File{{Name: "FIRST", Data: []byte("1")}, {Name: name, Data: []byte(value + "\n")}, {Name: "LAST", Data: []byte("'")}})
		if err != nil {
			return
		}
		for _, format := range []envfile.Format{envfile.JSON, envfile.Shell, envfile.Kubernetes} {
			if format == envfile.Kubernetes {
				vars = vars[:len(vars)-1]
			}
			data, err := convert.Marshal(vars, format)
			if err != nil {
				if format == envfile.JSON || format == envfile.Shell && name == "A" {
					t.Fatal(err)
				}
				continue
			}
			back, err := envfile.Parse(data, format)
			if diff := cmp.Diff(vars, back, cmpopts.IgnoreFields(envfile.Var{}, "Line")); err != nil || diff != "" {
				t.Fatalf("%s: %v (-want +got):\n%s", format, err, diff)
			}
		}
	})
}

func TestADecodedMarkIsNotWritten(t *testing.T) {
	const file = "A=c2VjcmV0OjxuaWw+" // secret:<nil>
	decoding := envfile.Options{Decode: envfile.Base64}
	decoded, err := decoding.Parse([]byte(file))
	encoded, encodedErr := envfile.Parse([]byte(file), envfile.Env)
	if err != nil || encodedErr != nil {
		t.Fatal(err, encodedErr)
	}
	for _, format := range []envfile.Format{envfile.JSON, envfile.Shell, envfile.Kubernetes} {
		if _, err := convert.Marshal(decoded, format); err == nil || !strings.Contains(err.Error(), "leave out --decode") || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: got %v", format, err)
		}
		data, err := convert.Marshal(encoded, format)
		decoding.Format = format
		if back, backErr := decoding.Parse(data); err != nil || backErr != nil || back[0].Value != decoded[0].Value {
			t.Errorf("%s, with the advice followed: got %v, %v, %v", format, back, err, backErr)
		}
	}
}

func TestVariablesThatLookLikeAnItemAreWrittenAsItems(t *testing.T) {
	vars := []envfile.Var{{Name: "name", Value: "shop"}, {Name: "value", Value: "1"}}
	data, err := convert.Marshal(vars, envfile.JSON)
	back, backErr := envfile.Parse(data, envfile.Auto)
	if diff := cmp.Diff(vars, back, cmpopts.IgnoreFields(envfile.Var{}, "Line")); err != nil || backErr != nil || diff != "" {
		t.Errorf("%v, %v (-want +got):\n%s", err, backErr, diff)
	}
}

func TestKubernetesRefusesWhatTheKubeletMisreads(t *testing.T) {
	for _, value := range []string{"", "secret's", "secret\r\n", strings.Repeat("secret", 11000)} {
		if _, err := convert.Marshal([]envfile.Var{{Name: "A", Value: value}}, envfile.Kubernetes); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%.20q: got %v", value, err)
		}
	}
}

func TestKubeletDifferences(t *testing.T) {
	longest := "A='" + strings.Repeat("x", 64<<10-len("A=''\n")) + "'"
	for _, c := range []struct{ input, want string }{
		{"# it's\r\nA='x\r\nB=\r\n' # it's\r\n\r\n", ""},
		{longest + "\n", ""},
		{"A='1'\n" + strings.Replace(longest, "A", "BB", 1), "2 a line is longer"},
		{"A='1'\nB=''", "2 the value is empty"},
		{"A= # none", "1 the value is empty"},
		{"B='1'\nA='x\ny'\nA='2'", "2 the name is defined again"},
		{"A='x\r\ny'\n", "1 the value has a CRLF"},
		{"A='x'\r\r\n", "1 a line ends in two CRs"},
		{"\ufeffA='1'", "1 the file has a byte order mark"},
		{"\xff\xfeA\x00=\x00'\x001\x00'\x00", "1 the file is UTF-16"},
	} {
		found, err := convert.KubeletDifferences([]byte(c.input))
		got := ""
		for _, d := range found {
			got += fmt.Sprint(d.Line, " ", d.Cause)
		}
		if err != nil || len(found) != min(len(c.want), 1) || !strings.HasPrefix(got, c.want) {
			t.Errorf("%.30q: got %v, %v; want %q", c.input, found, err, c.want)
		}
	}
}
