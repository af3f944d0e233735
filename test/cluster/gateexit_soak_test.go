//go:build soak

package cluster_test

import (
	"testing"
)

func TestSoakTurningTheGateOff(t *testing.T) {
	s := install(t)
	leaveTheGate(s, func() {
		install(t, "gate.enabled=false", "podAPI.enabled=false")
		s.awaitGatePolicy(false)
		s.runCheckingJob("ungated")
		s.Kubectl("delete", "job", "ungated", "--cascade=foreground")
	})
}
