package cluster_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/nri-envfile/nri-envfile/test/internal/cases"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

const noGuard = "container app would start without its variables"

// This is a cluster before Kubernetes 1.36.
func TestWithoutTheMutatingPolicy(t *testing.T) {
	s := install(t, "mutatingPolicy.enabled=false")
	step := func(name string, test func(space)) {
		if !t.Run(name, func(t *testing.T) { test(space{t, s.Clientset, s.name}) }) {
			t.FailNow() // Each step starts from the last one's state.
		}
	}
	s.declareRuntimeClass("gvisor")
	step("workloads get warnings", func(s space) {
		s.awaitWorkloadWarning(app("config/a"), noGuard)
		s.expectOfWorkloads(app("config/a"), nil, noGuard)
		s.expectOfWorkloads(annotated(map[string]string{"envfile.nri": "config/a"}), nil, noGuard)
		s.expectOfWorkloads(appInClass("gvisor", cases.ShortGuardPath), nil, "mountPath: "+cases.GuardPath)
		s.expectOfWorkloads(appInClass("gvisor", cases.GuardPath), nil, "")
		must(s, s.checkWarning(workloads(app("config/a"), nil)["CronJob"], "csi: {driver: envfile.nri}"))
		testWorkloadWarnings(s)
	})
	var healthy string
	step("a third party's chart gets its value", func(s space) {
		s.createPlaceholder()
		if out := s.applyKustomization(tools.Repo("examples/kustomize")); strings.Contains(out, "Warning") {
			s.Error(out)
		}
		healthy = s.podOfShop()
		s.prints(healthy, "app", "DB_PASSWORD=from-the-file\n")
	})
	step("the guard is required", func(s space) {
		older := app("config/a")
		older.Name, older.Spec.SchedulingGates = "older", []core.PodSchedulingGate{{Name: "test"}}
		install(s, "mutatingPolicy.enabled=false", "validatingPolicy.requireGuard=false")
		for want, pod := range map[string]*core.Pod{noGuard: older, "does not run on Windows": onWindows(app("config/a"))} {
			_, warned, err := s.admit(pod)
			must(s, errors.Join(err, contains(warned, want)))
		}
		s.create(older)
		helmInstall(s, "mutatingPolicy.enabled=false", nowhere)
		s.until(func() error { return s.refuses(app("config/a"), noGuard) })
		s.admitQuietly(cases.GuardAt(cases.ShortGuardPath, app("config/a")))
		s.kubectl("label", "pod", older.Name, "still=editable")
		s.kubectl("delete", "pod", older.Name)
		s.expectOfWorkloads(app("config/a"), nil, noGuard)
		testAdviceOnTheGuard(s)
		for _, pod := range []*core.Pod{annotated(nil), app("none"), annotated(map[string]string{"envfile.nri.io/app": "config/a"})} {
			_, _, err := s.admit(pod)
			must(s, err)
		}
	})
	s.awaitNoPlugin("kube-system")
	step("an unguarded Job does not run", func(s space) {
		s.submitJob(checkingPod("bare"))
		s.awaitFailedCreate("Job")
	})
	step("a roll-out keeps the healthy pod", func(s space) { testRollOutWithoutThePlugin(s, healthy) })
}

// testAdviceOnTheGuard adds what each refusal says, until the pod is admitted.
func testAdviceOnTheGuard(s space) {
	advice := regexp.MustCompile(`container (\S+) would start .*; add (\{.*?\}) to its volumeMounts(?:, and (\{.*\}) to volumes)?`)
	two := annotated(map[string]string{"envfile.nri": "config/a"})
	two.Spec.Containers = append(two.Spec.Containers, cases.Probe("second"))
	for name, c := range map[string]struct {
		pod  *core.Pod
		path string
		gate bool
	}{
		"two containers": {two, cases.GuardPath, false},
		"a Job's pod":    {batchPod("job"), cases.GuardPath, true},
		"gVisor":         {appInClass("gvisor", cases.ShortGuardPath), cases.GuardPath, false},
	} {
		for i := range c.pod.Spec.Containers {
			container := &c.pod.Spec.Containers[i]
			_, _, err := s.admit(c.pod)
			said := advice.FindStringSubmatch(fmt.Sprint(err))
			if said == nil || said[1] != container.Name {
				s.Fatalf("%s: got %v", name, err)
			}
			var (
				mount   core.VolumeMount
				volumes []core.Volume
			)
			must(s, errors.Join(yaml.UnmarshalStrict([]byte(said[2]), &mount), yaml.UnmarshalStrict([]byte("["+said[3]+"]"), &volumes)))
			container.VolumeMounts, c.pod.Spec.Volumes = append(container.VolumeMounts, mount), append(c.pod.Spec.Volumes, volumes...)
			if mount.MountPath != c.path || usesGate(c.pod) != c.gate {
				s.Errorf("%s: got %v", name, err)
			}
		}
		s.admitQuietly(c.pod)
	}
}

// testRollOutWithoutThePlugin changes the Deployment of examples/kustomize, whose healthy pod must stay.
func testRollOutWithoutThePlugin(s space, healthy string) {
	example, unguarded := tools.Repo("examples/kustomize"), s.TempDir()
	must(s, os.CopyFS(unguarded, os.DirFS(example)))
	patch, err := os.ReadFile(filepath.Join(example, "patch.yaml"))
	must(s, err)
	must(s, os.WriteFile(filepath.Join(unguarded, "patch.yaml"), bytes.Replace(patch, []byte(cases.GuardPath), []byte("/elsewhere"), 1), 0o600))
	must(s, contains(s.applyKustomization(unguarded), "Warning", noGuard))
	s.awaitFailedCreate("ReplicaSet")

	s.applyKustomization(example)
	s.kubectl("rollout", "restart", "deployment/shop")
	guarded := s.podOfShop(healthy)
	s.await(guarded, "app", blockedByGuard)

	// The chart's Secret must exist, though the file replaces its value.
	s.kubectl("delete", "secret/shop-db", "pod/"+guarded, "--wait=false")
	s.await(s.podOfShop(healthy, guarded), "app", func(status core.ContainerStatus) bool {
		return status.State.Waiting != nil && status.State.Waiting.Reason == "CreateContainerConfigError"
	})
	pod, err := s.CoreV1().Pods(s.name).Get(s.Context(), healthy, meta.GetOptions{})
	if must(s, err); pod.DeletionTimestamp != nil || !running(pod.Status.ContainerStatuses[0]) {
		s.Errorf("the healthy pod was replaced: %v", &pod.Status)
	}
}

// applyKustomization returns all that kubectl apply prints, with its warnings.
func (s space) applyKustomization(dir string) string {
	s.Helper()
	out, err := exec.Command("kubectl", "apply", "--namespace", s.name, "--kustomize", dir).CombinedOutput()
	if err != nil {
		s.Fatalf("%v: %s", err, out)
	}
	return string(out)
}

// awaitFailedCreate waits until a controller of the kind reports that its pod was refused for lack of the guard.
func (s space) awaitFailedCreate(kind string) {
	s.Helper()
	s.until(func() error {
		return contains(s.kubectl("get", "events", "--field-selector=reason=FailedCreate,involvedObject.kind="+kind), noGuard)
	})
}

// podOfShop waits for a pod of the example's Deployment, other than those given.
func (s space) podOfShop(known ...string) (name string) {
	s.Helper()
	s.until(func() error {
		pods, err := s.CoreV1().Pods(s.name).List(s.Context(), meta.ListOptions{LabelSelector: "app=shop"})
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
