package cluster_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	apps "k8s.io/api/apps/v1"
	batch "k8s.io/api/batch/v1"
	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/nri-envfile/nri-envfile/test/internal/cases"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

// These tests write the nodes' events themselves, as a tenant could. No file changes in them.

const restarterAccount = "system:serviceaccount:kube-system:nri-envfile-restarter"

// installRestarter is install with the restarter, which it waits for. Later settings win.
func installRestarter(t testing.TB, settings ...string) space {
	t.Helper()
	s := install(t, append([]string{"restarter.enabled=true", "restarter.minInterval=5s"}, settings...)...)
	s.system().kubectl("rollout", "status", "deployment/nri-envfile-restarter", "--timeout=8m")
	return s
}

// forgeableTemplate returns a template whose pods have the label app=name, and run on one node.
func forgeableTemplate(name, onChange string) (*meta.LabelSelector, core.PodTemplateSpec) {
	c := cases.Basic(name)
	c.Annotation = cases.WholeFile("onChange: " + onChange)
	pod, labels := pinTo(lastNode(), c.Pod()), map[string]string{"app": name}
	return &meta.LabelSelector{MatchLabels: labels}, core.PodTemplateSpec{
		ObjectMeta: meta.ObjectMeta{Labels: labels, Annotations: pod.Annotations}, Spec: pod.Spec,
	}
}

func (s space) forgeableDeployment(name, onChange string, replicas int32) {
	s.Helper()
	selector, template := forgeableTemplate(name, onChange)
	_, err := s.AppsV1().Deployments(s.name).Create(s.Context(), &apps.Deployment{
		ObjectMeta: meta.ObjectMeta{Name: name, Labels: selector.MatchLabels},
		Spec:       apps.DeploymentSpec{Replicas: &replicas, Selector: selector, Template: template},
	}, meta.CreateOptions{})
	must(s, err)
}

func (s space) forgeableStatefulSet(name string, spec apps.StatefulSetSpec) {
	s.Helper()
	spec.Selector, spec.Template = forgeableTemplate(name, "restart")
	_, err := s.AppsV1().StatefulSets(s.name).Create(s.Context(), &apps.StatefulSet{ObjectMeta: meta.ObjectMeta{Name: name}, Spec: spec}, meta.CreateOptions{})
	must(s, err)
}

func (s space) forgeableDaemonSet(name string, strategy apps.DaemonSetUpdateStrategyType) {
	s.Helper()
	selector, template := forgeableTemplate(name, "restart")
	_, err := s.AppsV1().DaemonSets(s.name).Create(s.Context(), &apps.DaemonSet{
		ObjectMeta: meta.ObjectMeta{Name: name},
		Spec:       apps.DaemonSetSpec{Selector: selector, Template: template, UpdateStrategy: apps.DaemonSetUpdateStrategy{Type: strategy}},
	}, meta.CreateOptions{})
	must(s, err)
}

// forgeablePods waits until that many pods with the label app=name run.
func (s space) forgeablePods(name string, count int) (pods []core.Pod) {
	s.Helper()
	s.until(func() error {
		list, err := s.CoreV1().Pods(s.name).List(s.Context(), meta.ListOptions{LabelSelector: "app=" + name})
		if err != nil {
			return err
		}
		pods = slices.DeleteFunc(list.Items, func(pod core.Pod) bool { return !slices.ContainsFunc(pod.Status.ContainerStatuses, running) })
		if len(pods) != count {
			return fmt.Errorf("%d pods of %s run, not %d", len(pods), name, count)
		}
		return nil
	})
	return pods
}

// forge writes an event into the space that says that a pod's app is outdated. The pod may be of
// another namespace, which the event then lies about.
func (s space) forge(pod core.Pod) {
	s.Helper()
	_, id, _ := strings.Cut(pod.Status.ContainerStatuses[0].ContainerID, "://")
	_, err := s.CoreV1().Events(s.name).Create(s.Context(), &core.Event{
		ObjectMeta:     meta.ObjectMeta{GenerateName: "forged-", Annotations: map[string]string{"status.envfile.nri/container-id": id}},
		InvolvedObject: core.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: s.name, Name: pod.Name, UID: pod.UID},
		Type:           core.EventTypeWarning, Reason: "EnvOutdated", FirstTimestamp: meta.Now(), Source: core.EventSource{Component: "nri-envfile"},
	}, meta.CreateOptions{})
	must(s, err)
}

