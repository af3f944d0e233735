//go:build argo

package cluster_test

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"syscall"
	"testing"
	"time"

	core "k8s.io/api/core/v1"

	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

// submitRollout creates a Rollout whose spec has the fields, which are JSON.
func (w *workload) submitRollout(fields string, withTemplate bool) {
	w.Helper()
	if withTemplate {
		template, err := json.Marshal(w.template)
		must(w, err)
		fields += fmt.Sprintf(`, "selector": {"matchLabels": {"app": %q}}, "template": %s`, w.name, template)
	}
	_, err := tools.Pipe(fmt.Sprintf(`{"apiVersion": "argoproj.io/v1alpha1", "kind": "Rollout", "metadata": {"name": %q}, "spec": {"replicas": %d, %s}}`,
		w.name, w.replicas, fields), "kubectl", "create", "--namespace", w.Namespace, "--filename=-")
	must(w, err)
}

func TestArgoRollouts(t *testing.T) {
	run(t, "kubectl", "apply", "--server-side", "--kustomize", tools.Cached("argo-rollouts/crds"))
	run(t, "kubectl", "wait", "--for=condition=Established", "crds", "--all")
	controller, err := tools.Start(tools.Built("argo.log"), exec.Command(tools.Cached("argo-rollouts/rollouts-controller"), "--leader-elect=false"))
	must(t, err)
	t.Cleanup(func() {
		if controller.Stop(syscall.SIGKILL); t.Failed() {
			t.Log(tools.Tail(controller.Log()))
		}
	})
	s := installRestarter(t, allTypes)

	s.parallel("a canary is restarted once, and its steps apply", func(s space) {
		w := s.withSecretVolume("canary", 2)
		w.submitRollout(`"strategy": {"canary": {"steps": [{"setWeight": 50}, {"pause": {"duration": 5}}]}}`, true)
		old := w.awaitServing(oldPassword)
		defer w.keepCalling()()
		w.rotate(old, w.setSecret)
		w.awaitEvents("RolloutStepCompleted", 1)
		s.expectTold("Normal EnvRestarted Rollout/canary: ")
		if restarts := w.awaitEvents("EnvRestarted", 1); len(restarts) != 1 {
			s.Errorf("%d restarts", len(restarts))
		}
	})
	s.parallel("blue-green", func(s space) {
		w := s.withSecretVolume("blue-green", 1)
		s.Kubectl("create", "service", "clusterip", w.name, "--tcp=8080")
		w.submitRollout(`"strategy": {"blueGreen": {"activeService": "blue-green", "scaleDownDelaySeconds": 1}}`, true)
		w.rotate(w.awaitServing(oldPassword), w.setSecret)
	})
	s.parallel("a change during an aborted release", func(s space) {
		w := s.withSecretVolume("aborted", 1)
		w.submitRollout(`"strategy": {"canary": {"steps": [{"pause": {"duration": 5}}]}}`, true)
		old := w.awaitServing(oldPassword)
		s.Kubectl("patch", "rollout/aborted", "--type=merge", neverReady)
		s.Kubectl("wait", "rollout/aborted", "--for=jsonpath={.status.observedGeneration}=2")
		s.Kubectl("patch", "rollout/aborted", "--type=merge", "--subresource=status", `--patch={"status":{"abort":true}}`)
		w.setSecret(newPassword)
		s.awaitFile(old, newPassword)
		s.expectTold("Warning EnvRestartDelayed Rollout/aborted: the Rollout has aborted a release")
		s.Kubectl("patch", "rollout/aborted", "--type=merge", `--patch={"spec":{"template":{"spec":{"readinessGates":null}}}}`)
		w.awaitServing(newPassword)
	})
	for name, endCause := range map[string]func(*workload, []core.Pod){
		"corrected": func(w *workload, old []core.Pod) {
			w.setSecret(newPassword + "-corrected")
			w.awaitFile(old, newPassword+"-corrected")
			w.awaitServing(newPassword + "-corrected")
		},
		"retried": func(w *workload, _ []core.Pod) { // This is what kubectl argo rollouts retry writes.
			w.Kubectl("patch", "rollout/"+w.name, "--type=merge", "--subresource=status", `--patch={"status":{"abort":false}}`)
			w.awaitServing(newPassword)
		},
	} {
		s.parallel("an aborted restart goes on once it is "+name, func(s space) {
			w := s.withSecretVolume(name, 1)
			w.submitRollout(`"strategy": {"canary": {"steps": [{"pause": {"duration": 20}}]}}`, true)
			old := w.awaitServing(oldPassword)
			w.setSecret(newPassword)
			s.awaitFile(old, newPassword)
			s.Kubectl("wait", "rollout/"+name, "--for=jsonpath={.status.observedGeneration}=2", "--timeout=5m")
			s.Kubectl("patch", "rollout/"+name, "--type=merge", "--subresource=status", `--patch={"status":{"abort":true}}`)
			s.expectTold("Warning EnvRestartDelayed Rollout/" + name + ": the Rollout has aborted the restart")
			w.expectUndisturbed(old...)
			endCause(w, old)
		})
	}
	s.parallel("workloadRef is told why not", func(s space) {
		w := s.withSecretVolume("referring", 0)
		w.submit("Deployment")
		w.replicas = 1
		w.submitRollout(`"strategy": {"canary": {}}, "workloadRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "referring"}`, false)
		old := w.awaitServing(oldPassword)
		w.setSecret(newPassword)
		s.awaitFile(old, newPassword)
		s.expectTold("Warning EnvNotRestarted Rollout/referring: the Rollout has no template of its own")
		w.expectUndisturbed(old...)
		// This follows the message's advice. kubectl argo rollouts restart writes the same field.
		s.Kubectl("patch", "rollout/referring", "--type=merge", fmt.Sprintf(`--patch={"spec":{"restartAt":%q}}`, time.Now().UTC().Format(time.RFC3339)))
		w.awaitServing(newPassword)
	})
	s.parallel("the restarter's account can set one annotation", func(s space) {
		s.withSecretVolume("held", 0).submitRollout(`"strategy": {"canary": {}}`, true)
		const account = "system:serviceaccount:kube-system:nri-envfile-restarter"
		patch := func(body string) error {
			_, err := tools.Run("kubectl", "patch", "rollout/held", "--namespace", s.Namespace, "--as", account, "--type=merge", "--dry-run=server", "--patch", body)
			return err
		}
		const stamp = `"metadata":{"annotations":{"kubectl.kubernetes.io/restartedAt":"2030-01-02T03:04:05.123456702Z"}}`
		must(s, patch(`{"spec":{"template":{`+stamp+`}}}`))
		for _, body := range []string{
			`{"spec":{"template":{` + stamp + `,"spec":{"serviceAccountName":"admin"}}}}`,
			`{"spec":{"template":{` + stamp + `},"replicas":3}}`,
			`{"spec":{"template":{` + stamp + `},"strategy":{"canary":{"maxSurge":9}}}}`,
			`{"spec":{"template":{` + stamp + `}},"metadata":{"labels":{"a":"1"}}}`,
		} {
			must(s, tools.Contains(fmt.Sprint(patch(body)), "the restarter may change nothing but"))
		}
	})
}
