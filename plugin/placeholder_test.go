package plugin_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/containerd/nri/pkg/api"

	"github.com/nri-envfile/nri-envfile/internal/node/podview/apitest"
)

const placeholder = "PW=replaced-by-nri-envfile-" + canary

// placeholderPods returns annotations that give the container app no file, by whether it may keep a placeholder.
func placeholderPods() map[bool][]map[string]string {
	return map[bool][]map[string]string{
		false: {nil, {"envfile.nri/other": "v/a"}, {"envfile.nri/other": "none"}, {"envfile.nri/other": "v/a", "envfile.nri": "none"}},
		true:  {{"envfile.nri/app": "none"}, {"envfile.nri/other": "v/a", "envfile.nri/app": "none"}, {"envfile.nri": "none"}},
	}
}

func TestThePlaceholderIsRefusedInEveryPod(t *testing.T) {
	n, server := newNode(t), apitest.New(t)
	n.plugin(withView(server))
	for mayKeep, pods := range placeholderPods() {
		for _, annotations := range pods {
			r := n.pod("a", "", "")
			r.Pod.Annotations, r.Container.Env = annotations, []string{placeholder}
			if mayKeep {
				n.expect(r, "["+placeholder+"] [/app]")
			} else {
				n.expect(r, "envfile: KeyNotFound: PW: it holds the placeholder")
			}
		}
	}

	creator := n.pod("creates-the-secret", "", "")
	creator.Container.Env, creator.Container.Args = []string{"ITEM=" + placeholder}, []string{placeholder}
	n.expect(creator, "[ITEM="+placeholder+"] ["+placeholder+"]")
	if got := fmt.Sprint(server.Requests("get"), server.Requests("create")); got != "0 0" {
		t.Errorf("gets and events: %s", got)
	}
}

func TestARunningContainerWithThePlaceholderIsReported(t *testing.T) {
	n, server := newNode(t), apitest.New(t)
	for mayKeep, pods := range placeholderPods() {
		for i, annotations := range pods {
			r := n.run(n.pod(fmt.Sprint(mayKeep, i), "", ""), api.ContainerState_CONTAINER_RUNNING)
			r.Pod.Annotations, r.Container.Env = annotations, []string{"A=" + canary, placeholder}
		}
	}
	n.run(n.pod("annotated", "v/a", ""), api.ContainerState_CONTAINER_RUNNING).Container.Env = []string{placeholder}
	n.run(n.pod("plain", "", ""), api.ContainerState_CONTAINER_RUNNING).Container.Env = []string{"A=" + canary}
	p := n.plugin(withView(server))
	p.awaitMetric(`events_total{result="sent"}`, 5)
	p.awaitMetric("missed_containers", 5)
	awaitEvent(t, server, "{Warning EnvMissed Container app runs without its variables")
	const told = "{Warning EnvMissed Container app runs with the placeholder in PW, and its next start will be refused; name its files in the pod's annotation envfile.nri/app"
	if events := fmt.Sprint(server.Events()); strings.Count(events, told) != 4 {
		t.Errorf("got %s", events)
	}
}
