package policy_test

import (
	"regexp"
	"strings"
	"testing"

	core "k8s.io/api/core/v1"

	"github.com/nri-envfile/nri-envfile/test/internal/require"
)

// An API server that has just started may have no schema for a mutation yet. It then answers 503 whatever the
// failurePolicy is, but only once a policy's conditions have matched: see dispatchOne in
// https://github.com/kubernetes/apiserver/blob/v0.37.2/pkg/admission/plugin/policy/mutating/dispatcher.go
// A test cannot cause that moment, so this test counts the requests whose conditions match.
func TestNoMutationRunsForAPodWithoutOurKeys(t *testing.T) {
	s := install(t)
	counter := regexp.MustCompile(`apiserver_mutating_admission_policy_check_total\{.*policy="` + s.Namespace + `.*`)
	mutations := func() string {
		return strings.Join(counter.FindAllString(s.Kubectl("get", "--raw=/metrics"), -1), "\n")
	}
	admit := func(pod *core.Pod) {
		_, _, err := s.Admit(pod)
		require.NoError(t, err)
	}
	before := mutations()
	naming := standIn()
	naming.Annotations = nil
	for _, pod := range []*core.Pod{
		annotated(nil), annotated(map[string]string{"envfile.nri.io/app": "config/a"}), naming, withForeignAnnotations(naming.DeepCopy(), 600),
	} {
		admit(pod)
	}
	if after := mutations(); after != before {
		t.Errorf("a mutation ran:\n%s\n%s", before, after)
	}
	if admit(app("config/a")); mutations() == before {
		t.Error("the count does not show a mutation that ran")
	}
}
