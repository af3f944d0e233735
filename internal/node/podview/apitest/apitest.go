// Package apitest is an API server for tests that have no cluster. It listens on the loopback address, and
// serves the four requests that package podview sends. A test can make it slow, or make it refuse requests.
package apitest

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// Node is the only node that has pods.
const Node = "node"

// An Event has the fields of the API's Event that tests look at.
type Event struct{ Type, Reason, Message string }

// A Server is safe for concurrent use.
type Server struct {
	*httptest.Server
	Kubeconfig string

	mu         sync.Mutex
	pods       map[string]json.RawMessage // by name
	events     []Event
	eventIndex map[string]int // into events, by name
	requests   map[string]int
	status     int
	retry      string // the Retry-After of a refusal
	stalled    bool
	asNode     bool // only requests that impersonate the node may read
	skew       time.Duration
}

// New starts a server that lasts until the test ends.
func New(t testing.TB) *Server {
	t.Helper()
	s := &Server{
		Kubeconfig: filepath.Join(t.TempDir(), "kubeconfig"),
		pods:       map[string]json.RawMessage{},
		eventIndex: map[string]int{},
		requests:   map[string]int{},
	}
	mux := http.NewServeMux()
	mux.Handle("GET /api/v1/namespaces/{namespace}/pods/{name}", s.handle("get", s.get))
	mux.Handle("GET /api/v1/pods", s.handle("list", s.list))
	mux.Handle("POST /api/v1/namespaces/{namespace}/events", s.handle("create", s.writeEvent))
	mux.Handle("PUT /api/v1/namespaces/{namespace}/events/{name}", s.handle("update", s.writeEvent))
	s.Server = httptest.NewServer(mux)
	t.Cleanup(func() {
		s.Stall(false)
		s.Close()
	})
	config := fmt.Appendf(nil, `{current-context: a, contexts: [{name: a, context: {cluster: a}}], clusters: [{name: a, cluster: {server: %q}}]}`, s.URL)
	if err := os.WriteFile(s.Kubeconfig, config, 0o600); err != nil {
		t.Fatal(err)
	}
	return s
}

// Flags returns the plugin's flags for this server.
func (s *Server) Flags() []string { return []string{"--node-name", Node, "--kubeconfig", s.Kubeconfig} }

// Put stores a Pod, given in JSON. Unless its metadata says otherwise, it has that name, is in the
// namespace default, and has managedFields by which its creator wrote every container.
func (s *Server) Put(name, pod string) {
	var object map[string]json.RawMessage
	metadata := map[string]json.RawMessage{"namespace": []byte(`"default"`), "name": fmt.Appendf(nil, "%q", name), "managedFields": managedFields(pod)}
	err := json.Unmarshal([]byte(pod), &object)
	if given := object["metadata"]; given != nil {
		err = json.Unmarshal(given, &metadata)
	}
	if err != nil {
		panic(err)
	}
	object["metadata"], _ = json.Marshal(metadata) // Both are made of valid JSON.
	encoded, _ := json.Marshal(object)
	s.with(func() { s.pods[name] = encoded })
}

func managedFields(pod string) json.RawMessage {
	var fields struct {
		Spec struct{ Containers []struct{ Name string } }
	}
	_ = json.Unmarshal([]byte(pod), &fields) // Some tests store a Pod of the wrong shape.
	var owned []string
	for _, c := range fields.Spec.Containers {
		owned = append(owned, fmt.Sprintf(`%q: {"f:name": {}}`, `k:{"name":"`+c.Name+`"}`))
	}
	return []byte(`[{"fieldsV1": {"f:spec": {"f:containers": {` + strings.Join(owned, ", ") + `}}}}]`)
}

// Delete removes a Pod.
func (s *Server) Delete(name string) { s.with(func() { delete(s.pods, name) }) }

