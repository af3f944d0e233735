package policy_test

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/nri-envfile/nri-envfile/test/internal/kube"
	"github.com/nri-envfile/nri-envfile/test/internal/require"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

func (s space) restarterAccount() string {
	return "system:serviceaccount:" + s.Namespace + ":" + s.Namespace + "-nri-envfile-restarter"
}

func TestTheRestarterCanSetOneAnnotation(t *testing.T) {
	s, config := install(t, "restarter.enabled=true"), kube.Config(t)
	config.Impersonate.UserName = s.restarterAccount()
	restarter := kubernetes.NewForConfigOrDie(config)
	patch := func(resource, body string, subresource ...string) error {
		return restarter.AppsV1().RESTClient().Patch(types.MergePatchType).Namespace(s.Namespace).Resource(resource).Name("held").
			SubResource(subresource...).Param("dryRun", "All").Body([]byte(body)).Do(s.Context()).Error()
	}
	pod := app("config/a")
	pod.Name = "held"
	for _, workload := range workloads(pod, nil) {
		require.NoError(t, s.post(workload).Do(t.Context()).Error())
	}
	// The policy must hold even if someone widens the role.
	s.Kubectl("create", "role", "wider", "--verb=patch,delete", "--resource=deployments,deployments/scale,deployments/status,statefulsets,"+
		"statefulsets/scale,statefulsets/status,daemonsets,daemonsets/status")
	s.Kubectl("create", "rolebinding", "wider", "--role=wider", "--user="+s.restarterAccount())

	const stamp = `"kubectl.kubernetes.io/restartedAt":"2030-01-02T03:04:05.000000002Z"`
	expectDenied := func(err error, what string) {
		s.Helper()
		if !strings.Contains(fmt.Sprint(err), "denied request: the restarter m") {
			s.Errorf("%s: got %v", what, err)
		}
	}
	for _, resource := range []string{"deployments", "statefulsets", "daemonsets"} {
		// With the annotation in place, each patch below is wrong for one reason only.
		s.Kubectl("patch", resource+"/held", "--type=merge", `--patch={"metadata":{"labels":{"a":"1"},"annotations":{"a":"1"}},`+
			`"spec":{"minReadySeconds":1,"template":{"metadata":{"annotations":{"kubectl.kubernetes.io/restartedAt":"2020-01-01T00:00:00Z"}}}}}`)
		s.Until(func() error {
			return tools.Contains(fmt.Sprint(patch(resource, `{"status":{"observedGeneration":9}}`, "status")), "may only update a workload itself")
		})
		require.NoError(s, patch(resource, `{"spec":{"template":{"metadata":{"annotations":{`+stamp+`}}}}}`))
		for _, body := range []string{
			`{"metadata":{"labels":{"b":"1"}}}`,
			`{"metadata":{"labels":null}}`,
			`{"metadata":{"annotations":{"a":"2"}}}`,
			`{"metadata":{"annotations":{"a":null}}}`,
			`{"metadata":{"annotations":{` + stamp + `}}}`,
			`{"metadata":{"finalizers":["example.com/hold"]}}`,
			`{"metadata":{"ownerReferences":[{"apiVersion":"v1","kind":"ConfigMap","name":"gone","uid":"1"}]}}`,
			`{"spec":{"revisionHistoryLimit":1}}`,
			`{"spec":{"minReadySeconds":null}}`,
			`{"spec":{"template":{"spec":{"serviceAccountName":"admin"}}}}`,
			`{"spec":{"template":{"spec":{"containers":[{"name":"app","image":"other"}]}}}}`,
			`{"spec":{"template":{"metadata":{"labels":{"b":"1"}}}}}`,
			`{"spec":{"template":{"metadata":{"finalizers":["example.com/hold"]}}}}`,
			`{"spec":{"template":{"metadata":{"annotations":{` + stamp + `,"b":"1"}}}}}`,
			`{"spec":{"template":{"metadata":{"annotations":{"envfile.nri/app":null}}}}}`,
			`{"spec":{"template":{"metadata":{"annotations":{"kubectl.kubernetes.io/restartedAt":"any text"}}}}}`,
			`{"spec":{"template":{"metadata":{"annotations":{"kubectl.kubernetes.io/restartedAt":null}}}}}`,
		} {
			expectDenied(patch(resource, body), resource+" "+body)
		}
		if resource != "daemonsets" {
			expectDenied(patch(resource, `{"spec":{"replicas":3}}`, "scale"), resource+"/scale")
			expectDenied(patch(resource, `{"metadata":{"annotations":{"deprecated.daemonset.template.generation":"9"}}}`), resource+" with a DaemonSet's annotation")
		}
		expectDenied(restarter.AppsV1().RESTClient().Delete().Namespace(s.Namespace).Resource(resource).Name("held").Do(s.Context()).Error(), "deleting "+resource)
	}
	for _, request := range []string{"get secrets", "list pods", "delete pods", "patch pods", "create pods", "patch replicasets", "create deployments"} {
		s.expectRestarterCan("no", request, s.Namespace)
	}
}

func TestTheRestartersNamespaces(t *testing.T) {
	inside := kube.NewSpace(t).Namespace
	s := install(t, "restarter.enabled=true", "restarter.namespaces={"+inside+"}")
	for _, request := range []string{"patch deployments", "get pods", "watch events"} {
		s.expectRestarterCan("yes", request, inside)
		s.expectRestarterCan("no", request, s.Namespace)
	}
}

func (s space) expectRestarterCan(want, request, namespace string) {
	s.Helper()
	// kubectl exits with 1 for no.
	got, _ := tools.Run("kubectl", append([]string{"auth", "can-i", "--namespace", namespace, "--as", s.restarterAccount()}, strings.Fields(request)...)...)
	if strings.TrimSpace(got) != want {
		s.Errorf("can the restarter %s in %s? got %q, want %s", request, namespace, got, want)
	}
}
