package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nri-envfile/nri-envfile/test/internal/cases"
	"github.com/nri-envfile/nri-envfile/test/internal/images"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
	"github.com/nri-envfile/nri-envfile/test/internal/turns"
)

// stubborn returns a pod for the last node, whose container "slow" ignores SIGTERM.
func stubborn(name string, grace int64) *core.Pod {
	pod := cases.Case{Name: name}.Pod()
	pod.Spec.InitContainers, pod.Spec.TerminationGracePeriodSeconds = nil, &grace
	pod.Spec.Containers[0] = cases.Shell("slow", `trap 'echo ignored' TERM; echo ready; while :; do sleep 3600 & wait || :; done`)
	return pinTo(lastNode(), pod)
}

// endingIn returns a pod like a stubborn one, which ends some seconds after SIGTERM.
func endingIn(name string, seconds int, grace int64) *core.Pod {
	pod := stubborn(name, grace)
	pod.Spec.Containers[0].Command[2] = fmt.Sprintf("trap 'sleep %d; exit' TERM; echo ready; sleep inf & wait", seconds)
	return pod
}

// churn deletes a pod every 5 s until stop is called. Each pod has a grace period of 60 s, and exits after 8 s.
func (s space) churn() (stop func()) {
	const running = 3
	name := func(i int) string { return fmt.Sprint("churn-", i) }
	for i := range running {
		s.Create(endingIn(name(i), 8, 60))
		s.prints(name(i), "slow", "ready")
	}
	ctx, cancel := context.WithCancel(s.Context())
	var churning sync.WaitGroup
	churning.Go(func() {
		for i, tick := 0, time.Tick(5*time.Second); ctx.Err() == nil; i++ {
			pods := s.CoreV1().Pods(s.Namespace)
			_, err := pods.Create(s.Context(), endingIn(name(i+running), 8, 60), meta.CreateOptions{})
			if err := errors.Join(err, pods.Delete(s.Context(), name(i), meta.DeleteOptions{})); err != nil {
				s.Error(err)
			}
			<-tick
		}
	})
	return func() { cancel(); churning.Wait() }
}

// asSidecar makes "slow" a sidecar of an app, which exits once the sidecar is set to ignore SIGTERM.
func asSidecar(pod *core.Pod) *core.Pod {
	slow := pod.Spec.Containers[0]
	slow.RestartPolicy, slow.Command[2] = new(core.ContainerRestartPolicyAlways), strings.Replace(slow.Command[2], "echo ready", ">/config/ready", 1)
	pod.Spec.RestartPolicy, pod.Spec.InitContainers = core.RestartPolicyNever, []core.Container{slow}
	pod.Spec.Containers[0] = cases.Shell("app", "until [ -e /config/ready ]; do sleep 1; done")
	return pod
}

// inSleepHook and inExecHook return stubborn pods with an hour of grace, and a long preStop hook.
func inSleepHook() *core.Pod {
	pod := stubborn("sleep-hook", 3600)
	pod.Spec.Containers[0].Lifecycle = &core.Lifecycle{PreStop: &core.LifecycleHandler{Sleep: &core.SleepAction{Seconds: 3000}}}
	return pod
}

func inExecHook() *core.Pod {
	pod := stubborn("exec-hook", 3600)
	pod.Spec.Containers[0].Lifecycle = &core.Lifecycle{PreStop: &core.LifecycleHandler{Exec: &core.ExecAction{Command: []string{"sleep", "3000"}}}}
	return pod
}

// stopSlowly deletes a stubborn pod, and returns once its hook or its stop has begun. Call kill to end the pod.
func (s space) stopSlowly(pod *core.Pod) (kill func()) {
	s.Helper()
	s.Create(pod)
	s.prints(pod.Name, "slow", "ready")
	must(s, s.CoreV1().Pods(s.Namespace).Delete(s.Context(), pod.Name, meta.DeleteOptions{}))
	if pod.Spec.Containers[0].Lifecycle == nil {
		return s.awaitStop(pod.Name)
	}
	s.Until(func() error {
		return tools.Contains(s.Kubectl("get", "events", "--field-selector=involvedObject.name="+pod.Name), "Killing")
	})
	return s.killer(pod.Name)
}

// awaitStop returns once the runtime has begun to stop a stubborn pod. Call kill to end the pod.
func (s space) awaitStop(pod string) (kill func()) {
	s.Helper()
	s.prints(pod, "slow", "ignored")
	return s.killer(pod)
}

// killer also removes the Pod, for which the kubelet would first finish a sleep hook.
func (s space) killer(pod string) func() {
	return sync.OnceFunc(func() {
		s.signal(lastNode(), pod, "slow", "KILL")
		s.Kubectl("delete", "pod", pod, "--force", "--grace-period=0", "--ignore-not-found", "--wait=false")
	})
}

