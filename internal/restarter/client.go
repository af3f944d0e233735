package restarter

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"

	"github.com/nri-envfile/nri-envfile/internal/rules/notice"
)

// A client makes all of the restarter's API calls. It wraps client-go's REST client, since each of the typed
// clients would link every API group of Kubernetes into the binary.
type client struct{ *rest.RESTClient }

func newClient(server *rest.Config) (client, error) {
	scheme := runtime.NewScheme()
	if err := core.AddToScheme(scheme); err != nil {
		return client{}, err
	}
	config := *server
	config.UserAgent = notice.RestarterSource
	config.APIPath = "/api"
	config.GroupVersion = &core.SchemeGroupVersion
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	config.QPS = 50 // for all namespaces together
	config.Burst = 100
	config.WarningHandler = rest.NoWarnings{} // API warnings are about the workload, and meant for its author.
	api, err := rest.RESTClientFor(&config)
	return client{api}, err
}

func (c client) watchEvents(ctx context.Context, namespace string, reason notice.Reason) (watch.Interface, error) {
	return c.Get().NamespaceIfScoped(namespace, namespace != meta.NamespaceAll).Resource("events").
		Param("watch", "true").Param("fieldSelector", "reason="+string(reason)).Watch(ctx)
}

// listEvents calls visit with each event that a source has sent about an object. It decodes one event at a time,
// since a tenant can write any number of them.
func (c client) listEvents(ctx context.Context, about core.ObjectReference, source string, visit func(*core.Event)) error {
	selector := fields.Set{"involvedObject.uid": string(about.UID), "source": source}
	list, err := c.Get().Namespace(about.Namespace).Resource("events").Param("fieldSelector", selector.String()).Stream(ctx)
	if err != nil {
		return err
	}
	defer list.Close()
	decoder := json.NewDecoder(list)
	for token := json.Token(nil); token != json.Delim('['); { // The items are the only array.
		if token, err = decoder.Token(); err != nil {
			return err
		}
	}
	for decoder.More() {
		var event core.Event
		if err := decoder.Decode(&event); err != nil {
			return err
		}
		visit(&event)
	}
	_, err = decoder.Token() // This detects a truncated list, for which decoder.More is false too.
	return err
}

func (c client) createEvent(ctx context.Context, event *core.Event) error {
	return c.Post().Namespace(event.Namespace).Resource("events").Body(event).Do(ctx).Error()
}

func (c client) getPod(ctx context.Context, namespace, name string) (*core.Pod, error) {
	pod := &core.Pod{}
	return pod, c.Get().Namespace(namespace).Resource("pods").Name(name).Do(ctx).Into(pod)
}

func (c client) getController(ctx context.Context, target core.ObjectReference) (*controller, error) {
	result := c.Get().AbsPath(pathOf(target)).Do(ctx)
	body, err := result.Raw()
	if err != nil {
		return nil, result.Error()
	}
	found := &controller{}
	return found, json.Unmarshal(body, found)
}

// annotate sets restartedAt in a workload's template. It fails with a conflict if the workload has
// changed since it was read.
func (c client) annotate(ctx context.Context, target core.ObjectReference, value string) error {
	patch := fmt.Appendf(nil, `{"metadata":{"resourceVersion":%q},"spec":{"template":{"metadata":{"annotations":{%q:%q}}}}}`,
		target.ResourceVersion, restartedAt, value)
	return c.Patch(types.MergePatchType).AbsPath(pathOf(target)).Body(patch).Do(ctx).Error()
}

// pathOf returns the API path of a controller. Its simple plural is correct for the five kinds that the restarter
// reads.
func pathOf(target core.ObjectReference) string {
	return fmt.Sprintf("/apis/%s/namespaces/%s/%ss/%s", target.APIVersion, target.Namespace, strings.ToLower(target.Kind), target.Name)
}
