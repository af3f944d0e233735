package cluster_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	apps "k8s.io/api/apps/v1"
	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nri-envfile/nri-envfile/test/internal/cases"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

const restarterDeployment = "deployment/nri-envfile-restarter"

// A scenario deploys one workload under its name. In the end, the workload's spec must have been changed rollOuts times.
type scenario struct {
	name     string
	rollOuts int
	run      func(s space, name string)
}

// runScenarios counts the roll-outs only when all scenarios have ended. A needless restart in a short scenario
// then has time to show while the long ones run.
func (s space) runScenarios(scenarios []scenario) {
	s.Helper()
	want := map[string]int{}
	var mu sync.Mutex
	s.TB.(*testing.T).Run("scenario", func(t *testing.T) {
		for _, c := range scenarios {
			s.in(t).parallel(c.name, func(s space) {
				c.run(s, c.name)
				mu.Lock()
				defer mu.Unlock()
				want[c.name] = c.rollOuts
			})
		}
	})
	s.expectRollOuts(want)
}

// What counts as a change, and when the restarter acts, is tested on a fake clock in packages watch and
// restarter. These scenarios are those in which the kubelet or a real controller has a part.
func testRotation(s space) {
	s.runScenarios([]scenario{
		{"loop", 0, changeInEachNewPod},
		{"never-ready", 2, fixHaltedRollOut},
		{"crashing", 1, fixCrashingRollOut},
		{"three-replicas", 1, rotateDeployment(3)},
		{"one-replica", 1, rotateDeployment(1)},
		{"statefulset", 1, func(s space, name string) {
			w := s.withSecretVolume(name, 2)
			w.rotate(w.deploy("StatefulSet"), w.setSecret)
		}},
		{"daemonset", 1, rotateDaemonSet},
		{"rotation", 1, rotateExample},
		{"malformed", 0, breakFile},
		{"stuck-release", 3, changeDuringStuckRelease},
		{"put-back", 2, putBadSecretBack},
		{"operator", 2, undoLikeAnOperator},
		{"overridden", 1, changeOverriddenValue},
		{"applied", 2, applyAfterRestart},
	})
	s.expectNoValueShown()
}

func rotateDeployment(replicas int) func(space, string) {
	return func(s space, name string) {
		w := s.withSecretVolume(name, replicas)
		old := w.deploy("Deployment")
		defer w.keepCalling()()
		w.rotate(old, w.setSecret)
	}
}

func rotateDaemonSet(s space, name string) {
	w := s.withSecretVolume(name, len(theNodes))
	w.rotate(w.deploy("DaemonSet"), w.setSecret)
}

// rotateExample follows the first lines of examples/rotation.yaml.
func rotateExample(s space, name string) {
	w := workload{space: s, name: name}
	allPrint := func(text string) (pods []core.Pod) {
		s.Until(func() (err error) {
			if pods, err = w.pods(); len(pods) != 2 {
				return errors.Join(err, fmt.Errorf("%d pods", len(pods)))
			}
			for _, pod := range pods {
				log, logErr := s.CoreV1().Pods(s.Namespace).GetLogs(pod.Name, &core.PodLogOptions{Container: "app"}).DoRaw(s.Context())
				err = errors.Join(err, logErr, tools.Contains(string(log), text))
			}
			return err
		})
		return pods
	}
	s.Kubectl("apply", "--filename", tools.Repo("examples/rotation.yaml"))
	old := allPrint("DB_PASSWORD=first\n")
	s.Kubectl("patch", "secret", "rotation", "--patch", `{"stringData": {"password": "second"}}`)
	s.awaitFile(old, "second")
	allPrint("DB_PASSWORD=second\n")
}

// The container "watcher" has the same file and no env, so its event shows that the plugin has seen the change.
func changeOverriddenValue(s space, name string) {
	w := s.withEmptyDir(name)
	w.setSecret(oldPassword + "\nLEVEL=1")
	w.template.Annotations["envfile.nri/watcher"] = "envFrom: [config/app.env]\nonChange: warn"
	w.template.Spec.Containers[0].Env = []core.EnvVar{{Name: "LEVEL", Value: "own"}}
	w.template.Spec.Containers = append(w.template.Spec.Containers, cases.Probe("watcher", "wait"))
	pod := w.deploy("Deployment")[0]
	s.inVolume(pod, `put app.env 'PASSWORD=`+oldPassword+`\nLEVEL=2'`)
	s.awaitReason("EnvOutdated", pod)
	s.inVolume(pod, `put app.env 'PASSWORD=`+oldPassword+`\nLEVEL=1'`)
	s.awaitReason("EnvCurrent", pod)
	if told := s.Kubectl("get", "events", "--field-selector=reason=EnvOutdated,involvedObject.name="+pod.Name); strings.Contains(told, "Container app") {
		s.Fatal(told)
	}
	w.setSecret(newPassword)
	s.inVolume(pod, "put app.env PASSWORD="+newPassword)
	w.awaitServing(newPassword)
}

// The owner applies its manifest again after the restart, and then releases a change. Each leaves restartedAt alone.
func applyAfterRestart(s space, name string) {
	w := s.withSecretVolume(name, 1)
	apply := func() {
		manifest, err := json.Marshal(apps.Deployment{
			TypeMeta: meta.TypeMeta{APIVersion: "apps/v1", Kind: "Deployment"}, ObjectMeta: meta.ObjectMeta{Name: name},
			Spec: apps.DeploymentSpec{Selector: &meta.LabelSelector{MatchLabels: w.template.Labels}, Template: w.template},
		})
		must(s, err)
		_, err = tools.Pipe(string(manifest), "kubectl", "apply", "--server-side", "--force-conflicts", "--field-manager=owner", "--namespace", s.Namespace, "--filename=-")
		must(s, err)
	}
	apply()
	w.rotate(w.awaitServing(oldPassword), w.setSecret)
	apply()
	s.expectRollOuts(map[string]int{name: 1})
	w.template.Annotations["release"] = "2"
	apply()
	s.Kubectl("rollout", "status", "deployment/"+name, "--timeout=8m")
	must(s, tools.Contains(s.Kubectl("get", "deployment/"+name, "--output=jsonpath={.spec.template.metadata.annotations}"), "restartedAt"))
}

