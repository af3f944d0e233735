package deploy_test

import (
	"strings"
	"testing"

	"github.com/nri-envfile/nri-envfile/internal/cli/explain"
)

func TestPolicyTemplates(t *testing.T) {
	const gated = "restartPolicy != 'Always'"
	for _, c := range []struct {
		flag, text string
		want       bool
	}{
		{"--set=gate.enabled=true", gated, true},
		{"--set=gate.enabled=false", gated, false},
		{"--set=mutatingPolicy.addGate=false", gated, false},
		{"--set=gate.enabled=true", "security.openshift.io/csi-ephemeral-volume-profile: restricted", true},
	} {
		if out, err := template(servesMutation, c.flag); err != nil || strings.Contains(out, c.text) != c.want {
			t.Errorf("%s: want %q: %t; %v", c.flag, c.text, c.want, err)
		}
	}
}

func TestNearMissPatternIsExplains(t *testing.T) {
	if policy := string(render(t, "warning-policy.yaml")); !strings.Contains(policy, "k.matches('"+explain.NearMissPattern+"')") {
		t.Errorf("the policy does not have explain's pattern, %s", explain.NearMissPattern)
	}
}
