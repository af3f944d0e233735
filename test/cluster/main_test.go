// Package cluster_test tests the real image and chart on a cluster. It uses only a kubeconfig and a
// [cluster.Cluster], so that any provider can run it. Tests that need two nodes or a reboot have the
// build tag kind.
//
// Top-level tests change what is installed, so only their subtests run in parallel.
package cluster_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/nri-envfile/nri-envfile/test/internal/cases"
	"github.com/nri-envfile/nri-envfile/test/internal/cluster"
	"github.com/nri-envfile/nri-envfile/test/internal/images"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

var theNodes cluster.Cluster //nolint:gochecknoglobals // TestMain has no other way to hand it to the tests.

func TestMain(m *testing.M) {
	// gVisor takes minutes to build, so its tests run only where the command line sets another -skip,
	// as `make test-gvisor` does.
	if err := flag.Set("test.skip", "^TestUnderGVisor"); err != nil {
		tools.Exit("the cluster tests", err)
	}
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

func contains(text string, parts ...string) error {
	for _, part := range parts {
		if !strings.Contains(text, part) {
			return fmt.Errorf("no %q in %q", part, tools.Tail(text))
		}
	}
	return nil
}

func newClient(t testing.TB, warnings rest.WarningHandler) *kubernetes.Clientset {
	t.Helper()
	config, err := clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG"))
	must(t, err)
	config.QPS, config.WarningHandler = -1, warnings
	client, err := kubernetes.NewForConfig(config)
	must(t, err)
	return client
}

// A space is a test together with its own Kubernetes namespace, which enforces Pod Security's restricted level.
type space struct {
	testing.TB
	*kubernetes.Clientset
	name string
}

func newSpace(t testing.TB) space {
	t.Helper()
	client := newClient(t, rest.NoWarnings{})
	namespace, err := client.CoreV1().Namespaces().Create(t.Context(), &core.Namespace{ObjectMeta: meta.ObjectMeta{
		GenerateName: "test-", Labels: map[string]string{"pod-security.kubernetes.io/enforce": "restricted"},
	}}, meta.CreateOptions{})
	must(t, err)
	s := space{t, client, namespace.Name}
	t.Cleanup(func() {
		if t.Failed() {
			events, _ := tools.Run("kubectl", "get", "events", "--field-selector=type=Warning", "--namespace", s.name)
			t.Log(tools.Tail(events))
		}
		must(t, client.CoreV1().Namespaces().Delete(context.Background(), s.name, meta.DeleteOptions{}))
	})
	s.until(func() error {
		_, err := client.CoreV1().ServiceAccounts(s.name).Get(t.Context(), "default", meta.GetOptions{})
		return err
	})
	return s
}

// parallel runs a parallel subtest in the same namespace.
func (s space) parallel(name string, test func(space)) {
	s.TB.(*testing.T).Run(name, func(t *testing.T) {
		t.Parallel()
		test(space{t, s.Clientset, s.name})
	})
}

func (s space) until(try func() error) {
	s.Helper()
	must(s, tools.Until(try))
}

func (s space) kubectl(args ...string) string {
	s.Helper()
	return run(s, "kubectl", append([]string{"--namespace", s.name}, args...)...)
}

func (s space) create(pod *core.Pod) *core.Pod {
	s.Helper()
	created, err := s.CoreV1().Pods(s.name).Create(s.Context(), pod, meta.CreateOptions{})
	must(s, err)
	return created
}

// await waits until a container's status passes the check.
func (s space) await(pod, container string, check func(core.ContainerStatus) bool) (status core.ContainerStatus) {
	s.Helper()
	s.until(func() error {
		p, err := s.CoreV1().Pods(s.name).Get(s.Context(), pod, meta.GetOptions{})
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
	s.until(func() error {
		log, err := s.CoreV1().Pods(s.name).GetLogs(pod, &core.PodLogOptions{Container: container}).DoRaw(s.Context())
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

// expectWaiting waits until the plugin has refused a container with the words.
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
	s.until(func() error {
		events, err := s.CoreV1().Events(s.name).List(s.Context(), meta.ListOptions{FieldSelector: "involvedObject.name=" + pod})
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
