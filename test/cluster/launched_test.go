//go:build kind

package cluster_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/nri-envfile/nri-envfile/test/internal/cases"
	"github.com/nri-envfile/nri-envfile/test/internal/manual"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

// The launched plugin has the settings that the manual prints, and so cannot read Pods.
func TestALaunchedPluginBesideTheDaemonSet(t *testing.T) {
	s, n := install(t), lastNode()
	settings := manual.Block(t, "docs/installing.md", "Launched by the runtime", "yaml")
	must(t, n.WithoutRuntime(func() {
		onNode(t, n, fmt.Sprintf("mkdir -p /opt/nri/plugins /etc/nri/conf.d; cp /proc/$(pidof -s nri-envfile)/exe /opt/nri/plugins/90-envfile\n"+
			"cat >/etc/nri/conf.d/90-envfile.conf <<'END'\n%sEND", settings))
	}))
	t.Cleanup(func() {
		must(t, n.WithoutRuntime(func() { onNode(t, n, "rm /opt/nri/plugins/90-envfile /etc/nri/conf.d/90-envfile.conf") }))
	})
	podKey := cases.Basic("pod-key").Pod()
	podKey.Annotations = map[string]string{"envfile.nri": podKey.Annotations["envfile.nri/app"]}
	s.expect(s.Create(pinTo(n, podKey)).Name, "app", cases.Basic(""))
	for _, c := range []cases.Case{cases.Basic("basic"), needingItsPod("needing"), cases.StandIn("stand-in")} {
		s.expect(s.Create(pinTo(n, c.Pod())).Name, "app", c)
	}
	log, err := n.Exec("cat", "/var/log/nri-envfile.log")
	must(t, errors.Join(err, tools.Contains(log, `"msg":"injected"`, "left to the instance that reads Pods")))
}
