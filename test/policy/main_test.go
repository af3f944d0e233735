// Package policy_test tests the chart's admission policies and roles against a real API server, with no
// kubelet and no controller. Each test has its own copy of the chart, whose policies see only its
// namespace, so all run side by side.
package policy_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	core "k8s.io/api/core/v1"

	"github.com/nri-envfile/nri-envfile/test/internal/cluster"
	"github.com/nri-envfile/nri-envfile/test/internal/kube"
	"github.com/nri-envfile/nri-envfile/test/internal/require"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

func TestMain(m *testing.M) { cluster.APIServerMain("the policy tests", m.Run) }

// A space is a namespace, and a release of that name.
type space struct{ kube.Space }

// in returns the same namespace for a subtest.
func (s space) in(t testing.TB) space {
	s.TB = t
	return s
}

// parallel runs a parallel subtest in the same namespace.
func (s space) parallel(name string, test func(space)) {
	s.Parallel(name, func(t *testing.T) { test(s.in(t)) })
}

// install makes the test parallel, and returns a new space in which the chart's policies are in force.
func install(t *testing.T, settings ...string) space {
	t.Helper()
	t.Parallel()
	s := space{kube.NewSpace(t)}
	s.apply(settings...)
	return s
}

// render returns the chart's objects in YAML, as Helm would install them on this API server.
func (s space) render(settings ...string) []string {
	s.Helper()
	version, err := s.ServerVersion()
	require.NoError(s, err)
	args := []string{
		"template", s.Namespace, tools.Repo("deploy/chart"), "--namespace=" + s.Namespace, "--kube-version=" + version.Major + "." + version.Minor + ".0",
		"--api-versions=admissionregistration.k8s.io/" + s.MutatingVersion() + "/MutatingAdmissionPolicy",
	}
	for _, setting := range settings {
		args = append(args, "--set="+setting)
	}
	return strings.Split(require.Run(s, "helm", args...), "\n---\n")
}

// apply creates or updates the chart's objects, and waits until its policies are in force in this namespace alone.
func (s space) apply(settings ...string) {
	s.Helper()
	// A cluster can have only one CSIDriver of the name, and the policies do not need it.
	objects := slices.DeleteFunc(s.render(settings...), func(object string) bool { return strings.Contains(object, "\nkind: CSIDriver\n") })
	scope := fmt.Sprintf("\n  matchResources: {namespaceSelector: {matchLabels: {%s: %s}}}", core.LabelMetadataName, s.Namespace)
	scoped := strings.ReplaceAll(strings.Join(objects, "\n---\n"), "\n  policyName: ", scope+"\n  policyName: ")
	_, err := tools.Pipe(scoped, "kubectl", "apply", "--server-side", "--validate=false", "--filename=-")
	require.NoError(s, err)
	s.AwaitValidatingPolicies()
	s.AwaitGuardPolicy(!slices.Contains(settings, "mutatingPolicy.enabled=false"))
}
