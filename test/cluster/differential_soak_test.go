//go:build soak

package cluster_test

import "testing"

func TestSoakDifferential(t *testing.T) { testDifferential(install(t), ownKeys(), 20) }

func TestSoakStandIns(t *testing.T) { testDifferential(install(t), standIns(), 100) }
