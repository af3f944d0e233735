package deploy_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	apps "k8s.io/api/apps/v1"
	core "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/nri-envfile/nri-envfile/internal/version"
	"github.com/nri-envfile/nri-envfile/plugin"
	"github.com/nri-envfile/nri-envfile/test/internal/require"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

func template(args ...string) (string, error) {
	return tools.Run("helm", append([]string{"template", "test", tools.Repo("deploy/chart"), "--kube-version=1.34.0"}, args...)...)
}

func render(t *testing.T, file string, args ...string) []byte {
	t.Helper()
	out, err := template(append(args, "--show-only=templates/"+file)...)
	require.NoError(t, err)
	return []byte(out)
}

func writable(c core.Container) (paths []string) {
	for _, mount := range c.VolumeMounts {
		if !mount.ReadOnly {
			paths = append(paths, mount.MountPath)
		}
	}
	return paths
}

func TestManifestIsCurrent(t *testing.T) {
	fresh := t.TempDir()
	require.Run(t, tools.Repo("tools/manifest"), fresh)
	if out, err := tools.Run("diff", "-ru", tools.Repo("deploy/manifest"), fresh); err != nil {
		t.Errorf("run make manifest:\n%s", out)
	}
}

func TestDaemonSet(t *testing.T) {
	require.Run(t, "helm", "lint", "--strict", tools.Repo("deploy/chart"))
	var set apps.DaemonSet
	require.NoError(t, yaml.UnmarshalStrict(render(t, "daemonset.yaml"), &set))
	pod := set.Spec.Template.Spec
	c, update, defaults := pod.Containers[0], set.Spec.UpdateStrategy.RollingUpdate, plugin.DefaultConfig()
	for claim, holds := range map[string]bool{
		"names the image of make image": c.Image == "localhost/nri-envfile:"+version.Version,
		"is not privileged":             !*c.SecurityContext.Privileged && !*c.SecurityContext.AllowPrivilegeEscalation && !pod.HostPID && !pod.HostNetwork,
		"has two capabilities":          cmp.Equal(c.SecurityContext.Capabilities, &core.Capabilities{Add: []core.Capability{"DAC_READ_SEARCH", "LEASE"}, Drop: []core.Capability{"ALL"}}),
		"writes only its socket":        *c.SecurityContext.ReadOnlyRootFilesystem && slices.Equal(writable(c), []string{"/var/lib/kubelet/plugins_registry"}),
		"has no sidecar":                len(pod.Containers) == 1 && len(pod.InitContainers) == 0,
		"is spc_t":                      c.SecurityContext.SELinuxOptions.Type == "spc_t",
		"runs on every Linux node":      pod.NodeSelector["kubernetes.io/os"] == "linux" && cmp.Equal(pod.Tolerations, []core.Toleration{{Operator: "Exists"}}),
		"is critical":                   pod.PriorityClassName == "system-node-critical",
		"needs no room for an upgrade":  update.MaxSurge.IntValue() == 0 && update.MaxUnavailable.IntValue() == 1,
		"denies what the binary does":   slices.Contains(c.Args, "--deny-env="+strings.Join(defaults.DenyEnv, ",")),
	} {
		if !holds {
			t.Errorf("not so: the DaemonSet %s", claim)
		}
	}

	require.NoError(t, yaml.UnmarshalStrict(render(t, "daemonset.yaml", "--set=kubeletDir=/var/lib/k0s/kubelet/,index=10,podLabels.team=a", "--set-json=denyEnv=[]"), &set))
	pod = set.Spec.Template.Spec
	if args := pod.Containers[0].Args; pod.Volumes[1].HostPath.Path != "/var/lib/k0s/kubelet/pods" || set.Spec.Template.Labels["team"] != "a" ||
		!slices.Contains(args, "--index=10") || !slices.Contains(args, "--deny-env=") {
		t.Errorf("the values did not reach %v", set.Spec.Template)
	}
}

