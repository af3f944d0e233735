package status_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nri-envfile/nri-envfile/internal/cli/status"
	"github.com/nri-envfile/nri-envfile/internal/rules/notice"
	"github.com/nri-envfile/nri-envfile/internal/rules/spec"
)

// A cluster is an API server that lists Pods and Events. It starts with a ready plugin and the pod shop/web-1.
type cluster struct {
	*testing.T
	server      *httptest.Server
	kubeconfig  string
	pods        []*core.Pod
	events      []*core.Event
	forbidden   []string // paths
	answers     map[string]http.HandlerFunc
	largestPage int
	eventLists  int
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func at(minute int) meta.Time { return meta.Date(2000, 1, 1, 0, minute, 0, 0, time.UTC) }

// ago returns a time relative to the real clock, for a repeated event, which counts only if it is recent.
func ago(minutes time.Duration) meta.Time {
	return meta.NewTime(time.Now().Add(-minutes * time.Minute))
}

func newCluster(t *testing.T) *cluster {
	t.Helper()
	c := &cluster{T: t, kubeconfig: filepath.Join(t.TempDir(), "config"), answers: map[string]http.HandlerFunc{}}
	c.server = httptest.NewServer(c)
	t.Cleanup(c.server.Close)
	must(t, os.WriteFile(c.kubeconfig, fmt.Appendf(nil, `{current-context: a, contexts: [{name: a, context: {cluster: a, namespace: shop}}],
  clusters: [{name: a, cluster: {server: %q}}]}`, c.server.URL), 0o600))
	c.pods = []*core.Pod{{
		ObjectMeta: meta.ObjectMeta{Namespace: "kube-system", Name: "plugin", Labels: map[string]string{"app.kubernetes.io/name": "nri-envfile"}},
		Spec: core.PodSpec{
			NodeName: "node", Containers: []core.Container{{Args: []string{"run", "--node-name=$(NODE_NAME)"}}},
			Volumes: []core.Volume{{VolumeSource: core.VolumeSource{HostPath: &core.HostPathVolumeSource{}}}},
		},
		Status: core.PodStatus{Conditions: []core.PodCondition{{Type: core.PodReady, Status: core.ConditionTrue}}},
	}}
	c.add("web-1")
	return c
}

func (c *cluster) add(name string) *core.Pod {
	pod := &core.Pod{
		ObjectMeta: meta.ObjectMeta{Namespace: "shop", Name: name, CreationTimestamp: at(0), Annotations: map[string]string{spec.Key("app"): watched}},
		Spec: core.PodSpec{
			NodeName: "node",
			Containers: []core.Container{{
				Name: "app", Args: []string{"secret"}, Env: []core.EnvVar{{Name: "OWN", Value: "secret"}},
				VolumeMounts: []core.VolumeMount{{Name: spec.GuardVolume, MountPath: spec.GuardPath}},
			}},
			Volumes: []core.Volume{{Name: spec.GuardVolume, VolumeSource: core.VolumeSource{DownwardAPI: &core.DownwardAPIVolumeSource{}}}},
		},
		Status: core.PodStatus{ContainerStatuses: []core.ContainerStatus{{
			Name: "app", ContainerID: "containerd://new", State: core.ContainerState{Running: &core.ContainerStateRunning{StartedAt: at(10)}},
		}}},
	}
	c.pods = append(c.pods, pod)
	return pod
}

func (c *cluster) plugin() *core.Pod          { return c.pods[0] }
func (c *cluster) pod() *core.Pod             { return c.pods[1] }
func (c *cluster) app() *core.ContainerStatus { return &c.pod().Status.ContainerStatuses[0] }
func (c *cluster) unguard()                   { c.pod().Spec.Containers[0].VolumeMounts = nil }

// tell adds an event about KIND/NAME.
func (c *cluster) tell(minute int, source, object, reason, message string) *core.Event {
	event := &core.Event{
		ObjectMeta: meta.ObjectMeta{Namespace: "shop"}, InvolvedObject: core.ObjectReference{Kind: path.Dir(object), Name: path.Base(object)},
		Source: core.EventSource{Component: source}, Reason: reason, Message: message, FirstTimestamp: at(minute), LastTimestamp: at(minute),
	}
	c.events = append(c.events, event)
	return event
}

// report adds a node's event.
func (c *cluster) report(minute int, n notice.Notice) *core.Event {
	event := c.tell(minute, notice.Source, "Pod/web-1", string(n.Reason), n.Message)
	event.Annotations = map[string]string{spec.EventContainerID: n.ContainerID}
	if n.Variables != nil {
		names, err := json.Marshal(n.Variables)
		must(c, err)
		event.Annotations[spec.EventVariables] = string(names)
	}
	return event
}

// confirm adds a recent event in which the node repeats that the container "new" is current.
func (c *cluster) confirm() {
	c.report(10, withID("new", notice.Current("app"))).LastTimestamp = ago(1)
}

// answer replaces every list of a resource.
func (c *cluster) answer(resource string, code int, body string) {
	c.answers[resource] = func(w http.ResponseWriter, _ *http.Request) { http.Error(w, body, code) }
}

func (c *cluster) find(query status.Query) status.Report {
	c.Helper()
	query.Kubeconfig = c.kubeconfig
	report, err := status.Find(c.Context(), query)
	must(c, err)
	return report
}

func (c *cluster) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	resource, query := path.Base(r.URL.Path), r.URL.Query()
	selects := func(object meta.ObjectMeta, set fields.Set) bool {
		byLabel, err := labels.Parse(query.Get("labelSelector"))
		inScope := !strings.Contains(r.URL.Path, "/namespaces/") || strings.Contains(r.URL.Path, "/"+object.Namespace+"/")
		return err == nil && inScope && byLabel.Matches(labels.Set(object.Labels)) && fields.ParseSelectorOrDie(query.Get("fieldSelector")).Matches(set)
	}
	switch {
	case c.answers[resource] != nil:
		c.answers[resource](w, r)
	case slices.Contains(c.forbidden, r.URL.Path):
		w.WriteHeader(http.StatusForbidden)
		fmt.Fprint(w, `{"apiVersion": "v1", "kind": "Status", "status": "Failure", "reason": "Forbidden", "code": 403, "message": "forbidden\u001b[2J"}`)
	case resource == "pods":
		servePage(c, w, r, c.pods, func(p *core.Pod) bool { return selects(p.ObjectMeta, fields.Set{"metadata.name": p.Name}) })
	default:
		c.eventLists++
		servePage(c, w, r, c.events, func(e *core.Event) bool {
			return selects(e.ObjectMeta, fields.Set{"source": e.Source.Component, "reason": e.Reason})
		})
	}
}

func servePage[T any](c *cluster, w http.ResponseWriter, r *http.Request, all []T, selects func(T) bool) {
	from, _ := strconv.Atoi(r.URL.Query().Get("continue"))
	limit, _ := strconv.Atoi(r.URL.Query().Get("limit"))
	page := struct {
		Metadata meta.ListMeta `json:"metadata"`
		Items    []T           `json:"items"`
	}{meta.ListMeta{ResourceVersion: "1"}, slices.DeleteFunc(slices.Clone(all), func(item T) bool { return !selects(item) })[from:]}
	if limit > 0 && len(page.Items) > limit {
		page.Items, page.Metadata.Continue = page.Items[:limit], strconv.Itoa(from+limit)
	}
	c.largestPage = max(c.largestPage, len(page.Items))
	if err := json.NewEncoder(w).Encode(page); err != nil {
		c.Error(err)
	}
}