// expectTold waits for an event of the restarter, such as "Normal EnvRestarted Deployment/web: ...".
func (s space) expectTold(text string) {
	s.Helper()
	s.until(func() error {
		events, err := s.CoreV1().Events(s.name).List(s.Context(), meta.ListOptions{FieldSelector: "source=nri-envfile-restarter"})
		if err != nil {
			return err
		}
		lines := ""
		for _, e := range events.Items {
			lines += fmt.Sprintf("%s %s %s/%s: %s\n", e.Type, e.Reason, e.InvolvedObject.Kind, e.InvolvedObject.Name, e.Message)
		}
		return contains(lines, text)
	})
}

// expectGeneration checks how often a workload's spec was written. The first time counts.
func (s space) expectGeneration(workload, want string) {
	s.Helper()
	if got := s.kubectl("get", workload, "--output=jsonpath={.metadata.generation}"); got != want {
		s.Errorf("%s has the generation %s, want %s", workload, got, want)
	}
}

// expectRestart forges an event for a workload's one pod, and waits for its replacement.
func (s space) expectRestart(kind, name string) {
	s.Helper()
	old := s.forgeablePods(name, 1)[0]
	s.forge(old)
	s.expectTold("Normal EnvRestarted " + kind + "/" + name + ": restarted at ")
	s.awaitReplacement(name, old)
}

func (s space) awaitReplacement(name string, old core.Pod) {
	s.Helper()
	s.until(func() error {
		if s.forgeablePods(name, 1)[0].UID == old.UID {
			return fmt.Errorf("%s still runs", old.Name)
		}
		return nil
	})
}

// haltRollOut has a workload replace its one pod by one that never turns ready.
func (s space) haltRollOut(kind, name string) {
	s.Helper()
	old := s.forgeablePods(name, 1)[0]
	s.kubectl("patch", kind, name, neverReady)
	s.awaitReplacement(name, old)
}

// drainForged returns once the restarter has checked the space's earlier events, which it does in order.
func (s space) drainForged(name string) {
	s.Helper()
	_, template := forgeableTemplate(name, "restart")
	template.Name = name
	s.create(&core.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec})
	s.forge(s.forgeablePods(name, 1)[0])
	s.expectTold("Warning EnvNotRestarted Pod/" + name + ": no workload controls this pod")
}

