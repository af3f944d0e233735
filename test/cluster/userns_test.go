package cluster_test

import (
	"regexp"

	"github.com/nri-envfile/nri-envfile/test/internal/cases"
	"github.com/nri-envfile/nri-envfile/test/internal/cluster"
)

// The file belongs to a user of the pod's own user namespace, and only that user may read it.
func testUserNamespace(s space) {
	if cluster.IsKind() {
		s.Skip("the node image made for kind covers /proc/sys, so the kernel lets no user namespace mount proc there")
	}
	c := cases.Basic("userns")
	pod := c.Pod()
	pod.Spec.HostUsers = new(false)
	pod.Spec.InitContainers = append(pod.Spec.InitContainers, cases.Shell("map", "cat /proc/self/uid_map"))
	s.Create(pod)
	s.expect(c.Name, "app", c)
	if uids := s.Kubectl("logs", c.Name, "--container=map"); !regexp.MustCompile(`^ *0 +[1-9]`).MatchString(uids) {
		s.Errorf("the pod's root is the node's: %s", uids)
	}
}
