package status

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// connect finds the server and the namespace as kubectl does. The namespace is empty for all.
func connect(q Query) (api *rest.RESTClient, namespace string, err error) {
	rules, overrides := clientcmd.NewDefaultClientConfigLoadingRules(), &clientcmd.ConfigOverrides{CurrentContext: q.Context}
	rules.ExplicitPath, overrides.Context.Namespace = q.Kubeconfig, q.Namespace
	rules.WarnIfAllMissing = false
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides)
	config, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		err = errors.New("there is none, or it has no current context; set KUBECONFIG, --kubeconfig or --context")
	}
	if err == nil && !q.AllNamespaces {
		namespace, _, err = loader.Namespace()
	}
	if err != nil {
		return nil, "", fmt.Errorf("cannot use the kubeconfig: %w", err)
	}
	scheme, core := runtime.NewScheme(), schema.GroupVersion{Version: "v1"}
	meta.AddToGroupVersion(scheme, core) // for the Status that explains a refusal
	config.APIPath, config.GroupVersion, config.NegotiatedSerializer = "/api", &core, serializer.NewCodecFactory(scheme).WithoutConversion()
	config.Timeout, config.QPS, config.WarningHandler = time.Minute, -1, rest.NoWarnings{} // It sends one request at a time.
	api, err = rest.RESTClientFor(config)
	return api, namespace, err
}

// A selection is the objects of one list.
type selection struct{ resource, namespace, fields, labels string }

// list calls visit with each object. It holds one page at a time.
func list[T any](ctx context.Context, api *rest.RESTClient, s selection, visit func(*T)) error {
	for next := ""; ; {
		var page struct {
			Metadata meta.ListMeta
			Items    []*T
		}
		result := api.Get().NamespaceIfScoped(s.namespace, s.namespace != "").Resource(s.resource).
			Param("fieldSelector", s.fields).Param("labelSelector", s.labels).Param("limit", "500").Param("continue", next).Do(ctx)
		if err := result.Error(); err != nil {
			return fmt.Errorf("cannot list %s: %w", s.resource, err)
		}
		if body, _ := result.Raw(); json.Unmarshal(body, &page) != nil || page.Metadata.ResourceVersion == "" {
			return fmt.Errorf("cannot list %s: the server's answer is not a list of Kubernetes; check the kubeconfig's server", s.resource)
		}
		for _, item := range page.Items {
			visit(item)
		}
		if next = page.Metadata.Continue; next == "" {
			return nil
		}
	}
}
