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
	"k8s.io/apimachinery/pkg/api/resource"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nri-envfile/nri-envfile/internal/version"
	"github.com/nri-envfile/nri-envfile/test/internal/cases"
)

func TestUpgradeWithASurgeUnderLoad(t *testing.T) {
	rollOutUnderLoad(install(t, surge), true, func() { helmInstall(t, surge, "podAnnotations.restarted=yes") })
}

// The node is full, a pod on it takes 15 s to end, and Jobs without retries arrive all the while.
func TestUpgradeOnAFullNode(t *testing.T) {
	s, n := install(t), lastNode()
	filler := cases.Case{Name: "filler"}.Pod()
	filler.Spec.InitContainers = nil
	filler.Spec.Containers[0].Resources.Requests = core.ResourceList{core.ResourceCPU: s.freeCPU(n.Name())}
	s.create(pinTo(n, filler))
	s.await(filler.Name, "app", running)
	isEvicted := func() bool {
		return s.kubectl("get", "events", "--output=name", "--field-selector=involvedObject.name=filler,reason=Killing") != ""
	}
	s.create(endingIn("slow", 15, 30))
	s.prints("slow", "slow", "ready")

	const jobs = 12
	inits := func(i int) time.Duration { return time.Duration(20-i%4*5) * time.Second }
	_, old := s.pluginOn(n)
	for i := range jobs {
		if i == 4 {
			helmInstall(t, "podAnnotations.restarted=yes")
		}
		job := checkingPod(fmt.Sprint("job-", i))
		job.Spec.InitContainers = append(job.Spec.InitContainers, cases.Shell("init", fmt.Sprint("sleep ", inits(i).Seconds())))
		s.submitJob(job)
		time.Sleep(time.Second)
	}
	// The slow pod begins to end as the last Job that has passed the gate gets its app, and so keeps the new plugin away.
	s.system().prints(old, "plugin", "serving until the pods that have passed the gate")
	s.awaitJobSuccess("job-1")
	s.kubectl("delete", "pod", "slow", "--wait=false")
	s.until(func() error {
		if plugins := s.plugins("kube-system"); slices.ContainsFunc(plugins, func(pod core.Pod) bool { return pod.Name == old && pod.Status.Phase == core.PodRunning }) {
			return errors.New("the old plugin still runs")
		}
		return nil
	})
	guarded := s.create(pinTo(n, cases.Basic("guarded").Pod()))

	var delays []time.Duration
	for i := range jobs {
		name := fmt.Sprint("job-", i)
		s.awaitJobSuccess(name)
		pod, err := s.CoreV1().Pods(s.name).Get(t.Context(), s.podOfJob(name), meta.GetOptions{})
		must(t, err)
		delays = append(delays, pod.Status.ContainerStatuses[0].State.Terminated.StartedAt.Sub(pod.CreationTimestamp.Time)-inits(i))
	}
	s.expect(guarded.Name, "app", cases.Basic(""))
	t.Logf("from creation to the app's start, less the init containers' sleep: the Jobs %v, and a pod with the guard alone %v",
		delays, s.await(guarded.Name, "app", running).State.Running.StartedAt.Sub(guarded.CreationTimestamp.Time))
	s.awaitPlugins("kube-system")
	s.expectNoneMissed()
	if s.await(filler.Name, "app", running); isEvicted() {
		t.Fatal("the upgrade evicted a pod")
	}

	// With a surge, the second plugin pod makes room for itself.
	helmInstall(t, surge)
	s.awaitPlugins("kube-system")
	if !isEvicted() {
		t.Error("an upgrade with a surge evicted nothing, so the node was not full")
	}
}

// freeCPU returns what no pod has requested of a node's CPU, once no pod that requests any is ending.
func (s space) freeCPU(name string) (free resource.Quantity) {
	s.Helper()
	node, err := s.CoreV1().Nodes().Get(s.Context(), name, meta.GetOptions{})
	must(s, err)
	s.until(func() error {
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

// rollOutUnderLoad checks that change replaces every plugin, by this checkout's or not, and that no
// container notices.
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
					runBusyPod(space{t, s.Clientset, s.name}, fmt.Sprintf("load-%d-%d", writer, i), writer%len(theNodes))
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
	s.create(pod)
	for _, container := range containers {
		s.expect(name, container, c)
		if status := s.await(name, container, started); blockedByGuard(status) {
			s.Errorf("%s/%s found no plugin", name, container)
		}
	}
	must(s, s.CoreV1().Pods(s.name).Delete(s.Context(), name, meta.DeleteOptions{}))
}
