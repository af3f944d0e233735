//go:build soak

package cluster_test

import (
	"fmt"
	"testing"
	"time"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nri-envfile/nri-envfile/test/internal/cases"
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

// Jobs come in pairs at a steady rate, one with the gate and one with the guard alone, so that both
// kinds meet the same outages.
func TestSoakJobs(t *testing.T) {
	s := install(t, "mutatingPolicy.addGate=false")
	s.awaitGatePolicy(false)
	killer := pluginKiller{space: s}
	for n := 0; n < soakPairs; time.Sleep(soakPairPeriod) {
		killer.act()
		if s.unfinishedPods() < soakMostActive {
			s.submitJob(withHandWrittenGate(checkingPod(fmt.Sprint("gated-", n))))
			s.submitJob(checkingPod(fmt.Sprint("guarded-", n)))
			n++
		}
	}
	for left := 2 * soakPairs; left > 0; { // Each step has a wait limit of its own, as the last ones may be backing off.
		s.until(func() error {
			before := left
			left = s.unfinishedPods()
			if left > 0 && left == before {
				return fmt.Errorf("%d pods have not finished", left)
			}
			return nil
		})
	}

	pods, err := s.CoreV1().Pods(s.name).List(t.Context(), meta.ListOptions{})
	must(t, err)
	succeeded, blocked := map[bool]int{}, map[bool]int{}
	var exposure turns.Samples // The gate cannot help a pod whose plugin dies in this time.
	for _, pod := range pods.Items {
		end := pod.Status.ContainerStatuses[0].State.Terminated
		switch {
		case pod.Status.Phase == core.PodSucceeded:
			succeeded[usesGate(&pod)]++
			exposure = append(exposure, end.StartedAt.Sub(pod.Status.InitContainerStatuses[0].State.Terminated.StartedAt.Time))
		case end != nil && end.Reason == "StartError" && contains(end.Message, cases.GuardError) == nil:
			blocked[usesGate(&pod)]++
		default:
			t.Errorf("%s neither had its value nor was blocked: %v", pod.Name, &pod.Status)
		}
	}
	for _, gated := range []bool{true, false} {
		t.Logf("%d kills, gate %t: %d Jobs succeeded, and the guard failed %d", killer.kills, gated, succeeded[gated], blocked[gated])
		if total := succeeded[gated] + blocked[gated]; total != soakPairs {
			t.Errorf("gate %t: %d of %d Jobs are accounted for", gated, total, soakPairs)
		}
	}
	if blocked[false] == 0 || len(exposure) == 0 {
		t.Fatal("the kills hit no Job, or all")
	}
	if 2*blocked[true] >= blocked[false] {
		t.Errorf("the gate saved no more than half of the Jobs that the guard alone failed")
	}
	t.Log("from the init container's start to the app's:", exposure)
	must(t, contains(s.kubectl("get", "events", "--field-selector=reason=FailedMount"), "envfile.nri.sock: connect: connection refused"))
}

func (s space) unfinishedPods() int {
	pods, err := s.CoreV1().Pods(s.name).List(s.Context(), meta.ListOptions{FieldSelector: "status.phase!=Succeeded,status.phase!=Failed"})
	must(s, err)
	return len(pods.Items)
}

// A pluginKiller kills each process of the last node's plugin once it has been ready for soakUptime.
type pluginKiller struct {
	space
	kills      int
	container  string
	readySince time.Time // zero once the container has been killed
}

func (k *pluginKiller) act() {
	for _, pod := range k.plugins("kube-system") {
		statuses := pod.Status.ContainerStatuses
		if pod.Spec.NodeName != lastNode().Name() || pod.DeletionTimestamp != nil || len(statuses) == 0 || !statuses[0].Ready {
			continue
		}
		if statuses[0].ContainerID != k.container {
			k.container, k.readySince = statuses[0].ContainerID, time.Now()
		}
		if k.readySince.IsZero() || time.Since(k.readySince) < soakUptime {
			continue
		}
		k.system().signal(lastNode(), pod.Name, "plugin", "KILL")
		k.kills, k.readySince = k.kills+1, time.Time{}
		if k.kills%soakKillsPerPod == 0 {
			k.system().kubectl("delete", "pod", pod.Name, "--wait=false")
		}
	}
}
