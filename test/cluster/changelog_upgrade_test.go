//go:build current

package cluster_test

import (
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	core "k8s.io/api/core/v1"

	"github.com/nri-envfile/nri-envfile/test/internal/cases"
)

// An affected is a pod that runs under the release, and that one of the changelog's breaks affects.
type affected struct {
	pod       *core.Pod
	container string
	static    bool
	before    cases.Case // what the container sees under the release
	after     cases.Case // what it sees now, or its refusal

	stepped *core.Pod   // the same pod after the changelog's step
	mended  *cases.Case // what that one sees, if not before
}

func (s space) affectedPods() []*affected {
	var all []*affected
	add := func(pod *core.Pod, container string, before, after cases.Case, step func(*core.Pod)) *affected {
		a := &affected{pod: pinTo(lastNode(), pod), container: container, before: before, after: after, stepped: pod.DeepCopy()}
		a.stepped.Name = map[bool]string{true: "add-with-a-key", false: pod.Name + "-stepped"}[container == "proxy"]
		step(a.stepped)
		all = append(all, a)
		return a
	}
	basic, refusal := cases.Basic(""), func(words string) cases.Case { return cases.Case{Refusal: "envfile: " + words} }
	annotate := func(container, value string) func(*core.Pod) {
		return func(pod *core.Pod) { pod.Annotations["envfile.nri/"+container] = value }
	}
	withFile := func(name, annotation, text string) *core.Pod {
		return cases.Guard(cases.Case{Name: name, Annotation: annotation, Files: map[string]string{"app.env": text}}.Pod())
	}

	guard := func(pod *core.Pod) { cases.Guard(pod) }
	add(cases.Basic("unguarded").Pod(), "app", basic, basic, guard) // Admission refuses only its successor.
	add(cases.Basic("static").Pod(), "app", basic, refusal("InvalidAnnotation: app: the static pod has no guard"), guard).static = true

	precedence := cases.Guard(cases.Basic("precedence").Pod())
	precedence.Spec.Containers[0].Env = []core.EnvVar{{Name: "A", Value: "pod"}}
	_, long, _ := strings.Cut(strings.TrimSpace(s.block("The default precedence", "yaml")), ": ")
	add(precedence, "app", basic, value("pod"), annotate("app", strings.Trim(long, `"`)))

	chart, reloader := cases.Guard(cases.Basic("placeholder").Pod()), cases.Probe("reloader", "wait")
	reloader.Env = s.createPlaceholder()
	chart.Spec.Containers = append(chart.Spec.Containers, reloader)
	add(chart, "reloader", cases.Case{Want: map[string]string{"ADMIN_PASSWORD": "replaced-by-nri-envfile"}},
		refusal("KeyNotFound: ADMIN_PASSWORD: it holds the placeholder"), annotate("reloader", "none"))

	add(meshed("add-a-container"), "proxy", basic, cases.Case{Absent: []string{"A"}}, annotate("proxy", "config/app.env"))

	add(cases.Guard(slowSidecar(cases.Case{Name: "open", Annotation: "config/app.env"})), "app", value("1"), refusal("UnsafeFile"), func(pod *core.Pod) {
		pod.Spec.InitContainers[0].Command[2] = "trap exit TERM; echo A=1 >/config/new; mv /config/new /config/app.env; touch /config/.half; sleep inf & wait"
	})

	add(withFile("empty", "config/app.env", "# nothing"), "app", cases.Case{}, refusal("FileEmpty"),
		annotate("app", "envFrom: [{fileRef: {volumeName: config, path: app.env, optional: true}}]"))
	const sops, shell = "ENC[AES256_GCM,data:AA==,iv:AA==,tag:AA==,type:str]", "envFrom: [{fileRef: {volumeName: config, path: app.env, format: shell}}]"
	for _, c := range []struct {
		name, annotation, text, mendedText string
		before, mended                     cases.Case
	}{
		{"sops", "config/app.env", `{"A": "` + sops + `"}`, `{"A": "x"}`, value(sops), value("x")},
		{"printf", "config/app.env", "A=%!s(float64=5432)", "A='%!s(float64=5432)'", value("%!s(float64=5432)"), value("%!s(float64=5432)")},
		{"nil", shell, `A='a'"<nil>"`, "A='a<nil>'", value("a<nil>"), value("a<nil>")},
		{"item", "config/app.env", `{"Name": "A", "Value": "x"}`, `[{"Name": "A", "Value": "x"}]`, cases.Case{Want: map[string]string{"Value": "x"}}, value("x")},
	} {
		add(withFile(c.name, c.annotation, c.text), "app", c.before, refusal("ParseError"), func(pod *core.Pod) {
			pod.Spec.InitContainers[0] = cases.Writer("writer", map[string]string{"app.env": c.mendedText})
		}).mended = &c.mended
	}

	many := cases.Guard(watchedPod("many-keys"))
	few := many.DeepCopy().Annotations
	for i := range 512 {
		many.Annotations[fmt.Sprint("envfile.nri/debug-", i)] = "none"
	}
	add(many, "app", basic, refusal("TooLarge: onChange"), func(pod *core.Pod) { pod.Annotations = few })
	return all
}

