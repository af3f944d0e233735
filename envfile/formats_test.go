package envfile_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/nri-envfile/nri-envfile/envfile"
)

func TestValueFormat(t *testing.T) {
	o := options{Format: envfile.Value, Name: ".token"}
	checkReadings(t, []reading{
		{options: o, input: " {\n'$x' }\n\n", want: env{".token": " {\n'$x' }\n"}},
		{options: o, input: "\ufeffx\r\n", want: env{".token": "x"}},
		{options: o, input: "SECRET\x00", says: "1:7: a NUL"},
		{options: options{Format: envfile.Value, Name: "A=SECRET"}, input: "x", says: "uppercase: true"},
	})
}

func TestComposeFormat(t *testing.T) {
	o := options{Format: envfile.Compose}
	nested := func(n int) string { return "A=" + strings.Repeat("${N:-", n) + "x" + strings.Repeat("}", n) }
	checkReadings(t, []reading{
		{options: o, input: "export 1a[0] : x y # c\nB='it\\'s \\\\ $x'", want: env{"1a[0]": "x y", "B": `it's \\ $x`}},
		{options: o, input: `A="\$x $$y $1 $ \q\t\"\\"`, want: env{"A": "$x $y $1 $ \\q\t\"\\"}},
		{options: o, input: "B='$C'\nA=$B${B}}", want: env{"A": "$C$C}", "B": "$C"}},
		{options: o, input: `A=${N:-{}}${N+${N?}$N}${N:-{"a":{"b":1}}}`, want: env{"A": `{}{"a":{"b":1}}`}},
		{options: o, input: "E=\nA=${E?}${E+1}${E:+2}${E-3}${E:-4}", want: env{"A": "14", "E": ""}},
		{options: o, input: nested(16), want: env{"A": "x"}},
		{options: o, input: nested(17), says: "16 nested references", is: envfile.ErrTooLarge},
		{options: o, input: "A=xxxxxxxx\n" + strings.Repeat("A=$A$A\n", 40), says: "256 KiB", is: envfile.ErrTooLarge},
		{options: o, input: "\nA=tin$SECRET", says: "2:3: a reference to a name that is not set"},
		{options: o, input: "A=${N:-$SECRET}", says: "not set"},
		{options: o, input: "A=$A", says: "not set"},
		{options: o, input: "SECRET=\nA=${SECRET:?SECRET}", says: "required"},
		{options: o, input: "A=$(SECRET)", says: "nothing is run"},
		{options: o, input: "A=${N:+$(SECRET)}", says: "nothing is run"},
		{options: o, input: "N=a\nA=Host(`$N`)\nB=\"`\"", want: env{"N": "a", "A": "Host(`a`)", "B": "`"}},
		{options: o, input: "A=${SECRET", says: "not closed"},
		{options: o, input: "A=\"${N:-\nSECRET}\"", says: "not closed"},
		{options: o, input: "A=${N:=SECRET}", says: "operators"},
		{options: o, input: "A= # SECRET", says: "comment"},
		{options: o, input: "A=1\t# SECRET", says: "comment"},
		{options: o, input: `A="\0101"`, says: "octal"},
		{options: o, input: `A="<no value>"`, says: "Go template"},
		{options: o, input: "export =SECRET", says: "name is not valid"},
		{options: o, input: "A=1\nSECRET\n", says: `no "="`},
		{options: o, input: `A='SECRET\'`, says: "never closed"},
	})
}

func TestLookup(t *testing.T) {
	var asked []string
	failure := errors.New("unreachable")
	o := options{Format: envfile.Compose, Lookup: func(name string) (string, bool, error) {
		asked = append(asked, name)
		if name == "FAILS" {
			return "", false, failure
		}
		value, found := env{"A": "$out", "B": "out", "BINARY": "\xff"}[name]
		return value, found, nil
	}}
	checkReadings(t, []reading{{options: o, input: "B=in\nA=$A$A${B:-$FAILS}${N-}${N-}\nC='$FAILS'", want: env{"A": "$out$outin", "B": "in", "C": "$FAILS"}}})
	if !slices.Equal(asked, []string{"A", "N"}) {
		t.Errorf("looked up %v", asked)
	}
	var many strings.Builder
	for i := range 256 {
		fmt.Fprintf(&many, "${N%d-}", i)
	}
	checkReadings(t, []reading{
		{options: o, input: "A=${FAILS:-x}", says: "looked up", is: failure},
		{options: o, input: "A=$BINARY", says: "UTF-8"},
		{options: o, input: "A=" + many.String(), want: env{"A": ""}},
		{options: o, input: "A=$B" + many.String(), says: "256 referenced names", is: envfile.ErrTooLarge},
	})
}

