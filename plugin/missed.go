package plugin

import (
	"context"
	"math"
	"sync"
	"time"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/nri-envfile/nri-envfile/internal/node/events"
	"github.com/nri-envfile/nri-envfile/internal/node/missed"
	"github.com/nri-envfile/nri-envfile/internal/node/nriconn"
)

// missedList holds the containers that missed injection, or may have, until they end.
type missedList struct {
	mu   sync.Mutex
	byID map[string]*missedEntry
}

type missedEntry struct {
	missed.Container
	pod      nriconn.Pod
	reported bool
}

// replace starts the list anew from the node's annotated pods. What has been reported stays so.
func (m *missedList) replace(pods map[string]nriconn.Pod, containers []nriconn.Container) {
	m.mu.Lock()
	defer m.mu.Unlock()
	byID := map[string]*missedEntry{}
	for _, c := range containers {
		if pod, old := pods[c.Sandbox], m.byID[c.ID]; c.Judge(pod.Annotations, nil) != missed.No {
			byID[c.ID] = &missedEntry{c.Container, pod, old != nil && old.reported}
		}
	}
	m.byID = byID
}

func (m *missedList) forget(id string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.byID, id)
}

// count leaves out the containers whose verdict is not known yet.
func (m *missedList) count() (count int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, c := range m.byID {
		if c.reported {
			count++
		}
	}
	return count
}

// reportMissed tells of each missed container once. It reports whether any verdict waits for a Pod.
func (s *service) reportMissed() (waiting bool) {
	s.missed.mu.Lock()
	defer s.missed.mu.Unlock()
	for id, c := range s.missed.byID {
		if c.reported {
			continue
		}
		verdict := missed.Yes // Without the Pod view, the plugin would have refused a container that needs it.
		if s.pods != nil {
			verdict = c.Judge(c.pod.Annotations, s.pods.Peek(c.pod.Sandbox))
		}
		switch verdict {
		case missed.No:
			delete(s.missed.byID, id)
		case missed.Unknown:
			waiting = true
		case missed.Yes:
			c.reported = true
			s.log.Warn("container missed injection; restart it to give it its variables", c.pod.LogFields(c.Name)...)
			if s.events != nil {
				s.events.Record(c.pod.Ref, events.Missed(c.Name, id))
			}
		}
	}
	return waiting
}

// fetchPods reads the Pods of the annotated sandboxes that were running at registration. After a
// failure it tries again only while a verdict waits for one. A container that is created later has
// its Pod fetched then.
func (s *service) fetchPods(ctx context.Context) {
	pauses := wait.Backoff{Duration: time.Second, Cap: 150 * time.Second, Factor: 2, Jitter: 1, Steps: math.MaxInt}
	// The only error is the end of ctx.
	_ = pauses.DelayFunc().Until(ctx, true, true, func(ctx context.Context) (done bool, _ error) {
		err := s.pods.Fill(ctx)
		if err != nil && ctx.Err() == nil {
			s.log.Warn("cannot read the node's pods", zap.Error(err))
		}
		return !s.reportMissed() || err == nil, nil
	})
}
