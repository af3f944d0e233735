//go:build soak

package cluster_test

import (
	"fmt"
	"testing"
	"time"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nri-envfile/nri-envfile/test/internal/cases"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
	"github.com/nri-envfile/nri-envfile/test/internal/turns"
)

const (
	soakPairs      = 200
	soakPairPeriod = 2 * time.Second
	soakMostActive = 60 // pods, well under a node's limit
	soakUptime     = 20 * time.Second
	// The kubelet restarts a container at once, then after 10 s, then 20 s, and so on. A new pod starts over.
	soakKillsPerPod = 4
)

// The policy adds only the guard, so that a Job has the gate only if the test gives it one.
const guardAlone = "mutatingPolicy.addGate=false"

func TestSoakJobsThroughCrashes(t *testing.T) {
	s := install(t, guardAlone)
	gated, guarded := s.soakJobs(func(plugin string, count int) {
		s.system().signal(lastNode(), plugin, "plugin", "KILL")
		if count%soakKillsPerPod == 0 {
			s.system().Kubectl("delete", "pod", plugin, "--wait=false")
		}
	})
	if 2*gated >= guarded {
		t.Errorf("%d Jobs failed with the gate and %d with the guard alone; want fewer than half as many with the gate", gated, guarded)
	}
	must(t, tools.Contains(s.Kubectl("get", "events", "--field-selector=reason=FailedMount"), "envfile.nri.sock: connect: connection refused"))
}

func TestSoakJobsThroughUpgrades(t *testing.T) {
	s := install(t, guardAlone)
	if gated, _ := s.soakJobs(func(_ string, count int) {
		helmInstall(t, guardAlone, fmt.Sprint("podAnnotations.upgrade=number-", count))
	}); gated > 0 {
		t.Errorf("upgrades with the default strategy failed %d Jobs that had the gate", gated)
	}
}

// soakJobs calls end to take away each plugin of the last node. It returns how many Jobs failed with the gate, and
// how many with only the guard. Jobs come in pairs at a steady rate, so that both kinds meet the same outages.
func (s space) soakJobs(end func(plugin string, count int)) (gated, guarded int) {
	s.awaitGatePolicy(false)
	outages := outages{space: s, end: end}
	for n := 0; n < soakPairs; time.Sleep(soakPairPeriod) {
		outages.act()
		if s.unfinishedPods() < soakMostActive {
			s.submitJob(cases.Gate(checkingPod(fmt.Sprint("gated-", n))))
			s.submitJob(checkingPod(fmt.Sprint("guarded-", n)))
			n++
		}
	}
	for left := 2 * soakPairs; left > 0; { // Each step has its own wait limit, since the last Jobs may be backing off.
		s.Until(func() error {
			before := left
			left = s.unfinishedPods()
			if left > 0 && left == before {
				return fmt.Errorf("%d pods have not finished", left)
			}
			return nil
		})
	}

	pods, err := s.CoreV1().Pods(s.Namespace).List(s.Context(), meta.ListOptions{})
	must(s, err)
	succeeded, blocked := map[bool]int{}, map[bool]int{}
	var exposure turns.Samples // The gate cannot help a pod whose plugin dies in this time.
	for _, pod := range pods.Items {
		end := pod.Status.ContainerStatuses[0].State.Terminated
		switch {
		case pod.Status.Phase == core.PodSucceeded:
			succeeded[cases.UsesGate(&pod)]++
			exposure = append(exposure, end.StartedAt.Sub(pod.Status.InitContainerStatuses[0].State.Terminated.StartedAt.Time))
		case end != nil && end.Reason == "StartError" && tools.Contains(end.Message, cases.GuardError) == nil:
			blocked[cases.UsesGate(&pod)]++
		default:
			s.Errorf("%s neither had its value nor was blocked: %v", pod.Name, &pod.Status)
		}
	}
	for _, gated := range []bool{true, false} {
		s.Logf("%d outages, gate %t: %d Jobs succeeded, and the guard failed %d", outages.count, gated, succeeded[gated], blocked[gated])
		if total := succeeded[gated] + blocked[gated]; total != soakPairs {
			s.Errorf("gate %t: %d of %d Jobs are accounted for", gated, total, soakPairs)
		}
	}
	if outages.count == 0 || len(exposure) == 0 {
		s.Fatalf("want some outages and some Jobs that succeed; got %d and %d", outages.count, len(exposure))
	}
	s.Log("from the init container's start to the app's:", exposure)
	return blocked[true], blocked[false]
}

func (s space) unfinishedPods() int {
	pods, err := s.CoreV1().Pods(s.Namespace).List(s.Context(), meta.ListOptions{FieldSelector: "status.phase!=Succeeded,status.phase!=Failed"})
	must(s, err)
	return len(pods.Items)
}

// outages ends each process of the last node's plugin once it has been ready for soakUptime.
type outages struct {
	space
	end        func(plugin string, count int)
	count      int
	container  string
	readySince time.Time // zero once the container has been told to end
}

func (o *outages) act() {
	for _, pod := range o.plugins("kube-system") {
		statuses := pod.Status.ContainerStatuses
		if pod.Spec.NodeName != lastNode().Name() || pod.DeletionTimestamp != nil || len(statuses) == 0 || !statuses[0].Ready {
			continue
		}
		if statuses[0].ContainerID != o.container {
			o.container, o.readySince = statuses[0].ContainerID, time.Now()
		}
		if o.readySince.IsZero() || time.Since(o.readySince) < soakUptime {
			continue
		}
		o.count, o.readySince = o.count+1, time.Time{}
		o.end(pod.Name, o.count)
	}
}
