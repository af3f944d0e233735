package cluster_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	apps "k8s.io/api/apps/v1"
	batch "k8s.io/api/batch/v1"
	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nri-envfile/nri-envfile/test/internal/cases"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

// These tests write the nodes' events themselves, as a tenant could. No file changes in them.

// installRestarter is install with the restarter, which it waits for. Later settings win.
func installRestarter(t testing.TB, settings ...string) space {
	t.Helper()
	s := install(t, append([]string{"restarter.enabled=true", "restarter.minInterval=5s"}, settings...)...)
	s.system().Kubectl("rollout", "status", "deployment/nri-envfile-restarter", "--timeout=8m")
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
	_, err := s.AppsV1().Deployments(s.Namespace).Create(s.Context(), &apps.Deployment{
		ObjectMeta: meta.ObjectMeta{Name: name, Labels: selector.MatchLabels},
		Spec:       apps.DeploymentSpec{Replicas: &replicas, Selector: selector, Template: template},
	}, meta.CreateOptions{})
	must(s, err)
}

func (s space) forgeableStatefulSet(name string, spec apps.StatefulSetSpec) {
	s.Helper()
	spec.Selector, spec.Template = forgeableTemplate(name, "restart")
	_, err := s.AppsV1().StatefulSets(s.Namespace).Create(s.Context(), &apps.StatefulSet{ObjectMeta: meta.ObjectMeta{Name: name}, Spec: spec}, meta.CreateOptions{})
	must(s, err)
}

func (s space) forgeableDaemonSet(name string, strategy apps.DaemonSetUpdateStrategyType) {
	s.Helper()
	selector, template := forgeableTemplate(name, "restart")
	_, err := s.AppsV1().DaemonSets(s.Namespace).Create(s.Context(), &apps.DaemonSet{
		ObjectMeta: meta.ObjectMeta{Name: name},
		Spec:       apps.DaemonSetSpec{Selector: selector, Template: template, UpdateStrategy: apps.DaemonSetUpdateStrategy{Type: strategy}},
	}, meta.CreateOptions{})
	must(s, err)
}