func TestSchema(t *testing.T) {
	for _, setting := range []string{
		"kubeletdir=/x", "kubeletDir=relative", "index=9", "logLevel=loud", "volumeTypes={hostPath}", "port=80", "validatingPolicy.actions={Deny,Warn}",
		"gate.enable=true", "podAPI.enabled=no", "image.digest=abc", "csiDrivers={a/b}",
		"mutatingPolicy.apiVersion=v2", "podAPI.scope=namespace", "updateStrategy.rollingUpdate.maxSurge=none", "restarter.minInterval=2d",
		"mutatingPolicy.gvisorClasses={gvisor}",
	} {
		if _, err := template("--set", setting); err == nil || !strings.Contains(err.Error(), "schema") {
			t.Errorf("%s: got %v", setting, err)
		}
	}
}

func TestPoliciesFollowTheCluster(t *testing.T) {
	const group = "admissionregistration.k8s.io/"
	serves := func(v string) string { return "--api-versions=" + group + v + "/MutatingAdmissionPolicy" }
	mutating := func(v string) string { return group + v + "\nkind: MutatingAdmissionPolicy\n" }
	for _, c := range []struct {
		args         []string
		holds, lacks string
	}{
		{nil, "kind: ValidatingAdmissionPolicy\n", "MutatingAdmissionPolicy"},
		{[]string{serves("v1beta1")}, mutating("v1beta1"), "PodMonitor"},
		{[]string{"--kube-version=1.33.4", serves("v1beta1")}, "kind: DaemonSet", "MutatingAdmissionPolicy"},
		{[]string{"--kube-version=1.36.0"}, mutating("v1"), "v1beta1"},
		{[]string{"--kube-version=v1.36.1-gke.1", serves("v1beta1")}, mutating("v1"), "v1beta1"},
		{[]string{"--set=mutatingPolicy.apiVersion=v1"}, mutating("v1"), "v1beta1"},
		{[]string{"--kube-version=1.36.0", "--set=mutatingPolicy.apiVersion=v1beta1"}, mutating("v1beta1"), mutating("v1")},
		{[]string{"--set=mutatingPolicy.apiVersion=v1,mutatingPolicy.enabled=false"}, "kind: DaemonSet", "MutatingAdmissionPolicy"},
		{[]string{serves("v1beta1"), "--set=mutatingPolicy.enabled=false,validatingPolicy.enabled=false"}, "kind: DaemonSet", "AdmissionPolicy"},
	} {
		if out, err := template(c.args...); err != nil || !strings.Contains(out, c.holds) || strings.Contains(out, c.lacks) {
			t.Errorf("%v: want %q and no %q; %v", c.args, c.holds, c.lacks, err)
		}
	}
}

func TestOldKubernetesIsRefused(t *testing.T) {
	if _, err := template("--kube-version=1.29.9"); err == nil || !strings.Contains(err.Error(), ">=1.30.0") {
		t.Errorf("got %v", err)
	}
}

func TestPodMonitor(t *testing.T) {
	var (
		set     apps.DaemonSet
		monitor struct {
			Spec struct {
				Selector            struct{ MatchLabels map[string]string }
				PodMetricsEndpoints []struct{ Port string }
			}
		}
	)
	require.NoError(t, yaml.Unmarshal(render(t, "daemonset.yaml"), &set))
	require.NoError(t, yaml.Unmarshal(render(t, "podmonitor.yaml", "--set=podMonitor.enabled=true"), &monitor))
	if !cmp.Equal(monitor.Spec.Selector.MatchLabels, set.Spec.Selector.MatchLabels) ||
		monitor.Spec.PodMetricsEndpoints[0].Port != set.Spec.Template.Spec.Containers[0].Ports[0].Name {
		t.Errorf("the PodMonitor misses the plugin: %+v", monitor)
	}
}

func TestAlerts(t *testing.T) {
	require.Available(t, tools.Install("promtool"))
	dir := t.TempDir()
	_, rules, _ := strings.Cut(string(render(t, "prometheusrule.yaml", "--set=prometheusRule.enabled=true")), "\nspec:\n")
	require.NoError(t, os.WriteFile(filepath.Join(dir, "rules.yaml"), []byte(rules), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "test.yaml"), []byte(require.Read(t, "testdata/alerts.yaml")), 0o600))
	require.Run(t, "promtool", "test", "rules", filepath.Join(dir, "test.yaml"))
}