// awaitNewPlugin starts a roll-out, and returns the last node's new pod once it has logged the text.
func (s space) awaitNewPlugin(rollOut func(), logged string) (fresh string) {
	s.Helper()
	system, old := s.pluginOn(lastNode())
	rollOut()
	s.Until(func() error {
		for _, pod := range s.plugins(system.Namespace) {
			if fresh = pod.Name; fresh != old && pod.Spec.NodeName == lastNode().Name() {
				return nil
			}
		}
		return errors.New("no new plugin pod")
	})
	system.prints(fresh, "plugin", logged)
	return fresh
}

func (s space) restartPlugins() { s.system().Kubectl("rollout", "restart", "daemonset/nri-envfile") }

// crashPlugin kills the last node's plugin, and returns its pod once it runs again.
func (s space) crashPlugin() string {
	s.Helper()
	system, name := s.pluginOn(lastNode())
	before := system.await(name, "plugin", running)
	s.signalPlugin(lastNode(), "KILL")
	system.await(name, "plugin", func(status core.ContainerStatus) bool {
		return running(status) && status.ContainerID != before.ContainerID
	})
	return name
}

// awaitPage waits until a page of a plugin's pod has the text.
func (s space) awaitPage(plugin, path, text string) {
	s.Helper()
	s.Until(func() error {
		page, _ := s.CoreV1().Pods("kube-system").ProxyGet("http", plugin, "9797", path, nil).DoRaw(s.Context()) // A 503 has a text too.
		return tools.Contains(string(page), text)
	})
}

// expectServed starts a pod on the last node, which must be neither stalled nor without a plugin.
func (s space) expectServed(name string) {
	s.Helper()
	c := cases.Basic(name)
	s.Create(pinTo(lastNode(), c.Pod()))
	s.expect(c.Name, "app", c)
}

// A plugin that registered during any of these stops would keep every new container waiting for the rest of the
// stopping pod's grace period. The plugin names the pod with the longest wait, so ending that pod shows the next
// one.
func TestUpgradeDoesNotFreezeTheNode(t *testing.T) {
	s := install(t, surge)
	failedInit := asSidecar(stubborn("failed-init", 1000))
	failedInit.Spec.InitContainers = append(failedInit.Spec.InitContainers, cases.Shell("init", failedInit.Spec.Containers[0].Command[2]+"; exit 1"))
	s.Create(failedInit)
	s.Create(stubborn("deadline", 1500))
	s.Create(asSidecar(stubborn("finished", 2000)))
	defer s.stopSlowly(inSleepHook())() // This pod has the longest grace period, but the plugin must not wait for it.
	s.prints("deadline", "slow", "ready")
	s.Kubectl("patch", "pod", "deadline", "--patch", `{"spec": {"activeDeadlineSeconds": 1}}`)
	kill := map[string]func(){"deleted": s.stopSlowly(stubborn("deleted", 2500))}
	defer kill["deleted"]()
	for _, pod := range []string{"finished", "deadline", "failed-init"} {
		kill[pod] = s.awaitStop(pod)
		defer kill[pod]()
	}

	fresh := s.awaitNewPlugin(s.restartPlugins, `"msg":"waiting to register","stopping":"`+s.Namespace+`/deleted"`)
	s.awaitPage(fresh, "/metrics", "nri_envfile_registration_waiting 1\n")
	s.awaitPage(fresh, "/healthz", "ok")
	s.expectServed("meanwhile")
	for _, pod := range []string{"deleted", "finished", "deadline", "failed-init"} {
		s.awaitPage(fresh, "/readyz", "while pod "+s.Namespace+"/"+pod+" is terminating")
		kill[pod]()
	}
	s.awaitPlugins("kube-system")
}

// No older plugin serves here, so annotated pods cannot start while the plugin waits to register.
func TestNoNeedlessWaitToRegister(t *testing.T) {
	s, n := install(t), lastNode()

	t.Log("a crash beside a sleep hook")
	defer s.stopSlowly(inSleepHook())()
	plugin := s.crashPlugin()
	s.awaitPage(plugin, "/metrics", "\nnri_envfile_connected 1\n")

	t.Log("a crash beside a hook of unknown length, and the fix that the plugin suggests")
	defer s.stopSlowly(inExecHook())()
	s.crashPlugin()
	s.awaitPage(plugin, "/readyz", "while pod "+s.Namespace+"/exec-hook is terminating")
	s.awaitPage(plugin, "/readyz", "touch -c /var/run/nri/nri.sock")
	system := s.system()
	created := system.Kubectl("debug", "node/"+n.Name(), "--profile=general", "--image="+images.Busybox, "--", "touch", "-c", "/host/run/nri/nri.sock")
	_, debugger, _ := strings.Cut(created, "debugging pod ")
	defer system.Kubectl("delete", "pod", strings.Fields(debugger)[0], "--wait=false")
	s.awaitPage(plugin, "/metrics", "\nnri_envfile_connected 1\n")

	t.Log("a restart of the runtime beside both hooks and a stop")
	defer s.stopSlowly(stubborn("deleted", 3600))()
	must(t, n.WithoutRuntime(func() {}))
	s.awaitPage(plugin, "/metrics", "\nnri_envfile_connections_total 2\n")
	s.expectServed("afterwards")
}

