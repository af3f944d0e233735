package bench_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/containerd/nri/pkg/api"

	"github.com/nri-envfile/nri-envfile/envfile"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
	"github.com/nri-envfile/nri-envfile/test/internal/turns"
)

// BenchmarkStandIn compares a stand-in whose Pod is cached with a container's own annotation for the same file. It
// also compares many references to the Secret with a tenth as many.
func BenchmarkStandIn(b *testing.B) {
	plugin := ours(b)
	compare := func(name string, rounds int, first, second func() time.Duration) {
		b.Run(name, func(b *testing.B) {
			times := turns.Take(rounds, first, second)
			b.Logf("%v and %v", times[0], times[1])
			report(b, map[string]float64{"x-time": times[0].Over(times[1])})
		})
	}
	const whole = `"envFrom": [{"secretRef": {"name": "db.envfile.nri", "optional": true}}]`
	compare("envFrom-over-own-key", roundTrips/2, plugin.standIn("whole", whole, 50), plugin.create("config/whole", 50))
	compare("50-references-over-own-key", roundTrips/2, plugin.standIn("keys", keyRefs(50), 50), plugin.create("config/keys", 50))
	compare("2000-references-over-200", 200, plugin.standIn("many", keyRefs(2000), 2000), plugin.standIn("some", keyRefs(200), 200))
}

// keyRefs returns a container's env that takes the first keys of [file], as the mutating policy leaves it.
func keyRefs(count int) string {
	var items []string
	for i := range count {
		name, _ := variable(i)
		items = append(items, fmt.Sprintf(`{"name": %q, "valueFrom": {"secretKeyRef": {"name": "db.envfile.nri", "key": %[1]q, "optional": true}}}`, name))
	}
	return `"env": [` + strings.Join(items, ", ") + `]`
}

// standIn writes a file with the given name and number of variables, and makes the plugin cache a Pod whose app
// has the given fields. It returns a function that times one round trip.
func (s side) standIn(name, fields string, variables int) func() time.Duration {
	s.write(name, file(envfile.Env, variables))
	s.server.Put(name, fmt.Sprintf(`{"metadata": {"uid": %q}, "spec": {"containers": [{"name": "app", %s}]}}`, template, fields))
	newRequest := func() *api.CreateContainerRequest {
		r := request("replaced below")
		r.Pod.Id, r.Pod.Name, r.Pod.Uid = name, name, template
		delete(r.Pod.Annotations, "envfile.nri/app")
		r.Pod.Annotations["envfile.nri/secret.db"] = "config/" + name
		return r
	}
	must(s.B, tools.Until(func() error {
		_, err := s.nri.CreateContainer(s.Context(), newRequest())
		return err
	}))
	return s.timeRequest(newRequest, variables)
}
