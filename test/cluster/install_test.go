package cluster_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

const allTypes = "volumeTypes={emptyDir,secret,configMap,projected,downwardAPI}"

const surge = "updateStrategy.rollingUpdate.maxSurge=1"

// helmUpgrade is the README's command, which also installs. It keeps no value of an earlier test.
func helmUpgrade(t testing.TB, chart string, settings ...string) {
	t.Helper()
	args := []string{"upgrade", "--install", "nri-envfile", chart, "--namespace=kube-system", "--reset-values"}
	for _, setting := range settings {
		args = append(args, "--set", setting)
	}
	run(t, "helm", args...)
}

// helmInstall installs this checkout's chart, and waits for nothing.
func helmInstall(t testing.TB, settings ...string) {
	t.Helper()
	helmUpgrade(t, tools.Repo("deploy/chart"), settings...)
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
	s.AwaitGuardPolicy(!slices.Contains(settings, "mutatingPolicy.enabled=false"))
	s.AwaitValidatingPolicies()
	return s
}

// awaitPlugins waits until each node has one plugin pod, which is ready and of the newest template.
func (s space) awaitPlugins(namespace string) {
	s.Helper()
	s.Until(func() error {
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

func (s space) awaitNoPlugin(namespace string) {
	s.Helper()
	s.Until(func() error {
		if len(s.plugins(namespace)) > 0 {
			return errors.New("a plugin pod remains")
		}
		return nil
	})
	s.AwaitGuardPolicy(false)
	s.AwaitValidatingPolicies()
}

func uninstall(s space) {
	s.Helper()
	run(s, "helm", "uninstall", "nri-envfile", "--namespace=kube-system", "--ignore-not-found")
	s.awaitNoPlugin("kube-system")
}
