//go:build kind

package cluster_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	apps "k8s.io/api/apps/v1"
	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nri-envfile/nri-envfile/test/internal/cases"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

// The kubelet starts the plugin and the workloads in any order, so only the guard makes the workloads wait.
func TestReboot(t *testing.T) {
	const replicas, workloads = 2, 4
	s := install(t)
	for name, medium := range map[string]core.StorageMedium{"disk": core.StorageMediumDefault, "memory": core.StorageMediumMemory, "stand-in": core.StorageMediumMemory} {
		selector, template := recordingPods(name, medium)
		if name == "stand-in" {
			template.Annotations = map[string]string{"envfile.nri/secret.db": "config/app.env"}
			template.Spec.Containers[0].Env = []core.EnvVar{cases.SecretKey("A", "db", "A")}
		}
		_, err := s.AppsV1().Deployments(s.Namespace).Create(t.Context(), &apps.Deployment{
			ObjectMeta: meta.ObjectMeta{Name: name},
			Spec:       apps.DeploymentSpec{Replicas: new(int32(replicas)), Selector: selector, Template: template},
		}, meta.CreateOptions{})
		must(t, err)
	}
	selector, template := recordingPods("stateful", core.StorageMediumMemory)
	_, err := s.AppsV1().StatefulSets(s.Namespace).Create(t.Context(), &apps.StatefulSet{
		ObjectMeta: meta.ObjectMeta{Name: "stateful"},
		Spec:       apps.StatefulSetSpec{Replicas: new(int32(replicas)), Selector: selector, Template: template},
	}, meta.CreateOptions{})
	must(t, err)

	var pods []string
	s.Until(func() error {
		if pods = strings.Fields(s.Kubectl("get", "pods", "--output=jsonpath={.items[*].metadata.name}")); len(pods) != replicas*workloads {
			return fmt.Errorf("the pods are %v", pods)
		}
		return nil
	})
	expectRuns(s, pods, 1)
	must(t, lastNode().Reboot())
	expectRuns(s, pods, 2)
	s.awaitPlugins("kube-system")
	s.expectNoneMissed()
}

// recordingPods have an app that adds its variable to a file on disk each time that it runs. The value
// is the pod's name and the number of times that the init container has run.
func recordingPods(name string, medium core.StorageMedium) (*meta.LabelSelector, core.PodTemplateSpec) {
	pod := pinTo(lastNode(), cases.Case{Annotation: "config/app.env"}.Pod())
	writer := cases.Shell("writer", `echo >>/record/boots; echo "A=$HOSTNAME/$(wc -l </record/boots)" >/config/app.env`)
	app := cases.Shell("app", `echo "${A:-unset}" >>/record/runs; trap exit TERM; sleep inf & wait`)
	record := core.VolumeMount{Name: "record", MountPath: "/record"}
	writer.VolumeMounts, app.VolumeMounts = append(writer.VolumeMounts, record), []core.VolumeMount{record}
	pod.Spec.InitContainers, pod.Spec.Containers = []core.Container{writer}, []core.Container{app}
	pod.Spec.Volumes[0].EmptyDir.Medium = medium
	pod.Spec.Volumes = append(pod.Spec.Volumes, core.Volume{Name: record.Name, VolumeSource: core.VolumeSource{EmptyDir: &core.EmptyDirVolumeSource{}}})
	pod.Labels = map[string]string{"app": name}
	return &meta.LabelSelector{MatchLabels: pod.Labels}, core.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec}
}

// expectRuns waits until each app has run the given number of times, and checks the value of every run. The last
// run must have the newest value that the init container wrote.
func expectRuns(s space, pods []string, times int) {
	s.Helper()
	for _, pod := range pods {
		var lines []string
		s.Until(func() error {
			record, err := tools.Run("kubectl", "--namespace", s.Namespace, "exec", pod, "--container=app", "--", "sh", "-c", "wc -l </record/boots; cat /record/runs")
			if lines = strings.Fields(record); err == nil && len(lines) <= times {
				return fmt.Errorf("the app of %s has not run %d times: %q", pod, times, record)
			}
			return err
		})
		boots, runs := lines[0], lines[1:]
		if runs[len(runs)-1] != pod+"/"+boots || slices.ContainsFunc(runs, func(run string) bool { return !strings.HasPrefix(run, pod+"/") }) {
			s.Errorf("after %s runs of its init container, the app of %s has had %q", boots, pod, runs)
		}
		s.await(pod, "app", func(status core.ContainerStatus) bool { return status.Ready })
	}
}
