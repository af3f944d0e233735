package plugin_test

import (
	"fmt"
	"net/http"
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

	const outdated = "{Warning EnvOutdated Container app runs with old variables, because its files have changed: v/a; "
	awaitEvent(t, server, outdated+"the restarter will roll its workload")
	awaitEvent(t, server, outdated+"nothing is restarted, as no restarter serves this namespace")
	awaitEvent(t, server, outdated+"replace the pod")
	awaitEvent(t, server, "{Warning EnvUnreadable Container app keeps running, but its next start would be refused: envfile: ParseError: v/a:1")
	for _, p := range instances {
		p.awaitMetric("outdated_containers", 3)
		p.awaitMetric("unreadable_containers", 1)
		p.awaitLog("container's variables are outdated map[container:app namespace:shop pod:shop sources:[v/a]]")
	}
	n.write("broken", "a", "A=1")
	awaitEvent(t, server, "{Normal EnvCurrent Container app runs with the variables that its files give")
	_, err := n.StopContainer(t.Context(), &api.StopContainerRequest{Pod: shop.Pod, Container: shop.Container})
	must(t, err)
	instances[0].awaitMetric("outdated_containers", 2)
}

func TestOnChangeIsRefusedBesideMoreKeysThanARestartKeeps(t *testing.T) {
	n := newNode(t)
	n.plugin()
	r := n.pod("a", long("onChange: warn"), "A=1")
	for i := range 511 {
		r.Pod.Annotations[fmt.Sprint("envfile.nri/c", i)] = "none"
	}
	n.expect(r, "[A=1] [/app] marked")
	r.Pod.Annotations["envfile.nri/last"] = "none"
	n.expect(r, "envfile: TooLarge: onChange: the pod's envfile.nri annotations are over the limit of 32 KiB together, or of 512 annotations")
}

func TestMissedIsNotLostInAnOutage(t *testing.T) {
	n, server := newNode(t), apitest.New(t)
	n.run(n.pod("missed", "v/a", ""), api.ContainerState_CONTAINER_RUNNING)
	server.Refuse(http.StatusServiceUnavailable)
	n.plugin(withView(server)).awaitMetric(`events_total{result="lost"}`, 1)
	server.Refuse(0)
	awaitEvent(t, server, "{Warning EnvMissed Container app runs without its variables")
}
