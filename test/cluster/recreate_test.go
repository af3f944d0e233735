//go:build current

package cluster_test

import (
	"errors"
	"testing"

	apps "k8s.io/api/apps/v1"
)

// Kubernetes 1.37 has this strategy behind a feature gate.
func TestAStatefulSetWithRecreate(t *testing.T) {
	s := installRestarter(t)
	s.forgeableStatefulSet("db", apps.StatefulSetSpec{Replicas: new(int32(2)), UpdateStrategy: apps.StatefulSetUpdateStrategy{Type: "Recreate"}})
	old := s.forgeablePods("db", 2)
	s.forge(old[0])
	s.expectTold("Normal EnvRestarted StatefulSet/db: ")
	s.expectTold("; no old pod serves meanwhile")
	s.Until(func() error {
		if now := s.forgeablePods("db", 2); now[0].UID == old[0].UID || now[1].UID == old[1].UID {
			return errors.New("an old pod still runs")
		}
		return nil
	})
	s.expectGeneration("statefulset/db", "2")
}
