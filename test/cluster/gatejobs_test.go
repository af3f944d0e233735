package cluster_test

import (
	"errors"
	"fmt"
	"testing"

	batch "k8s.io/api/batch/v1"
	core "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nri-envfile/nri-envfile/test/internal/cases"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

// nowhere is a setting that keeps the plugin off every node, and leaves the policies in force.
const nowhere = "nodeSelector.no-such-label=yes"

// batchPod is a pod that is never restarted, and runs until it is deleted.
func batchPod(name string) *core.Pod {
	pod := pinTo(lastNode(), cases.Basic(name).Pod())
	pod.Spec.RestartPolicy = core.RestartPolicyNever
	return pod
}

// checkingPod is a batchPod whose app exits at once, with 0 only if it has its value.
func checkingPod(name string) *core.Pod {
	pod := batchPod(name)
	pod.Spec.Containers[0].Args = []string{"expect", "A=" + cases.Canary}
	return pod
}

// installNowhere installs the chart with no plugin on any node, as in a cluster whose nodes are all new.
func installNowhere(t *testing.T, settings ...string) space {
	t.Helper()
	helmInstall(t, append(settings, nowhere)...)
	s := newSpace(t)
	s.Until(func() error {
		if len(s.plugins("kube-system")) > 0 {
			return errors.New("a plugin pod remains")
		}
		return nil
	})
	s.awaitGatePolicy(true)
	return s
}

// awaitGatePolicy waits until the API server adds the gate to new pods, or does not.
func (s space) awaitGatePolicy(adds bool) {
	s.Helper()
	s.Until(func() error {
		pod, _, err := s.Admit(batchPod("probe"))
		if err == nil && cases.UsesGate(pod) != adds {
			err = fmt.Errorf("want the policy to add the gate: %t", adds)
		}
		return err
	})
}

// submitJob makes a Job without retries, with the pod as its template.
func (s space) submitJob(pod *core.Pod) {
	s.Helper()
	_, err := s.BatchV1().Jobs(s.Namespace).Create(s.Context(), &batch.Job{
		ObjectMeta: meta.ObjectMeta{Name: pod.Name},
		Spec: batch.JobSpec{BackoffLimit: new(int32(0)), Template: core.PodTemplateSpec{
			ObjectMeta: meta.ObjectMeta{Annotations: pod.Annotations, Labels: pod.Labels}, Spec: pod.Spec,
		}},
	}, meta.CreateOptions{})
	must(s, err)
}

func (s space) podOfJob(job string) (name string) {
	s.Helper()
	s.Until(func() error {
		pods, err := s.CoreV1().Pods(s.Namespace).List(s.Context(), meta.ListOptions{LabelSelector: "job-name=" + job})
		if err != nil || len(pods.Items) != 1 {
			return errors.Join(err, fmt.Errorf("the Job %s does not have one pod", job))
		}
		name = pods.Items[0].Name
		return nil
	})
	return name
}

// awaitAtGate waits until kubectl describe says that a Job's pod is pending at the gate, and why.
func (s space) awaitAtGate(job, why string) {
	s.Helper()
	pod := s.podOfJob(job)
	s.Until(func() error { return tools.Contains(s.Kubectl("describe", "pod", pod), "Pending", "FailedMount", why) })
}

func (s space) awaitJobSuccess(name string) {
	s.Helper()
	s.Until(func() error {
		job, err := s.BatchV1().Jobs(s.Namespace).Get(s.Context(), name, meta.GetOptions{})
		if err != nil {
			return err
		}
		if job.Status.Failed > 0 {
			s.Fatalf("the Job %s failed: %s", name, s.Kubectl("describe", "pod", s.podOfJob(name)))
		}
		if job.Status.Succeeded == 0 {
			return fmt.Errorf("the Job %s has not finished", name)
		}
		return nil
	})
}

func (s space) awaitPodGone(name string) {
	s.Helper()
	s.Until(func() error {
		_, err := s.CoreV1().Pods(s.Namespace).Get(s.Context(), name, meta.GetOptions{})
		if apierrors.IsNotFound(err) {
			return nil
		}
		return errors.Join(err, fmt.Errorf("the pod %s remains", name))
	})
}
