package policy_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/nri-envfile/nri-envfile/test/internal/kube"
	"github.com/nri-envfile/nri-envfile/test/internal/require"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

func TestUpdateStrategiesAreValid(t *testing.T) {
	t.Parallel()
	s := space{kube.NewSpace(t)}
	for _, setting := range []string{"rollingUpdate.maxSurge=1", "rollingUpdate.maxUnavailable=10%", "rollingUpdate.maxSurge=0%", "rollingUpdate.maxSurge=10%", "type=OnDelete"} {
		set := require.Run(t, "helm", "template", "rendered", tools.Repo("deploy/chart"), "--namespace="+s.Namespace,
			"--show-only=templates/daemonset.yaml", "--set=updateStrategy."+setting)
		if _, err := tools.Pipe(set, "kubectl", "create", "--dry-run=server", "--filename=-"); err != nil {
			t.Errorf("%s: %v", setting, err)
		}
	}
}

// If the API server fills in a part of an atomic value, such as matchConstraints, a GitOps tool sees a difference
// that never goes away.
func TestPoliciesAreStoredAsRendered(t *testing.T) {
	t.Parallel()
	s := space{kube.NewSpace(t)}
	type policy struct {
		Kind     string
		Metadata struct{ Name string }
		Spec     map[string]any
	}
	var (
		documents []string
		want      []policy
		stored    struct{ Items []policy }
	)
	for _, document := range s.render("restarter.enabled=true") {
		var p policy
		if require.NoError(t, yaml.Unmarshal([]byte(document), &p)); strings.Contains(p.Kind, "AdmissionPolicy") {
			documents, want = append(documents, document), append(want, p)
		}
	}
	if !slices.ContainsFunc(want, func(p policy) bool { return p.Kind == "MutatingAdmissionPolicy" }) {
		t.Error("helm template left out the mutating policy")
	}
	out, err := tools.Pipe(strings.Join(documents, "\n---\n"), "kubectl", "apply", "--server-side", "--dry-run=server", "--output=json", "--filename=-")
	require.NoError(t, errors.Join(err, yaml.Unmarshal([]byte(out), &stored)))
	if diff := cmp.Diff(want, stored.Items); diff != "" {
		t.Errorf("the API server changed the policies:\n%s", diff)
	}
}
