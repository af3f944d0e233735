package cluster_test

import (
	core "k8s.io/api/core/v1"

	"github.com/nri-envfile/nri-envfile/test/internal/cases"
)

// The kubelet runs a static pod as its manifest describes it, whatever admission does to the mirror pod.
func testChangedMirror(s space) {
	n := lastNode()
	s.AddWebhook(func(pod *core.Pod) {
		if app := &pod.Spec.Containers[0]; pod.Labels["add"] != "" {
			app.Env = append(app.Env, core.EnvVar{Name: pod.Labels["add"], Value: "mirror"})
		} else if pod.Labels["args"] != "" {
			app.Args = []string{"wait", "mirror"}
		}
	})
	const differs = ": the static pod's mirror differs"
	for _, c := range []struct {
		cases.Case
		labels map[string]string
	}{
		{cases.Case{Name: "added", Want: map[string]string{"A": "file"}}, map[string]string{"add": "A"}},
		{cases.Case{Name: "image", Files: map[string]string{"app.env": "FROM_IMAGE=file"}, Refusal: "FROM_IMAGE" + differs}, map[string]string{"add": "FROM_IMAGE"}},
		{cases.Case{Name: "args", Args: []string{"$(A)"}, Refusal: "argument 2" + differs}, map[string]string{"args": "x"}},
		{cases.Case{
			Name: "unchanged", Files: map[string]string{"app.env": "A=file\nB=file\nFROM_IMAGE=file"},
			Env: []core.EnvVar{{Name: "B", Value: "pod"}}, Args: []string{"$(A)$(B)"},
			Want: map[string]string{"A": "file", "B": "pod", "FROM_IMAGE": "file"}, WantArgs: []string{"filepod"},
		}, nil},
	} {
		s.parallel(c.Name, func(s space) {
			c.Annotation = "config/app.env"
			if c.Files == nil {
				c.Files = map[string]string{"app.env": "A=file"}
			}
			pod, name := cases.Guard(c.Pod()), c.Name+"-"+n.Name()
			pod.Labels = c.labels
			s.runStatic(pod)
			if c.Refusal == "" {
				s.expect(name, "app", c.Case)
				return
			}
			s.await(name, "app", func(status core.ContainerStatus) bool {
				return status.State.Waiting != nil && c.CheckRefusal(status.State.Waiting.Message) == nil
			})
		})
	}
}
