package policy_test

import (
	"encoding/json"
	"fmt"
	"strings"

	apps "k8s.io/api/apps/v1"
	batch "k8s.io/api/batch/v1"
	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	"github.com/nri-envfile/nri-envfile/test/internal/cases"
	"github.com/nri-envfile/nri-envfile/test/internal/require"
)

// An object is something to create, and where in the API.
type object struct {
	group, resource string
	body            runtime.Object
}

// workloads returns a workload of each kind, with the pod as its template and annotations of its own.
func workloads(pod *core.Pod, own map[string]string) map[string]object {
	labels := map[string]string{"app": "test"}
	metadata, selector := meta.ObjectMeta{Name: pod.Name, Annotations: own}, &meta.LabelSelector{MatchLabels: labels}
	template := core.PodTemplateSpec{ObjectMeta: meta.ObjectMeta{Labels: labels, Annotations: pod.Annotations}, Spec: pod.Spec}
	job := batch.JobSpec{Template: core.PodTemplateSpec{ObjectMeta: meta.ObjectMeta{Annotations: pod.Annotations}, Spec: pod.Spec}}
	job.Template.Spec.RestartPolicy = core.RestartPolicyNever
	return map[string]object{
		"Deployment":  {"/apis/apps/v1", "deployments", &apps.Deployment{ObjectMeta: metadata, Spec: apps.DeploymentSpec{Selector: selector, Template: template}}},
		"StatefulSet": {"/apis/apps/v1", "statefulsets", &apps.StatefulSet{ObjectMeta: metadata, Spec: apps.StatefulSetSpec{Selector: selector, Template: template}}},
		"DaemonSet":   {"/apis/apps/v1", "daemonsets", &apps.DaemonSet{ObjectMeta: metadata, Spec: apps.DaemonSetSpec{Selector: selector, Template: template}}},
		"Job":         {"/apis/batch/v1", "jobs", &batch.Job{ObjectMeta: metadata, Spec: job}},
		"CronJob": {"/apis/batch/v1", "cronjobs", &batch.CronJob{
			ObjectMeta: metadata, Spec: batch.CronJobSpec{Schedule: "@daily", JobTemplate: batch.JobTemplateSpec{Spec: job}},
		}},
	}
}

// post returns the request that creates an object.
func (s space) post(o object) *rest.Request {
	s.Helper()
	body, err := json.Marshal(o.body)
	require.NoError(s, err)
	return s.CoreV1().RESTClient().Post().AbsPath(o.group, "namespaces", s.Namespace, o.resource).SetHeader("Content-Type", "application/json").Body(body)
}

// admitObject creates an object as a dry run, and returns the warnings of the chart's policies.
func (s space) admitObject(o object) (warned []string, err error) {
	result := s.post(o).Param("dryRun", meta.DryRunAll).Do(s.Context())
	for _, warning := range result.Warnings() {
		if strings.Contains(warning.Text, "nri-envfile") {
			warned = append(warned, warning.Text)
		}
	}
	return warned, result.Error()
}

// checkWarning checks that an object is admitted with one warning that has the text, or with none if that is empty.
func (s space) checkWarning(o object, text string) error {
	warned, err := s.admitObject(o)
	if err != nil || len(warned) != min(1, len(text)) || !strings.Contains(strings.Join(warned, ""), text) {
		return fmt.Errorf("%s: want the warning %q; got %q, %w", o.resource, text, warned, err)
	}
	return nil
}

// expectOfWorkloads runs checkWarning on each kind of workload. KIND in the text stands for the kind.
func (s space) expectOfWorkloads(pod *core.Pod, own map[string]string, text string) {
	s.Helper()
	for kind, workload := range workloads(pod, own) {
		if err := s.checkWarning(workload, strings.ReplaceAll(text, "KIND", kind)); err != nil {
			s.Error(err)
		}
	}
}

// testWorkloadWarnings has the cases that do not depend on whether a policy adds the guard.
func testWorkloadWarnings(s space) {
	key, nearMiss := map[string]string{"envfile.nri/app": "config/a"}, map[string]string{"envfile.nri.io/app": "config/a"}
	const misplaced = "ignores the annotation envfile.nri/app on a KIND; move it to the metadata of the pod template"
	s.expectOfWorkloads(annotated(nearMiss), nil, "ignores the annotation envfile.nri.io/app; write envfile.nri/<container name>")
	s.expectOfWorkloads(annotated(nil), key, misplaced)
	s.expectOfWorkloads(annotated(nil), nearMiss, "ignores the annotation envfile.nri.io/app on a KIND")
	cronJob := workloads(annotated(nil), nil)["CronJob"]
	cronJob.body.(*batch.CronJob).Spec.JobTemplate.Annotations = key
	require.NoError(s, s.checkWarning(cronJob, "ignores the annotation envfile.nri/app on a CronJob"))

	s.expectOfWorkloads(annotated(nil), nil, "")
	s.expectOfWorkloads(withForeignAnnotations(annotated(nil), 2000), withForeignAnnotations(annotated(nil), 2000).Annotations, "")
	s.expectOfWorkloads(app("none"), nil, "")
	s.expectOfWorkloads(cases.Guard(app("config/a")), nil, "")
	s.expectOfWorkloads(cases.Guard(app("config/a")), key, "")
	s.expectOfWorkloads(annotated(map[string]string{"envfile.nri/ap": "config/a"}), nil, "envfile.nri/ap names no container of the pod template")
	// A webhook may add the volume, or the container, to the pods.
	s.expectOfWorkloads(cases.Guard(app("later/a")), nil, "")
	s.expectOfWorkloads(annotated(map[string]string{"envfile.nri/istio-proxy": "none", "envfile.nri/debugger": "config/a"}), nil, "")
}