// Each of the changelog's breaks is met by a running pod, and by a twin that has taken the step. No policy
// adds the guard, as before Kubernetes 1.36.
func TestUpgradeFromReleaseStepByStep(t *testing.T) {
	s := installRelease(t, "mutatingPolicy.enabled=false")
	s.addWebhook(changeAsNamed)
	revision := strings.Fields(run(t, "helm", "list", "--namespace=kube-system", "--no-headers"))[2]
	all := s.affectedPods()
	start := func(a *affected, pod *core.Pod) {
		if !a.static {
			s.create(pod)
			return
		}
		s.runStatic(pod)
		pod.Name += "-" + lastNode().Name()
	}
	for _, a := range all {
		start(a, a.pod)
	}
	for _, a := range all {
		s.expect(a.pod.Name, a.container, a.before)
	}
	s.expectTheCommandsFind(all)
	for _, a := range all {
		start(a, a.stepped)
	}
	mended := func(a *affected) cases.Case {
		if a.mended != nil {
			return *a.mended
		}
		return a.before
	}
	for _, a := range all {
		s.expect(a.stepped.Name, a.container, mended(a))
	}

	// change runs a heading's commands, which may restart no container. It then restarts those that run.
	change := func(heading string, want func(*affected) cases.Case) {
		listRunning := func() []string {
			return strings.Fields(s.kubectl("get", "pods", `--output=jsonpath={range ..containerStatuses[?(@.state.running)]}{.containerID} {end}`))
		}
		before := listRunning()
		inCheckout(t, strings.ReplaceAll(s.block(heading, "sh"), "REVISION", revision))
		s.awaitPlugins("kube-system")
		if after := listRunning(); len(before) < len(all) || slices.ContainsFunc(before, func(id string) bool { return !slices.Contains(after, id) }) {
			t.Errorf("%s: %d containers ran before, and not all of them still do", heading, len(before))
		}
		ended := map[string]bool{}
		for _, a := range all {
			for _, pod := range []*core.Pod{a.pod, a.stepped} {
				if status := s.await(pod.Name, a.container, func(core.ContainerStatus) bool { return true }); slices.Contains(before, status.ContainerID) {
					ended[status.ContainerID] = true
					s.signal(lastNode(), pod.Name, a.container, "TERM")
				}
			}
		}
		for _, a := range all {
			for pod, c := range map[*core.Pod]cases.Case{a.pod: want(a), a.stepped: mended(a)} {
				if c.Refusal != "" {
					s.until(func() error { return contains(s.kubectl("describe", "pod", pod.Name), c.Refusal) })
					continue
				}
				s.await(pod.Name, a.container, func(status core.ContainerStatus) bool { return running(status) && !ended[status.ContainerID] })
				s.expect(pod.Name, a.container, c)
			}
		}
	}
	change("Upgrade in two steps", func(a *affected) cases.Case { return a.after })
	s.until(func() error { return s.refuses(cases.Basic("successor").Pod(), noGuard) })
	s.create(cases.Guard(cases.Basic("newer").Pod()))
	s.expect("newer", "app", cases.Basic(""))
	change("Roll back", func(a *affected) cases.Case { return a.before })
	s.expectAfterRestart(lastNode(), cases.Basic("newer"))
}

// expectTheCommandsFind runs the commands with which the changelog looks for affected pods.
func (s space) expectTheCommandsFind(all []*affected) {
	s.Helper()
	s.expectFound("A pod without the guard", "add-a-container proxy", "static-"+lastNode().Name()+" app", "unguarded app")
	s.expectFound("A container that would keep the placeholder", "placeholder reloader")
	s.expectFound("`envfile.nri` does not cover", "add-a-container proxy")
	var byDefault []string
	for _, a := range all {
		byDefault = append(byDefault, a.pod.Name+map[bool]string{true: " envfile.nri", false: " envfile.nri/app"}[a.container == "proxy"])
	}
	slices.Sort(byDefault)
	s.expectFound("The default precedence", byDefault...)

	inWriter := func(heading, file string) (string, error) {
		out, err := exec.Command("bash", "-c", strings.NewReplacer("POD", "--namespace="+s.name+" open", "CONTAINER", "writer", "FILE", file,
			"bin/nri-envfile", builtBinary()).Replace(s.block(heading, "sh"))).CombinedOutput()
		return string(out), err
	}
	open, err := inWriter("A file that is open", "")
	must(s, errors.Join(err, contains(open, "/config/app.env")))
	out, err := inWriter("More files", "/config/app.env")
	must(s, errors.Join(err, contains(out, "1 variable")))
	if out, err := inWriter("More files", "/config/.half"); err == nil || contains(out, "defines no variable") != nil {
		s.Errorf("an empty file: %q, %v", out, err)
	}
}
