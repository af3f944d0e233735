package restarter_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	apps "k8s.io/api/apps/v1"
	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/rest"

	"github.com/nri-envfile/nri-envfile/internal/restarter"
)

const (
	restartedAt = "kubectl.kubernetes.io/restartedAt"
	minInterval = 2 * time.Minute
	// eventTTL is the shortest --event-ttl that the manual supports.
	eventTTL = 10 * time.Minute
)

// A server is an API server in memory, with no controllers. It opens no socket, so that tests can
// run on synctest's clock.
type server struct {
	testing.TB
	// intercept is called first for each request except a watch, and may answer it with an error's status.
	intercept func(*http.Request) int
	// answered sees each such request last, before the restarter gets the answer.
	answered func(*http.Request)

	mu       sync.Mutex
	changed  *sync.Cond
	objects  map[string]meta.Object // by path
	events   []*core.Event          // of the nodes
	told     map[string]*core.Event // of the restarter, by name
	restarts []restart
	requests map[string]int // by method
	watchEra int            // watches end when it changes
	log      bytes.Buffer
}

type restart struct {
	workload string // NAMESPACE/NAME
	at       time.Time
}

func newServer(t testing.TB) *server {
	s := &server{TB: t, objects: map[string]meta.Object{}, told: map[string]*core.Event{}, requests: map[string]int{}}
	s.changed = sync.NewCond(&s.mu)
	return s
}

// simulate runs a test on a clock that moves only when everything waits.
func simulate(t *testing.T, test func(*server)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(newServer(t)) })
}

// start runs a restarter until stop is called or the test ends.
func (s *server) start(namespaces ...string) (stop func()) {
	ctx, cancel := context.WithCancel(s.Context())
	var running sync.WaitGroup
	running.Go(func() {
		config := restarter.Config{Namespaces: namespaces, MinInterval: minInterval}
		if err := restarter.Run(ctx, &rest.Config{Host: "http://api.invalid", Transport: s}, config, slog.New(slog.NewTextHandler(s, nil))); err != nil {
			s.Error(err)
		}
	})
	stop = func() { cancel(); running.Wait() }
	s.Cleanup(stop)
	return stop
}

// edit changes the server's state, and wakes its watches.
func (s *server) edit(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	s.changed.Broadcast()
}

// Write takes the restarter's log.
func (s *server) Write(line []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.log.Write(line)
}

func pathOf(object meta.Object) string {
	_, kind, _ := strings.Cut(fmt.Sprintf("%T", object), ".")
	group := "/apis/apps/v1"
	switch kind {
	case "Pod":
		group = "/api/v1"
	case "rollout":
		group = "/apis/argoproj.io/v1alpha1"
	}
	return fmt.Sprintf("%s/namespaces/%s/%ss/%s", group, object.GetNamespace(), strings.ToLower(kind), object.GetName())
}

func (s *server) put(objects ...meta.Object) {
	s.edit(func() {
		for _, object := range objects {
			s.objects[pathOf(object)] = object
		}
	})
}

func (s *server) send(events ...*core.Event) {
	s.edit(func() { s.events = append(s.events, events...) })
}

