package cluster_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nri-envfile/nri-envfile/test/internal/cases"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

const allTypes = "volumeTypes={emptyDir,secret,configMap,projected,downwardAPI}"

// helmInstall is the README's command, which also upgrades.
func helmInstall(t testing.TB, settings ...string) {
	t.Helper()
	args := []string{"upgrade", "--install", "nri-envfile", tools.Repo("deploy/chart"), "--namespace=kube-system", "--reset-values"}
	for _, setting := range settings {
		args = append(args, "--set", setting)
	}
	run(t, "helm", args...)
}

// install returns once the plugin runs with the settings, and the guard policy is in force.
func install(t testing.TB, settings ...string) space {
	t.Helper()
	helmInstall(t, settings...)
	run(t, "kubectl", "rollout", "status", "daemonset/nri-envfile", "--namespace=kube-system", "--timeout=2m")
	s := newSpace(t)
	s.until(func() error {
		if pods := s.plugins("kube-system"); len(pods) != 1 {
			return fmt.Errorf("%d plugin pods", len(pods))
		}
		return nil
	})
	s.awaitGuardPolicy(!slices.Contains(settings, "mutatingPolicy.enabled=false"))
	return s
}

// awaitGuardPolicy waits for the API server, which takes a moment to load or drop a policy.
func (s space) awaitGuardPolicy(inForce bool) {
	s.Helper()
	s.until(func() error {
		pod, _, err := s.admit(cases.Basic("probe").Pod())
		if err == nil && (guards(pod.Spec.Containers[0]) == 1) != inForce {
			err = fmt.Errorf("want the guard policy in force: %t", inForce)
		}
		return err
	})
}

func (s space) plugins(namespace string) []core.Pod {
	s.Helper()
	pods, err := s.CoreV1().Pods(namespace).List(s.Context(), meta.ListOptions{LabelSelector: "app.kubernetes.io/name=nri-envfile"})
	must(s, err)
	return pods.Items
}

// plugin returns the one plugin pod, in a space for its namespace.
func (s space) plugin() (space, string) {
	return space{s.TB, s.Clientset, "kube-system"}, s.plugins("kube-system")[0].Name
}

func (s space) awaitNoPlugin(namespace string) {
	s.Helper()
	s.until(func() error {
		if len(s.plugins(namespace)) > 0 {
			return errors.New("a plugin pod remains")
		}
		return nil
	})
	s.awaitGuardPolicy(false)
}

func uninstall(s space) {
	s.Helper()
	run(s, "helm", "uninstall", "nri-envfile", "--namespace=kube-system", "--ignore-not-found")
	s.awaitNoPlugin("kube-system")
}

// Nothing guards these pods, so one that the plugin missed would run without its variable.
func TestUpgradeUnderLoad(t *testing.T) {
	const writers, most = 4, 25
	s := install(t, "mutatingPolicy.enabled=false")
	_, old := s.plugin()
	upgraded := make(chan struct{})
	var load sync.WaitGroup
	for writer := range writers {
		load.Go(func() {
			t.Run(fmt.Sprint("writer-", writer), func(t *testing.T) {
				s := space{t, s.Clientset, s.name}
				for i := range most {
					c := cases.Basic(fmt.Sprintf("load-%d-%d", writer, i))
					s.create(busy(c))
					s.expect(c.Name, "app", c)
					for n := range 3 {
						s.expect(c.Name, fmt.Sprint("step-", n), c)
					}
					select {
					case <-upgraded:
						return
					default:
					}
				}
				t.Error("the load ended before the upgrade did")
			})
		})
	}
	func() {
		defer load.Wait()
		defer close(upgraded)
		install(t, "mutatingPolicy.enabled=false", "podAnnotations.restarted=yes")
	}()

	system, name := s.plugin()
	metrics, err := s.CoreV1().Pods(system.name).ProxyGet("http", name, "9797", "/metrics", nil).DoRaw(t.Context())
	must(t, errors.Join(err, contains(string(metrics), "nri_envfile_missed_containers 0\n")))
	if name == old || strings.Contains(string(metrics), `result="success"} 0`) {
		t.Errorf("the new plugin, %s after %s, served nothing", name, old)
	}
}

