package cluster_test

import (
	"testing"

	"github.com/nri-envfile/nri-envfile/test/internal/cases"
	"github.com/nri-envfile/nri-envfile/test/internal/images"
)

func TestAnEphemeralContainerIsGuarded(t *testing.T) {
	s, c := installNowhere(t), cases.Basic("debugged")
	pod := c.Pod()
	pod.Annotations = map[string]string{"envfile.nri/debug-early": c.Annotation, "envfile.nri/debug-late": c.Annotation}
	s.await(s.Create(pod).Name, "app", running)
	debug := func(container string) string {
		s.Kubectl("debug", c.Name, "--image="+images.Probe, "--profile=restricted", "--container="+container, "--arguments-only", "--", "report")
		return container
	}
	s.await(c.Name, debug("debug-early"), blockedByGuard)
	s.expect(c.Name, debug("plain"), cases.Case{Absent: []string{"A"}})
	install(t)
	s.expect(c.Name, debug("debug-late"), c)
}
