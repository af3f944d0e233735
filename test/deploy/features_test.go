package deploy_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	core "k8s.io/api/core/v1"
	rbac "k8s.io/api/rbac/v1"
	"sigs.k8s.io/yaml"

	"github.com/nri-envfile/nri-envfile/internal/node/gate"
	"github.com/nri-envfile/nri-envfile/test/internal/require"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

const servesMutation = "--api-versions=admissionregistration.k8s.io/v1beta1/MutatingAdmissionPolicy"

func TestSwitches(t *testing.T) {
	digest := "sha256:" + strings.Repeat("ab", 32)
	podAPI := []string{"--node-name=", "kind: ServiceAccount", "kind: ClusterRole", "serviceAccountName:", "automountServiceAccountToken: true"}
	served := []string{"- --gate\n", "plugins_registry", "kind: CSIDriver\nmetadata:\n  name: " + gate.Driver + "\n"}
	for settings, c := range map[string]struct{ holds, lacks []string }{
		"logLevel=info":                {slices.Concat(podAPI, served), []string{"--csi-drivers", "--restarter"}},
		"podAPI.enabled=false":         {append([]string{"automountServiceAccountToken: false"}, served...), podAPI},
		"gate.enabled=false":           {podAPI, served},
		"mutatingPolicy.addGate=false": {served, nil},
		"csiDrivers={a.example,b}":     {[]string{`"--csi-drivers=a.example,b"`}, nil},
		"image.digest=" + digest:       {[]string{`"localhost/nri-envfile@` + digest + `"`}, nil},

		"restarter.enabled=true":                            {[]string{`"--restarter=*"`}, nil},
		"restarter.namespaces={a,b}":                        {nil, []string{"--restarter"}},
		"restarter.enabled=true,restarter.namespaces={a,b}": {[]string{`"--restarter=a,b"`}, nil},

		"updateStrategy.rollingUpdate.maxUnavailable=5": {[]string{"maxSurge: 0\n", "maxUnavailable: 5\n"}, nil},
		"updateStrategy.rollingUpdate.maxSurge=1":       {[]string{"maxSurge: 1\n", "maxUnavailable: 0\n"}, nil},
		"updateStrategy.rollingUpdate.maxSurge=10%":     {[]string{"maxSurge: 10%\n", "maxUnavailable: 0\n"}, nil},
		"updateStrategy.type=OnDelete":                  {[]string{"type: OnDelete\n"}, []string{"rollingUpdate:"}},
	} {
		out, err := template(servesMutation, "--set", settings)
		require.NoError(t, err)
		for _, text := range slices.Concat(c.holds, c.lacks) {
			if want := slices.Contains(c.holds, text); strings.Contains(out, text) != want {
				t.Errorf("%s: want %q: %t", settings, text, want)
			}
		}
	}
}

// With --reuse-values, Helm puts the old chart's values in the place of the new one's.
func TestReusedValues(t *testing.T) {
	chart := filepath.Join(t.TempDir(), "chart")
	require.NoError(t, os.CopyFS(chart, os.DirFS(tools.Repo("deploy/chart"))))
	require.NoError(t, os.WriteFile(filepath.Join(chart, "values.yaml"), []byte(require.Read(t, "testdata/values-0.3.0.yaml")), 0o600))
	for _, setting := range []string{"logLevel=info", "restarter.enabled=true"} {
		want, err := template("--kube-version=1.36.0", "--set", setting,
			"--set=updateStrategy.rollingUpdate.maxSurge=1,validatingPolicy.requireGuard=false,podAPI.scope=cluster")
		require.NoError(t, err)
		if diff := cmp.Diff(want, require.Run(t, "helm", "template", "test", chart, "--kube-version=1.36.0", "--set", setting)); diff != "" {
			t.Errorf("the release's values with %s do not give its behaviour:\n%s", setting, diff)
		}
	}
}

func TestRestarterThatCouldNotAct(t *testing.T) {
	if _, err := template("--set=restarter.enabled=true,podAPI.enabled=false"); err == nil || !strings.Contains(err.Error(), "set podAPI.enabled=true") {
		t.Errorf("got %v", err)
	}
}

func TestRole(t *testing.T) {
	events := rbac.PolicyRule{APIGroups: []string{""}, Resources: []string{"events"}, Verbs: []string{"create"}}
	cluster := []rbac.PolicyRule{{APIGroups: []string{""}, Resources: []string{"pods"}, Verbs: []string{"get", "list"}}, events}
	node := []rbac.PolicyRule{
		{APIGroups: []string{"authentication.k8s.io"}, Resources: []string{"nodes"}, Verbs: []string{"impersonate:associated-node"}},
		{APIGroups: []string{""}, Resources: []string{"pods"}, Verbs: []string{"impersonate-on:associated-node:get", "impersonate-on:associated-node:list"}},
		events,
	}
	for args, want := range map[string][]rbac.PolicyRule{
		"--kube-version=1.35.9": cluster, "--kube-version=1.35.9 --set=podAPI.scope=node": node,
		"--kube-version=1.36.0": node, "--kube-version=1.36.0 --set=podAPI.scope=cluster": cluster,
	} {
		var role rbac.ClusterRole
		require.NoError(t, yaml.UnmarshalStrict([]byte(strings.Split(string(render(t, "rbac.yaml", strings.Fields(args)...)), "\n---\n")[1]), &role))
		if diff := cmp.Diff(want, role.Rules); diff != "" {
			t.Errorf("%s: %s", args, diff)
		}
	}
}

func TestQuota(t *testing.T) {
	var quota core.ResourceQuota
	require.NoError(t, yaml.UnmarshalStrict(render(t, "resourcequota.yaml", "--namespace=other"), &quota))
	scopes := []core.ScopedResourceSelectorRequirement{{ScopeName: "PriorityClass", Operator: "In", Values: []string{"system-node-critical"}}}
	if hard := quota.Spec.Hard; len(hard) != 1 || hard.Pods().Value() < 1e6 || !cmp.Equal(quota.Spec.ScopeSelector.MatchExpressions, scopes) {
		t.Errorf("got %v", quota.Spec)
	}
	for _, args := range [][]string{{"--namespace=kube-system"}, {"--namespace=other", "--set=priorityClassName=high"}} {
		if out, err := template(args...); err != nil || strings.Contains(out, "ResourceQuota") {
			t.Errorf("%v: want no quota; %v", args, err)
		}
	}
}
