package plugin

import (
	"sync"

	"github.com/containerd/nri/pkg/api"

	"github.com/nri-envfile/nri-envfile/internal/spec"
)

// missed tracks the annotated containers that were created without the plugin. They are reported
// and never stopped: a Job or init container that exits 0 when stopped would count as finished.
type missed struct {
	mu  sync.Mutex
	ids map[string]bool
}

// replace finds the missed containers among all of the node's, and returns those that are news.
func (m *missed) replace(pods map[string]*api.PodSandbox, containers []*api.Container) (found []*api.Container) {
	m.mu.Lock()
	defer m.mu.Unlock()
	ids := map[string]bool{}
	for _, c := range containers {
		_, annotated := pods[c.GetPodSandboxId()].GetAnnotations()[spec.Key(c.GetName())]
		if !annotated || isMarked(c) || c.GetState() == api.ContainerState_CONTAINER_STOPPED {
			continue
		}
		if ids[c.GetId()] = true; !m.ids[c.GetId()] {
			found = append(found, c)
		}
	}
	m.ids = ids
	return found
}

func (m *missed) forget(id string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.ids, id)
}

func (m *missed) count() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.ids)
}
