package missed_test

import (
	"testing"

	"github.com/nri-envfile/nri-envfile/internal/node/missed"
	"github.com/nri-envfile/nri-envfile/internal/rules/podspec"
)

func TestJudge(t *testing.T) {
	type keys = map[string]string
	own, whole := keys{"envfile.nri/app": "v/a"}, keys{"envfile.nri": "v/a"}
	app := []podspec.Container{{Name: "app"}}
	for name, c := range map[string]struct {
		container   missed.Container
		annotations keys
		pod         *podspec.Pod
		want        missed.Verdict
	}{
		"running":                 {missed.Container{State: missed.Running}, own, nil, missed.Yes},
		"about to run":            {missed.Container{State: missed.Created}, own, nil, missed.Yes},
		"running despite a guard": {missed.Container{State: missed.Running, Guarded: true}, own, nil, missed.Yes},
		"blocked by its guard":    {missed.Container{State: missed.Created, Guarded: true}, own, nil, missed.No},
		"ended":                   {missed.Container{State: missed.Ended}, own, nil, missed.No},
		"injected":                {missed.Container{State: missed.Running, Marked: true}, own, nil, missed.No},
		"another's key":           {missed.Container{State: missed.Running}, keys{"envfile.nri/web": "v/a"}, nil, missed.No},
		"none":                    {missed.Container{State: missed.Running}, keys{"envfile.nri": "v/a", "envfile.nri/app": "none"}, nil, missed.No},
		"beside a mistyped key":   {missed.Container{State: missed.Running}, keys{"envfile.nri/app": "v/a", "envfile.nri/A.b": ""}, nil, missed.Yes},
		"the pod's key, no Pod":   {missed.Container{State: missed.Running}, whole, nil, missed.Unknown},
		"the pod's key, an app":   {missed.Container{State: missed.Running}, whole, &podspec.Pod{Containers: app}, missed.Yes},
		"the pod's key, an init":  {missed.Container{State: missed.Running}, whole, &podspec.Pod{InitContainers: app}, missed.No},
	} {
		c.container.Name = "app"
		if got := c.container.Judge(c.annotations, c.pod); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}