func breakFile(s space, name string) {
	w := s.withEmptyDir(name)
	pod := w.deploy("Deployment")[0]
	s.inVolume(pod, `put app.env 'PASSWORD="`+newPassword+`'`)
	event := s.awaitReason("EnvUnreadable", pod)
	must(s, tools.Contains(event.Type+" "+event.Message, "Warning Container app ", "ParseError: config/app.env"))
	s.Until(func() error {
		metrics, err := s.pluginMetrics(nodeOf(pod))
		return errors.Join(err, tools.Contains(metrics, "\nnri_envfile_unreadable_containers 1\n"))
	})
	w.expectUndisturbed(pod)
}

// expectUndisturbed checks that the workload still has the pods, with the containers that they had.
func (w *workload) expectUndisturbed(old ...core.Pod) {
	w.Helper()
	pods, err := w.pods()
	must(w, err)
	for _, was := range old {
		if !slices.ContainsFunc(pods, func(pod core.Pod) bool {
			return pod.UID == was.UID && pod.Status.ContainerStatuses[0].ContainerID == was.Status.ContainerStatuses[0].ContainerID
		}) {
			w.Errorf("%s was replaced or restarted", was.Name)
		}
		if got, err := w.call(was); got != oldPassword {
			w.Errorf("%s serves %q: %v", was.Name, got, err)
		}
	}
}

// haltRollOut stores a password that the app cannot use, and returns the roll-out's first pod once its app
// has passed the check.
func (w *workload) haltRollOut(old []core.Pod, password string, check func(core.ContainerStatus) bool) core.Pod {
	w.Helper()
	w.setSecret(password)
	w.awaitFile(old, password)
	var fresh []core.Pod
	w.Until(func() (err error) {
		fresh, err = w.pods()
		fresh = slices.DeleteFunc(fresh, func(pod core.Pod) bool {
			return pod.Spec.NodeName == "" || slices.ContainsFunc(old, func(was core.Pod) bool { return was.UID == pod.UID })
		})
		if len(fresh) != 1 {
			return errors.Join(err, fmt.Errorf("%d new pods", len(fresh)))
		}
		return nil
	})
	w.await(fresh[0].Name, "app", check)
	return fresh[0]
}

// The new pod's own EnvOutdated starts the second roll-out.
func fixHaltedRollOut(s space, name string) {
	w := s.withSecretVolume(name, 2)
	old := w.deploy("Deployment")
	defer w.keepCalling()()
	stuck := w.haltRollOut(old, rejectedPassword, running)
	s.awaitReason("Unhealthy", stuck)
	w.setSecret(newPassword)
	s.awaitFile([]core.Pod{stuck}, newPassword)
	w.expectUndisturbed(old...)
	w.awaitServing(newPassword)
}

// The kubelet's next try reads the fixed file, so the first roll-out continues.
func fixCrashingRollOut(s space, name string) {
	w := s.withSecretVolume(name, 1)
	old := w.deploy("Deployment")
	defer w.keepCalling()()
	stuck := w.haltRollOut(old, fatalPassword, func(status core.ContainerStatus) bool { return status.RestartCount > 0 })
	w.expectUndisturbed(old...)
	w.setSecret(newPassword)
	s.awaitFile([]core.Pod{stuck}, newPassword)
	w.awaitServing(newPassword)
}

// withLateSidecar returns a workload whose sidecar replaces what the init container wrote, as Vault's
// injector does with dynamic secrets. The kubelet starts the app before the sidecar.
func (s space) withLateSidecar(name string) *workload {
	w := s.withEmptyDir(name)
	w.template.Spec.Containers = append(w.template.Spec.Containers, cases.Shell("sidecar",
		`sleep 2; echo "PASSWORD=$HOSTNAME" >/config/new; mv /config/new /config/app.env; trap exit TERM; sleep inf & wait`))
	return w
}

// The workload that has the scenario's name follows the Warning's advice.
func changeInEachNewPod(s space, name string) {
	w, advised := s.withLateSidecar(name+"-restart"), s.withLateSidecar(name)
	w.submit("Deployment")
	defer s.Kubectl("delete", "deployment", w.name)
	spec := &advised.template.Spec
	sidecar := cases.Shell("sidecar", "sleep 2; cp /secret/app.env /config/new; mv /config/new /config/app.env; trap exit TERM; sleep inf & wait")
	sidecar.VolumeMounts = spec.InitContainers[0].VolumeMounts
	sidecar.RestartPolicy = new(core.ContainerRestartPolicyAlways)
	sidecar.StartupProbe = &core.Probe{ProbeHandler: core.ProbeHandler{Exec: &core.ExecAction{Command: []string{"test", "-f", "/config/app.env"}}}, PeriodSeconds: 1, TimeoutSeconds: 30, FailureThreshold: 100}
	spec.InitContainers, spec.Containers = []core.Container{sidecar}, spec.Containers[:1]
	advised.deploy("Deployment")

	w.awaitEvents("EnvRestarted", 2)
	warning := w.awaitEvents("EnvRestartLoop", 1)[0]
	s.Log(warning.Message)
	must(s, tools.Contains(warning.Type+" "+warning.Message, "Warning ", "one native sidecar"))
}
