//go:build current

package cluster_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	core "k8s.io/api/core/v1"

	"github.com/nri-envfile/nri-envfile/test/internal/cases"
	"github.com/nri-envfile/nri-envfile/test/internal/cluster"
	"github.com/nri-envfile/nri-envfile/test/internal/kube"
	"github.com/nri-envfile/nri-envfile/test/internal/manual"
	"github.com/nri-envfile/nri-envfile/test/internal/require"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

// An affected is a pod that runs under the last release, and that a breaking change in the changelog affects.
type affected struct {
	pod           *core.Pod
	before, after cases.Case // what the app sees under the release, and what it sees (or its refusal) after the upgrade

	stepped *core.Pod // the same pod with the changelog's upgrade step applied; its app sees what it saw before
}

func (s space) affectedPods() (all []affected) {
	add := func(pod *core.Pod, before, after cases.Case, step func(*core.Pod)) {
		stepped := pinTo(lastNode(), pod).DeepCopy()
		stepped.Name += "-stepped"
		step(stepped)
		all = append(all, affected{pod, before, after, stepped})
	}

	// This pod keeps working. Admission refuses only a new pod like it.
	add(cases.GuardAt(cases.ShortGuardPath, cases.Basic("short-path").Pod()), cases.Basic(""), cases.Basic(""), func(pod *core.Pod) {
		pod.Spec.Containers[0].VolumeMounts[0].MountPath = cases.GuardPath
	})

	fromSecret := s.createPlaceholder()
	s.Kubectl("patch", "secret/shop-db", `--patch={"stringData": {"password": "replaced-by-nri-envfile"}}`) // as the release's manual has it
	add(cases.Case{Name: "placeholder", Env: fromSecret}.Pod(), cases.Case{Want: map[string]string{"ADMIN_PASSWORD": "replaced-by-nri-envfile"}},
		cases.Case{Refusal: "envfile: KeyNotFound: ADMIN_PASSWORD: it holds the placeholder"},
		func(pod *core.Pod) { pod.Annotations["envfile.nri/app"] = "none" })

	source := func(fields string) string {
		return "envFrom: [{fileRef: {volumeName: config, path: app.env, " + fields + "}}]"
	}
	for _, c := range []struct{ name, fields, text, value, steppedFields, steppedText string }{
		{"mark", "format: dotenv", "A='<no value>'", "<no value>", "decode: base64", "A=PG5vIHZhbHVlPg=="},
		{"read-only", "format: shell", "declare -rx A=1\nA=2", "2", "format: shell", "A=2"},
		{"nbsp", "format: shell", "A=1\u00a0B=2", "1\u00a0B=2", "format: shell", "A='1\u00a0B=2'"},
	} {
		pod := cases.Case{Name: c.name, Annotation: source(c.fields), Files: map[string]string{"app.env": c.text}}.Pod()
		reader := cases.Shell("reader", "trap exit TERM; sleep inf & wait") // for the changelog's kubectl exec
		reader.RestartPolicy = new(core.ContainerRestartPolicyAlways)
		pod.Spec.InitContainers = append(pod.Spec.InitContainers, reader)
		add(cases.Guard(pod), value(c.value), cases.Case{Refusal: "envfile: ParseError"}, func(pod *core.Pod) {
			pod.Annotations["envfile.nri/app"] = source(c.steppedFields)
			pod.Spec.InitContainers[0] = cases.Writer("writer", map[string]string{"app.env": c.steppedText})
		})
	}
	return all
}