func TestRestarter(t *testing.T) {
	s := installRestarter(t)
	system := s.system()
	system.kubectl("scale", "deployment/nri-envfile-restarter", "--replicas=2")
	system.kubectl("rollout", "status", "deployment/nri-envfile-restarter", "--timeout=8m")
	t.Cleanup(func() { system.kubectl("scale", "deployment/nri-envfile-restarter", "--replicas=1") })

	s.parallel("two instances and two replicas cause one roll-out", func(s space) {
		s.forgeableDeployment("web", "restart", 2)
		for _, pod := range s.forgeablePods("web", 2) {
			s.forge(pod)
		}
		s.expectTold("Normal EnvRestarted Deployment/web: restarted at ")
		s.kubectl("rollout", "status", "deployment/web", "--timeout=8m")
		s.expectGeneration("deployment/web", "2")
		must(s, contains(s.kubectl("describe", "deployment/web"), "EnvRestarted"))
	})
	s.parallel("a StatefulSet, once its partition allows", func(s space) {
		s.forgeableStatefulSet("db", apps.StatefulSetSpec{UpdateStrategy: apps.StatefulSetUpdateStrategy{
			Type: apps.RollingUpdateStatefulSetStrategyType, RollingUpdate: &apps.RollingUpdateStatefulSetStrategy{Partition: new(int32(1))},
		}})
		s.forge(s.forgeablePods("db", 1)[0])
		s.expectTold("Warning EnvNotRestarted Pod/db-0: the StatefulSet's partition")
		s.expectGeneration("statefulset/db", "1")
		s.kubectl("patch", "statefulset/db", `--patch={"spec":{"updateStrategy":{"rollingUpdate":{"partition":0}}}}`)
		s.expectRestart("StatefulSet", "db")
	})
	s.parallel("a DaemonSet, once it is not OnDelete, and after a rollback", func(s space) {
		s.forgeableDaemonSet("agent", apps.OnDeleteDaemonSetStrategyType)
		s.forge(s.forgeablePods("agent", 1)[0])
		s.expectTold("Warning EnvNotRestarted DaemonSet/agent: the update strategy is OnDelete")
		s.expectGeneration("daemonset/agent", "1")
		s.kubectl("patch", "daemonset/agent", `--patch={"spec":{"template":{"metadata":{"labels":{"try":"1"}}}}}`)
		s.kubectl("patch", "daemonset/agent", `--patch={"spec":{"template":{"metadata":{"labels":{"try":null}}},"updateStrategy":{"type":"RollingUpdate"}}}`)
		s.expectRestart("DaemonSet", "agent")
	})
	s.parallel("a Deployment, once it is resumed", func(s space) {
		s.forgeableDeployment("paused", "restart", 1)
		pod := s.forgeablePods("paused", 1)[0]
		s.kubectl("rollout", "pause", "deployment/paused")
		s.forge(pod)
		s.expectTold("Warning EnvNotRestarted Deployment/paused: the Deployment is paused")
		s.expectGeneration("deployment/paused", "2")
		s.kubectl("rollout", "resume", "deployment/paused")
		s.expectRestart("Deployment", "paused")
	})
	s.parallel("a halted DaemonSet", func(s space) {
		s.forgeableDaemonSet("halted", apps.RollingUpdateDaemonSetStrategyType)
		s.haltRollOut("DaemonSet", "halted")
		s.expectRestart("DaemonSet", "halted")
	})
	s.parallel("a halted StatefulSet, Parallel", func(s space) {
		s.forgeableStatefulSet("parallel", apps.StatefulSetSpec{PodManagementPolicy: apps.ParallelPodManagement})
		s.haltRollOut("StatefulSet", "parallel")
		s.expectRestart("StatefulSet", "parallel")
	})
	s.parallel("a halted StatefulSet, OrderedReady", func(s space) {
		s.forgeableStatefulSet("ordered", apps.StatefulSetSpec{})
		s.haltRollOut("StatefulSet", "ordered")
		pod := s.forgeablePods("ordered", 1)[0]
		s.forge(pod)
		s.expectTold("Warning EnvRestartBlocked Pod/ordered-0: ")
		s.expectTold("Normal EnvRestarted StatefulSet/ordered: ")
		s.kubectl("wait", "statefulset/ordered", "--for=jsonpath={.status.observedGeneration}=3", "--timeout=8m")
		if now := s.forgeablePods("ordered", 1)[0]; now.UID != pod.UID || now.DeletionTimestamp != nil {
			s.Error("Kubernetes replaced the pod by itself, so the Warning is wrong")
		}
		s.kubectl("delete", "pod", pod.Name, "--wait=false")
		s.awaitReplacement("ordered", pod)
	})
	s.parallel("a Job", func(s space) {
		_, template := forgeableTemplate("job", "restart")
		template.Spec.RestartPolicy = core.RestartPolicyNever
		_, err := s.BatchV1().Jobs(s.name).Create(s.Context(), &batch.Job{ObjectMeta: meta.ObjectMeta{Name: "job"}, Spec: batch.JobSpec{Template: template}}, meta.CreateOptions{})
		must(s, err)
		pod := s.forgeablePods("job", 1)[0]
		s.forge(pod)
		s.expectTold("Warning EnvNotRestarted Pod/" + pod.Name + ": a Job controls this pod")
	})
	s.parallel("forged events", func(s space) {
		other := newSpace(s.TB)
		s.forgeableDeployment("warned", "warn", 1)
		other.forgeableDeployment("elsewhere", "restart", 1)
		warned, elsewhere := s.forgeablePods("warned", 1)[0], other.forgeablePods("elsewhere", 1)[0]

		// This pod asks for a restart, and names the owner of one that does not.
		_, template := forgeableTemplate("forged", "restart")
		template.Name, template.OwnerReferences = "forged", warned.OwnerReferences
		s.create(&core.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec})
		s.forge(s.forgeablePods("forged", 1)[0])
		s.forge(warned)
		s.forge(elsewhere)
		wrongUID, wrongContainer := elsewhere.DeepCopy(), elsewhere.DeepCopy()
		wrongUID.UID, wrongContainer.Status = warned.UID, warned.Status
		other.forge(*wrongUID)
		other.forge(*wrongContainer)

		s.drainForged("last")
		other.drainForged("last")
		s.expectGeneration("deployment/warned", "1")
		other.expectGeneration("deployment/elsewhere", "1")
	})
	s.parallel("its account can set one annotation", testRestarterAccount)
}

