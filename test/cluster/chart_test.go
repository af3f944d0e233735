package cluster_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/nri-envfile/nri-envfile/test/internal/cases"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

func TestWrongKubeletDir(t *testing.T) {
	s := install(t)
	system, good := s.system(), s.plugins("kube-system")
	helmInstall(t, "kubeletDir=/var/lib/elsewhere", surge)
	var bad, node string
	s.until(func() error {
		for _, pod := range s.plugins(system.name) {
			bad, node = pod.Name, pod.Spec.NodeName
			if node != "" && !slices.ContainsFunc(good, func(old core.Pod) bool { return old.Name == bad }) {
				return nil
			}
		}
		return errors.New("no new plugin pod")
	})
	system.output(bad, "plugin", func(log string) error {
		return contains(log, `"not ready"`, "/var/lib/elsewhere/pods: the pods of this node are not there", "kubeletDir) to /var/lib/kubelet,")
	})
	c := cases.Basic("meanwhile") // The old plugin stays, and goes first.
	pod := c.Pod()
	pod.Spec.NodeName = node
	s.create(pod)
	s.expect(c.Name, "app", c)
	system.until(func() error {
		return contains(system.kubectl("get", "events", "--field-selector=involvedObject.name="+bad), "Readiness probe failed: HTTP probe failed with statuscode: 503")
	})
	system.await(bad, "plugin", func(status core.ContainerStatus) bool { return !status.Ready })
}

func TestUninstall(t *testing.T) {
	s := install(t)
	pod := cases.Basic("survivor").Pod()
	pod.Spec.Containers[0] = cases.Shell("app", `test -n "$A"; until test -e /config/stop; do sleep 0.2; done`)
	s.create(pod)
	s.await(pod.Name, "app", started)

	uninstall(s)
	left := run(t, "kubectl", "get", "--output=name", "validatingadmissionpolicies,validatingadmissionpolicybindings,mutatingadmissionpolicies,mutatingadmissionpolicybindings")
	if strings.Contains(left, "nri-envfile") {
		t.Errorf("left behind: %s", left)
	}
	s.kubectl("exec", pod.Name, "--container=app", "--", "touch", "/config/stop") // It still runs, but cannot restart.
	s.await(pod.Name, "app", blockedByGuard)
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
	s.awaitWorkloadWarning(app("config/a"), noGuard)
	s.until(func() error { return s.refuses(app("config/a"), noGuard) })

	// The only way to test the kustomization for 1.36 on 1.34 is to change the policy's version.
	guarded := strings.ReplaceAll(run(t, "kubectl", "kustomize", tools.Repo("deploy")), "/v1\nkind: Mutating", "/"+s.mutatingVersion()+"\nkind: Mutating")
	_, err := tools.Pipe(guarded, "kubectl", "apply", "--filename=-")
	must(t, err)
	s.awaitGuardPolicy(true)
	s.awaitWorkloadWarning(app("config/a"), "")
	s.awaitPlugins("nri-envfile")
	c := cases.Basic("plain")
	s.create(c.Pod())
	s.expect(c.Name, "app", c)
	_, err = tools.Pipe(guarded, "kubectl", "delete", "--wait=false", "--filename=-")
	must(t, err)
	s.awaitNoPlugin("nri-envfile")
}

// mutatingVersion returns the version in which the cluster serves MutatingAdmissionPolicy.
func (s space) mutatingVersion() string {
	if _, err := s.AdmissionregistrationV1().MutatingAdmissionPolicies().List(s.Context(), meta.ListOptions{}); err == nil {
		return "v1"
	}
	return "v1beta1"
}

func TestUpdateStrategiesAreValid(t *testing.T) {
	s := newSpace(t)
	for _, setting := range []string{"rollingUpdate.maxSurge=1", "rollingUpdate.maxUnavailable=10%", "rollingUpdate.maxSurge=0%", "rollingUpdate.maxSurge=10%", "type=OnDelete"} {
		set := run(t, "helm", "template", "rendered", tools.Repo("deploy/chart"), "--namespace="+s.name,
			"--show-only=templates/daemonset.yaml", "--set=updateStrategy."+setting)
		if _, err := tools.Pipe(set, "kubectl", "create", "--dry-run=server", "--filename=-"); err != nil {
			t.Errorf("%s: %v", setting, err)
		}
	}
}

// A tool that keeps a cluster in step with Git sees a lasting difference where the API server fills in
// a part of a value that is atomic, as matchConstraints is.
func TestPoliciesAreStoredAsRendered(t *testing.T) {
	s := newSpace(t)
	rendered := run(t, "helm", "template", "rendered", tools.Repo("deploy/chart"), "--namespace="+s.name,
		"--set=restarter.enabled=true,mutatingPolicy.apiVersion="+s.mutatingVersion())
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
	for document := range strings.SplitSeq(rendered, "\n---\n") {
		var p policy
		if must(t, yaml.Unmarshal([]byte(document), &p)); strings.Contains(p.Kind, "AdmissionPolicy") {
			documents, want = append(documents, document), append(want, p)
		}
	}
	if !slices.ContainsFunc(want, func(p policy) bool { return p.Kind == "MutatingAdmissionPolicy" }) {
		t.Error("helm template left out the mutating policy")
	}
	out, err := tools.Pipe(strings.Join(documents, "\n---\n"), "kubectl", "apply", "--server-side", "--dry-run=server", "--output=json", "--filename=-")
	must(t, errors.Join(err, yaml.Unmarshal([]byte(out), &stored)))
	if diff := cmp.Diff(want, stored.Items); diff != "" {
		t.Errorf("the API server changed the policies:\n%s", diff)
	}
}
