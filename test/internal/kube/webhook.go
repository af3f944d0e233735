package kube

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"errors"
	"net/http"
	"net/http/httptest"

	admission "k8s.io/api/admission/v1"
	registration "k8s.io/api/admissionregistration/v1"
	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nri-envfile/nri-envfile/test/internal/cases"
	"github.com/nri-envfile/nri-envfile/test/internal/cluster"
	"github.com/nri-envfile/nri-envfile/test/internal/require"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

// AddWebhook makes the API server pass each new pod of the namespace to mutate, and waits until it does.
func (s Space) AddWebhook(mutate func(*core.Pod)) {
	s.Helper()
	if cluster.IsKind() {
		s.Skip("the webhook listens on loopback, which kind's API server does not share")
	}
	server := httptest.NewTLSServer(podWebhook(mutate))
	s.Cleanup(server.Close)
	webhooks := s.AdmissionregistrationV1().MutatingWebhookConfigurations()
	_, err := webhooks.Create(s.Context(), &registration.MutatingWebhookConfiguration{
		ObjectMeta: meta.ObjectMeta{Name: s.Namespace},
		Webhooks: []registration.MutatingWebhook{{
			Name: "pods.webhook.test",
			ClientConfig: registration.WebhookClientConfig{
				URL: &server.URL, CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
			},
			Rules: []registration.RuleWithOperations{{
				Operations: []registration.OperationType{registration.Create},
				Rule:       registration.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods"}},
			}},
			NamespaceSelector:       &meta.LabelSelector{MatchLabels: map[string]string{core.LabelMetadataName: s.Namespace}},
			SideEffects:             new(registration.SideEffectClassNone),
			AdmissionReviewVersions: []string{"v1"},
			TimeoutSeconds:          new(int32(30)),
		}},
	}, meta.CreateOptions{})
	require.NoError(s, err)
	s.Cleanup(func() { require.NoError(s, webhooks.Delete(context.Background(), s.Namespace, meta.DeleteOptions{})) })
	s.Until(func() error {
		_, warned, err := s.Admit(cases.Case{Name: "probe"}.Pod())
		return errors.Join(err, tools.Contains(warned, webhookWasHere))
	})
}

const webhookWasHere = "seen by the webhook"

func podWebhook(mutate func(*core.Pod)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var (
			review admission.AdmissionReview
			pod    core.Pod
		)
		if json.NewDecoder(r.Body).Decode(&review) != nil || json.Unmarshal(review.Request.Object.Raw, &pod) != nil {
			http.Error(w, "not the review of a pod", http.StatusBadRequest)
			return
		}
		mutate(&pod)
		patch, _ := json.Marshal([]map[string]any{ // A decoded pod can always be encoded.
			{"op": "replace", "path": "/metadata", "value": pod.ObjectMeta}, {"op": "replace", "path": "/spec", "value": pod.Spec},
		})
		review.Response = &admission.AdmissionResponse{
			UID: review.Request.UID, Allowed: true, Patch: patch, PatchType: new(admission.PatchTypeJSONPatch), Warnings: []string{webhookWasHere},
		}
		review.Request = nil
		_ = json.NewEncoder(w).Encode(review) // The API server reports a broken answer.
	}
}