// BenchmarkReturnUnderChurn reports how long a killed plugin takes to come back while pods are deleted all the
// time. At any moment, some pod then has most of its grace period left.
func BenchmarkReturnUnderChurn(b *testing.B) {
	s := install(b)
	defer s.churn()()
	began := time.Now()
	s.awaitPage(s.crashPlugin(), "/metrics", "\nnri_envfile_connected 1\n")
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(time.Since(began).Seconds(), "s-away")
}

// BenchmarkStartBesideAStop times pods that start one after another, while the plugin registers and another pod
// uses up its grace period. It reports the longest start relative to the usual time. The timed pods have no
// annotation, except in the cases where the plugin's absence is what would delay them.
func BenchmarkStartBesideAStop(b *testing.B) {
	const started = `"msg":"starting"`
	install(b)
	for _, c := range []struct {
		name      string
		annotated bool
		lasts     time.Duration // from the end of prepare until the plugin has registered and the stop has ended
		prepare   func(s space) (cleanUp func())
	}{
		{"upgrade-in-a-deletion", false, 85 * time.Second, func(s space) func() {
			s.stopSlowly(stubborn("deleted", 75))
			s.awaitNewPlugin(s.restartPlugins, started)
			return func() {}
		}},
		{"upgrade-beside-a-sidecar", false, 55 * time.Second, func(s space) func() {
			s.awaitStop(s.Create(asSidecar(stubborn("finished", 45))).Name)
			s.awaitNewPlugin(s.restartPlugins, started)
			return func() {}
		}},
		{"runtime-restart-in-a-deletion", false, 80 * time.Second, func(s space) func() {
			s.restartRuntimeInADeletion()
			return func() {}
		}},
		{"upgrade-in-a-repeated-stop", false, 80 * time.Second, func(s space) func() {
			s.restartRuntimeInADeletion()
			s.awaitNewPlugin(s.restartPlugins, started)
			return func() {}
		}},
		{"runtime-restart-in-a-hook", true, 20 * time.Second, func(s space) func() {
			kill := s.stopSlowly(inExecHook())
			must(s, lastNode().WithoutRuntime(func() {}))
			return kill
		}},
	} {
		b.Run(c.name, func(b *testing.B) {
			s, pods := newSpace(b), 0
			start := func() time.Duration {
				pods++
				pod := cases.Basic(fmt.Sprint("timed-", pods)).Pod()
				pod.Spec.RestartPolicy, pod.Spec.Containers[0].Args = core.RestartPolicyNever, []string{"report"}
				if !c.annotated {
					pod.Annotations, pod.Spec.InitContainers = nil, nil
				}
				began := time.Now()
				s.Create(pinTo(lastNode(), pod))
				return s.printedAt(pod.Name, "app", "FROM_IMAGE").Sub(began)
			}
			usual := turns.Take(7, start)[0]
			defer c.prepare(s)()
			var during turns.Samples
			for began := time.Now(); time.Since(began) < c.lasts; {
				during = append(during, start())
			}
			s.awaitPlugins("kube-system")
			b.Logf("as usual %v; then %v, at most %v, and the first %v", usual, during, during.Quantile(1), during[0])
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(during.Quantile(1))/float64(usual.Median()), "x-longest")
		})
	}
}

// restartRuntimeInADeletion restarts containerd 33 s into a grace period of 60 s. It returns once the kubelet has
// repeated the stop.
func (s space) restartRuntimeInADeletion() {
	s.Helper()
	s.stopSlowly(stubborn("deleted", 60))
	time.Sleep(33 * time.Second)
	must(s, lastNode().WithoutRuntime(func() {}))
	s.Until(func() error {
		if s.Kubectl("get", "events", "--field-selector=involvedObject.name=deleted,reason=Killing", "--output=jsonpath={.items[*].count}") == "1" {
			return errors.New("the kubelet has not repeated the stop")
		}
		return nil
	})
}
