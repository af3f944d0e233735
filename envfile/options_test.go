package envfile_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/nri-envfile/nri-envfile/envfile"
)

type (
	options = envfile.Options
	env     = map[string]string
)

// A reading is an input, and either its variables or the words and kind of its refusal.
type reading struct {
	options options
	input   string
	want    env
	says    string
	is      error
}

func checkReadings(t *testing.T, readings []reading) {
	t.Helper()
	for _, c := range readings {
		vars, err := c.options.Parse([]byte(c.input))
		if c.want != nil {
			if diff := cmp.Diff(c.want, asMap(vars)); err != nil || diff != "" {
				t.Errorf("%.80q: %v (-want +got):\n%s", c.input, err, diff)
			}
			continue
		}
		syntax, ok := errors.AsType[*envfile.SyntaxError](err)
		if !ok || vars != nil || !strings.Contains(err.Error(), c.says) || !errors.Is(syntax.Err, c.is) || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%.80q: got %.80v, %v; want %q and %v", c.input, fmt.Sprint(vars), err, c.says, c.is)
		}
	}
}

func TestSelect(t *testing.T) {
	at := func(pointer string) options { return options{Select: pointer} }
	checkReadings(t, []reading{
		{options: at("/a~1b/~01"), input: `{"x":[{}],"a/b":{"~1":{"A":1},"/":{"B":2}},"x":0}`, want: env{"A": "1"}},
		{options: at("/1/"), input: `[null,{"":[{"name":"A","value":"1"}]},3]`, want: env{"A": "1"}},
		{options: at("/a"), input: `{"\ud800":"\u0000","\u0061":{}}`, want: env{}},
		{options: at("/b"), input: `{"a":{"b":{}}}`, says: "finds nothing", is: envfile.ErrNotFound},
		{options: at("/a"), input: `{"a":null}`, says: "finds nothing", is: envfile.ErrNotFound},
		{options: at("/a/b"), input: `{"a":"SECRET"}`, says: "finds nothing", is: envfile.ErrNotFound},
		{options: at("/01"), input: `[{},{}]`, says: "finds nothing", is: envfile.ErrNotFound},
		{options: at("/-1"), input: `[{}]`, says: "finds nothing", is: envfile.ErrNotFound},
		{options: at("/a"), input: `5`, says: "finds nothing", is: envfile.ErrNotFound},
		{options: at("/a/b"), input: `{"a":{},"a":{"b":{}}}`, says: "1:9: a duplicate"},
		{options: at("/a"), input: `{"a":{"A":1},"a":null}`, says: "1:14: a duplicate"},
		{options: at("/a"), input: `{"a":"{\"SECRET\":1}"}`, says: "name this member as the key"},
		{options: at("/a"), input: `A=SECRET`, says: "without select"},
		{options: at("/a"), input: `null`, says: "KV version 1"},
		{input: strings.Repeat("[", 10001), says: "10000 levels", is: envfile.ErrTooLarge},
	})
}

func TestNestedAndItems(t *testing.T) {
	asText, skip := options{Nested: envfile.NestedJSON}, options{Nested: envfile.NestedSkip}
	checkReadings(t, []reading{
		{options: asText, input: "{\"A\":{ \"z\":1.50,\n\"a\":[\"< \\u0000>\",null]},\"N\":null}", want: env{"A": `{"z":1.50,"a":["< \u0000>",null]}`}},
		{options: asText, input: `[{"name":"A","value":[ 1 ]},{"name":"N","value":null}]`, want: env{"A": "[1]"}},
		{options: skip, input: `{"A":true,"-=":[],"N":null}`, want: env{"A": "true"}},
		{options: skip, input: `{"A":null,"A":"SECRET"}`, says: "duplicate"},
		{input: `[{"NAME":"A","Value":"1"},{"Key":"B","value":"2"}]`, want: env{"A": "1", "B": "2"}},
		{input: `[{"Key":"x","name":"A","value":"1","Value":"y"}]`, want: env{"A": "1"}},
		{input: `[{"Name":"A","KEY":"B","Value":"SECRET"}]`, says: "two names"},
	})
}

func TestKeys(t *testing.T) {
	a := options{Keys: []string{"A", "-é"}}
	checkReadings(t, []reading{
		{options: a, input: `{"=":{},"\udc00":"\u0000","B":null,"B":1,"A":"1","-é":2}`, want: env{"A": "1", "-é": "2"}},
		{options: a, input: `[1,{},{"name":2},{"name":"B"},{"key":"B","name":"C"},{"value":"1","name":"A"}]`, want: env{"A": "1"}},
		{options: a, input: `{"A":null}`, want: env{}},
		{options: a, input: "A=1\nB=2\nA=3", want: env{"A": "3"}},
		{options: options{Keys: []string{}}, input: "A=1", want: env{}},
		{options: options{Keys: []string{"A"}, Format: envfile.Compose}, input: "B=1\nA=$B\nB=2", want: env{"A": "1"}},
		{options: options{Keys: []string{"A"}, Format: envfile.Properties}, input: "é=1\nA 2", want: env{"A": "2"}},
		{options: a, input: `{"A":null,"A":"SECRET"}`, says: "duplicate"},
		{options: a, input: `[{"key":"A","name":"B","value":"SECRET"}]`, says: "two names"},
		{options: a, input: `{"A":["SECRET"]}`, says: "nested: json"},
		{options: a, input: `{"A":"SECRET","B":}`, says: "invalid JSON"},
	})
	vars, err := a.ParseDir([]envfile.File{{Name: "=", Data: []byte{0}}, {Name: "A", Data: []byte("1\n")}})
	if diff := cmp.Diff(env{"A": "1"}, asMap(vars)); err != nil || diff != "" {
		t.Errorf("%v (-want +got):\n%s", err, diff)
	}
}

