//go:build soak

package cluster_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

func TestSoakOneChangeRestartsFiftyWorkloads(t *testing.T) {
	s, want := installRestarter(t, allTypes), map[string]int{}
	var (
		all []*workload
		old []core.Pod
	)
	for i := range 50 {
		w := s.withSecretVolume(fmt.Sprint("web-", i), 1)
		w.template.Spec.Volumes[0].Secret.SecretName = "web-0"
		w.submit("Deployment")
		all, want[w.name] = append(all, w), 1
	}
	for _, w := range all {
		old = append(old, w.awaitServing(oldPassword)...)
	}
	all[0].setSecret(newPassword)
	s.awaitFile(old, newPassword)
	for _, w := range all {
		w.awaitServing(newPassword)
	}
	for _, pod := range old {
		s.awaitPodGone(pod.Name)
	}
	s.expectRollOuts(want)
}

// The test goes on once the API server has dropped an event that is as old as the first EnvOutdated, which takes ten minutes.
func TestSoakEventsThatLastTenMinutes(t *testing.T) {
	t.Cleanup(func() { must(t, theNodes[0].WithoutAPIServer(func() {})) })
	t.Setenv("NRI_ENVFILE_EVENT_TTL", "10m")
	must(t, theNodes[0].WithoutAPIServer(func() {}))
	s := installRestarter(t)
	paused := s.withEmptyDir("paused")
	old := paused.deploy("Deployment")[0]
	s.await(s.Create(watchedPod("steady")).Name, "app", running)
	s.Kubectl("rollout", "pause", "deployment/paused")
	paused.setSecret(newPassword)
	s.inVolume(old, "put app.env PASSWORD="+newPassword)
	s.awaitReason("EnvOutdated", old)
	_, err := s.CoreV1().Events(s.Namespace).Create(t.Context(), &core.Event{
		ObjectMeta: meta.ObjectMeta{Name: "expiring"}, InvolvedObject: core.ObjectReference{Namespace: s.Namespace},
	}, meta.CreateOptions{})
	must(t, err)

	for strings.Contains(s.Kubectl("get", "events", "--output=name"), "expiring") {
		out, _, _ := s.status(os.Getenv("KUBECONFIG"), "--namespace="+s.Namespace)
		must(t, tools.Contains(out, " outdated ", " current "))
		time.Sleep(10 * time.Second)
	}
	s.awaitStates(os.Getenv("KUBECONFIG"), 1, map[string][]string{"steady": {"current"}, old.Name: {"outdated", "is paused"}}, "--namespace="+s.Namespace)
	if events := strings.Fields(s.Kubectl("get", "events", "--field-selector=reason=EnvOutdated", "--output=name")); len(events) != 1 {
		t.Errorf("want one event that is kept up to date, and got %q", events)
	}
	s.Kubectl("rollout", "resume", "deployment/paused")
	paused.awaitServing(newPassword)
}
