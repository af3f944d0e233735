//go:build soak

package cluster_test

import "testing"

func TestSoakDifferential(t *testing.T) { testDifferential(install(t), 20) }
