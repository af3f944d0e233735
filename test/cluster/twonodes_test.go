//go:build kind

package cluster_test

import (
	"errors"
	"testing"

	"github.com/nri-envfile/nri-envfile/test/internal/cases"
	"github.com/nri-envfile/nri-envfile/test/internal/cluster"
)

func TestPluginDownOnOneNode(t *testing.T) {
	if len(theNodes) < 2 {
		t.Fatal("the cluster needs two nodes")
	}
	up, down := theNodes[0], lastNode()
	run(t, "kubectl", "label", "nodes", "--all", "--overwrite", "plugin=up")
	s := install(t, "nodeSelector.plugin=up")
	// Each pod has a value of its own, so that one from the other node would show.
	create := func(name string, n cluster.Node) cases.Case {
		c := value(name)
		c.Name, c.Annotation, c.Files = name, "config/app.env", map[string]string{"app.env": "A=" + name}
		s.Create(pinTo(n, c.Pod()))
		return c
	}
	olderUp, olderDown := create("older-up", up), create("older-down", down)
	s.expect(olderUp.Name, "app", olderUp)
	s.expect(olderDown.Name, "app", olderDown)
	before := s.await(olderDown.Name, "app", running)

	run(t, "kubectl", "label", "node", down.Name(), "plugin-")
	s.Until(func() error {
		if len(s.plugins("kube-system")) == len(theNodes) {
			return errors.New("the plugin still runs on every node")
		}
		return nil
	})
	served, blocked := create("served", up), create("blocked", down)
	s.expect(served.Name, "app", served)
	s.expectAfterRestart(up, olderUp)
	s.await(blocked.Name, "app", blockedByGuard)

	run(t, "kubectl", "label", "node", down.Name(), "plugin=up")
	s.awaitPlugins("kube-system")
	s.expectNoneMissed()
	s.expect(blocked.Name, "app", blocked)
	if status := s.await(olderDown.Name, "app", running); status.ContainerID != before.ContainerID {
		t.Errorf("the running app was disturbed: %v", &status)
	}
}
