package bench_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"
	"time"

	compose "github.com/compose-spec/compose-go/v2/dotenv"
	"github.com/joho/godotenv"

	"github.com/nri-envfile/nri-envfile/envfile"
	"github.com/nri-envfile/nri-envfile/test/internal/turns"
)

// variable returns the i-th variable. The values cycle through a URL, a password, a phrase, and a text with quotes in it.
func variable(i int) (name, value string) {
	format := []string{"https://service-%05d.example:8443/v1", "k7$wq-%05d#Lm9_x!pT2", "the %05dth of several words", `{"tier":"gold","n":%05d}`}[i%4]
	return fmt.Sprintf("APP_SETTING_%05d", i), fmt.Sprintf(format, i)
}

// file returns a file of n variables. In formats that offer a choice, a quarter of the values each are unquoted,
// in single quotes, in double quotes, and in double quotes with escapes. Those files also have some comments and
// exports.
func file(format envfile.Format, n int) []byte {
	var out bytes.Buffer
	object := map[string]string{}
	for i := range n {
		name, value := variable(i)
		object[name] = value
		switch quote := []string{"", "'", `"`, `"`}[i%4]; format {
		case envfile.DownwardAPI:
			fmt.Fprintf(&out, "%s=%q\n", name, value)
		case envfile.Properties:
			fmt.Fprintf(&out, "%s=%s\n", name, strings.ReplaceAll(value, ":", `\:`))
		case envfile.Raw, envfile.Value:
			fmt.Fprintf(&out, "%s=%s\n", name, value)
		case envfile.Kubernetes:
			fmt.Fprintf(&out, "%s='%s'\n", name, value)
		case envfile.Compose:
			reference := []string{"", "${APP_SETTING_00000:+x}", "", "${UNSET:-$$}"}[i%4]
			fmt.Fprintf(&out, "%s=%q\n", name, strings.ReplaceAll(value, "$", "$$")+reference)
		default:
			start := map[int]string{0: "# a comment on what follows\n", 5: "export "}[i%10]
			fmt.Fprintf(&out, "%s%s=%s%s%[3]s\n", start, name, quote, strings.ReplaceAll(value, `"`, `\"`))
		}
	}
	if format == envfile.JSON {
		data, _ := json.MarshalIndent(object, "", "  ")
		return data
	}
	return out.Bytes()
}

// batch times several calls after a garbage collection, so that each parser pays only for its own garbage.
func batch(calls int, f func()) func() time.Duration {
	return func() time.Duration {
		runtime.GC()
		return turns.Time(func() {
			for range calls {
				f()
			}
		}) / time.Duration(calls)
	}
}

// plainFile returns n variables whose values are 32 random letters and digits, each between the given quotes.
func plainFile(n int, quote string) []byte {
	const alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"
	random := rand.New(rand.NewPCG(1, 2))
	var out []byte
	for i := range n {
		value := make([]byte, 32)
		for j := range value {
			value[j] = alphabet[random.IntN(len(alphabet))]
		}
		out = fmt.Appendf(out, "APP_SETTING_%05d=%s%s%[2]s\n", i, quote, value)
	}
	return out
}

func BenchmarkParseBesidePeers(b *testing.B) {
	b.Run("mixed", func(b *testing.B) { parseBesidePeers(b, file(envfile.Env, 1000)) })
	b.Run("unquoted", func(b *testing.B) { parseBesidePeers(b, plainFile(1000, "")) })
	b.Run("single-quoted", func(b *testing.B) { parseBesidePeers(b, plainFile(1000, "'")) })
	b.Run("double-quoted", func(b *testing.B) { parseBesidePeers(b, plainFile(1000, `"`)) })
}

func parseBesidePeers(b *testing.B, data []byte) {
	vars, err := envfile.Parse(data, envfile.Auto)
	must(b, err)
	ours := map[string]string{}
	for _, v := range vars {
		ours[v.Name] = v.Value
	}
	first, _ := godotenv.UnmarshalBytes(data)
	second, _ := compose.UnmarshalBytesWithLookup(data, nil)
	if len(ours) != 1000 || !maps.Equal(ours, first) || !maps.Equal(ours, second) {
		b.Fatal("the three do not read the file alike")
	}
	times := turns.Take(31,
		batch(100, func() { _, _ = envfile.Parse(data, envfile.Auto) }),
		batch(20, func() { _, _ = godotenv.UnmarshalBytes(data) }),
		batch(20, func() { _, _ = compose.UnmarshalBytesWithLookup(data, nil) }))
	b.Logf("envfile %v, godotenv %v, compose-go %v", times[0], times[1], times[2])
	report(b, map[string]float64{"x-faster-than-godotenv": times[1].Over(times[0]), "x-faster-than-compose-go": times[2].Over(times[0])})
}

func parser(b *testing.B, format envfile.Format, n int) func() {
	data, files := file(format, n), make([]envfile.File, n)
	parse := func() ([]envfile.Var, error) { return envfile.Options{Format: format, Name: "A"}.Parse(data) }
	if format == envfile.Value {
		n = 1
	}
	if format == envfile.Dir {
		for i := range files {
			name, value := variable(i)
			files[i] = envfile.File{Name: name, Data: []byte(value + "\n")}
		}
		parse = func() ([]envfile.Var, error) { return envfile.ParseDir(files) }
	}
	return func() {
		if vars, err := parse(); len(vars) != n {
			b.Fatalf("%d variables, %v", len(vars), err)
		}
	}
}

func allocated(f func()) float64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return float64(after.TotalAlloc - before.TotalAlloc)
}

func BenchmarkTenTimesTheVariables(b *testing.B) {
	for _, format := range envfile.Formats() {
		b.Run(string(format), func(b *testing.B) {
			small, large := parser(b, format, 1000), parser(b, format, 10000)
			times := turns.Take(31, batch(200, small), batch(20, large))
			report(b, map[string]float64{"x-time": times[1].Over(times[0]), "x-memory": allocated(large) / allocated(small)})
		})
	}
}
