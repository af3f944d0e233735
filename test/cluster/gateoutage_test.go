package cluster_test

import (
	"fmt"
	"os/exec"
	"runtime"
	"strings"
	"testing"
	"time"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nri-envfile/nri-envfile/test/internal/cases"
	"github.com/nri-envfile/nri-envfile/test/internal/cluster"
	"github.com/nri-envfile/nri-envfile/test/internal/node"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

// builtBinary is the program in the image.
func builtBinary() string { return tools.Built("dist/nri-envfile-linux-" + runtime.GOARCH) }

// The kubelet cannot register a driver without the API server.
func TestTheGateReturnsWithTheAPIServer(t *testing.T) {
	if cluster.IsKind() {
		t.Skip("without the API server the test reaches the plugin directly, which it cannot on kind")
	}
	for _, restarted := range []string{"plugin", "kubelet"} {
		t.Run(restarted, func(t *testing.T) {
			s, n := install(t), lastNode()
			s.Create(batchPod("older"))
			s.expect("older", "app", cases.Basic(""))
			system, name := s.pluginOn(n)
			pod, err := s.CoreV1().Pods(system.Namespace).Get(t.Context(), name, meta.GetOptions{})
			must(t, err)
			plugin := node.Endpoint(pod.Status.PodIP + ":9797")
			expectGate := func(registered float64, finding string) {
				t.Helper()
				must(t, plugin.AwaitMetric("nri_envfile_gate_registered", registered))
				s.Until(func() error {
					out, _ := exec.Command(builtBinary(), "doctor").CombinedOutput()
					return tools.Contains(strings.Join(strings.Fields(string(out)), " "), "ok plugin", finding)
				})
			}
			expectGate(1, "ok gate open")

			must(t, n.WithoutAPIServer(func() {
				if restarted == "kubelet" {
					must(t, n.RestartKubelet())
				} else {
					_, err := n.Exec("ctr", "--namespace=k8s.io", "tasks", "kill", "--signal=SIGKILL",
						strings.TrimPrefix(pod.Status.ContainerStatuses[0].ContainerID, "containerd://"))
					must(t, err)
				}
				// The plugin removes its socket, so that the kubelet's retry delay cannot grow during the outage.
				expectGate(0, "FAIL gate no gate answers")
			}))
			back := time.Now()
			expectGate(1, "ok gate open")
			t.Logf("the gate is back %v after the API server", time.Since(back).Round(time.Second))
			s.Kubectl("delete", "pod", "older", "--wait=false")
			newer := checkingPod("newer")
			newer.Spec.NodeName = n.Name() // The measured time then does not include the scheduler's start.
			s.Create(newer)
			s.await(newer.Name, "app", func(status core.ContainerStatus) bool {
				return status.State.Terminated != nil && status.State.Terminated.ExitCode == 0
			})
			s.awaitPodGone("older")
			t.Logf("pods have started and ended %v after it", time.Since(back).Round(time.Second))
		})
	}
}

// A restarted kubelet publishes a running pod's volumes again. Up to Kubernetes 1.35, if that fails with a final
// error, the kubelet loses the record that it needs to unpublish the volume.
func TestAPodCanEndAfterTheKubeletRestartsBesideAnUnreadyPlugin(t *testing.T) {
	s, n := install(t), lastNode()
	uid := s.Create(batchPod("running")).UID
	s.expect("running", "app", cases.Basic(""))
	const allAtOnce = "updateStrategy.rollingUpdate.maxUnavailable=100%" // Otherwise the roll-out halts at its first node.
	s.awaitNewPlugin(func() { helmInstall(t, "nriSocket=/var/run/nri/absent.sock", allAtOnce) }, "the kubelet registered the gate")
	must(t, n.RestartKubelet())
	s.Until(func() error {
		return tools.Contains(s.Kubectl("get", "events", "--field-selector=involvedObject.name=running"), "waiting for nri-envfile on this node")
	})
	s.Kubectl("delete", "pod", "running", "--wait=false")
	s.awaitPodGone("running")
	if _, err := n.Exec("sh", "-c", fmt.Sprintf("! ls /var/lib/kubelet/pods/%s/volumes/kubernetes.io~csi/*", uid)); err != nil {
		t.Errorf("the volume was left behind: %v", err)
	}

	// A pod that has never passed the gate can still be deleted once the driver is gone.
	s.submitJob(batchPod("waiting"))
	s.awaitAtGate("waiting", "waiting for nri-envfile on this node: ")
	waiting := s.podOfJob("waiting")
	installNowhere(t)
	must(t, s.BatchV1().Jobs(s.Namespace).Delete(t.Context(), "waiting", meta.DeleteOptions{PropagationPolicy: new(meta.DeletePropagationBackground)}))
	s.awaitPodGone(waiting)
}
