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

// connect finds the server and the namespace as kubectl does. An empty namespace means all namespaces.
func connect(q Query) (api *rest.RESTClient, namespace string, err error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = q.Kubeconfig
	rules.WarnIfAllMissing = false
	overrides := &clientcmd.ConfigOverrides{CurrentContext: q.Context}
	overrides.Context.Namespace = q.Namespace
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
	scheme := runtime.NewScheme()
	core := schema.GroupVersion{Version: "v1"}
	meta.AddToGroupVersion(scheme, core) // to decode the Status in which the API server explains an error
	config.APIPath = "/api"
	config.GroupVersion = &core
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	config.Timeout = time.Minute
	config.QPS = -1 // No rate limit is needed, since this client sends one request at a time.
	config.WarningHandler = rest.NoWarnings{}
	api, err = rest.RESTClientFor(config)
	return api, namespace, err
}

// A selection says which objects to list.
type selection struct{ resource, namespace, fields, labels string }

// list calls visit with each object. It keeps only one page of the list in memory at a time.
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
		body, _ := result.Raw()
		if err := json.Unmarshal(body, &page); err != nil || page.Metadata.ResourceVersion == "" {
			return fmt.Errorf("cannot list %s: the server's answer is not a Kubernetes list; check the kubeconfig's server", s.resource)
		}
		for _, item := range page.Items {
			visit(item)
		}
		next = page.Metadata.Continue
		if next == "" {
			return nil
		}
	}
}