func TestPropertiesFormat(t *testing.T) {
	o := options{Format: envfile.Properties}
	checkReadings(t, []reading{
		{options: o, input: "! c\\\ra\\ b\\:c = = x \r\nempty\n\fd:\\u00\\\n  e9\\ud83d\\ude42\\q\\n\\\\", want: env{"a b:c": "= x ", "empty": "", "d": "é🙂q\n\\"}},
		{options: o, input: "a=1\\\n #2\\\n\nb=${c}\\", want: env{"a": "1#2", "b": "${c}"}},
		{options: o, input: "a=1\rb=C:\\users\\SECRET", says: `2:1: a \u escape`},
		{options: o, input: `a=\ud83dSECRET`, says: "surrogate"},
		{options: o, input: `a=\u041 SECRET`, says: "malformed"},
		{options: o, input: `a=\u041`, says: "malformed"},
		{options: o, input: `a=\u0000`, says: "NUL"},
		{options: o, input: `SECRET\==1`, says: "uppercase: true"},
		{options: options{Format: envfile.Properties, AnyName: true}, input: `é\==1`, want: env{"é=": "1"}},
	})
}

func TestDownwardAPIFormat(t *testing.T) {
	o := options{Format: envfile.DownwardAPI}
	checkReadings(t, []reading{
		{options: o, input: "0a.io/b=\"\"\nc=\"$x`\\u00a0\\x01\\\\\"", want: env{"0a.io/b": "", "c": "$x`\u00a0\x01\\"}},
		{options: o, input: "a=", says: "format: value"},
		{options: o, input: "a=`SECRET`", says: "not quoted"},
		{options: o, input: `a="SECRET`, says: "not quoted"},
		{options: o, input: `a="\x00"`, says: "NUL"},
		{options: o, input: `a="\xff"`, says: "UTF-8"},
	})
}

func TestMistakes(t *testing.T) {
	above := "A=" + strings.Repeat("QUJD", 16) + "\n"
	var readings []reading
	for _, format := range []envfile.Format{envfile.Env, envfile.Dotenv, envfile.Compose} {
		o := options{Format: format}
		for _, line := range []string{"VERSION=", "FEATURE=", "options=", "SOME_NAME=", "App_Things=", "K8S_NAMES=", "my.app.keys="} {
			name := strings.TrimSuffix(line, "=")
			readings = append(readings, reading{options: o, input: line, want: env{name: ""}},
				reading{options: o, input: above + line, want: env{"A": strings.Repeat("QUJD", 16), name: ""}})
		}
		readings = append(readings,
			reading{options: o, input: "A=# SECRET", says: "looks like a comment"},
			reading{options: o, input: "A=## SECRET", says: "looks like a comment"},
			reading{options: o, input: "A=#363636 # grey\nB='# x'", want: env{"A": "#363636", "B": "# x"}},
			reading{options: o, input: above + "c2VjcmU=", says: "wrapped"})
	}
	checkReadings(t, readings)
}

func TestDotenvFormat(t *testing.T) {
	o := options{Format: envfile.Dotenv}
	checkReadings(t, []reading{
		{options: o, input: "A=Data Source=db;User Id=app", want: env{"A": "Data Source=db;User Id=app"}},
		{options: o, input: "A=Host(`a`)\nexport B=\"`b`\"", want: env{"A": "Host(`a`)", "B": "`b`"}},
		{options: o, input: `A="\u0026\ud83d\ude420"`, want: env{"A": "&🙂0"}},
		{options: o, input: "A=`SECRET`", says: "backticks around a value"},
		{options: o, input: "export A=x`SECRET`", says: "would run"},
		{options: o, input: "export A=1 B=SECRET", says: "second statement"},
		{options: o, input: "A=SECRET; export A", says: "second statement"},
		{options: o, input: `A="C:\users"`, says: "this backslash"},
		{options: o, input: `A="\ud83d"`, says: "this backslash"},
		{options: o, input: `A="\u0000"`, says: "this backslash"},
	})
}
