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

func TestMarksAreWrittenAsMeant(t *testing.T) {
	for _, value := range []string{"<no value>", "a<nil>", "<sensitive>", " <sensitive>", "a\n<nil>", "%!s(float64=1)"} {
		for _, format := range []envfile.Format{envfile.JSON, envfile.Shell, envfile.Kubernetes} {
			data, err := convert.Marshal([]envfile.Var{{Name: "A", Value: value}}, format)
			if back, backErr := envfile.Parse(data, format); err != nil || backErr != nil || back[0].Value != value {
				t.Errorf("%s %q: got %v, %v, %v", format, value, back, err, backErr)
			}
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

func TestGodotenvKeepsAQuotedMark(t *testing.T) {
	for _, mark := range []string{"<nil>", "%!s(int=1)"} {
		if got, err := convert.FromGodotenv([]byte("A='" + mark + "'")); err != nil || got[0].Value != mark {
			t.Errorf("%s: got %v, %v", mark, got, err)
		}
	}
}

func TestKubernetesRefusesWhatTheKubeletMisreads(t *testing.T) {
	for _, value := range []string{"", "secret's", "secret\r\n", strings.Repeat("secret", 11000)} {
		if _, err := convert.Marshal([]envfile.Var{{Name: "A", Value: value}}, envfile.Kubernetes); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%.20q: got %v", value, err)
		}
	}
}

func TestGodotenv(t *testing.T) {
	t.Setenv("FROM_PROCESS", "leak")
	got, err := convert.FromGodotenv([]byte("\ufeffHOST=db\nA=\"${HOST}:${FROM_PROCESS}\"\n"))
	if diff := cmp.Diff([]envfile.Var{{Name: "A", Value: "db:"}, {Name: "HOST", Value: "db"}}, got); err != nil || diff != "" {
		t.Errorf("%v (-want +got):\n%s", err, diff)
	}
	chain, oneLine := "A0=secret\n", "A=secret\n"+strings.Repeat(`A="$A$A$A$A" `, 40)
	for i := range 40 {
		chain += fmt.Sprintf("export A%d=$A%d${A%[2]d}\n", i+1, i)
	}
	for _, input := range []string{"A='secret", "A=1\n!secret\nB=secret", "secret", "my secret=1", "A=secret\x00", "A=secret\xff", `A="secret<no value>"`, "A=<sensitive>", "A=secret%!s(int=1)", "A='ENC[AES256_GCM,data:secret,type:str]'", chain, oneLine} {
		if _, err := convert.FromGodotenv([]byte(input)); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%.30q: got %v", input, err)
		}
	}
}

func TestGodotenvRefusesWhatItCorrupts(t *testing.T) {
	for line, want := range map[string]string{
		`A=${E:-x}`: "x", `A="${E-x}"`: "", `A=a$$b`: "a$b", `A="${low}"`: "1", `A=$Mixed`: "2", `A={$E}`: "{}", `A="\$$$"`: "$$",
	} {
		data := []byte("E=\nlow=1\nMixed=2\n" + line)
		if _, err := convert.FromGodotenv(data); err == nil || !strings.Contains(err.Error(), "--from compose") {
			t.Errorf("%s: got %v", line, err)
		}
		if vars, err := envfile.Parse(data, envfile.Compose); err != nil || vars[3].Value != want {
			t.Errorf("%s as compose: got %v, %v; want %q", line, vars, err, want)
		}
	}
	if _, err := convert.FromGodotenv([]byte("A=$(B)")); err == nil || strings.Contains(err.Error(), "compose") {
		t.Errorf("a command, which compose refuses too: got %v", err)
	}
	for line, want := range map[string]string{`A='$$ ${E:-x}'`: "$$ ${E:-x}", "# $$\nA=1 # ${E:-x}": "1", `A="\${E:-x}"`: "${E:-x}", `A=5$`: "5$", `A='<nil>'`: "<nil>"} {
		if vars, err := convert.FromGodotenv([]byte(line)); err != nil || len(vars) != 1 || vars[0].Value != want {
			t.Errorf("%s: got %v, %v; want %q", line, vars, err, want)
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