// PutStopping stores a running Pod that is being deleted, with the given time left of its grace period.
func (s *Server) PutStopping(name string, left time.Duration) {
	var end time.Time
	s.with(func() { end = time.Now().Add(s.skew + left) })
	s.Put(name, fmt.Sprintf(`{"metadata": {"deletionTimestamp": %q, "deletionGracePeriodSeconds": %d}, "spec": {"containers": [{"name": "app"}]},
		"status": {"containerStatuses": [{"name": "app", "state": {"running": {}}}]}}`, end.Format(time.RFC3339), int(max(left, 0).Seconds())))
}

// Refuse answers every request with the status. A status of 0 restores normal answers.
func (s *Server) Refuse(status int) {
	s.with(func() {
		s.status = status
		s.retry = ""
	})
}

// Throttle answers every request with 429 and the Retry-After, until Refuse(0).
func (s *Server) Throttle(retryAfter string) {
	s.with(func() {
		s.status = http.StatusTooManyRequests
		s.retry = retryAfter
	})
}

// ScopeToNode chooses the plugin's role: it must read Pods as its node if asNode is true, and otherwise as itself.
func (s *Server) ScopeToNode(asNode bool) { s.with(func() { s.asNode = asNode }) }

// Stall delays every answer for as long as stalled is true.
func (s *Server) Stall(stalled bool) { s.with(func() { s.stalled = stalled }) }

// Skew sets the server's clock ahead.
func (s *Server) Skew(ahead time.Duration) { s.with(func() { s.skew = ahead }) }

// Requests counts the requests with a verb: get, list, create or update.
func (s *Server) Requests(verb string) (count int) {
	s.with(func() { count = s.requests[verb] })
	return count
}

// Events returns the events that have been created.
func (s *Server) Events() (events []Event) {
	s.with(func() { events = slices.Clone(s.events) })
	return events
}

func (s *Server) with(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

func (s *Server) handle(verb string, answer http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.requests[verb]++
		for s.stalled {
			s.mu.Unlock()
			time.Sleep(10 * time.Millisecond)
			s.mu.Lock()
		}
		w.Header().Set("Date", time.Now().Add(s.skew).UTC().Format(http.TimeFormat))
		if s.status != 0 {
			w.Header().Set("Retry-After", s.retry)
			w.WriteHeader(s.status)
			return
		}
		wantUser := ""
		if s.asNode && r.Method == http.MethodGet {
			wantUser = "system:node:" + Node
		}
		if r.Header.Get("Impersonate-User") != wantUser {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		answer(w, r)
	}
}

func (s *Server) get(w http.ResponseWriter, r *http.Request) {
	pod, found := s.pods[r.PathValue("name")]
	if !found {
		w.WriteHeader(http.StatusNotFound)
	}
	fmt.Fprintf(w, "%s", pod)
}

func (s *Server) list(w http.ResponseWriter, r *http.Request) {
	items := []json.RawMessage{}
	if r.FormValue("fieldSelector") == "spec.nodeName="+Node {
		items = slices.AppendSeq(items, maps.Values(s.pods))
	}
	encoded, err := json.Marshal(items)
	if err != nil {
		w.WriteHeader(http.StatusInternalServerError)
	}
	fmt.Fprintf(w, `{"kind": "PodList", "metadata": {"resourceVersion": "1", "shardInfo": {}}, "items": %s}`, encoded)
}

func (s *Server) writeEvent(w http.ResponseWriter, r *http.Request) {
	var event struct {
		Event
		Metadata struct{ Name string }
	}
	err := json.NewDecoder(r.Body).Decode(&event)
	switch i, exists := s.eventIndex[event.Metadata.Name]; {
	case err != nil:
		w.WriteHeader(http.StatusBadRequest)
	case exists && r.PathValue("name") != event.Metadata.Name:
		w.WriteHeader(http.StatusConflict)
	case exists:
		s.events[i] = event.Event
	default:
		s.eventIndex[event.Metadata.Name] = len(s.events)
		s.events = append(s.events, event.Event)
		w.WriteHeader(http.StatusCreated)
	}
}
