package plugin

import (
	"testing"

	"github.com/containerd/nri/pkg/api"
	"go.uber.org/zap"

	"github.com/nri-envfile/nri-envfile/internal/node/events"
	"github.com/nri-envfile/nri-envfile/internal/node/podview"
	"github.com/nri-envfile/nri-envfile/internal/node/podview/apitest"
	"github.com/nri-envfile/nri-envfile/internal/node/watch"
	"github.com/nri-envfile/nri-envfile/internal/rules/notice"
)

func TestAPodThatIsGoneLeavesNoRecord(t *testing.T) {
	const burst = 6 // how often a pod gets one event at once
	pod := func(name string) *api.PodSandbox {
		return &api.PodSandbox{Id: name, Namespace: "default", Name: name, Uid: name, Annotations: map[string]string{"envfile.nri": "v/a"}}
	}
	for how, remove := range map[string]func(*service){
		"removed":                        func(s *service) { _ = s.RemovePodSandbox(t.Context(), pod("gone")) },
		"gone while the plugin was away": func(s *service) { s.Synchronize(map[string]*api.PodSandbox{"kept": pod("kept")}, nil) },
	} {
		server, sent := apitest.New(t), make(chan error, 10)
		client := podview.NewClient(apitest.Node, server.Kubeconfig)
		s := &service{
			log: zap.NewNop(), watcher: watch.New(watch.Options{}),
			pods: podview.NewCache(t.Context(), client), events: events.NewRecorder(apitest.Node, func(err error) { sent <- err }),
		}
		go s.events.Run(t.Context(), client.WriteEvent)
		for _, name := range []string{"kept", "gone"} {
			server.Put(name, `{"metadata": {"namespace": "default", "name": "`+name+`", "uid": "`+name+`"}, "spec": {"containers": [{"name": "app"}]}}`)
			_ = s.RunPodSandbox(t.Context(), pod(name))
			for s.pods.Peek(name) == nil {
				_, _ = s.pods.Get(t.Context(), podview.RefOf(pod(name)), "app")
			}
			for range burst {
				s.events.Record(podview.RefOf(pod(name)), notice.Missed("first-of-"+name))
				<-sent
			}
		}

		remove(s)
		if s.pods.Peek("gone") != nil || s.pods.Peek("kept") == nil {
			t.Errorf("%s: the cache has %v and %v", how, s.pods.Peek("gone"), s.pods.Peek("kept"))
		}
		// Only a pod without a history gets the same event once more. Events are sent in order.
		s.events.Record(podview.RefOf(pod("kept")), notice.Missed("first-of-kept"))
		s.events.Record(podview.RefOf(pod("gone")), notice.Missed("first-of-gone"))
		s.events.Record(podview.RefOf(pod("kept")), notice.Missed("last"))
		<-sent
		if got := server.Events(); got[2*burst] != got[burst] {
			t.Errorf("%s: the events are %v", how, got)
		}
	}
}
