// Package cluster_test tests the real image and chart on a cluster. It uses only a kubeconfig and a
// [cluster.Cluster], so that any provider can run it. Tests that need two nodes or a reboot have the
// build tag kind.
//
// Top-level tests change what is installed, so only their subtests run in parallel. A test that needs no
// installation of its own belongs in TestSharedInstallation, and one that needs no kubelet in test/policy.
package cluster_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nri-envfile/nri-envfile/test/internal/cases"
	"github.com/nri-envfile/nri-envfile/test/internal/cluster"
	"github.com/nri-envfile/nri-envfile/test/internal/images"
	"github.com/nri-envfile/nri-envfile/test/internal/kube"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

var theNodes cluster.Cluster //nolint:gochecknoglobals // TestMain has no other way to hand it to the tests.

func TestMain(m *testing.M) {
	cluster.Main(func(c cluster.Cluster) int {
		theNodes = c
		return m.Run()
	}, "jq")
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func run(t testing.TB, program string, args ...string) string {
	t.Helper()
	out, err := tools.Run(program, args...)
	must(t, err)
	return out
}

// A space is a [kube.Space] with the helpers that need a kubelet.
type space struct{ kube.Space }

func newSpace(t testing.TB) space {
	t.Helper()
	return space{kube.NewSpace(t)}
}

// in returns the same namespace for a subtest.
func (s space) in(t testing.TB) space {
	s.TB = t
	return s
}

// parallel runs a parallel subtest in the same namespace.
func (s space) parallel(name string, test func(space)) {
	s.Parallel(name, func(t *testing.T) { test(s.in(t)) })
}

// step runs a subtest in the same namespace. The next step depends on this one, so a failure ends the test.
func (s space) step(name string, test func(space)) {
	if !s.TB.(*testing.T).Run(name, func(t *testing.T) { test(s.in(t)) }) {
		s.FailNow()
	}
}

// await waits until a container's status passes the check.
func (s space) await(pod, container string, check func(core.ContainerStatus) bool) (status core.ContainerStatus) {
	s.Helper()
	s.Until(func() error {
		p, err := s.CoreV1().Pods(s.Namespace).Get(s.Context(), pod, meta.GetOptions{})
		if err != nil {
			return err
		}
		for _, status = range slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses, p.Status.EphemeralContainerStatuses) {
			if status.Name == container && check(status) {
				return nil
			}
		}
		return fmt.Errorf("%s/%s is not yet as wanted: %v", pod, container, &p.Status)
	})
	return status
}

func running(status core.ContainerStatus) bool { return status.State.Running != nil }

func started(status core.ContainerStatus) bool {
	return status.State.Running != nil || status.State.Terminated != nil && status.State.Terminated.Reason != "StartError"
}

// output waits until a container has started, and its output passes the check.
func (s space) output(pod, container string, check func(string) error) {
	s.Helper()
	s.await(pod, container, started)
	s.Until(func() error {
		log, err := s.CoreV1().Pods(s.Namespace).GetLogs(pod, &core.PodLogOptions{Container: container}).DoRaw(s.Context())
		return errors.Join(err, check(string(log)))
	})
}

// expect checks what a container that runs the probe saw.
func (s space) expect(pod, container string, c cases.Case) {
	s.Helper()
	var report images.Report
	s.output(pod, container, func(log string) (err error) {
		report, err = images.ParseReport(log)
		return err
	})
	must(s, c.Check(report))
}

// expectWaiting waits until the plugin has refused a container with a message that contains the words.
func (s space) expectWaiting(pod, container, words string) {
	s.Helper()
	status := s.await(pod, container, func(status core.ContainerStatus) bool {
		return started(status) || status.State.Waiting != nil && strings.Contains(status.State.Waiting.Message, words)
	})
	if started(status) {
		s.Fatalf("%s started", container)
	}
}

// expectRefusal checks the app's status, and that the pod's events say the same.
func (s space) expectRefusal(pod string, c cases.Case) {
	s.Helper()
	status := s.await(pod, "app", func(status core.ContainerStatus) bool {
		return started(status) || status.State.Waiting != nil && status.State.Waiting.Reason == "CreateContainerError"
	})
	if started(status) {
		s.Fatal("the app started")
	}
	must(s, c.CheckRefusal(status.State.Waiting.Message))
	s.Until(func() error {
		events, err := s.CoreV1().Events(s.Namespace).List(s.Context(), meta.ListOptions{FieldSelector: "involvedObject.name=" + pod})
		if err != nil {
			return err
		}
		all := ""
		for _, event := range events.Items {
			all += event.Message + "\n"
		}
		return c.CheckRefusal(all)
	})
}

// expectNoLeak fails the test for each line of a text that has the canary.
func (s space) expectNoLeak(text string) {
	s.Helper()
	for line := range strings.Lines(text) {
		if strings.Contains(line, cases.Canary) {
			s.Errorf("a value leaked: %.500s", line)
		}
	}
}
