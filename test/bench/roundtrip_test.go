package bench_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/nri-envfile/nri-envfile/envfile"
	"github.com/nri-envfile/nri-envfile/internal/fault"
	"github.com/nri-envfile/nri-envfile/test/internal/cases"
	"github.com/nri-envfile/nri-envfile/test/internal/turns"
)

const roundTrips = 10000

func BenchmarkRoundTrip(b *testing.B) {
	for _, c := range []struct {
		name, annotation string
		variables        int
	}{{"50-variables", "config/app.env", 50}, {"no-annotation", "", 0}} {
		b.Run(c.name, func(b *testing.B) {
			plugin, least := ours(b), peer(b, c.variables)
			plugin.write("app.env", file(envfile.Env, 50))
			time.Sleep(time.Second)
			idle := []float64{plugin.mebibytes("VmRSS"), least.mebibytes("VmRSS")}
			b.Logf("idle, the part that is not the executable's pages: MiB %.1f", []float64{plugin.mebibytes("RssAnon"), least.mebibytes("RssAnon")})
			times := turns.Take(roundTrips, plugin.create(c.annotation, c.variables), least.create(c.annotation, c.variables))
			after := []float64{plugin.mebibytes("VmRSS"), least.mebibytes("VmRSS")}
			b.Logf("plugin %v, peer %v; resident MiB %.1f idle and %.1f after", times[0], times[1], idle, after)
			report(b, map[string]float64{"x-time": times[0].Over(times[1]), "x-memory-idle": idle[0] / idle[1], "x-memory-after": after[0] / after[1]})
		})
	}
}

// selectors returns as many key selectors of app.env as an annotation holds, and their number.
func selectors() (annotation string, n int) {
	for ; ; n++ {
		next := fmt.Sprintf("{name: V%d,valueFrom: {fileKeyRef: {volumeName: config,path: a,key: V%[1]d}}},", n)
		if len(annotation+next+"env: []") > 64<<10 {
			return "env: [" + annotation + "]", n
		}
		annotation += next
	}
}

func numbered(n int, value string) []byte {
	var out []byte
	for i := range n {
		out = fmt.Appendf(out, "V%d=%s\n", i, value)
	}
	return out
}

// bytesRead returns how much the process has read, from its socket too.
func (s side) bytesRead() (n float64) {
	io, err := os.ReadFile(fmt.Sprintf("/proc/%d/io", s.process.PID()))
	must(s.B, err)
	_, err = fmt.Sscanf(string(io), "rchar: %f", &n)
	must(s.B, err)
	return n
}

func BenchmarkKeySelectors(b *testing.B) {
	const rounds = 200
	plugin := ours(b)
	annotation, n := selectors()
	data := numbered(n, strings.Repeat("x", 200))
	plugin.write("a", data)
	times := turns.Take(rounds, plugin.create(annotation, n), plugin.create("config/a", n))
	before := plugin.bytesRead()
	plugin.create(annotation, n)()
	reads := (plugin.bytesRead() - before - float64(len(annotation))) / float64(len(data))
	b.Logf("%d selectors %v, envFrom %v", n, times[0], times[1])
	report(b, map[string]float64{"x-time": times[0].Over(times[1]), "reads-of-the-file": reads})
}

// The runtime holds the node's lock for the whole of each of these calls.
func BenchmarkLargestInputs(b *testing.B) {
	annotation, n := selectors()
	densest, entries := cases.Densest(), map[string]string{}
	for i := range 32 * 1024 {
		entries[fmt.Sprintf("d%d/V%d", i/1024, i%1024)] = strings.Repeat("x", 128)
	}
	var dirs []string
	for i := range 32 {
		dirs = append(dirs, fmt.Sprint("config/d", i))
	}
	for _, c := range []struct {
		name, annotation string
		files            map[string]string
		variables        int
	}{
		{"10000-variables", "config/a", map[string]string{"a": string(numbered(10000, strings.Repeat("x", 20)))}, 10000},
		{"64KiB-annotation", annotation, map[string]string{"a": string(numbered(n, "x"))}, n},
		{"4MiB-of-names", densest.Annotation, densest.Files, 1},
		{"32-full-directories", strings.Join(dirs, ","), entries, 1024},
	} {
		b.Run(c.name, func(b *testing.B) {
			plugin, timeouts := ours(b), 0
			plugin.write("small", file(envfile.Env, 50))
			for name, text := range c.files {
				plugin.write(name, []byte(text))
			}
			times := turns.Take(15, plugin.create("config/small", 50), func() time.Duration {
				took, set, err := plugin.try(c.annotation)
				if strings.Contains(fmt.Sprint(err), string(fault.Timeout)) {
					timeouts++
					time.Sleep(10 * time.Millisecond) // for the abandoned read to end
				} else if err != nil || set != c.variables {
					b.Fatalf("%d variables, %v", set, err)
				}
				return took
			})
			b.Logf("%v, at most %v; %d timeouts", times[1], times[1].Quantile(1), timeouts)
			report(b, map[string]float64{"x-time-of-50-variables": times[1].Over(times[0]), "peak-MiB": plugin.mebibytes("VmHWM")})
		})
	}
}