// busy adds annotated init containers, so that a pod keeps asking for the plugin for some seconds.
func busy(c cases.Case) *core.Pod {
	pod := c.Pod()
	for n := range 3 {
		step := cases.Probe(fmt.Sprint("step-", n), "report")
		pod.Annotations["envfile.nri/"+step.Name] = c.Annotation
		pod.Spec.InitContainers = append(pod.Spec.InitContainers, step)
	}
	return pod
}

func TestWrongKubeletDir(t *testing.T) {
	s := install(t)
	system, good := s.plugin()
	helmInstall(t, "kubeletDir=/var/lib/elsewhere")
	var bad string
	s.until(func() error {
		for _, pod := range s.plugins(system.name) {
			if bad = pod.Name; bad != good {
				return nil
			}
		}
		return errors.New("no new plugin pod")
	})
	system.output(bad, "plugin", func(log string) error {
		return contains(log, `"not ready"`, "/var/lib/elsewhere/pods: the pods of this node are not there", "kubeletDir) to /var/lib/kubelet,")
	})
	c := cases.Basic("meanwhile") // The old plugin stays, and goes first.
	s.create(c.Pod())
	s.expect(c.Name, "app", c)
	system.until(func() error {
		return contains(system.kubectl("get", "events", "--field-selector=involvedObject.name="+bad), "Readiness probe failed: HTTP probe failed with statuscode: 503")
	})
	system.await(bad, "plugin", func(status core.ContainerStatus) bool { return !status.Ready })
}

func TestUninstall(t *testing.T) {
	s := install(t)
	pod := cases.Basic("survivor").Pod()
	pod.Spec.Containers[0] = cases.Shell("app", `test -n "$A"; until test -e /config/stop; do sleep 0.2; done`)
	s.create(pod)
	s.await(pod.Name, "app", started)

	uninstall(s)
	left := run(t, "kubectl", "get", "--output=name", "validatingadmissionpolicies,validatingadmissionpolicybindings,mutatingadmissionpolicies,mutatingadmissionpolicybindings")
	if strings.Contains(left, "nri-envfile") {
		t.Errorf("left behind: %s", left)
	}
	s.kubectl("exec", pod.Name, "--container=app", "--", "touch", "/config/stop") // It still runs, but cannot restart.
	s.await(pod.Name, "app", func(status core.ContainerStatus) bool {
		return slices.ContainsFunc([]*core.ContainerStateTerminated{status.State.Terminated, status.LastTerminationState.Terminated},
			func(state *core.ContainerStateTerminated) bool {
				return state != nil && state.Reason == "StartError" && strings.Contains(state.Message, cases.GuardError)
			})
	})
}

func TestPlainManifest(t *testing.T) {
	s := newSpace(t)
	uninstall(s)
	version := "v1beta1"
	if _, err := s.AdmissionregistrationV1().MutatingAdmissionPolicies().List(t.Context(), meta.ListOptions{}); err == nil {
		version = "v1"
	}
	sources := []string{"--kustomize=" + tools.Repo("deploy/manifest"), "--filename=" + tools.Repo("deploy/manifest/guard-"+version+".yaml")}
	for _, source := range sources {
		run(t, "kubectl", "apply", source)
	}
	s.awaitGuardPolicy(true)
	run(t, "kubectl", "rollout", "status", "daemonset/nri-envfile", "--namespace=nri-envfile", "--timeout=2m")
	c := cases.Basic("plain")
	s.create(c.Pod())
	s.expect(c.Name, "app", c)
	for _, source := range sources {
		run(t, "kubectl", "delete", "--wait=false", source)
	}
	s.awaitNoPlugin("nri-envfile")
}
