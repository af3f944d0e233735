package cluster_test

import (
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

// In these scenarios of testRotation, a single event is not enough: later it would give the wrong answer.

const neverReady = `--patch={"spec":{"template":{"spec":{"readinessGates":[{"conditionType":"example.com/never"}]}}}}`

func changeDuringStuckRelease(s space, name string) {
	w := s.withEmptyDir(name)
	pod := w.deploy("Deployment")[0]
	s.Kubectl("patch", "deployment/"+name, neverReady)
	w.setSecret(newPassword)
	s.inVolume(pod, "put app.env PASSWORD="+newPassword)
	s.expectTold("Warning EnvRestartDelayed Deployment/" + name + ": pods of an earlier template")
	w.expectUndisturbed(pod)
	s.Kubectl("rollout", "undo", "deployment/"+name)
	w.awaitServing(newPassword)
}

// replaceRestarter returns once a new restarter has checked the events that the space has by now.
func (s space) replaceRestarter(name string) {
	s.Helper()
	s.system().Kubectl("delete", "pods", "--selector=app.kubernetes.io/name=nri-envfile-restarter")
	s.drainForged(name + "-first")
	s.drainForged(name + "-second")                            // The first may have been read before older events.
	s.Kubectl("delete", "pods", name+"-first", name+"-second") // Their specs hold the canary.
}

func putBadSecretBack(s space, name string) {
	w := s.withSecretVolume(name, 1)
	old := w.deploy("Deployment")
	w.haltRollOut(old, rejectedPassword, running)
	s.Kubectl("rollout", "undo", "deployment/"+name)
	w.setSecret(oldPassword)
	s.awaitFile(old, oldPassword)
	s.awaitReason("EnvCurrent", old...)
	// Only the node's events can tell the new restarter now.
	s.Kubectl("delete", "events", "--field-selector=source=nri-envfile-restarter,involvedObject.name="+name)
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
	s.Kubectl("patch", "deployment/"+name, `--patch={"spec":{"template":{"metadata":{"annotations":{"kubectl.kubernetes.io/restartedAt":null}}}}}`)
	must(s, tools.Contains(w.awaitEvents("EnvNotRestarted", 1)[0].Message, "has been undone"))
	w.expectUndisturbed(pod)
}
