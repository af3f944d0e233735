package cluster_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nri-envfile/nri-envfile/test/internal/cases"
)

// These scenarios of TestRotation are those in which one event would give the wrong answer later.

const neverReady = `--patch={"spec":{"template":{"spec":{"readinessGates":[{"conditionType":"example.com/never"}]}}}}`

func referToUnsetNames(s space, name string) {
	w := s.withEmptyDir(name)
	w.template.Annotations["envfile.nri/app"] = "envFrom: [{fileRef: {volumeName: config, path: app.env, format: compose}}]\nonChange: restart"
	pod := w.deploy("Deployment")[0]
	s.inVolume(pod, `put app.env 'PASSWORD=${TYPO}'`)
	must(s, contains(s.awaitReason("EnvUnreadable", pod).Message, "a reference to a name that is not set"))
	s.inVolume(pod, `put app.env 'PASSWORD=${UNSET:-`+oldPassword+`}'`)
	if event := s.awaitReason("EnvCurrent", pod); event.Type != core.EventTypeNormal {
		s.Errorf("EnvCurrent is a %s", event.Type)
	}
	w.expectUndisturbed(pod)
}

// changeBehind gives a pod and its successors the new password, waits for what the workload is told,
// and then has kubectl end the hindrance.
func (w *workload) changeBehind(pod core.Pod, told string, end ...string) {
	w.Helper()
	w.setSecret(newPassword)
	w.inVolume(pod, "put app.env PASSWORD="+newPassword)
	w.expectTold(told)
	w.expectUndisturbed(pod)
	w.kubectl(append(end, "deployment/"+w.name)...)
	began := time.Now()
	w.awaitServing(newPassword)
	w.Logf("the new value came %v after kubectl %s", time.Since(began).Round(time.Second), strings.Join(end, " "))
}

func changeDuringStuckRelease(s space, name string) {
	w := s.withEmptyDir(name)
	pod := w.deploy("Deployment")[0]
	s.kubectl("patch", "deployment/"+name, neverReady)
	w.changeBehind(pod, "Warning EnvRestartDelayed Deployment/"+name+": pods of an earlier template", "rollout", "undo")
}

func changeWhilePaused(s space, name string) {
	w := s.withEmptyDir(name)
	pod := w.deploy("Deployment")[0]
	s.kubectl("rollout", "pause", "deployment/"+name)
	w.changeBehind(pod, "Warning EnvNotRestarted Deployment/"+name+": the Deployment is paused", "rollout", "resume")
}

// replaceRestarter returns once a new restarter has checked the events that the space has by now.
func (s space) replaceRestarter(name string) {
	s.Helper()
	s.system().kubectl("delete", "pods", "--selector=app.kubernetes.io/name=nri-envfile-restarter")
	s.drainForged(name + "-first")
	s.drainForged(name + "-second")                            // The first may have been read before older events.
	s.kubectl("delete", "pods", name+"-first", name+"-second") // Their specs hold the canary.
}

func putBadSecretBack(s space, name string) {
	w := s.withSecretVolume(name, 1)
	old := w.deploy("Deployment")
	w.haltRollOut(old, rejectedPassword, running)
	s.kubectl("rollout", "undo", "deployment/"+name)
	w.setSecret(oldPassword)
	s.awaitFile(old, oldPassword)
	s.awaitReason("EnvCurrent", old...)
	// Only the node's events can tell the new restarter now.
	s.kubectl("delete", "events", "--field-selector=source=nri-envfile-restarter,involvedObject.name="+name)
	s.replaceRestarter(name)
	w.expectUndisturbed(old...)
}

// No new pod turns ready, as when the operator is quicker than the roll-out.
func undoLikeAnOperator(s space, name string) {
	w := s.withEmptyDir(name)
	pod := w.deploy("Deployment")[0]
	w.setSecret(rejectedPassword)
	s.inVolume(pod, "put app.env PASSWORD="+rejectedPassword)
	w.awaitEvents("EnvRestarted", 1)
	s.kubectl("patch", "deployment/"+name, `--patch={"spec":{"template":{"metadata":{"annotations":{"kubectl.kubernetes.io/restartedAt":null}}}}}`)
	must(s, contains(w.awaitEvents("EnvNotRestarted", 1)[0].Message, "has been undone"))
	time.Sleep(2 * restartInterval)
	w.expectUndisturbed(pod)
}

// Each pod's value changes as soon as it is ready.
func rotateFasterThanARollOut(s space, name string) {
	w := s.withEmptyDir(name)
	w.replicas = 3
	old := w.deploy("StatefulSet")
	defer s.kubectl("delete", "statefulset", w.name)
	s.kubectl("patch", "statefulset/"+w.name, `--patch={"spec":{"minReadySeconds":10}}`) // A roll-out outlasts restartInterval.
	changed := map[types.UID]bool{}
	s.until(func() error {
		pods, err := w.pods()
		for _, pod := range pods {
			if podReady(pod) && !changed[pod.UID] {
				changed[pod.UID] = true
				s.inVolume(pod, "put app.env PASSWORD="+cases.Canary+string(pod.UID))
			}
		}
		if len(pods) == w.replicas && !slices.ContainsFunc(pods, func(pod core.Pod) bool { return pod.UID == old[0].UID }) {
			return err
		}
		restarts, listErr := s.CoreV1().Events(s.name).List(s.Context(), meta.ListOptions{FieldSelector: "reason=EnvRestarted,involvedObject.name=" + w.name})
		if listErr == nil && len(restarts.Items) > 1 && slices.ContainsFunc(pods, func(pod core.Pod) bool { return pod.UID == old[0].UID }) {
			s.Fatal("the roll-out began again before it had reached the lowest ordinal")
		}
		return errors.Join(err, listErr, fmt.Errorf("%s has its first value", old[0].Name))
	})
	s.expectTold("Warning EnvRestartDelayed StatefulSet/" + w.name + ": pods run with old variables, and their restart waits")
}
