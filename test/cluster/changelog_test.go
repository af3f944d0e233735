package cluster_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	core "k8s.io/api/core/v1"

	"github.com/nri-envfile/nri-envfile/test/internal/cases"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

// block returns the first block in a language beneath one of the changelog's headings.
func (s space) block(heading, language string) string {
	s.Helper()
	page, err := os.ReadFile(tools.Repo("CHANGELOG.md"))
	_, section, found := strings.Cut(string(page), "#### "+heading)
	section, _, _ = strings.Cut(section, "\n#### ")
	_, block, opened := strings.Cut(section, "```"+language+"\n")
	if err != nil || !found || !opened {
		s.Fatalf("no %s beneath %q: %v", language, heading, err)
	}
	block, _, _ = strings.Cut(block, "```")
	return block
}

// expectFound runs a heading's command, and compares the lines for this namespace.
func (s space) expectFound(heading string, want ...string) {
	s.Helper()
	var got []string
	for line := range strings.Lines(run(s, "bash", "-eo", "pipefail", "-c", s.block(heading, "sh"))) {
		if rest, ours := strings.CutPrefix(strings.TrimSpace(line), s.name+" "); ours {
			got = append(got, rest)
		}
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		s.Errorf("%s: found %q, want %q", heading, got, want)
	}
}

func TestTheChangelogFindsContainersWithoutTheGuard(t *testing.T) {
	s := install(t, "mutatingPolicy.enabled=false", "validatingPolicy.requireGuard=false")
	s.declareRuntimeClass("sandbox")
	for name, pod := range map[string]*core.Pod{
		"bare": app("config/a"), "none": app("none"), "plain": annotated(nil), "guarded": cases.Guard(app("config/a")),
		"pod-key": annotated(map[string]string{"envfile.nri": "config/a"}), "short": cases.GuardAt(cases.ShortGuardPath, app("config/a")),
		"sandboxed": appInClass("sandbox", cases.GuardPath), "sandboxed-short": appInClass("sandbox", cases.ShortGuardPath),
	} {
		pod.Name, pod.Spec.SchedulingGates = name, []core.PodSchedulingGate{{Name: "test"}}
		s.create(pod)
	}
	s.expectFound("A pod without the guard", "bare app", "pod-key app", "sandboxed-short app")
}
