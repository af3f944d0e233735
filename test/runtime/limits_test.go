package runtime_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	core "k8s.io/api/core/v1"

	"github.com/nri-envfile/nri-envfile/test/internal/cases"
	"github.com/nri-envfile/nri-envfile/test/internal/node"
)

// padded returns a file of the size that sets A=1.
func padded(size int) string { return "A=1\n" + strings.Repeat("#", size-len("A=1\n")) }

// assignment returns a NAME=value of the size.
func assignment(name string, size int) string {
	return name + "=" + strings.Repeat("x", size-len(name+"=")) + "\n"
}

func numbered(n int, format string) string {
	var s strings.Builder
	for i := range n {
		fmt.Fprintf(&s, format, i)
	}
	return s.String()
}

// Each case is built at its limit, where it must start with A=1, and one over, where it must not.
func TestLimits(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	plugin := r.plugin(t)
	type files = map[string]string
	for limit, build := range map[string]func(over int) cases.Case{
		"64 KiB": func(over int) cases.Case {
			return cases.Case{Annotation: "config/a" + strings.Repeat(" ", 64<<10-len("config/a")+over), Files: files{"a": "A=1"}}
		},
		"32 sources": func(over int) cases.Case {
			return cases.Case{Annotation: "config/a" + strings.Repeat(",config/a", 31+over), Files: files{"a": "A=1"}}
		},
		"4 MiB read": func(over int) cases.Case {
			full := padded(1 << 20)
			return cases.Case{
				Annotation: "config/a,config/b,config/c,config/d,config/e",
				Files:      files{"a": full, "b": full, "c": full, "d": padded(1<<20 - 10), "e": padded(10 + over)},
			}
		},
		"config/a: over the limit of 1 MiB": func(over int) cases.Case {
			return cases.Case{Annotation: optional("a"), Files: files{"a": padded(1<<20 + over)}}
		},
		"config/d: over the limit of 1 MiB": func(over int) cases.Case {
			return cases.Case{Annotation: "config/d, config/small", Files: files{"d/A": "1", "d/B": padded(1<<20 - 1 + over), "small": "B="}}
		},
		"1,024 entries": func(over int) cases.Case {
			c := cases.Case{Annotation: optional("d"), Files: files{"d/A": "1"}}
			for i := range 1023 + over {
				c.Files[fmt.Sprint("d/V", i)] = ""
			}
			return c
		},
		"10000 variables": func(over int) cases.Case {
			return cases.Case{Annotation: optional("a"), Files: files{"a": "A=1\n" + numbered(9999+over, "V%d=\n")}}
		},
		"256 KiB set": func(over int) cases.Case {
			return cases.Case{Annotation: optional("a"), Files: files{"a": "A=1\n" + assignment("B", 131071) + assignment("C", 131070+over)}}
		},
		"expansion included": func(over int) cases.Case {
			return cases.Case{
				Annotation: cases.WholeFile("expand: true"), Files: files{"app.env": "A=1\n" + assignment("B", 131070)},
				Env: []core.EnvVar{{Name: "C", Value: "$(B)"}, {Name: "D", Value: "$(A)"}}[:1+over],
			}
		},
		"131,071 bytes": func(over int) cases.Case {
			return cases.Case{Annotation: optional("a"), Files: files{"a": "A=1\n" + assignment("B", 131071+over)}}
		},
	} {
		t.Run(limit, func(t *testing.T) {
			expect(t, r.withFiles(t, build(0)), cases.Case{Want: map[string]string{"A": "1"}})
			over := r.withFiles(t, build(1))
			expect(t, over, cases.Case{Refusal: "envfile: TooLarge: "})
			expect(t, over, cases.Case{Refusal: limit})
		})
	}
	must(t, plugin.AwaitMetric("nri_envfile_connections_total", 1))
}

// The most memory that one container can cost: 4 MiB of the shortest distinct names.
func TestDensestFilesFitTheMemoryCap(t *testing.T) {
	r := newRig(t)
	plugin := r.plugin(t)
	c := cases.Densest()
	for range 10 {
		expect(t, r.withFiles(t, c), c) // A new pod each time: one pod would use up its share of the lock.
	}
	peak, err := node.Memory(plugin.PID(), "VmHWM")
	must(t, err)
	t.Logf("peak resident memory: %d MiB", peak>>20)
}

// The runtime sends a plugin that registers the environment of every container: 40 MiB here,
// which would not fit under the memory cap if the plugin kept it.
func TestRegistrationOnAFullNode(t *testing.T) {
	r := newRig(t)
	large := cases.Basic("large")
	for _, name := range []string{"B", "C", "D"} {
		large.Env = append(large.Env, core.EnvVar{Name: name, Value: strings.Repeat("x", 128000)})
	}
	var starting sync.WaitGroup
	for range 5 {
		starting.Go(func() {
			for range 22 {
				pod, err := r.RunSandbox(large.Pod())
				if err == nil {
					_, err = pod.Create("app")
				}
				if err != nil {
					t.Error(err)
				}
			}
		})
	}
	if starting.Wait(); t.Failed() {
		return
	}
	plugin := r.plugin(t)
	must(t, plugin.AwaitMetric("nri_envfile_missed_containers", 110))
	peak, err := node.Memory(plugin.PID(), "VmHWM")
	must(t, err)
	t.Logf("peak resident memory: %d MiB", peak>>20)
	r.bystander(t).expectServed(t)
}
