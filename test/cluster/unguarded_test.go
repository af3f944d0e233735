package cluster_test

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nri-envfile/nri-envfile/test/internal/cases"
	"github.com/nri-envfile/nri-envfile/test/internal/kube"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

// This is a cluster before Kubernetes 1.36.
func TestWithoutTheMutatingPolicy(t *testing.T) {
	s := install(t, "mutatingPolicy.enabled=false")
	var healthy string
	s.step("a third party's chart gets its value", func(s space) {
		s.createPlaceholder()
		if out := s.applyKustomization(tools.Repo("examples/kustomize")); strings.Contains(out, "Warning") {
			s.Error(out)
		}
		healthy = s.podOfShop()
		s.prints(healthy, "app", "DB_PASSWORD=from-the-file\n")
	})
	s.step("stand-ins", testStandInsWithoutThePolicy)
	s.step("a webhook's proxy gets nothing", func(s space) {
		s.AddWebhook(changeAsNamed)
		proxyGetsNothing(s)
	})
	helmInstall(t, "mutatingPolicy.enabled=false", nowhere)
	s.awaitNoPlugin("kube-system")
	s.step("an unguarded Job does not run", func(s space) {
		s.submitJob(checkingPod("bare"))
		s.awaitFailedCreate("Job")
	})
	s.step("a roll-out keeps the healthy pod", func(s space) { testRollOutWithoutThePlugin(s, healthy) })
}

// testRollOutWithoutThePlugin changes the Deployment of examples/kustomize, whose healthy pod must stay.
func testRollOutWithoutThePlugin(s space, healthy string) {
	example, unguarded := tools.Repo("examples/kustomize"), s.TempDir()
	must(s, os.CopyFS(unguarded, os.DirFS(example)))
	patch, err := os.ReadFile(filepath.Join(example, "patch.yaml"))
	must(s, err)
	must(s, os.WriteFile(filepath.Join(unguarded, "patch.yaml"), bytes.Replace(patch, []byte(cases.GuardPath), []byte("/elsewhere"), 1), 0o600))
	must(s, tools.Contains(s.applyKustomization(unguarded), "Warning", kube.NoGuard))
	s.awaitFailedCreate("ReplicaSet")

	s.applyKustomization(example)
	s.Kubectl("rollout", "restart", "deployment/shop")
	guarded := s.podOfShop(healthy)
	s.await(guarded, "app", blockedByGuard)

	// The chart's Secret must exist, though the file replaces its value.
	s.Kubectl("delete", "secret/shop-db", "pod/"+guarded, "--wait=false")
	s.await(s.podOfShop(healthy, guarded), "app", func(status core.ContainerStatus) bool {
		return status.State.Waiting != nil && status.State.Waiting.Reason == "CreateContainerConfigError"
	})
	pod, err := s.CoreV1().Pods(s.Namespace).Get(s.Context(), healthy, meta.GetOptions{})
	if must(s, err); pod.DeletionTimestamp != nil || !running(pod.Status.ContainerStatuses[0]) {
		s.Errorf("the healthy pod was replaced: %v", &pod.Status)
	}
}

// applyKustomization returns all that kubectl apply prints, with its warnings.
func (s space) applyKustomization(dir string) string {
	s.Helper()
	out, err := exec.Command("kubectl", "apply", "--namespace", s.Namespace, "--kustomize", dir).CombinedOutput()
	if err != nil {
		s.Fatalf("%v: %s", err, out)
	}
	return string(out)
}

// awaitFailedCreate waits until a controller of the kind reports that its pod was refused for lack of the guard.
func (s space) awaitFailedCreate(kind string) {
	s.Helper()
	s.Until(func() error {
		return tools.Contains(s.Kubectl("get", "events", "--field-selector=reason=FailedCreate,involvedObject.kind="+kind), kube.NoGuard)
	})
}

// podOfShop waits for a pod of the example's Deployment, other than those given.
func (s space) podOfShop(known ...string) (name string) {
	s.Helper()
	s.Until(func() error {
		pods, err := s.CoreV1().Pods(s.Namespace).List(s.Context(), meta.ListOptions{LabelSelector: "app=shop"})
		if err != nil {
			return err
		}
		for _, pod := range pods.Items {
			if name = pod.Name; !slices.Contains(known, name) {
				return nil
			}
		}
		return errors.New("the Deployment has no new pod")
	})
	return name
}
