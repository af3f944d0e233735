package plugin_test

import (
	"testing"

	"github.com/containerd/nri/pkg/api"

	"github.com/nri-envfile/nri-envfile/internal/node/podview/apitest"
	"github.com/nri-envfile/nri-envfile/plugin"
)

// start creates a container, and makes Synchronize show it as the runtime would have stored it.
func (n *node) start(r *api.CreateContainerRequest) {
	n.t.Helper()
	var created *api.Container
	until(n.t, func() (err error) {
		created, err = n.try(r)
		return err
	})
	n.run(&api.CreateContainerRequest{Pod: r.Pod, Container: created}, api.ContainerState_CONTAINER_RUNNING)
}

// Three instances must all notice: the one that injects, one that finds the mark, and one that starts later.
func TestRotation(t *testing.T) {
	n, server := newNode(t), apitest.New(t)
	inShop := func(c *plugin.Config) { c.Restarter = []string{"shop"} }
	instances := []*instance{n.plugin(withView(server), inShop), n.plugin()}
	shop := n.pod("shop", long("onChange: restart"), "A=1")
	shop.Pod.Namespace = "shop"
	n.start(shop)
	for name, onChange := range map[string]string{"restart": "restart", "warn": "warn", "ignore": "ignore", "broken": "restart", "same": "restart"} {
		n.start(n.pod(name, long("onChange: "+onChange), "A=1"))
	}
	for _, pod := range []string{"shop", "restart", "warn", "ignore"} {
		n.write(pod, "a", "A="+canary)
	}
	n.write("broken", "a", canary+" "+canary)
	n.write("same", "a", "A='1'")
	instances = append(instances, n.plugin())

	const outdated = "{Warning EnvOutdated Container app runs with old variables, and would now get others from v/a; "
	awaitEvent(t, server, outdated+"the restarter will roll its workload")
	awaitEvent(t, server, outdated+"nothing is restarted, as no restarter serves this namespace")
	awaitEvent(t, server, outdated+"replace the pod")
	awaitEvent(t, server, "{Warning EnvUnreadable Container app keeps running, but its next start would be refused: envfile: ParseError: v/a:1")
	for _, p := range instances {
		p.awaitMetric("outdated_containers", 3)
		p.awaitMetric("unreadable_containers", 1)
		p.awaitLog("container's variables are outdated map[container:app namespace:shop pod:shop sources:[v/a]]")
	}
	_, err := n.StopContainer(t.Context(), &api.StopContainerRequest{Pod: shop.Pod, Container: shop.Container})
	must(t, err)
	instances[0].awaitMetric("outdated_containers", 2)
}
