package kube

import (
	"crypto/rand"
	"fmt"
	"strings"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nri-envfile/nri-envfile/test/internal/cases"
	"github.com/nri-envfile/nri-envfile/test/internal/require"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

// NoGuard is what the chart's policies say of a case's app that lacks the guard.
const NoGuard = "container app would start without its variables"

// Admit returns a pod as the API server would store it, and its warnings.
func (s Space) Admit(pod *core.Pod) (admitted *core.Pod, warned string, err error) {
	admitted = &core.Pod{}
	result := s.CoreV1().RESTClient().Post().Namespace(s.Namespace).Resource("pods").Param("dryRun", meta.DryRunAll).Body(pod).Do(s.Context())
	for _, warning := range result.Warnings() {
		warned += warning.Text + "\n"
	}
	return admitted, warned, result.Into(admitted)
}

// Refuses checks that a policy denies a pod with the words.
func (s Space) Refuses(pod *core.Pod, words string) error {
	_, _, err := s.Admit(pod)
	return tools.Contains(fmt.Sprint(err), "denied", words)
}

// MutatingVersion returns the version in which the cluster serves MutatingAdmissionPolicy.
func (s Space) MutatingVersion() string {
	if _, err := s.AdmissionregistrationV1().MutatingAdmissionPolicies().List(s.Context(), meta.ListOptions{}); err == nil {
		return "v1"
	}
	return "v1beta1"
}

// AwaitGuardPolicy waits for the API server, which takes a moment to load or drop a policy.
func (s Space) AwaitGuardPolicy(inForce bool) {
	s.Helper()
	s.Until(func() error {
		pod, _, err := s.Admit(cases.Basic("probe").Pod())
		if !inForce && err != nil && strings.Contains(err.Error(), NoGuard) {
			return nil // The guard is required, and nothing added it.
		}
		if err == nil && (cases.Guarded(pod) != nil) != inForce {
			err = fmt.Errorf("want the guard policy in force: %t", inForce)
		}
		return err
	})
}

// AwaitValidatingPolicies waits until the API server has loaded the validating policies as they are
// now. The API server loads all policies at once, so this changes one extra policy, and waits for that change.
func (s Space) AwaitValidatingPolicies() {
	s.Helper()
	name := "loaded-" + s.Namespace
	nonce := rand.Text()
	_, err := tools.Pipe(fmt.Sprintf(`apiVersion: v1
kind: List
items: [
  {apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: %[1]s},
   spec: {policyName: %[1]s, validationActions: [Deny]}},
  {apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: %[1]s}, spec: {
   matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [configmaps], resourceNames: [%[1]s]}]},
   validations: [{expression: "false", message: %[2]q}]}}]`, name, nonce), "kubectl", "apply", "--validate=false", "--filename=-")
	require.NoError(s, err)
	s.Until(func() error {
		_, err := s.CoreV1().ConfigMaps(s.Namespace).Create(s.Context(), &core.ConfigMap{ObjectMeta: meta.ObjectMeta{Name: name}},
			meta.CreateOptions{DryRun: []string{meta.DryRunAll}})
		return tools.Contains(fmt.Sprint(err), nonce)
	})
}
