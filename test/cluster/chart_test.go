package cluster_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	core "k8s.io/api/core/v1"

	"github.com/nri-envfile/nri-envfile/test/internal/cases"
	"github.com/nri-envfile/nri-envfile/test/internal/kube"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

func TestWrongKubeletDir(t *testing.T) {
	s := install(t)
	system, good := s.system(), s.plugins("kube-system")
	helmInstall(t, "kubeletDir=/var/lib/elsewhere", surge)
	var bad, node string
	s.Until(func() error {
		for _, pod := range s.plugins(system.Namespace) {
			bad, node = pod.Name, pod.Spec.NodeName
			if node != "" && !slices.ContainsFunc(good, func(old core.Pod) bool { return old.Name == bad }) {
				return nil
			}
		}
		return errors.New("no new plugin pod")
	})
	system.output(bad, "plugin", func(log string) error {
		return tools.Contains(log, `"not ready"`, "/var/lib/elsewhere/pods: the pods of this node are not there", "kubeletDir) to /var/lib/kubelet,")
	})
	c := cases.Basic("meanwhile") // The old plugin keeps running, and the runtime calls it first.
	pod := c.Pod()
	pod.Spec.NodeName = node
	s.Create(pod)
	s.expect(c.Name, "app", c)
	system.Until(func() error {
		return tools.Contains(system.Kubectl("get", "events", "--field-selector=involvedObject.name="+bad), "Readiness probe failed: HTTP probe failed with statuscode: 503")
	})
	system.await(bad, "plugin", func(status core.ContainerStatus) bool { return !status.Ready })
}

func blockedByGuard(status core.ContainerStatus) bool {
	return slices.ContainsFunc([]*core.ContainerStateTerminated{status.State.Terminated, status.LastTerminationState.Terminated},
		func(state *core.ContainerStateTerminated) bool {
			return state != nil && state.Reason == "StartError" && strings.Contains(state.Message, cases.GuardError)
		})
}

func TestPlainManifest(t *testing.T) {
	s := newSpace(t)
	uninstall(s)
	run(t, "kubectl", "apply", "--kustomize", tools.Repo("deploy/manifest"))
	s.Until(func() error { return s.Refuses(cases.Basic("unguarded").Pod(), kube.NoGuard) })

	// The only way to test the kustomization for 1.36 on 1.34 is to change the policy's version.
	guarded := strings.ReplaceAll(run(t, "kubectl", "kustomize", tools.Repo("deploy")), "/v1\nkind: Mutating", "/"+s.MutatingVersion()+"\nkind: Mutating")
	_, err := tools.Pipe(guarded, "kubectl", "apply", "--filename=-")
	must(t, err)
	s.AwaitGuardPolicy(true)
	s.awaitPlugins("nri-envfile")
	c := cases.Basic("plain")
	s.Create(c.Pod())
	s.expect(c.Name, "app", c)
	_, err = tools.Pipe(guarded, "kubectl", "delete", "--wait=false", "--filename=-")
	must(t, err)
	s.awaitNoPlugin("nri-envfile")
}
