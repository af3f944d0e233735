//go:build kind || current

package cluster_test

import (
	"testing"

	core "k8s.io/api/core/v1"

	"github.com/nri-envfile/nri-envfile/test/internal/cases"
	"github.com/nri-envfile/nri-envfile/test/internal/cluster"
	"github.com/nri-envfile/nri-envfile/test/internal/manual"
	"github.com/nri-envfile/nri-envfile/test/internal/require"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

// installRelease is install with the chart and the image of the last release.
func installRelease(t *testing.T, settings ...string) space {
	t.Helper()
	release, err := cluster.BuildRelease()
	require.Available(t, err)
	must(t, theNodes.Load(release.Image))
	helmUpgrade(t, release.Chart, settings...)
	return installed(t, settings)
}

// What ran under the release must keep running through an upgrade from it, and through a rollback. With
// a surge, no container notices either.
func TestUpgradeFromReleaseUnderLoad(t *testing.T) {
	s := installRelease(t, surge, "denyEnv={DENIED}", "restarter.enabled=true", "restarter.minInterval=5s")
	followed := s.deployFollowed()
	s.step("upgrade", func(s space) {
		changeVersion(newSpace(s.TB), true, func() { must(s, inCheckout(s.upgradeCommand())) })
	})
	s.step("the release's digests are read", func(s space) {
		for w, pod := range followed {
			s.awaitReason("EnvCurrent", pod)
			s.expectRollOuts(map[string]int{w.name: 0})
			w.setSecret(newPassword)
			s.inVolume(pod, "put app.env PASSWORD="+newPassword)
		}
		for w := range followed {
			w.awaitServing(newPassword)
		}
	})
	s.step("roll back", func(s space) { changeVersion(newSpace(s.TB), false, s.rollBack) })
}

// changeVersion replaces the plugins while containers start. If current is set, the new plugins are this checkout's. It
// checks that an older pod can restart afterwards, that a Job which passed the old plugin's gate succeeds without a
// retry, and that the release's denyEnv still applies.
func changeVersion(s space, current bool, change func()) {
	s.Helper()
	older := needingItsPod("older")
	s.Create(pinTo(lastNode(), older.Pod()))
	s.expect(older.Name, "app", older)
	finishJob := s.startJobPastTheGate("passed")
	rollOutUnderLoad(s, current, change)
	finishJob()
	s.awaitJobSuccess("passed")
	denied := cases.Case{Name: "denied", Annotation: "config/a", Files: map[string]string{"a": "DENIED=x"}, Refusal: "DENIED"}
	s.Create(denied.Pod())
	s.expectRefusal(denied.Name, denied)
	s.expectAfterRestart(lastNode(), older)
}

// inCheckout runs a command of the docs where their reader would.
func inCheckout(command string) error {
	_, err := tools.Run("bash", "-ec", "cd "+tools.Repo()+"\n"+command)
	return err
}

// upgradeCommand returns the command that docs/upgrading.md gives.
func (s space) upgradeCommand() string {
	return manual.Block(s, "docs/upgrading.md", "Upgrading", "sh")
}

func (s space) rollBack() { run(s, "helm", "rollback", "nri-envfile", "--namespace=kube-system") }

// deployFollowed deploys workloads with onChange: restart in the formats auto and compose, and returns the pod of each.
func (s space) deployFollowed() map[*workload]core.Pod {
	s.Helper()
	auto, compose := s.withEmptyDir("auto"), s.withEmptyDir("compose")
	compose.template.Annotations["envfile.nri/app"] = "envFrom: [{fileRef: {volumeName: config, path: app.env, format: compose}}]\nonChange: restart"
	compose.template.Spec.Containers[0].Env = []core.EnvVar{{Name: "OWN", Value: "own"}, {Name: "EMPTY"}}
	compose.setSecret(oldPassword + "\nURL=${OWN}/${UNSET:-a}/${EMPTY:-b}")
	compose.submit("Deployment")
	return map[*workload]core.Pod{auto: auto.deploy("Deployment")[0], compose: compose.awaitServing(oldPassword)[0]}
}
