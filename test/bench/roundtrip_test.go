package bench_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/nri-envfile/nri-envfile/envfile"
	"github.com/nri-envfile/nri-envfile/test/internal/turns"
)

const (
	roundTrips  = 10000
	callsInARow = 300
)

// inARow returns a function that makes many calls without a pause, and returns their median time. The called
// process then stays awake. The time to wake it is the same for both plugins, and would hide the difference
// between them.
func inARow(call func() time.Duration) func() time.Duration {
	return func() time.Duration { return turns.Take(callsInARow, call)[0].Median() }
}

func BenchmarkRoundTrip(b *testing.B) {
	for _, c := range []struct {
		name, annotation string
		variables        int
	}{{"50-variables", "config/app.env", 50}, {"no-annotation", "", 0}} {
		b.Run(c.name, func(b *testing.B) {
			plugin, least := ours(b), peer(b, c.variables)
			plugin.write("app.env", file(envfile.Env, 50))
			time.Sleep(time.Second)
			idle := memoryRatio(b, "idle", plugin, least)
			sides := []func() time.Duration{plugin.create(c.annotation, c.variables), least.create(c.annotation, c.variables)}
			single := turns.Take(roundTrips, sides...)
			b.Logf("alternating single calls: plugin %v, peer %v", single[0], single[1])
			rows := turns.Take(roundTrips/callsInARow, inARow(sides[0]), inARow(sides[1]))
			b.Logf("%d calls in a row: plugin %v, peer %v", callsInARow, rows[0], rows[1])
			report(b, map[string]float64{
				"x-time":          single[0].Over(single[1]),
				"x-time-in-a-row": rows[0].Over(rows[1]),
				"x-memory-idle":   idle,
				"x-memory-after":  memoryRatio(b, "after", plugin, least),
			})
		})
	}
}

// memoryRatio compares anonymous memory. The other resident pages belong to the executable, and the kernel can drop them.
func memoryRatio(b *testing.B, when string, plugin, least side) float64 {
	b.Logf("%s, in MiB: anonymous %.1f and %.1f, resident %.1f and %.1f", when,
		plugin.mebibytes("RssAnon"), least.mebibytes("RssAnon"), plugin.mebibytes("VmRSS"), least.mebibytes("VmRSS"))
	return plugin.mebibytes("RssAnon") / least.mebibytes("RssAnon")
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

// bytesRead returns how many bytes the process has read, including those from its socket.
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
