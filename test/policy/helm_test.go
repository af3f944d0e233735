package policy_test

import (
	"strings"
	"testing"

	"github.com/nri-envfile/nri-envfile/test/internal/cluster"
	"github.com/nri-envfile/nri-envfile/test/internal/kube"
	"github.com/nri-envfile/nri-envfile/test/internal/require"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

// Helm 4.0.0 to 4.1.0 delete an object whose apiVersion an upgrade changes. This test is not parallel,
// since its policies see every namespace.
func TestThePolicyOutlastsANewAPIVersion(t *testing.T) {
	s := space{kube.NewSpace(t)}
	if s.MutatingVersion() != "v1" {
		t.Skip("this API server has only v1beta1; NRI_ENVFILE_KUBERNETES picks a newer one")
	}
	helm := func(args ...string) {
		require.Run(t, tools.Cached(cluster.FaultyHelm, "bin/helm"), append(args, "--namespace="+s.Namespace)...)
	}
	expectPolicy := func() {
		t.Helper()
		stored := s.Kubectl("get", "mutatingadmissionpolicies,mutatingadmissionpolicybindings", "--output=name")
		if count := len(strings.Fields(stored)); count != 4 {
			t.Fatalf("want two policies and their bindings, and got:\n%s", stored)
		}
		s.AwaitGuardPolicy(true)
	}
	helm("install", "moved", tools.Repo("deploy/chart"), "--set=mutatingPolicy.apiVersion=v1beta1")
	t.Cleanup(func() { helm("uninstall", "moved") })
	expectPolicy()
	helm("upgrade", "moved", tools.Repo("deploy/chart"), "--reset-values")
	expectPolicy()
	helm("rollback", "moved")
	expectPolicy()
}
