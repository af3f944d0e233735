package cluster_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	core "k8s.io/api/core/v1"

	"github.com/nri-envfile/nri-envfile/test/internal/cases"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

const (
	restarterDeployment = "deployment/nri-envfile-restarter"
	// restartInterval, once doubled, is longer than a node takes to notice a change. So a loop is
	// slowed down by its third restart.
	restartInterval = 20 * time.Second
)

// A scenario deploys one workload under its name, whose spec must have been changed so often in the end.
type scenario struct {
	name     string
	rollOuts int
	run      func(s space, name string)
}

const uncounted = -1

// runScenarios counts the roll-outs when all have ended, so that the long scenarios give a needless
// restart in the short ones time to show.
func (s space) runScenarios(scenarios []scenario) {
	s.Helper()
	want := map[string]int{}
	var mu sync.Mutex
	s.TB.(*testing.T).Run("scenario", func(t *testing.T) {
		for _, c := range scenarios {
			space{t, s.Clientset, s.name}.parallel(c.name, func(s space) {
				c.run(s, c.name)
				mu.Lock()
				defer mu.Unlock()
				if c.rollOuts != uncounted {
					want[c.name] = c.rollOuts
				}
			})
		}
	})
	s.expectRollOuts(want)
}

func TestRotation(t *testing.T) {
	s := installRestarter(t, "logLevel=debug", allTypes, "restarter.minInterval="+restartInterval.String())
	s.runScenarios([]scenario{
		{"loop", 0, changeInEachNewPod},
		{"never-ready", 2, mendHaltedRollOut},
		{"crashing", 1, mendCrashingRollOut},
		{"three-replicas", 1, rotateDeployment(3)},
		{"one-replica", 1, rotateDeployment(1)},
		{"statefulset", 1, func(s space, name string) {
			w := s.withSecretVolume(name, 2)
			w.rotate(w.deploy("StatefulSet"), w.setSecret)
		}},
		{"daemonset", 1, rotateDaemonSet},
		{"rotation", 1, rotateExample},
		{"same-values", 0, rewriteSameValues},
		{"malformed", 0, breakFile(`put app.env 'PASSWORD="`+newPassword+`'`, "ParseError: config/app.env")},
		{"blank", 0, breakFile("put app.env ''", "FileEmpty: config/app.env")},
		{"denied", 0, breakFile(`put app.env 'PASSWORD=`+newPassword+`\nNVIDIA_VISIBLE_DEVICES=all'`, "Denied: config/app.env:2")},
		{"compose", 0, referToUnsetNames},
		{"stuck-release", 3, changeDuringStuckRelease},
		{"paused", 3, changeWhilePaused},
		{"put-back", 2, putBadSecretBack},
		{"operator", 2, undoLikeAnOperator},
		{"fast-secret", uncounted, rotateFasterThanARollOut},
		{"missing", 0, breakFile("rm app.env", "FileNotFound: config/app.env")},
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
		s.until(func() (err error) {
			if pods, err = w.pods(); len(pods) != 2 {
				return errors.Join(err, fmt.Errorf("%d pods", len(pods)))
			}
			for _, pod := range pods {
				log, logErr := s.CoreV1().Pods(s.name).GetLogs(pod.Name, &core.PodLogOptions{Container: "app"}).DoRaw(s.Context())
				err = errors.Join(err, logErr, contains(string(log), text))
			}
			return err
		})
		return pods
	}
	s.kubectl("apply", "--filename", tools.Repo("examples/rotation.yaml"))
	old := allPrint("DB_PASSWORD=first\n")
	s.kubectl("patch", "secret", "rotation", "--patch", `{"stringData": {"password": "second"}}`)
	s.awaitFile(old, "second")
	allPrint("DB_PASSWORD=second\n")
}

// The container "control" reads the key that the app does not select, and asks only for a warning.
// Its event shows that the plugin has read the new files.
func rewriteSameValues(s space, name string) {
	w := s.withEmptyDir(name)
	spec := &w.template.Spec
	spec.InitContainers = append(spec.InitContainers, cases.Writer("more", map[string]string{"db.env": "USER=otter\nOTHER=1"}))
	spec.Containers = append(spec.Containers, cases.Shell("control", "trap exit TERM; sleep inf & wait"))
	w.template.Annotations["envfile.nri/app"] += "\nenv: [{name: USER, valueFrom: {fileKeyRef: {volumeName: config, path: db.env, key: USER}}}]"
	w.template.Annotations["envfile.nri/control"] = "envFrom: [config/db.env]\nonChange: warn"
	pod := w.deploy("Deployment")[0]
	s.inVolume(pod, `put app.env '# rewritten\nexport PASSWORD="`+oldPassword+`"'; put db.env 'OTHER=`+newPassword+`\nUSER=otter'`)
	s.awaitReason("EnvOutdated", pod)
	events := s.ownEvents(pod.Name)
	must(s, contains(events, "Warning EnvOutdated Container control "))
	if strings.Count(events, "Warning ") != 1 {
		s.Errorf("the app's variables are the same, and the events are:\n%s", events)
	}
}

func breakFile(script, refusal string) func(space, string) {
	return func(s space, name string) {
		w := s.withEmptyDir(name)
		pod := w.deploy("Deployment")[0]
		s.inVolume(pod, script)
		event := s.awaitReason("EnvUnreadable", pod)
		must(s, contains(event.Type+" "+event.Message, "Warning Container app ", refusal))
		s.until(func() error {
			metrics, err := s.pluginMetrics(nodeOf(pod))
			if strings.Contains(metrics, "\nnri_envfile_unreadable_containers 0\n") {
				return errors.New("the gauge counts no unreadable container")
			}
			return errors.Join(err, contains(metrics, "\nnri_envfile_unreadable_containers "))
		})
		w.expectUndisturbed(pod)
	}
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
	w.until(func() (err error) {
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
func mendHaltedRollOut(s space, name string) {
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

// The kubelet's next try reads the mended file, so the first roll-out goes on.
func mendCrashingRollOut(s space, name string) {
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
	defer s.kubectl("delete", "deployment", w.name)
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
	must(s, contains(warning.Type+" "+warning.Message, "Warning ", "one native sidecar"))
	s.until(func() error {
		restarts := w.awaitEvents("EnvRestarted", 2)
		next := slices.IndexFunc(restarts, func(restart core.Event) bool { return byFirstTime(restart, warning) > 0 })
		if next < 0 {
			return errors.New("the delayed restart has not come")
		}
		// Events are sent after the restart and give whole seconds, so leave room beneath twice the interval.
		if pause := restarts[next].FirstTimestamp.Sub(restarts[next-1].FirstTimestamp.Time); pause < restartInterval*3/2 {
			s.Errorf("after the Warning, the pause between restarts was %v", pause)
		}
		return nil
	})
}
