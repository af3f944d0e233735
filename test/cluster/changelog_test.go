package cluster_test

import (
	"errors"
	"os"
	"os/exec"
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

func TestTheChangelogFindsWhoIsAffected(t *testing.T) {
	s := install(t)
	s.addWebhook(changeAsNamed)
	const precedence = "The default precedence"
	_, step, _ := strings.Cut(strings.TrimSpace(s.block(precedence, "yaml")), ": ")
	stepped := cases.Basic("stepped")
	stepped.Annotation, stepped.Env = strings.Trim(step, `"`), []core.EnvVar{{Name: "A", Value: "pod"}}
	chart := cases.Case{Name: "chart", Annotation: `{"envFrom": ["config/app.env"], "expand": true}`, Env: s.createPlaceholder()}.Pod()
	chart.Spec.Containers = append(chart.Spec.Containers, cases.Probe("other"))
	chart.Annotations["envfile.nri/other"] = "none"
	slow := slowSidecar(cases.Case{Name: "slow", Annotation: "envFrom: [config/app.env]"})
	for _, pod := range []*core.Pod{stepped.Pod(), chart, meshed("add-a-container"), slow, cases.Case{Name: "plain", Env: chart.Spec.Containers[0].Env}.Pod()} {
		s.create(pod)
	}

	s.expectFound(precedence, "add-a-container envfile.nri", "slow envfile.nri/app")
	s.expect(stepped.Name, "app", stepped)
	s.expectFound("A container that would keep the placeholder", "chart app")
	s.expectFound("`envfile.nri` does not cover", "add-a-container proxy")

	s.await("slow", "writer", func(status core.ContainerStatus) bool { return status.Started != nil && *status.Started })
	inWriter := func(heading, file string) (string, error) {
		out, err := exec.Command("bash", "-c", strings.NewReplacer("POD", "--namespace="+s.name+" slow", "CONTAINER", "writer", "FILE", file,
			"bin/nri-envfile", builtBinary()).Replace(s.block(heading, "sh"))).CombinedOutput()
		return string(out), err
	}
	open, err := inWriter("A file that is open", "")
	must(t, errors.Join(err, contains(open, "/config/app.env")))
	out, err := inWriter("More files", "/config/app.env")
	must(t, errors.Join(err, contains(out, "1 variable")))
	if out, err := inWriter("More files", "/config/.half"); err == nil || contains(out, "defines no variable") != nil {
		t.Errorf("an empty file: %q, %v", out, err)
	}
}