func TestDecode(t *testing.T) {
	o := options{Decode: envfile.Base64}
	checkReadings(t, []reading{
		{options: o, input: `{"A":"Pz8/\nCg==","B":"Pz8_","C":"","D":"77u/"}`, want: env{"A": "???\n", "B": "???", "C": "", "D": "\ufeff"}},
		{options: o, input: "A=SECRET!\nA=MQ==", want: env{"A": "1"}},
		{options: options{Decode: envfile.Base64, Keys: []string{"A"}}, input: `{"A":"MQ==","B":"AA=="}`, want: env{"A": "1"}},
		{options: o, input: "\nA=SECRET", says: "2:1: the value is not padded base64"},
		{options: o, input: "A=MR==", says: "not padded base64"},
		{options: o, input: "A=AA==", says: "NUL"},
		{options: o, input: "A=/w==", says: "UTF-8"},
	})
}

// Each input is malformed after its third variable, which shows that parsing stops there.
func TestMaxVars(t *testing.T) {
	var readings []reading
	for format, input := range map[envfile.Format]string{
		envfile.Env:         "A=1\nB=1\nA=1\nC=1\n'",
		envfile.Compose:     "A=1\nB=1\nA=1\nC=1\n'",
		envfile.Properties:  "A=1\nB=1\nA=1\nC=1\n\\u",
		envfile.DownwardAPI: "A=\"\"\nB=\"\"\nA=\"\"\nC=\"\"\n'",
		envfile.JSON:        "{\"A\":1,\n\"B\":1,\n\n\"C\":1,\"D\":[]}",
	} {
		readings = append(readings, reading{options: options{Format: format, MaxVars: 2}, input: input, says: "4:1: over the limit of 2", is: envfile.ErrTooLarge})
	}
	checkReadings(t, append(readings,
		reading{options: options{MaxVars: 1, Keys: []string{"C"}}, input: "A=1\nB=1\nC=1", want: env{"C": "1"}},
		reading{options: options{MaxVars: 1, Keys: []string{"C"}, Format: envfile.Compose}, input: "A=1\nA=1\nB=1", says: "3:1", is: envfile.ErrTooLarge},
		reading{options: options{MaxVars: 1, Nested: envfile.NestedSkip}, input: `{"A":[],"B":null}`, says: "limit", is: envfile.ErrTooLarge}))
}

func TestInvalidOptions(t *testing.T) {
	for _, o := range []options{
		{Format: "yaml"},
		{Nested: "join"},
		{Decode: "hex"},
		{Select: "data"},
		{Select: "/a~"},
		{Select: strings.Repeat("/a", 33)},
		{Select: "/a", Format: envfile.Env},
		{Nested: envfile.NestedSkip, Format: envfile.Dir},
	} {
		if _, err := o.Parse([]byte("{}")); err == nil || o.Validate() == nil {
			t.Errorf("%+v is taken for valid", o)
		}
	}
	if _, err := (options{Select: "/a"}).ParseDir(nil); err == nil {
		t.Error("select is ignored in a directory")
	}
}

