package spec_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nri-envfile/nri-envfile/internal/rules/fault"
	"github.com/nri-envfile/nri-envfile/internal/rules/podspec"
	"github.com/nri-envfile/nri-envfile/internal/rules/spec"
)

type keys = map[string]string

func TestDecide(t *testing.T) {
	const (
		pod, app, agent = "envfile.nri", "envfile.nri/app", "envfile.nri/agent"
		lacks           = "InvalidAnnotation: envfile.nri/agent: the container has the guard mount, but the pod lacks"
	)
	longest := strings.Repeat("a", 63)
	for _, c := range []struct {
		annotations keys
		container   string
		guard       spec.Guard
		want        string
		views       bool
	}{
		{keys{app: "v/a"}, "app", spec.OwnGuard, "inject envfile.nri/app v/a", false},
		{keys{"envfile.nri/" + longest: "v/a"}, longest, spec.NoGuard, " v/a", false},
		{keys{app: "v/a", "x.envfile.nri/agent": "v/b"}, "agent", spec.NoGuard, "ignore", false},
		{keys{pod: "v/a"}, "app", spec.PolicyGuard, "inject envfile.nri v/a", true},
		{keys{pod: "v/a", app: "v/b"}, "app", spec.NoGuard, "inject envfile.nri/app v/b", false},
		{keys{pod: "v/a", app: ""}, "app", spec.NoGuard, "inject envfile.nri/app", false},
		{keys{pod: "v/a", app: "none\n"}, "app", spec.NoGuard, "ignore", false},
		{keys{pod: "none"}, "app", spec.NoGuard, "ignore", false},
		{keys{pod: "v/a"}, "writer", spec.NoGuard, "ignore", true},
		{keys{pod: "v/a"}, "debugger", spec.NoGuard, "ignore", true},
		{keys{pod: "v/a"}, "proxy", spec.NoGuard, "ignore", true},
		{keys{pod: "v/a"}, "proxy", spec.PolicyGuard, "lift", true},
		{keys{pod: "v/a", "envfile.nri/proxy": "v/b"}, "proxy", spec.NoGuard, "inject envfile.nri/proxy v/b", false},
		{keys{pod: "v/a"}, "unknown", spec.NoGuard, "PodUnavailable", true},

		{keys{app: "v/a", agent: "none"}, "agent", spec.OwnGuard, "the value is none, but the container has the guard mount; remove its mount", true},
		{keys{app: "v/a"}, "agent", spec.OwnGuard, lacks + " this annotation; add it or remove the guard (", true},
		{keys{app: "v/a"}, "proxy", spec.OwnGuard, "lift", true},
		{keys{app: "v/a", "envfile.nri/proxy": "none"}, "proxy", spec.OwnGuard, "lift", true},
		{keys{app: "none"}, "proxy", spec.OwnGuard, "the pod lacks", true},
		{keys{app: "v/a"}, "unsure", spec.OwnGuard, "change the guard's volume to {name: nri-envfile-guard, downwardAPI: {}}", true},
		{keys{app: "v/a"}, "unsure", spec.NoGuard.With(spec.GuardPath, "nri-envfile-guard", "downwardAPI"), "lift", true},
		{keys{app: "v/a"}, "agent", spec.PolicyGuard, "lift", true},
		{keys{"envfile.nri/writer": "v/a"}, "agent", spec.PolicyGuard, "lift", true},
		{keys{pod: "v/a"}, "writer", spec.PolicyGuard, "lift", true},
		{keys{pod: "v/a", agent: "none"}, "agent", spec.PolicyGuard, "lift", true},
		{keys{pod: "v/a", app: "none", agent: "none", "envfile.nri/proxy": "none"}, "agent", spec.PolicyGuard, "the value is none", true},
		{keys{app: "none"}, "agent", spec.PolicyGuard, lacks, true},
		{keys{"envfile.nri/agnet": "v/a"}, "agent", spec.PolicyGuard, lacks, true},
		{keys{}, "agent", spec.PolicyGuard, "--keep-annotations", false},
		{keys{app: "v/a"}, "debugger", spec.PolicyGuard, "add it or remove the guard (", true},

		{keys{app: "v/a", "envfile.nri/container.web": "v/a"}, "app", spec.NoGuard, "write envfile.nri/web", false},
		{keys{app: "v/a", "envfile.nri/a.b": "v/a"}, "app", spec.NoGuard, "<container name>", false},
		{keys{app: "v/a", "envfile.nri/My_App": "v/a"}, "app", spec.NoGuard, "<container name>", false},
		{keys{app: "v/a", "envfile.nri/": "v/a"}, "app", spec.NoGuard, "<container name>", false},
	} {
		viewed := false
		d, err := spec.Decide(c.annotations, c.container, c.guard, func() (*podspec.Pod, error) {
			viewed = true
			return &podspec.Pod{
				InitContainers:      []podspec.Container{{Name: "writer"}, {Name: "unsure", Author: podspec.UnknownAuthor}},
				Containers:          []podspec.Container{{Name: "app"}, {Name: "agent"}, {Name: "proxy", Author: podspec.Admission}},
				EphemeralContainers: []podspec.Container{{Name: "debugger"}},
			}, nil
		})
		got := fmt.Sprintln([]string{spec.Ignore: "ignore", spec.Inject: "inject", spec.Lift: "lift"}[d.Action], d.Key, d.Value)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, c.want) || viewed != c.views {
			t.Errorf("%+v: got %q, and the view was called: %t", c, got, viewed)
		}
		if _, err := spec.Decide(c.annotations, c.container, c.guard, nil); strings.Contains(fmt.Sprint(err), "podAPI.enabled") != c.views {
			t.Errorf("%+v: without a view, got %v", c, err)
		}
	}
}

func TestThePodsKeyWithoutManagedFields(t *testing.T) {
	app, other := podspec.Container{Name: "app", Author: podspec.UnknownAuthor}, podspec.Container{Name: "other", Author: podspec.UnknownAuthor}
	decide := func(annotations keys, containers ...podspec.Container) (spec.Decision, error) {
		return spec.Decide(annotations, "app", spec.NoGuard, func() (*podspec.Pod, error) { return &podspec.Pod{Containers: containers}, nil })
	}
	if d, err := decide(keys{"envfile.nri": "v/a"}, app); err != nil || d.Action != spec.Inject {
		t.Errorf("the only container: got %+v, %v", d, err)
	}
	if _, err := decide(keys{"envfile.nri": "v/a"}, app, other); !fault.Is(err, fault.InvalidAnnotation) || !strings.Contains(err.Error(), "add the annotation envfile.nri/app") {
		t.Errorf("one of two: got %v", err)
	}
	if d, err := decide(keys{"envfile.nri": "v/a", "envfile.nri/app": "v/a"}, app, other); err != nil || d.Action != spec.Inject {
		t.Errorf("with the advice followed: got %+v, %v", d, err)
	}
}

func TestOtherPodsCostNoAllocation(t *testing.T) {
	annotations := keys{"kubernetes.io/config.source": "api", "envfile.nri.io/app": "v/a"}
	allocations := testing.AllocsPerRun(10, func() {
		if d, err := spec.Decide(annotations, "a-container-whose-key-would-not-fit-the-stack", spec.NoGuard, nil); d.Action != spec.Ignore || err != nil {
			t.Errorf("got %+v, %v", d, err)
		}
	})
	if allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}
