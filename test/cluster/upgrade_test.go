package cluster_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	core "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nri-envfile/nri-envfile/internal/version"
	"github.com/nri-envfile/nri-envfile/test/internal/cases"
	"github.com/nri-envfile/nri-envfile/test/internal/cluster"
)

func TestUpgradeWithASurgeUnderLoad(t *testing.T) {
	rollOutUnderLoad(install(t, surge), true, func() { helmInstall(t, surge, "podAnnotations.restarted=yes") })
}

// One Job has passed the gate when the upgrade begins, and another arrives after the gate has closed. Neither has a retry.
func TestUpgradeOnAFullNode(t *testing.T) {
	s, n := install(t), lastNode()
	expectEvicted := s.fill(n)
	finishJob := s.startJobPastTheGate("passed")

	system, old := s.pluginOn(n)
	helmInstall(t, "podAnnotations.restarted=yes")
	system.prints(old, "plugin", "serving until the pods that have passed the gate")
	s.submitJob(checkingPod("late"))
	s.awaitAtGate("late", "waiting for nri-envfile on this node")
	finishJob()
	s.awaitJobSuccess("passed")
	s.awaitJobSuccess("late")
	s.awaitPlugins("kube-system")
	expectEvicted(false)

	// With a surge the second plugin pod makes room for itself, which shows that the node was full.
	helmInstall(t, surge)
	s.awaitPlugins("kube-system")
	expectEvicted(true)
}

// startJobPastTheGate starts a Job without retries on the last node, and keeps it in an init container until finish is called.
func (s space) startJobPastTheGate(name string) (finish func()) {
	s.Helper()
	pod := checkingPod(name)
	pod.Spec.InitContainers = append(pod.Spec.InitContainers, cases.Shell("init", "trap 'exit 0' TERM; echo ready; sleep inf & wait"))
	s.submitJob(pod)
	s.prints(s.podOfJob(name), "init", "ready")
	return func() { s.signal(lastNode(), s.podOfJob(name), "init", "TERM") }
}

// fill runs a pod that requests all the CPU that a node has left.
func (s space) fill(n cluster.Node) (expectEvicted func(bool)) {
	s.Helper()
	filler := cases.Case{Name: "filler"}.Pod()
	filler.Spec.InitContainers = nil
	filler.Spec.Containers[0].Resources.Requests = core.ResourceList{core.ResourceCPU: s.freeCPU(n.Name())}
	s.Create(pinTo(n, filler))
	s.await(filler.Name, "app", running)
	return func(want bool) {
		s.Helper()
		if events := s.Kubectl("get", "events", "--field-selector=involvedObject.name=filler,reason=Killing"); (events != "") != want {
			s.Errorf("want the pod that fills the node evicted: %t; got %q", want, events)
		}
	}
}

// freeCPU returns how much of a node's CPU no pod has requested. It first waits until no pod with a CPU request is
// terminating.
func (s space) freeCPU(name string) (free resource.Quantity) {
	s.Helper()
	node, err := s.CoreV1().Nodes().Get(s.Context(), name, meta.GetOptions{})
	must(s, err)
	s.Until(func() error {
		pods, err := s.CoreV1().Pods("").List(s.Context(), meta.ListOptions{FieldSelector: "status.phase!=Succeeded,status.phase!=Failed,spec.nodeName=" + name})
		if err != nil {
			return err
		}
		free = node.Status.Allocatable.Cpu().DeepCopy()
		for _, pod := range pods.Items {
			for _, c := range pod.Spec.Containers {
				free.Sub(*c.Resources.Requests.Cpu())
				if pod.DeletionTimestamp != nil && !c.Resources.Requests.Cpu().IsZero() {
					return fmt.Errorf("%s is ending", pod.Name)
				}
			}
		}
		return nil
	})
	return free
}

// rollOutUnderLoad checks that change replaces every plugin, and that no container notices. current says whether
// the new plugins must be this checkout's.
func rollOutUnderLoad(s space, current bool, change func()) {
	s.Helper()
	before := s.plugins("kube-system")
	underLoad(s, func() {
		change()
		s.awaitPlugins("kube-system")
	})
	for _, pod := range s.plugins("kube-system") {
		image := pod.Spec.Containers[0].Image
		if strings.HasSuffix(image, ":"+version.Version) != current || slices.ContainsFunc(before, func(old core.Pod) bool { return old.UID == pod.UID }) {
			s.Errorf("%s, with %s, is not the plugin that was installed", pod.Name, image)
		}
	}
	s.expectNoneMissed()
}

// underLoad keeps starting containers on every node until change returns.
func underLoad(s space, change func()) {
	const writers = 4
	changed := make(chan struct{})
	var load sync.WaitGroup
	defer load.Wait()
	defer close(changed)
	for writer := range writers {
		load.Go(func() {
			s.TB.(*testing.T).Run(fmt.Sprint("writer-", writer), func(t *testing.T) {
				for i := 0; ; i++ {
					runBusyPod(s.in(t), fmt.Sprintf("load-%d-%d", writer, i), writer%len(theNodes))
					select {
					case <-changed:
						return
					default:
					}
				}
			})
		})
	}
	change()
}

// runBusyPod has annotated init containers, so that the pod keeps asking for the plugin for some
// seconds. A container that found no plugin would be blocked by its guard.
func runBusyPod(s space, name string, node int) {
	c, containers := cases.Basic(name), []string{"step-1", "step-2", "step-3", "app"}
	pod := pinTo(theNodes[node], c.Pod())
	for _, step := range containers[:3] {
		pod.Annotations["envfile.nri/"+step] = c.Annotation
		pod.Spec.InitContainers = append(pod.Spec.InitContainers, cases.Probe(step, "report"))
	}
	s.Create(pod)
	for _, container := range containers {
		s.expect(name, container, c)
		if status := s.await(name, container, started); blockedByGuard(status) {
			s.Errorf("%s/%s found no plugin", name, container)
		}
	}
	must(s, s.CoreV1().Pods(s.Namespace).Delete(s.Context(), name, meta.DeleteOptions{}))
}
