package cluster_test

import (
	"testing"

	core "k8s.io/api/core/v1"

	"github.com/nri-envfile/nri-envfile/test/internal/cases"
)

// TestSmoke is the part of this suite that make test runs. It turns the restarter on, and keeps the
// plugin's default settings.
func TestSmoke(t *testing.T) {
	s, early := installNowhere(t), cases.Basic("early")
	s.Create(early.Pod())
	s.await(early.Name, "app", blockedByGuard)
	installRestarter(t)

	s.parallel("the guard is removed", func(s space) { s.expect(early.Name, "app", early) })
	s.parallel("a container gets its variables", func(s space) {
		c := needingItsPod("served")
		s.Create(c.Pod())
		s.expect(c.Name, "app", c)
	})
	s.parallel("a file stands in for a Secret", func(s space) {
		c := cases.StandIn("stand-in")
		s.expect(s.Create(c.Pod()).Name, "app", c)
	})
	s.parallel("a volume of another type is refused", func(s space) {
		// The validating policy cannot read a block scalar, and leaves it to the plugin.
		c := cases.Case{
			Name: "not-allowed", Annotation: "envFrom:\n- fileRef:\n    volumeName: config\n    path: >-\n      app.env",
			Refusal: "envfile: VolumeNotFound: config: the volume's type is downwardAPI",
		}
		pod := c.Pod()
		pod.Spec.Volumes[0].VolumeSource = core.VolumeSource{DownwardAPI: &core.DownwardAPIVolumeSource{}}
		s.Create(pod)
		s.expectRefusal(c.Name, c)
	})
	s.parallel("a changed file restarts its Deployment", func(s space) {
		w := s.withEmptyDir("rotated")
		old := w.deploy("Deployment")[0]
		w.setSecret(newPassword) // Only a new pod copies it.
		s.inVolume(old, "put app.env PASSWORD="+newPassword)
		w.awaitServing(newPassword)
	})
}
