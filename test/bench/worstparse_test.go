package bench_test

import (
	"bytes"
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/nri-envfile/nri-envfile/envfile"
	"github.com/nri-envfile/nri-envfile/internal/rules/source"
	"github.com/nri-envfile/nri-envfile/test/internal/turns"
)

// filled returns the largest allowed file that consists of head, repeats of unit, and tail. Each "@" in unit
// becomes the shortest number that is not yet used.
func filled(head, unit, tail string) []byte {
	out := bytes.NewBufferString(head)
	for i := int64(0); out.Len() < source.MaxBytes-2*len(unit)-len(tail)-10; i++ {
		out.WriteString(strings.ReplaceAll(unit, "@", strconv.FormatInt(i, 36)))
	}
	return append(out.Bytes(), tail...)
}

// BenchmarkCostliestFiles compares the largest files of the most awkward shapes with an ordinary
// one of that size, each read for one key as the plugin would.
func BenchmarkCostliestFiles(b *testing.B) {
	read := func(o envfile.Options, data []byte) func() {
		o.Keys, o.MaxVars, o.Name = []string{"A"}, 10000, "A"
		return func() { _, _ = o.Parse(data) }
	}
	as := func(format envfile.Format) envfile.Options { return envfile.Options{Format: format} }
	deep := strings.Repeat("[", 9990) + strings.Repeat("]", 9990)
	ordinary := read(as(envfile.Env), filled("", "APP_SETTING_@=https://service-@.example:8443/v1\n", ""))
	for i, c := range []struct {
		options          envfile.Options
		head, unit, tail string
	}{
		{as(envfile.Env), "", "A=\n", ""},
		{as(envfile.Env), "", "A@=\n", ""},
		{as(envfile.Env), "", "A=~\n", "A=$x"},
		{as(envfile.Env), "", "A=\"\"\n", ""},
		{as(envfile.Env), "A=x", " ;", ""},
		{as(envfile.Env), "", "\n", "A=$x"},
		{as(envfile.Env), "", "a", ""},
		{as(envfile.Shell), "", "A=\n", ""},
		{as(envfile.Shell), "export A=a", "~", ""},
		{as(envfile.Shell), "", "A= ", ""},
		{as(envfile.Shell), "declare -rx", " B", ""},
		{as(envfile.Raw), "A=", "map[", "]"},
		{as(envfile.Raw), "A=", `%3C\u0025&`, ""},
		{as(envfile.Properties), "A=", "%", ""},
		{as(envfile.Raw), "", "A=\n", ""},
		{as(envfile.Raw), "A=", "%!(int", ""},
		{as(envfile.Kubernetes), "", "a b= \n", ""},
		{as(envfile.DownwardAPI), "", "A=\"\\n\"\n", ""},
		{as(envfile.Compose), "", "B=\n", ""},
		{as(envfile.Compose), "", "A@=\n", ""},
		{as(envfile.Compose), "", "B=$$\n", ""},
		{as(envfile.Compose), "B=\nA=", "$B", ""},
		{as(envfile.Compose), "A=", "${B-}", ""},
		{as(envfile.Properties), "", "A\n", ""},
		{as(envfile.Properties), "", "\\A\n", ""},
		{as(envfile.Properties), "", "A\\\n\n", ""},
		{as(envfile.JSON), "{", `"":0,`, `"A":0}`},
		{as(envfile.JSON), "{", `"\n":0,`, `"A":0`},
		{as(envfile.JSON), "[", `0,`, "0]"},
		{as(envfile.JSON), "[", `{"key":"B"},`, "0]"},
		{as(envfile.JSON), "[{", `"":0,`, `"":0}]`},
		{envfile.Options{Nested: envfile.NestedJSON}, `{"A":[`, deep + ",", "0]}"},
		{envfile.Options{Select: strings.Repeat("/0", 32)}, strings.Repeat("[", 32) + "{}", ",0", strings.Repeat("]", 32)},
		{as(envfile.Value), "", "\r\n", ""},
	} {
		b.Run(fmt.Sprintf("%d-%s", i, cmp.Or(c.options.Format, envfile.JSON)), func(b *testing.B) {
			costly := read(c.options, filled(c.head, c.unit, c.tail))
			times := turns.Take(7, batch(1, ordinary), batch(1, costly))
			b.Logf("%.20q: %v, and the ordinary file %v", c.unit, times[1], times[0])
			report(b, map[string]float64{"x-time": times[1].Over(times[0]), "MiB-allocated": allocated(costly) / (1 << 20)})
		})
	}
}
