package bench_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nri-envfile/nri-envfile/envfile"
	"github.com/nri-envfile/nri-envfile/test/internal/cases"
	"github.com/nri-envfile/nri-envfile/test/internal/turns"
)

// A largest is an input that reaches one of the plugin's limits.
type largest struct {
	name, annotation string
	files            map[string]string
	links            int // how many links point to d0, named link0, link1 and so on
	env, args        []string
	variables        int    // how many variables the input sets
	refusal          string // the expected error, if the input is refused
}

func largestInputs() []largest {
	annotation, n := selectors()
	list := func(format string) string {
		var items []string
		for i := range 32 {
			items = append(items, fmt.Sprintf(format, i))
		}
		return strings.Join(items, ",")
	}
	directories := func(count int) map[string]string {
		files := map[string]string{}
		for i := range count * 1024 {
			files[fmt.Sprintf("d%d/V%d", i/1024, i%1024)] = strings.Repeat("x", 128)
		}
		return files
	}
	own := func(count int) (env []string) {
		for _, name := range cases.ShortNames(count) {
			env = append(env, name+"=")
		}
		return env
	}
	densest, one, expand := cases.Densest(), map[string]string{"app.env": "A=1"}, cases.WholeFile("expand: true")
	return []largest{
		{name: "10000-variables", annotation: "config/a", files: map[string]string{"a": string(numbered(10000, strings.Repeat("x", 20)))}, variables: 10000},
		{name: "64KiB-annotation", annotation: annotation, files: map[string]string{"a": string(numbered(n, "x"))}, variables: n},
		{name: "4MiB-of-names", annotation: densest.Annotation, files: densest.Files, variables: 1},
		{name: "32-links-to-a-full-directory", annotation: list("config/link%d"), files: directories(1), links: 32, variables: 1024},
		{name: "32-full-directories", annotation: list("config/d%d"), files: directories(32), variables: 1024},
		{name: "100000-own-variables", annotation: expand, files: one, env: own(100000), variables: 1},
		{name: "600000-own-variables", annotation: expand, files: one, env: own(600000), refusal: "TooLarge"},
		{name: "2000000-arguments", annotation: expand, files: one, args: make([]string, 2000000), refusal: "TooLarge"},
		{
			name: "full-request-and-4MiB-of-names", annotation: densest.Annotation + "expand: true", files: densest.Files,
			env: own(100000), args: slices.Repeat([]string{strings.Repeat("x", 33)}, 99999), variables: 1,
		},
	}
}

// The runtime holds the node's lock for the whole of each of these calls.
func BenchmarkLargestInputs(b *testing.B) {
	for _, c := range largestInputs() {
		b.Run(c.name, func(b *testing.B) {
			plugin, timeouts := ours(b), 0
			plugin.write("small", file(envfile.Env, 50))
			for name, text := range c.files {
				plugin.write(name, []byte(text))
			}
			for i := range c.links {
				must(b, os.Symlink("d0", filepath.Join(plugin.volume(), fmt.Sprint("link", i))))
			}
			times := turns.Take(15, plugin.create("config/small", 50), func() time.Duration {
				r := request(c.annotation)
				r.Container.Env, r.Container.Args = append(r.Container.Env[:0], c.env...), append(r.Container.Args, c.args...)
				took, set, err := plugin.try(r)
				if strings.Contains(fmt.Sprint(err), "Timeout") {
					timeouts++
				} else if set != c.variables || !strings.Contains(fmt.Sprint(err), c.refusal) {
					b.Fatalf("%d variables, %v", set, err)
				}
				return took
			})
			b.Logf("%v, at most %v; %d timeouts", times[1], times[1].Quantile(1), timeouts)
			peak := plugin.mebibytes("VmHWM")
			report(b, map[string]float64{
				"x-time-of-50-variables": times[1].Over(times[0]), "peak-resident-MiB": peak, "peak-anonymous-MiB": peak - plugin.mebibytes("RssFile"),
			})
		})
	}
}
