package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	apps "k8s.io/api/apps/v1"
	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	applycore "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/nri-envfile/nri-envfile/test/internal/cases"
	"github.com/nri-envfile/nri-envfile/test/internal/cluster"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

const (
	oldPassword = "old-" + cases.Canary
	newPassword = "new-" + cases.Canary
	// With the first of these passwords the app runs but never becomes ready. With the second it exits.
	rejectedPassword = "rejected-" + cases.Canary
	fatalPassword    = "fatal-" + cases.Canary

	// drainTime is how long the app keeps serving after its pod is deleted.
	drainTime = 3 * time.Second
)

// A workload is a controller of pods whose container "app" serves its variable PASSWORD over HTTP, from
// the file app.env in the volume "config". The controller, its Secret and the pods' label have one name.
type workload struct {
	space
	name     string
	replicas int
	template core.PodTemplateSpec
}

// withSecretVolume returns a workload whose file the kubelet writes. It is not yet deployed.
func (s space) withSecretVolume(name string, replicas int) *workload {
	s.Helper()
	pod := cases.Case{Annotation: "envFrom: [config/app.env]\nonChange: restart"}.Pod()
	app := cases.Shell("app", `case $PASSWORD in fatal-*) exit 1 ;; rejected-*) ;; *) printf %s "$PASSWORD" >/tmp/index.html ;; esac
		trap exit TERM; httpd -f -p 8080 -h /tmp & wait`)
	app.ReadinessProbe = &core.Probe{
		ProbeHandler:  core.ProbeHandler{HTTPGet: &core.HTTPGetAction{Port: intstr.FromInt(8080)}},
		PeriodSeconds: 2, TimeoutSeconds: 30,
	}
	app.Lifecycle = &core.Lifecycle{PreStop: &core.LifecycleHandler{Sleep: &core.SleepAction{Seconds: int64(drainTime.Seconds())}}}
	pod.Labels = map[string]string{"app": name}
	pod.Spec.InitContainers, pod.Spec.Containers = nil, []core.Container{app}
	pod.Spec.Volumes[0].VolumeSource = core.VolumeSource{Secret: &core.SecretVolumeSource{SecretName: name}}
	w := &workload{s, name, replicas, core.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec}}
	w.setSecret(oldPassword)
	return w
}

// withEmptyDir returns a workload of one replica, whose init container copies the Secret into an
// emptyDir. The test then plays the sidecar, with [workload.inVolume].
func (s space) withEmptyDir(name string) *workload {
	s.Helper()
	w := s.withSecretVolume(name, 1)
	spec, writer := &w.template.Spec, cases.Shell("writer", "cp /secret/* /config")
	writer.VolumeMounts = append(writer.VolumeMounts, core.VolumeMount{Name: "secret", MountPath: "/secret"})
	spec.InitContainers, spec.Volumes[0].Name = []core.Container{writer}, "secret"
	spec.Volumes = append(spec.Volumes, core.Volume{Name: "config", VolumeSource: core.VolumeSource{EmptyDir: &core.EmptyDirVolumeSource{}}})
	return w
}

func (w *workload) setSecret(password string) {
	w.Helper()
	secret := applycore.Secret(w.name, w.Namespace).WithData(map[string][]byte{"app.env": []byte("PASSWORD=" + password)})
	_, err := w.CoreV1().Secrets(w.Namespace).Apply(w.Context(), secret, meta.ApplyOptions{FieldManager: "test"})
	must(w, err)
}

// deploy creates a controller of the kind, and returns its pods once they serve the old password.
func (w *workload) deploy(kind string) []core.Pod {
	w.Helper()
	w.submit(kind)
	return w.awaitServing(oldPassword)
}