// forgeablePods waits until that many pods with the label app=name run.
func (s space) forgeablePods(name string, count int) (pods []core.Pod) {
	s.Helper()
	s.Until(func() error {
		list, err := s.CoreV1().Pods(s.Namespace).List(s.Context(), meta.ListOptions{LabelSelector: "app=" + name})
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

// forge writes an event that says that a pod's app is outdated. The event always claims that the pod is in this
// space's namespace, even if it is in another.
func (s space) forge(pod core.Pod) {
	s.Helper()
	_, id, _ := strings.Cut(pod.Status.ContainerStatuses[0].ContainerID, "://")
	_, err := s.CoreV1().Events(s.Namespace).Create(s.Context(), &core.Event{
		ObjectMeta:     meta.ObjectMeta{GenerateName: "forged-", Annotations: map[string]string{"status.envfile.nri/container-id": id}},
		InvolvedObject: core.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: s.Namespace, Name: pod.Name, UID: pod.UID},
		Type:           core.EventTypeWarning, Reason: "EnvOutdated", FirstTimestamp: meta.Now(), Source: core.EventSource{Component: "nri-envfile"},
	}, meta.CreateOptions{})
	must(s, err)
}

// expectTold waits for an event of the restarter, such as "Normal EnvRestarted Deployment/web: ...".
func (s space) expectTold(text string) {
	s.Helper()
	s.Until(func() error {
		events, err := s.CoreV1().Events(s.Namespace).List(s.Context(), meta.ListOptions{FieldSelector: "source=nri-envfile-restarter"})
		if err != nil {
			return err
		}
		lines := ""
		for _, e := range events.Items {
			lines += fmt.Sprintf("%s %s %s/%s: %s\n", e.Type, e.Reason, e.InvolvedObject.Kind, e.InvolvedObject.Name, e.Message)
		}
		return tools.Contains(lines, text)
	})
}

// expectGeneration checks how many times a workload's spec was written, including its creation.
func (s space) expectGeneration(workload, want string) {
	s.Helper()
	if got := s.Kubectl("get", workload, "--output=jsonpath={.metadata.generation}"); got != want {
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
	s.Until(func() error {
		if s.forgeablePods(name, 1)[0].UID == old.UID {
			return fmt.Errorf("%s still runs", old.Name)
		}
		return nil
	})
}

// haltRollOut makes a workload replace its only pod with a pod that never becomes ready.
func (s space) haltRollOut(kind, name string) {
	s.Helper()
	old := s.forgeablePods(name, 1)[0]
	s.Kubectl("patch", kind, name, neverReady)
	s.awaitReplacement(name, old)
}

// drainForged returns once the restarter has checked the space's earlier events, which it does in order.
func (s space) drainForged(name string) {
	s.Helper()
	_, template := forgeableTemplate(name, "restart")
	template.Name = name
	s.Create(&core.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec})
	s.forge(s.forgeablePods(name, 1)[0])
	s.expectTold("Warning EnvNotRestarted Pod/" + name + ": no workload controls this pod")
}

func TestRestarter(t *testing.T) {
	s := installRestarter(t)
	system := s.system()
	system.Kubectl("scale", "deployment/nri-envfile-restarter", "--replicas=2")
	system.Kubectl("rollout", "status", "deployment/nri-envfile-restarter", "--timeout=8m")
	t.Cleanup(func() { system.Kubectl("scale", "deployment/nri-envfile-restarter", "--replicas=1") })

	s.parallel("two instances and two replicas cause one roll-out", func(s space) {
		s.forgeableDeployment("web", "restart", 2)
		for _, pod := range s.forgeablePods("web", 2) {
			s.forge(pod)
		}
		s.expectTold("Normal EnvRestarted Deployment/web: restarted at ")
		s.Kubectl("rollout", "status", "deployment/web", "--timeout=8m")
		s.expectGeneration("deployment/web", "2")
		must(s, tools.Contains(s.Kubectl("describe", "deployment/web"), "EnvRestarted"))
	})
	s.parallel("a StatefulSet, once its partition allows", func(s space) {
		s.forgeableStatefulSet("db", apps.StatefulSetSpec{UpdateStrategy: apps.StatefulSetUpdateStrategy{
			Type: apps.RollingUpdateStatefulSetStrategyType, RollingUpdate: &apps.RollingUpdateStatefulSetStrategy{Partition: new(int32(1))},
		}})
		s.forge(s.forgeablePods("db", 1)[0])
		s.expectTold("Warning EnvNotRestarted Pod/db-0: the StatefulSet's partition")
		s.expectGeneration("statefulset/db", "1")
		s.Kubectl("patch", "statefulset/db", `--patch={"spec":{"updateStrategy":{"rollingUpdate":{"partition":0}}}}`)
		s.expectRestart("StatefulSet", "db")
	})
	s.parallel("a DaemonSet, once it is not OnDelete, and after a rollback", func(s space) {
		s.forgeableDaemonSet("agent", apps.OnDeleteDaemonSetStrategyType)
		s.forge(s.forgeablePods("agent", 1)[0])
		s.expectTold("Warning EnvNotRestarted DaemonSet/agent: the update strategy is OnDelete")
		s.expectGeneration("daemonset/agent", "1")
		s.Kubectl("patch", "daemonset/agent", `--patch={"spec":{"template":{"metadata":{"labels":{"try":"1"}}}}}`)
		s.Kubectl("patch", "daemonset/agent", `--patch={"spec":{"template":{"metadata":{"labels":{"try":null}}},"updateStrategy":{"type":"RollingUpdate"}}}`)
		s.expectRestart("DaemonSet", "agent")
	})
	s.parallel("a Deployment, once it is resumed", func(s space) {
		s.forgeableDeployment("paused", "restart", 1)
		pod := s.forgeablePods("paused", 1)[0]
		s.Kubectl("rollout", "pause", "deployment/paused")
		s.forge(pod)
		s.expectTold("Warning EnvNotRestarted Deployment/paused: the Deployment is paused")
		s.expectGeneration("deployment/paused", "2")
		s.Kubectl("rollout", "resume", "deployment/paused")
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
		s.Kubectl("wait", "statefulset/ordered", "--for=jsonpath={.status.observedGeneration}=3", "--timeout=8m")
		if now := s.forgeablePods("ordered", 1)[0]; now.UID != pod.UID || now.DeletionTimestamp != nil {
			s.Error("Kubernetes replaced the pod by itself, so the Warning is wrong")
		}
		s.Kubectl("delete", "pod", pod.Name, "--wait=false")
		s.awaitReplacement("ordered", pod)
	})
	s.parallel("a Job", func(s space) {
		_, template := forgeableTemplate("job", "restart")
		template.Spec.RestartPolicy = core.RestartPolicyNever
		_, err := s.BatchV1().Jobs(s.Namespace).Create(s.Context(), &batch.Job{ObjectMeta: meta.ObjectMeta{Name: "job"}, Spec: batch.JobSpec{Template: template}}, meta.CreateOptions{})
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

		// This pod asks for a restart, and claims the owner of a pod that does not ask for one.
		_, template := forgeableTemplate("forged", "restart")
		template.Name, template.OwnerReferences = "forged", warned.OwnerReferences
		s.Create(&core.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec})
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
}

func TestRestarterNamespaces(t *testing.T) {
	inside := newSpace(t)
	outside := installRestarter(t, "restarter.namespaces={"+inside.Namespace+"}")
	inside.forgeableDeployment("web", "restart", 1)
	outside.forgeableDeployment("web", "restart", 1)
	outside.forge(outside.forgeablePods("web", 1)[0])
	inside.expectRestart("Deployment", "web")
	outside.expectGeneration("deployment/web", "1")
}
