package cluster_test

import (
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nri-envfile/nri-envfile/internal/rules/spec"
	"github.com/nri-envfile/nri-envfile/test/internal/cases"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

const allTypes = "volumeTypes={emptyDir,secret,configMap,projected,downwardAPI}"

const surge = "updateStrategy.rollingUpdate.maxSurge=1"

// helmUpgrade is the README's command, which also installs. values is --reset-values or --reuse-values.
func helmUpgrade(t testing.TB, chart, values string, settings ...string) {
	t.Helper()
	args := []string{"upgrade", "--install", "nri-envfile", chart, "--namespace=kube-system", values}
	for _, setting := range settings {
		args = append(args, "--set", setting)
	}
	run(t, "helm", args...)
}

// helmInstall installs this checkout's chart, and waits for nothing.
func helmInstall(t testing.TB, settings ...string) {
	t.Helper()
	helmUpgrade(t, tools.Repo("deploy/chart"), "--reset-values", settings...)
}

// install returns once the plugin runs with the settings on every node, and the guard policy is in force.
func install(t testing.TB, settings ...string) space {
	t.Helper()
	helmInstall(t, settings...)
	return installed(t, settings)
}

func installed(t testing.TB, settings []string) space {
	t.Helper()
	s := newSpace(t)
	s.awaitPlugins("kube-system")
	s.awaitGuardPolicy(!slices.Contains(settings, "mutatingPolicy.enabled=false"))
	s.awaitValidatingPolicies()
	return s
}

// awaitValidatingPolicies waits until the API server has loaded the validating policies as they are
// now. It loads all of them at once, so this changes one more, and waits for that.
func (s space) awaitValidatingPolicies() {
	s.Helper()
	nonce := rand.Text()
	_, err := tools.Pipe(`apiVersion: v1
kind: List
items: [
  {apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: loaded},
   spec: {policyName: loaded, validationActions: [Deny]}},
  {apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: loaded}, spec: {
   matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [configmaps], resourceNames: [loaded]}]},
   validations: [{expression: "false", message: "`+nonce+`"}]}}]`, "kubectl", "apply", "--validate=false", "--filename=-")
	must(s, err)
	s.until(func() error {
		_, err := s.CoreV1().ConfigMaps(s.name).Create(s.Context(), &core.ConfigMap{ObjectMeta: meta.ObjectMeta{Name: "loaded"}},
			meta.CreateOptions{DryRun: []string{meta.DryRunAll}})
		return contains(fmt.Sprint(err), nonce)
	})
}

// awaitPlugins waits until each node has one plugin pod, which is ready and of the newest template.
func (s space) awaitPlugins(namespace string) {
	s.Helper()
	s.until(func() error {
		set, err := s.AppsV1().DaemonSets(namespace).Get(s.Context(), "nri-envfile", meta.GetOptions{})
		if err != nil {
			return err
		}
		status, want := set.Status, int32(len(theNodes))
		if status.ObservedGeneration != set.Generation || status.UpdatedNumberScheduled != want || status.NumberAvailable != want {
			return fmt.Errorf("the plugin has not rolled out: %v", &status)
		}
		if pods := s.plugins(namespace); len(pods) != len(theNodes) {
			return fmt.Errorf("%d plugin pods on %d nodes", len(pods), len(theNodes))
		}
		return nil
	})
}

// awaitGuardPolicy waits for the API server, which takes a moment to load or drop a policy.
func (s space) awaitGuardPolicy(inForce bool) {
	s.Helper()
	s.until(func() error {
		pod, _, err := s.admit(cases.Basic("probe").Pod())
		if !inForce && err != nil && strings.Contains(err.Error(), noGuard) {
			return nil // The guard is required, and nothing added it.
		}
		isGuard := func(mount core.VolumeMount) bool { return spec.GuardOf(mount.MountPath) != "" } // The release's policy writes the short path.
		if err == nil && slices.ContainsFunc(pod.Spec.Containers[0].VolumeMounts, isGuard) != inForce {
			err = fmt.Errorf("want the guard policy in force: %t", inForce)
		}
		return err
	})
}

func (s space) awaitNoPlugin(namespace string) {
	s.Helper()
	s.until(func() error {
		if len(s.plugins(namespace)) > 0 {
			return errors.New("a plugin pod remains")
		}
		return nil
	})
	s.awaitGuardPolicy(false)
	s.awaitValidatingPolicies()
}

func uninstall(s space) {
	s.Helper()
	run(s, "helm", "uninstall", "nri-envfile", "--namespace=kube-system", "--ignore-not-found")
	s.awaitNoPlugin("kube-system")
}