func (w *workload) submit(kind string) {
	w.Helper()
	var err error
	api, object := w.AppsV1(), meta.ObjectMeta{Name: w.name}
	selector, replicas := &meta.LabelSelector{MatchLabels: w.template.Labels}, new(int32(w.replicas))
	switch kind {
	case "Deployment":
		spec := apps.DeploymentSpec{Selector: selector, Template: w.template, Replicas: replicas}
		_, err = api.Deployments(w.Namespace).Create(w.Context(), &apps.Deployment{ObjectMeta: object, Spec: spec}, meta.CreateOptions{})
	case "StatefulSet":
		spec := apps.StatefulSetSpec{Selector: selector, Template: w.template, Replicas: replicas}
		_, err = api.StatefulSets(w.Namespace).Create(w.Context(), &apps.StatefulSet{ObjectMeta: object, Spec: spec}, meta.CreateOptions{})
	case "DaemonSet":
		spec := apps.DaemonSetSpec{Selector: selector, Template: w.template}
		_, err = api.DaemonSets(w.Namespace).Create(w.Context(), &apps.DaemonSet{ObjectMeta: object, Spec: spec}, meta.CreateOptions{})
	}
	must(w, err)
}

// pods leaves out those that are being deleted.
func (w *workload) pods() ([]core.Pod, error) {
	list, err := w.CoreV1().Pods(w.Namespace).List(w.Context(), meta.ListOptions{LabelSelector: "app=" + w.name})
	return slices.DeleteFunc(list.Items, func(pod core.Pod) bool { return pod.DeletionTimestamp != nil }), err
}

func podReady(pod core.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c core.PodCondition) bool {
		return c.Type == core.PodReady && c.Status == core.ConditionTrue
	})
}

// call returns the password that a pod serves.
func (w *workload) call(pod core.Pod) (string, error) {
	page, err := w.CoreV1().Pods(pod.Namespace).ProxyGet("http", pod.Name, "8080", "/", nil).DoRaw(w.Context())
	return string(page), err
}

// awaitServing returns the pods once there is one for each replica, and all are ready with the password.
func (w *workload) awaitServing(password string) (pods []core.Pod) {
	w.Helper()
	w.Until(func() (err error) {
		if pods, err = w.pods(); err != nil {
			return err
		}
		if len(pods) != w.replicas || slices.ContainsFunc(pods, func(pod core.Pod) bool { return !podReady(pod) }) {
			return fmt.Errorf("%s has %d pods, and should have %d ready ones", w.name, len(pods), w.replicas)
		}
		for _, pod := range pods {
			if got, err := w.call(pod); got != password {
				return errors.Join(err, fmt.Errorf("%s serves %q, and should serve %q", pod.Name, got, password))
			}
		}
		return nil
	})
	return pods
}

// keepCalling calls every ready pod, as the clients of a Service would, until stop is called. It fails the
// test if no pod is ready, or if a ready one does not answer.
func (w *workload) keepCalling() (stop func()) {
	ctx, cancel := context.WithCancel(w.Context())
	var client sync.WaitGroup
	client.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(500 * time.Millisecond) {
			listed := time.Now()
			pods, err := w.pods()
			if pods = slices.DeleteFunc(pods, func(pod core.Pod) bool { return !podReady(pod) }); len(pods) == 0 {
				w.Errorf("the client found no ready pod of %s: %v", w.name, err)
				return
			}
			for _, pod := range pods {
				// On a slow machine, the pod may have been deleted and have ended normally before the call arrives.
				if _, err := w.call(pod); err != nil && time.Since(listed) < drainTime {
					w.Errorf("the client's call to %s failed: %v", pod.Name, err)
					return
				}
			}
		}
	})
	return func() {
		cancel()
		client.Wait()
	}
}

func nodeOf(pod core.Pod) cluster.Node {
	return theNodes[slices.IndexFunc(theNodes, func(n cluster.Node) bool { return n.Name() == pod.Spec.NodeName })]
}

func volumesOf(pod core.Pod) string { return "/var/lib/kubelet/pods/" + string(pod.UID) + "/volumes" }

// inVolume runs a script on the node, in a pod's emptyDir "config". It needs neither containerd nor the
// API server. The script's `put FILE TEXT` replaces a file in one step.
func (s space) inVolume(pod core.Pod, script string) {
	s.Helper()
	_, err := nodeOf(pod).Exec("sh", "-ec", `put() { printf '%b\n' "$2" >.new; mv .new "$1"; }; cd "$0"; `+script,
		volumesOf(pod)+"/kubernetes.io~empty-dir/config")
	must(s, err)
}

