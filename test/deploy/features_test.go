package deploy_test

import (
	"encoding/json"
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

// A key is missing from the values if it is set to null, or if an upgrade with --reuse-values skips a release. A
// missing key must never change what is installed.
func TestValuesThatLackAKey(t *testing.T) {
	var values map[string]json.RawMessage
	require.NoError(t, yaml.Unmarshal([]byte(require.Read(t, tools.Repo("deploy/chart/values.yaml"))), &values))
	const everything = "--set=restarter.enabled=true,podMonitor.enabled=true,prometheusRule.enabled=true"
	whole, err := template("--kube-version=1.36.0", everything)
	require.NoError(t, err)
	for _, key := range keysOf(values) {
		t.Run(key, func(t *testing.T) {
			t.Parallel()
			out, err := template("--kube-version=1.36.0", everything, "--set="+key+"=null")
			if err == nil && out != whole {
				t.Errorf("without it the chart differs:\n%s", cmp.Diff(whole, out))
			}
			if name := key[strings.LastIndex(key, ".")+1:]; err != nil && !strings.Contains(err.Error(), "missing property '"+name+"'") {
				t.Errorf("the error does not name it: %v", err)
			}
		})
	}
}

// keysOf returns the dotted path of each key that the chart defines. What lies beneath resources and nodeSelector
// is Kubernetes' own, and may be removed.
func keysOf(values map[string]json.RawMessage) (keys []string) {
	for key, value := range values {
		keys = append(keys, key)
		var inner map[string]json.RawMessage
		if key != "resources" && key != "nodeSelector" && json.Unmarshal(value, &inner) == nil {
			for _, path := range keysOf(inner) {
				keys = append(keys, key+"."+path)
			}
		}
	}
	return keys
}

func TestRestarterThatCouldNotAct(t *testing.T) {
	if _, err := template("--set=restarter.enabled=true,podAPI.enabled=false"); err == nil || !strings.Contains(err.Error(), "set podAPI.enabled=true") {
		t.Errorf("got %v", err)
	}
}

func TestRole(t *testing.T) {
	events := rbac.PolicyRule{APIGroups: []string{""}, Resources: []string{"events"}, Verbs: []string{"create", "update"}}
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