func TestFlatten(t *testing.T) {
	o := options{Nested: envfile.NestedFlatten}
	keys := func(keys ...string) options { return options{Nested: envfile.NestedFlatten, Keys: keys} }
	const settings = `{"Db":{"User":"otter","Pool":{"Max":1.50},"No":null},"Hosts":["a",null,{"P":[true]}],"E":{},"F":[],"N":null}`
	long := `{"` + strings.Repeat("A", 100<<10) + `":[` + strings.Repeat("1,", 50000) + "1]}"
	checkReadings(t, []reading{
		{options: o, input: settings, want: env{"Db__User": "otter", "Db__Pool__Max": "1.50", "Hosts__0": "a", "Hosts__2__P__0": "true"}},
		{options: o, input: `[{"value":{"B":[1]},"name":"A"},{"name":"C","value":2}]`, want: env{"A__B__0": "1", "C": "2"}},
		{options: options{Nested: envfile.NestedFlatten, Select: "/Db"}, input: settings, want: env{"User": "otter", "Pool__Max": "1.50"}},
		{options: keys("Hosts__2__P__0", "Db__User", "Db__No", "Db__Pool"), input: settings, want: env{"Db__User": "otter", "Hosts__2__P__0": "true"}},
		{options: keys("A___B"), input: `{"A":1,"A_":{"B":2,"=":"\u0000"}}`, want: env{"A___B": "2"}},
		{options: keys("A__B"), input: `[{"name":"A","value":{"B":1}}]`, want: env{"A__B": "1"}},
		{options: keys("B"), input: long, want: env{}},
		{options: o, input: `{"A__B":"SECRET","A":{"B":1}}`, says: "1:23: a duplicate name, or two paths"},
		{options: keys("A__0"), input: `{"A":["SECRET"],"A__0":1}`, says: "two paths"},
		{options: o, input: `{"A":{"B":1},"A":{"C":1}}`, says: "duplicate"},
		{options: o, input: `{"A":{"=SECRET":1}}`, says: `holds "="`},
		{options: o, input: long, says: "flattened names", is: envfile.ErrTooLarge},
		{options: o, input: strings.Repeat(`{"A":`, 9000) + "1" + strings.Repeat("}", 9000), says: "flattened names", is: envfile.ErrTooLarge},
		{options: options{Nested: envfile.NestedFlatten, MaxVars: 2}, input: `{"A":[1,2,3]}`, says: "limit of 2", is: envfile.ErrTooLarge},
	})
}

func TestKeysDoNotHideAWrongShape(t *testing.T) {
	o := options{Keys: []string{"A"}}
	readings := []reading{{options: o, input: `[]`, want: env{}}, {options: o, input: `[1,{"name":"B","value":""}]`, want: env{}}}
	for _, input := range []string{`[{"label":"A","value":"SECRET"}]`, `["A=SECRET"]`, `[{"A":"SECRET"}]`, `[{"name":"db","A":"SECRET"}]`, `[{"key":1,"value":"A"}]`} {
		readings = append(readings, reading{options: o, input: input, says: `not an object with "key" or "name"`})
	}
	checkReadings(t, readings)
}

func TestOtherAndDeeperKeys(t *testing.T) {
	for _, c := range []struct {
		format               envfile.Format
		input, other, deeper string
	}{
		{envfile.Env, "A=1\nB=K", "B", ""},
		{envfile.Compose, "A=1\nB=K", "B", ""},
		{envfile.Properties, "A=1\nB=K", "B", ""},
		{envfile.Env, "A=1\nToken=\nOther==", "", ""},
		{envfile.JSON, `[{"name":"B","value":"K"}]`, "B", ""},
		{envfile.JSON, `{"B":"K","C":{"D":["K"],"E":"K"}}`, "BC", ""},
		{envfile.JSON, `{"B":{"C":{"\"":1,"K" :1}}}`, "B", "K"},
		{envfile.JSON, `{"B":[{"Name":"K","Value":"A"}]}`, "B", "K"},
	} {
		var other, deeper []string
		o := options{
			Format: c.format, Keys: []string{"A", "K"},
			OtherKey:  func(name string) { other = append(other, name) },
			DeeperKey: func(name string) { deeper = append(deeper, name) },
		}
		_, err := o.Parse([]byte(c.input))
		if err != nil || strings.Join(slices.Compact(other), "") != c.other || strings.Join(deeper, "") != c.deeper {
			t.Errorf("%s %q: got %q, %q, %v; want %q and %q", c.format, c.input, other, deeper, err, c.other, c.deeper)
		}
	}
}

func TestAnItemWithoutItsArray(t *testing.T) {
	checkReadings(t, []reading{
		{input: `{"key":"A","value":"SECRET"}`, says: "one item of an array"},
		{options: options{Select: "/Parameter"}, input: `{"Parameter":{"Name":"A","Type":"String","Value":"SECRET"}}`, says: "one item of an array"},
		{options: options{Nested: envfile.NestedSkip}, input: `{"attributes":{},"name":"db","value":"SECRET"}`, says: "one item of an array"},
		{input: `{"NAME":"shop","VALUE":"1"}`, want: env{"NAME": "shop", "VALUE": "1"}},
		{input: `{"name":"shop","key":"1"}`, want: env{"name": "shop", "key": "1"}},
		{input: `{"key":7,"value":"1"}`, want: env{"key": "7", "value": "1"}},
	})
}

func TestAdviceForADirectorysFileThatIsNotText(t *testing.T) {
	for data, advisesUTF8 := range map[string]bool{"0\x82\x00": false, "Z\xfcrich": true} {
		files := []envfile.File{{Name: "A", Data: []byte("1")}, {Name: "B", Data: []byte(data)}}
		if _, err := envfile.ParseDir(files); err == nil || !strings.Contains(err.Error(), "select the keys") || strings.Contains(err.Error(), "as UTF-8") != advisesUTF8 {
			t.Errorf("%q: got %v", data, err)
		}
		if vars, err := (options{Keys: []string{"A"}}).ParseDir(files); err != nil || vars[0].Value != "1" {
			t.Errorf("%q, with the advice followed: got %v, %v", data, vars, err)
		}
	}
}