func (s *server) RoundTrip(request *http.Request) (*http.Response, error) {
	response := httptest.NewRecorder()
	response.Header().Set("Content-Type", "application/json")
	if request.URL.Query().Has("watch") {
		result := response.Result()
		result.Body = s.watch(request)
		return result, nil
	}
	code := 0
	if s.intercept != nil {
		code = s.intercept(request)
	}
	if s.answered != nil {
		defer s.answered(request)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests[request.Method]++
	if code == 0 {
		code = s.serve(request)
	}
	response.WriteHeader(code)
	var err error
	if code == http.StatusOK && isList(request) {
		err = json.NewEncoder(response).Encode(s.list(request))
	} else if code == http.StatusOK {
		err = json.NewEncoder(response).Encode(s.objects[request.URL.Path])
	}
	return response.Result(), err
}

func isList(request *http.Request) bool {
	return request.Method == http.MethodGet && strings.HasSuffix(request.URL.Path, "/events")
}

// list returns the events that have not expired, the newest first: their order must not matter.
func (s *server) list(request *http.Request) core.EventList {
	list, selector := core.EventList{Items: []core.Event{}}, fields.ParseSelectorOrDie(request.URL.Query().Get("fieldSelector"))
	for _, e := range slices.Backward(slices.AppendSeq(slices.Clone(s.events), maps.Values(s.told))) {
		if request.URL.Path == "/api/v1/namespaces/"+e.Namespace+"/events" && time.Since(e.CreationTimestamp.Time) < eventTTL &&
			selector.Matches(fields.Set{"involvedObject.uid": string(e.InvolvedObject.UID), "source": e.Source.Component}) {
			list.Items = append(list.Items, *e)
		}
	}
	return list
}

func (s *server) serve(request *http.Request) int {
	object, found := s.objects[request.URL.Path]
	switch {
	case request.Method == http.MethodPost:
		event := &core.Event{}
		s.decode(request, event)
		if s.told[event.Name] != nil {
			return http.StatusConflict
		}
		event.CreationTimestamp, s.told[event.Name] = meta.Now(), event
		return http.StatusCreated
	case isList(request):
	case !found:
		return http.StatusNotFound
	case request.Method == http.MethodPatch:
		var patch apps.Deployment // All the kinds have the template in the same place.
		s.decode(request, &patch)
		if patch.ResourceVersion != "" && patch.ResourceVersion != object.GetResourceVersion() {
			return http.StatusConflict
		}
		maps.Copy(templateOf(object).Annotations, patch.Spec.Template.Annotations)
		object.SetGeneration(object.GetGeneration() + 1)
		object.SetResourceVersion(strconv.FormatInt(object.GetGeneration(), 10))
		s.restarts = append(s.restarts, restart{object.GetNamespace() + "/" + object.GetName(), time.Now()})
	}
	return http.StatusOK
}

func (s *server) decode(request *http.Request, into meta.Object) {
	if err := json.NewDecoder(request.Body).Decode(into); err != nil {
		s.Error(err)
	}
}

func templateOf(workload meta.Object) *core.PodTemplateSpec {
	switch w := workload.(type) {
	case *apps.Deployment:
		return &w.Spec.Template
	case *rollout:
		return &w.Spec.Template
	case *apps.StatefulSet:
		return &w.Spec.Template
	default:
		return &w.(*apps.DaemonSet).Spec.Template
	}
}

// watch streams the events that exist, and then new ones. One with a deletion time is sent as deleted.
func (s *server) watch(request *http.Request) io.ReadCloser {
	reader, writer := io.Pipe()
	ctx, era := request.Context(), 0
	s.edit(func() { era = s.watchEra })
	context.AfterFunc(ctx, func() { s.edit(func() {}) })
	go func() {
		defer writer.Close()
		for i := 0; ; i++ {
			s.mu.Lock()
			for i >= len(s.events) && ctx.Err() == nil && era == s.watchEra {
				s.changed.Wait()
			}
			events, ended := s.events, ctx.Err() != nil || era != s.watchEra
			s.mu.Unlock()
			if ended {
				return
			}
			inScope := request.URL.Path == "/api/v1/events" || request.URL.Path == "/api/v1/namespaces/"+events[i].Namespace+"/events"
			if inScope && request.URL.Query().Get("fieldSelector") == "reason="+events[i].Reason {
				object, _ := json.Marshal(events[i]) // Encoding an Event cannot fail.
				change := "ADDED"
				if events[i].DeletionTimestamp != nil {
					change = "DELETED"
				}
				fmt.Fprintf(writer, `{"type":%q,"object":%s}`, change, object)
			}
		}
	}()
	return reader
}

// expectRestarts checks the workloads that have been patched, in order.
func (s *server) expectRestarts(want ...string) {
	s.Helper()
	var got []string
	s.edit(func() {
		for _, r := range s.restarts {
			got = append(got, r.workload)
		}
	})
	if !slices.Equal(got, want) {
		s.Errorf("restarted %q, want %q", got, want)
	}
}

// tellings returns the restarter's events in sorted lines without repeats, such as "Normal EnvRestarted Deployment/web: ...".
func (s *server) tellings() (lines []string) {
	s.edit(func() {
		for _, e := range s.told {
			lines = append(lines, fmt.Sprintf("%s %s %s/%s: %s", e.Type, e.Reason, e.InvolvedObject.Kind, e.InvolvedObject.Name, e.Message))
		}
	})
	slices.Sort(lines)
	return slices.Compact(lines)
}

// expectTold checks how each of the restarter's events begins.
func (s *server) expectTold(want ...string) {
	s.Helper()
	if got := s.tellings(); !slices.EqualFunc(got, want, strings.HasPrefix) {
		s.Errorf("told %q, want %q", got, want)
	}
}
