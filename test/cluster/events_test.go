package cluster_test

import (
	"errors"
	"strings"
	"testing"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nri-envfile/nri-envfile/test/internal/cases"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

// ownEvents returns the plugin's events about a pod, a line each. None may hold a value.
func (s space) ownEvents(pod string) (lines string) {
	s.Helper()
	events, err := s.CoreV1().Events(s.Namespace).List(s.Context(), meta.ListOptions{FieldSelector: "source=nri-envfile,involvedObject.name=" + pod})
	must(s, err)
	for _, event := range events.Items {
		lines += event.Type + " " + event.Reason + " " + event.Message + "\n"
	}
	if strings.Contains(lines, cases.Canary) {
		s.Errorf("a value leaked: %s", lines)
	}
	return lines
}

// expectEvent waits for an event, which kubectl describe must show.
func (s space) expectEvent(pod, kind, message string) {
	s.Helper()
	s.Until(func() error { return tools.Contains(s.ownEvents(pod), kind+" "+message) })
	must(s, tools.Contains(s.Kubectl("describe", "pod", pod), message))
}

func testEvents(s space) {
	s.parallel("injected, with a stale reference", func(s space) {
		c := cases.Case{
			Name: "stale", Annotation: cases.WholeFile("precedence: file"),
			Files: map[string]string{"app.env": "HOST=" + cases.Canary + "\nNEW=1\n" + cases.Canary + "=\n"},
			Env:   []core.EnvVar{{Name: "HOST", Value: "old"}, {Name: "URL", Value: "pg://$(HOST)/db"}},
			Want:  map[string]string{"HOST": cases.Canary, "URL": "pg://old/db"},
		}
		s.Create(c.Pod())
		s.expect(c.Name, "app", c)
		s.expectEvent(c.Name, "Normal EnvInjected", "Container app got 3 variables from config/app.env: HOST, NEW and 1 not shown; overridden: HOST")
		s.expectEvent(c.Name, "Warning EnvStaleReference", "Container app has an old value for $(HOST) in URL, because the kubelet expanded it before a file replaced the variable; "+
			"remove the name from the pod's env, and set precedence: kubernetes")

		c.Name, c.Annotation, c.Env = "advised", cases.WholeFile("precedence: kubernetes"), c.Env[1:]
		c.Want["URL"] = "pg://" + cases.Canary + "/db"
		s.Create(c.Pod())
		s.expect(c.Name, "app", c)
	})
	s.parallel("each start of a crash loop", func(s space) {
		pod := cases.Basic("crashing").Pod()
		pod.Spec.Containers[0].Args = []string{"expect", "A=something else"}
		s.Create(pod)
		s.await(pod.Name, "app", func(status core.ContainerStatus) bool { return status.RestartCount >= 2 })
		s.expectEvent(pod.Name, "Normal EnvInjected", "Container app got 1 variable from config/app.env: A")
		s.Until(func() error {
			if events := s.ownEvents(pod.Name); strings.Count(events, "Normal EnvInjected ") < 3 {
				return errors.New("after three starts:\n" + events)
			}
			return nil
		})
	})
	s.parallel("a static pod, through its mirror", func(s space) {
		c, n := needingItsPod("mirrored"), lastNode()
		s.runStatic(cases.Guard(c.Pod()))
		s.expect(c.Name+"-"+n.Name(), "app", c)
		s.expectEvent(c.Name+"-"+n.Name(), "Normal EnvInjected", "Container app got 1 variable")
	})
}

// The plugin is installed after one pod has started. It then loses its role, and then runs without API server access.
func TestWithoutAPIServerAccess(t *testing.T) {
	uninstall(newSpace(t))
	s, missed := newSpace(t), cases.Basic("missed")
	s.Create(missed.Pod())
	s.expect(missed.Name, "app", cases.Case{Absent: []string{"A"}})
	install(t)
	s.expectEvent(missed.Name, "Warning EnvMissed", "Container app runs without its variables")

	expectOnlyTheViewIsLost := func(name, says string) (waiting cases.Case) {
		released, waiting := cases.Basic(name+"-released"), needingItsPod(name)
		s.Create(released.Pod())
		s.Create(waiting.Pod())
		s.expect(released.Name, "app", released)
		s.await(name, "app", func(status core.ContainerStatus) bool {
			return status.State.Waiting != nil && tools.Contains(status.State.Waiting.Message, "envfile: PodUnavailable: ", says) == nil
		})
		s.awaitPlugins("kube-system")
		return waiting
	}
	run(t, "kubectl", "delete", "clusterrolebindings", "--selector=app.kubernetes.io/name=nri-envfile")
	s.Until(func() error {
		answer, _ := tools.Run("kubectl", "auth", "can-i", "create", "events", "--as=system:serviceaccount:kube-system:nri-envfile")
		return tools.Contains(answer, "no")
	})
	refused := expectOnlyTheViewIsLost("refused", "403 Forbidden; give the plugin the chart's role")
	install(t, "podAPI.enabled=false")
	off := expectOnlyTheViewIsLost("off", "podAPI.enabled")
	install(t)
	s.expect(refused.Name, "app", refused)
	s.expect(off.Name, "app", off)
}
