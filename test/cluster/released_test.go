//go:build kind || current

package cluster_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nri-envfile/nri-envfile/internal/version"
	"github.com/nri-envfile/nri-envfile/test/internal/cases"
	"github.com/nri-envfile/nri-envfile/test/internal/cluster"
	"github.com/nri-envfile/nri-envfile/test/internal/require"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

// installRelease is install with the chart and the image of the last release.
func installRelease(t *testing.T, settings ...string) space {
	t.Helper()
	release, err := cluster.BuildRelease()
	require.Available(t, err)
	must(t, theNodes.Load(release.Image))
	helmUpgrade(t, release.Chart, "--reset-values", settings...)
	return installed(t, settings)
}

// What ran under the release must keep running through an upgrade from it, and through a rollback.
// With its values, which include a surge, no container notices either.
func TestUpgradeFromReleaseWithItsValues(t *testing.T) {
	installRelease(t, "denyEnv={DENIED}")
	_ = t.Run("upgrade", func(t *testing.T) {
		changeVersion(newSpace(t), true, func() { helmUpgrade(t, tools.Repo("deploy/chart"), "--reuse-values") })
	}) && t.Run("roll back", func(t *testing.T) {
		changeVersion(newSpace(t), false, func() { run(t, "helm", "rollback", "nri-envfile", "--namespace=kube-system") })
	})
}

// changeVersion replaces the plugins, by this checkout's if current is set, while containers start. It
// checks that an older pod can restart afterwards, and that the release's denyEnv is still in force.
func changeVersion(s space, current bool, change func()) {
	s.Helper()
	older := needingItsPod("older")
	older.Annotation = cases.WholeFile("precedence: kubernetes")
	s.create(pinTo(lastNode(), older.Pod()))
	s.expect(older.Name, "app", older)
	rollOutUnderLoad(s, current, change)
	denied := cases.Case{Name: "denied", Annotation: "config/a", Files: map[string]string{"a": "DENIED=x"}, Refusal: "DENIED"}
	s.create(denied.Pod())
	s.expectRefusal(denied.Name, denied)
	s.expectAfterRestart(lastNode(), older)
}

func inCheckout(t *testing.T, command string) {
	t.Helper()
	run(t, "bash", "-ec", "cd "+tools.Repo()+"\n"+command)
}

// The changelog's commands, and then the manual's, keep what was set and bring the new defaults.
func TestUpgradeFromReleaseAsPrinted(t *testing.T) {
	s := installRelease(t, "restarter.enabled=true", "volumeTypes={emptyDir,secret}")
	followed := s.deployFollowed()
	for command := range strings.Lines(s.block("Upgrade in two steps", "sh")) {
		inCheckout(t, command)
		// No instance of the release may be left without the role that it knows.
		for _, pod := range s.plugins("kube-system") {
			if answer, _ := tools.Run("kubectl", "auth", "can-i", "list", "pods", "--as=system:serviceaccount:kube-system:nri-envfile"); !strings.Contains(answer, "yes") &&
				!strings.HasSuffix(pod.Spec.Containers[0].Image, ":"+version.Version) {
				t.Errorf("after %q, %s has no Pod view", command, pod.Name)
			}
		}
	}
	page, err := os.ReadFile(tools.Repo("docs/upgrading.md"))
	must(t, err)
	inCheckout(t, regexp.MustCompile("(?s)```sh\n(.*?)```").FindStringSubmatch(string(page))[1])
	s.awaitPlugins("kube-system")

	set, err := s.AppsV1().DaemonSets("kube-system").Get(t.Context(), "nri-envfile", meta.GetOptions{})
	must(t, err)
	plugin := set.Spec.Template.Spec.Containers[0]
	must(t, contains(plugin.Image+strings.Join(plugin.Args, " "), ":"+version.Version, "--volume-types=emptyDir,secret", "--restarter=*"))
	s.system().kubectl("get", "deployment/nri-envfile-restarter")
	if surge := set.Spec.UpdateStrategy.RollingUpdate.MaxSurge.IntValue(); surge != 0 {
		t.Errorf("maxSurge is %d", surge)
	}
	s.until(func() error { return s.refuses(onWindows(app("config/a")), "does not run on Windows") })
	s.expectPodView("upgraded")
	s.createScopedPods()
	s.expectScope(s.hasNodeScope())

	for w, pod := range followed {
		s.awaitReason("EnvCurrent", pod)
		s.expectRollOuts(map[string]int{w.name: 0})
		w.setSecret(newPassword)
		s.inVolume(pod, "put app.env PASSWORD="+newPassword)
	}
	for w := range followed {
		w.awaitServing(newPassword)
	}
}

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
