// Package events reports what happens to containers as Kubernetes events of their pods. It never blocks a
// caller: an event is dropped if the queue is full, or if its pod has had too many repeats.
package events

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/nri-envfile/nri-envfile/internal/node/podview"
	"github.com/nri-envfile/nri-envfile/internal/rules/notice"
	"github.com/nri-envfile/nri-envfile/internal/rules/spec"
)

const (
	queueLength = 256
	// The node's limit, in events per second, is above the rate at which a kubelet can keep creating
	// containers.
	nodeRate  = 10
	nodeBurst = 100
	// The pod's limit applies only to repeats, which come from a container's later starts. The first event with
	// each reason for each container does not count.
	podInterval = 5 * time.Minute
	podBurst    = 5
)

var errQueueFull = errors.New("the queue of events is full")

type event struct {
	pod podview.Ref
	notice.Notice
	done func(error) // may be nil
}

// A Recorder sends events in the order in which they were recorded.
type Recorder struct {
	node  string
	salt  string // keeps the names of its events apart from those of other instances
	queue chan event
	// done is called with each event's outcome: nil, or why it was lost. It is not called for a dropped repeat.
	done func(error)

	mu   sync.Mutex
	pods map[string]*history // by sandbox
}

type history struct {
	repeats *rate.Limiter
	sent    map[topic]bool
}

type topic struct {
	container string
	reason    notice.Reason
}

// NewRecorder returns a recorder that calls done with the outcome of each event that it does not
// leave out as a repeat.
func NewRecorder(node string, done func(error)) *Recorder {
	return &Recorder{node: node, salt: rand.Text(), queue: make(chan event, queueLength), done: done, pods: map[string]*history{}}
}

// Record queues an event, unless its pod has had too many repeats.
func (r *Recorder) Record(pod podview.Ref, n notice.Notice) {
	if r.allow(pod.Sandbox, topic{n.Container, n.Reason}) {
		r.Send(pod, n, nil)
	}
}

// Send queues an event even if it is a repeat, for a caller that limits its own rate. It later calls
// done, unless that is nil, with nil or with why the event was lost.
func (r *Recorder) Send(pod podview.Ref, n notice.Notice, done func(error)) {
	e := event{pod, n, done}
	select {
	case r.queue <- e:
	default:
		r.finish(e, errQueueFull)
	}
}

func (r *Recorder) finish(e event, err error) {
	r.done(err)
	if e.done != nil {
		e.done(err)
	}
}

// Forget drops the history of each sandbox for which gone returns true.
func (r *Recorder) Forget(gone func(sandbox string) bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.pods, func(sandbox string, _ *history) bool { return gone(sandbox) })
}

func (r *Recorder) allow(sandbox string, about topic) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	pod := r.pods[sandbox]
	if pod == nil {
		pod = &history{rate.NewLimiter(rate.Every(podInterval), podBurst), map[topic]bool{}}
		r.pods[sandbox] = pod
	}
	isFirst := !pod.sent[about]
	pod.sent[about] = true
	return isFirst || pod.repeats.Allow()
}

// Run sends the queued events until ctx ends, and tries each event only once. write must replace any existing
// event with the same name.
func (r *Recorder) Run(ctx context.Context, write func(ctx context.Context, namespace, name string, event []byte) error) {
	limiter := rate.NewLimiter(nodeRate, nodeBurst)
	for limiter.Wait(ctx) == nil {
		select {
		case <-ctx.Done():
		case e := <-r.queue:
			object := r.object(e)
			body, err := json.Marshal(object)
			if err == nil {
				err = write(ctx, e.pod.Namespace, object.Metadata.Name, body)
			}
			r.finish(e, err)
		}
	}
}

// An object is an Event of the core API.
type object struct {
	Metadata struct {
		Name        string            `json:"name"`
		Annotations map[string]string `json:"annotations,omitempty"`
	} `json:"metadata"`
	InvolvedObject struct {
		APIVersion string `json:"apiVersion"`
		Kind       string `json:"kind"`
		Namespace  string `json:"namespace"`
		Name       string `json:"name"`
		UID        string `json:"uid"`
	} `json:"involvedObject"`
	Source struct {
		Component string `json:"component"`
		Host      string `json:"host"`
	} `json:"source"`
	Type           string        `json:"type"`
	Reason         notice.Reason `json:"reason"`
	Message        string        `json:"message"`
	FirstTimestamp time.Time     `json:"firstTimestamp"`
	LastTimestamp  time.Time     `json:"lastTimestamp"`
	Count          int           `json:"count"`
}

// object builds the Event. It refers to the pod by the UID that the runtime knows. For a static pod that
// differs from the mirror Pod's UID, but it is the UID that kubectl describe looks for.
//
// Each repeated report of a state gets the same name, so that it stays one Event and does not expire.
func (r *Recorder) object(e event) object {
	now := time.Now()
	since := cmp.Or(e.Since, now)
	o := object{
		Type: e.Reason.Type(), Reason: e.Reason, Message: e.Message, Count: 1,
		FirstTimestamp: since.UTC().Truncate(time.Second), LastTimestamp: now.UTC().Truncate(time.Second),
	}
	digest := sha256.Sum256(fmt.Appendln(nil, r.salt, e.pod.Sandbox, e.Container, e.ContainerID, e.Reason, since.UnixNano()))
	o.Metadata.Name = fmt.Sprintf("envfile-%x", digest[:12])
	if e.ContainerID != "" {
		o.Metadata.Annotations = map[string]string{spec.EventContainerID: e.ContainerID}
		if e.Variables != nil {
			names, _ := json.Marshal(e.Variables) // If a file's time is out of JSON's range, status shows no names.
			o.Metadata.Annotations[spec.EventVariables] = string(names)
		}
	}
	o.Source.Component = notice.Source
	o.Source.Host = r.node
	pod := &o.InvolvedObject
	pod.APIVersion = "v1"
	pod.Kind = "Pod"
	pod.Namespace = e.pod.Namespace
	pod.Name = e.pod.Name
	pod.UID = e.pod.UID
	return o
}
