package deploy_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/nri-envfile/nri-envfile/test/internal/require"
)

// The restarter's role must never be rendered without a policy that denies.
func TestRestarterObjects(t *testing.T) {
	const policy = " ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding"
	kind := regexp.MustCompile(`(?m)^kind: (\w+)\nmetadata:\n  name: test-nri-envfile-restarter$`)
	for settings, want := range map[string]string{
		"restarter.enabled=false":         "",
		"logLevel=info":                   "ServiceAccount ClusterRole ClusterRoleBinding Deployment" + policy,
		"validatingPolicy.enabled=false":  "ServiceAccount ClusterRole ClusterRoleBinding Deployment" + policy,
		"validatingPolicy.actions={Warn}": "ServiceAccount ClusterRole ClusterRoleBinding Deployment" + policy,
		"restarter.namespaces={a,b}":      "ServiceAccount Role Role RoleBinding RoleBinding Deployment" + policy,
	} {
		out, err := template("--set=restarter.enabled=true", "--set", settings)
		require.NoError(t, err)
		var kinds []string
		for _, match := range kind.FindAllStringSubmatch(out, -1) {
			kinds = append(kinds, match[1])
		}
		denies := strings.Contains(out, "policyName: test-nri-envfile-restarter\n  validationActions: [Deny]")
		if got := strings.Join(kinds, " "); got != want || denies != (want != "") {
			t.Errorf("%s: got %q, want %q; denies: %t", settings, got, want, denies)
		}
	}
}

func TestTurningTheRestarterOnRestartsNoPlugin(t *testing.T) {
	without, err := template("--show-only=templates/daemonset.yaml")
	require.NoError(t, err)
	for _, settings := range []string{"restarter.enabled=true", "restarter.enabled=true,restarter.namespaces={a,b},restarter.minInterval=1h"} {
		if with, err := template("--show-only=templates/daemonset.yaml", "--set", settings); err != nil || with != without {
			t.Errorf("%s changes the DaemonSet: %v", settings, err)
		}
	}
}