// For each breaking change in the changelog, two pods run: one that the change affects, and a copy with the
// upgrade step applied. No policy adds the guard, as before Kubernetes 1.36.
func TestUpgradeFromReleaseStepByStep(t *testing.T) {
	s := installRelease(t, "mutatingPolicy.enabled=false", "mutatingPolicy.gvisorClasses={gvisor}")
	all := s.affectedPods()
	for _, a := range all {
		s.Create(a.pod)
		s.Create(a.stepped)
	}
	for _, a := range all {
		s.expect(a.pod.Name, "app", a.before)
		s.expect(a.stepped.Name, "app", a.before)
	}
	s.expectFound("A guard at the short path", "short-path app")
	s.expectFound("A placeholder is refused in every pod", "placeholder app")
	_, err := tools.Run("bash", "-c", strings.NewReplacer("POD", "--namespace="+s.Namespace+" mark", "CONTAINER", "reader", "FILE", "/config/app.env",
		"bin/nri-envfile", builtBinary()).Replace("exec >&2\n"+s.block("A failure mark")))
	must(t, tools.Contains(fmt.Sprint(err), "missing key"))

	s.changeAndRestart(all, func(a affected) cases.Case { return a.after }, func() {
		must(t, tools.Contains(fmt.Sprint(inCheckout(s.upgradeCommand())), "gvisorClasses"))
		must(t, inCheckout(s.block("The chart refuses")))
	})
	s.Until(func() error {
		return s.Refuses(cases.GuardAt(cases.ShortGuardPath, cases.Basic("successor").Pod()), kube.NoGuard)
	})
	s.Create(pinTo(lastNode(), cases.Guard(cases.Basic("newer").Pod())))
	s.expect("newer", "app", cases.Basic(""))

	s.changeAndRestart(all, func(a affected) cases.Case { return a.before }, s.rollBack)
	s.expectAfterRestart(lastNode(), cases.Basic("newer"))
}

func TestUpgradeFromReleaseStepByStepWithThePlainManifest(t *testing.T) {
	s := newSpace(t)
	release, err := cluster.BuildRelease()
	require.Available(t, err)
	policy := run(t, "helm", "template", "nri-envfile", release.Chart, "--kube-version=1.36.0", "--show-only=templates/mutating-policy.yaml")
	_, err = tools.Pipe(policy, "kubectl", "create", "--filename=-")
	must(t, errors.Join(err, inCheckout(s.block("The mutating policy has a new name"))))
	if left, err := tools.Pipe(policy, "kubectl", "get", "--ignore-not-found", "--filename=-"); err != nil || left != "" {
		t.Errorf("this is left of the release's policy: %s %v", left, err)
	}
}

// changeAndRestart checks that a change of the plugin's version restarts no app. It then restarts the running
// apps, and checks what each one sees.
func (s space) changeAndRestart(all []affected, want func(affected) cases.Case, change func()) {
	s.Helper()
	listRunning := func() []string {
		return strings.Fields(s.Kubectl("get", "pods", `--output=jsonpath={range ..containerStatuses[?(@.state.running)]}{.containerID} {end}`))
	}
	before := listRunning()
	change()
	s.awaitPlugins("kube-system")
	if after := listRunning(); len(before) < len(all) || slices.ContainsFunc(before, func(id string) bool { return !slices.Contains(after, id) }) {
		s.Errorf("%d containers ran before, and not all of them still do", len(before))
	}
	expected := map[string]cases.Case{}
	for _, a := range all {
		expected[a.pod.Name], expected[a.stepped.Name] = want(a), a.before
	}
	for pod := range expected {
		if status := s.await(pod, "app", func(core.ContainerStatus) bool { return true }); slices.Contains(before, status.ContainerID) {
			s.signal(lastNode(), pod, "app", "TERM")
		}
	}
	for pod, c := range expected {
		if c.Refusal != "" {
			s.Until(func() error { return tools.Contains(s.Kubectl("describe", "pod", pod), c.Refusal) })
			continue
		}
		s.await(pod, "app", func(status core.ContainerStatus) bool {
			return running(status) && !slices.Contains(before, status.ContainerID)
		})
		s.expect(pod, "app", c)
	}
}

// block returns the first command beneath one of the changelog's headings.
func (s space) block(heading string) string {
	s.Helper()
	return manual.Block(s, "CHANGELOG.md", heading, "sh")
}

// expectFound runs a heading's command, and compares the lines for this namespace.
func (s space) expectFound(heading string, want ...string) {
	s.Helper()
	var got []string
	for line := range strings.Lines(run(s, "bash", "-eo", "pipefail", "-c", s.block(heading))) {
		if rest, ours := strings.CutPrefix(strings.TrimSpace(line), s.Namespace+" "); ours {
			got = append(got, rest)
		}
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		s.Errorf("%s: found %q, want %q", heading, got, want)
	}
}