// awaitFile returns once one of the pods has the text in a volume. A change to a Pod makes the kubelet
// update its volumes, which it otherwise does about once a minute.
func (s space) awaitFile(pods []core.Pod, text string) {
	s.Helper()
	s.Until(func() (err error) {
		patch := fmt.Appendf(nil, `{"metadata": {"annotations": {"touched": "%d"}}}`, time.Now().Unix()/2)
		for _, pod := range pods {
			_, err = s.CoreV1().Pods(s.Namespace).Patch(s.Context(), pod.Name, types.MergePatchType, patch, meta.PatchOptions{})
			must(s, err)
		}
		for _, pod := range pods {
			if _, err = nodeOf(pod).Exec("grep", "-rqF", text, volumesOf(pod)); err == nil {
				break
			}
		}
		return err
	})
}

func byFirstTime(a, b core.Event) int { return a.FirstTimestamp.Compare(b.FirstTimestamp.Time) }

// awaitReason returns the first event with the reason about any of the pods.
func (s space) awaitReason(reason string, pods ...core.Pod) (first core.Event) {
	s.Helper()
	s.Until(func() error {
		list, err := s.CoreV1().Events(s.Namespace).List(s.Context(), meta.ListOptions{FieldSelector: "reason=" + reason})
		events := slices.DeleteFunc(list.Items, func(event core.Event) bool {
			return !slices.ContainsFunc(pods, func(pod core.Pod) bool { return pod.UID == event.InvolvedObject.UID })
		})
		if len(events) == 0 {
			return errors.Join(err, fmt.Errorf("no %s for %s", reason, pods[0].Name))
		}
		first = slices.MinFunc(events, byFirstTime)
		return nil
	})
	return first
}

// awaitEvents waits until the workload's controller has at least the given number of events with the reason, and
// returns them, oldest first.
func (w *workload) awaitEvents(reason string, count int) (events []core.Event) {
	w.Helper()
	w.Until(func() error {
		list, err := w.CoreV1().Events(w.Namespace).List(w.Context(), meta.ListOptions{FieldSelector: "reason=" + reason + ",involvedObject.name=" + w.name})
		if events = list.Items; len(events) < count {
			return errors.Join(err, fmt.Errorf("%s has had %s %d times, and should have %d", w.name, reason, len(events), count))
		}
		return nil
	})
	return slices.SortedFunc(slices.Values(events), byFirstTime)
}

// rotate stores the new password, and follows it from the old pods' files to every replica.
func (w *workload) rotate(old []core.Pod, store func(password string)) {
	w.Helper()
	store(newPassword)
	w.awaitFile(old, newPassword)
	changed := time.Now()
	w.awaitReason("EnvOutdated", old...)
	w.Logf("EnvOutdated came %v after the file changed", time.Since(changed).Round(time.Second))
	w.awaitServing(newPassword)
}

// expectRollOuts checks how often the template of each named workload has been changed.
func (s space) expectRollOuts(want map[string]int) {
	s.Helper()
	for name, count := range want {
		generation := s.Kubectl("get", "deployments,statefulsets,daemonsets", "--field-selector=metadata.name="+name, "--output=jsonpath={.items[*].metadata.generation}")
		if generation != fmt.Sprint(count+1) {
			s.Errorf("%s should have had %d roll-outs, and its generation is %q", name, count, generation)
		}
	}
}

// expectNoValueShown looks for the canary in all that the plugin and the restarter put out.
func (s space) expectNoValueShown() {
	s.Helper()
	shown := s.pluginLogs() + s.system().Kubectl("logs", restarterDeployment) +
		s.Kubectl("get", "events,pods,deployments,statefulsets,daemonsets", "--output=yaml")
	for _, n := range theNodes {
		metrics, err := s.pluginMetrics(n)
		must(s, err)
		shown += metrics
	}
	must(s, tools.Contains(shown, "reason: EnvOutdated", "nri_envfile_outdated_containers"))
	s.expectNoLeak(shown)
}