func testRestarterAccount(s space) {
	config, err := clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG"))
	must(s, err)
	config.QPS, config.WarningHandler, config.Impersonate.UserName = -1, rest.NoWarnings{}, restarterAccount
	restarter, err := kubernetes.NewForConfig(config)
	must(s, err)
	patch := func(resource, body string, subresource ...string) error {
		return restarter.AppsV1().RESTClient().Patch(types.MergePatchType).Namespace(s.name).Resource(resource).Name("held").
			SubResource(subresource...).Param("dryRun", "All").Body([]byte(body)).Do(s.Context()).Error()
	}
	s.forgeableDeployment("held", "restart", 0)
	s.forgeableStatefulSet("held", apps.StatefulSetSpec{})
	s.forgeableDaemonSet("held", apps.RollingUpdateDaemonSetStrategyType)
	// The policy must hold even if someone widens the role.
	s.kubectl("create", "role", "wider", "--verb=patch,delete", "--resource=deployments,deployments/scale,deployments/status,statefulsets,"+
		"statefulsets/scale,statefulsets/status,daemonsets,daemonsets/status")
	s.kubectl("create", "rolebinding", "wider", "--role=wider", "--user="+restarterAccount)

	const stamp = `"kubectl.kubernetes.io/restartedAt":"2030-01-02T03:04:05.000000002Z"`
	expectDenied := func(err error, what string) {
		s.Helper()
		if !strings.Contains(fmt.Sprint(err), "denied request: the restarter m") {
			s.Errorf("%s: got %v", what, err)
		}
	}
	for _, resource := range []string{"deployments", "statefulsets", "daemonsets"} {
		// With the annotation in place, each patch below is wrong for one reason only.
		s.kubectl("patch", resource+"/held", "--type=merge", `--patch={"metadata":{"labels":{"a":"1"},"annotations":{"a":"1"}},`+
			`"spec":{"minReadySeconds":1,"template":{"metadata":{"annotations":{"kubectl.kubernetes.io/restartedAt":"2020-01-01T00:00:00Z"}}}}}`)
		s.until(func() error {
			return contains(fmt.Sprint(patch(resource, `{"status":{"observedGeneration":9}}`, "status")), "may only update a workload itself")
		})
		must(s, patch(resource, `{"spec":{"template":{"metadata":{"annotations":{`+stamp+`}}}}}`))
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
		expectDenied(restarter.AppsV1().RESTClient().Delete().Namespace(s.name).Resource(resource).Name("held").Do(s.Context()).Error(), "deleting "+resource)
	}
	for _, request := range []string{"get secrets", "list pods", "delete pods", "patch pods", "create pods", "patch replicasets", "create deployments"} {
		s.expectRestarterCan("no", request)
	}
}

func (s space) expectRestarterCan(want, request string) {
	s.Helper()
	// kubectl exits with 1 for no.
	got, _ := tools.Run("kubectl", append([]string{"auth", "can-i", "--namespace", s.name, "--as", restarterAccount}, strings.Fields(request)...)...)
	if strings.TrimSpace(got) != want {
		s.Errorf("can the restarter %s in %s? got %q, want %s", request, s.name, got, want)
	}
}

func TestRestarterNamespaces(t *testing.T) {
	inside := newSpace(t)
	outside := installRestarter(t, "restarter.namespaces={"+inside.name+"}")
	inside.forgeableDeployment("web", "restart", 1)
	outside.forgeableDeployment("web", "restart", 1)
	outside.forge(outside.forgeablePods("web", 1)[0])
	inside.expectRestart("Deployment", "web")
	outside.expectGeneration("deployment/web", "1")
	for _, request := range []string{"patch deployments", "get pods", "watch events"} {
		inside.expectRestarterCan("yes", request)
		outside.expectRestarterCan("no", request)
	}
}
