package spec_test

import (
	"testing"

	"github.com/nri-envfile/nri-envfile/internal/rules/podspec"
	"github.com/nri-envfile/nri-envfile/internal/rules/spec"
)

func TestWasMeantToInject(t *testing.T) {
	type keys = map[string]string
	own, whole := keys{"envfile.nri/app": "v/a"}, keys{"envfile.nri": "v/a"}
	app := []podspec.Container{{Name: "app"}}
	for name, c := range map[string]struct {
		annotations keys
		pod         *podspec.Pod
		want        string
	}{
		"its own key":            {own, nil, "yes"},
		"another's key":          {keys{"envfile.nri/web": "v/a"}, nil, "no"},
		"none":                   {keys{"envfile.nri": "v/a", "envfile.nri/app": "none"}, nil, "no"},
		"beside a mistyped key":  {keys{"envfile.nri/app": "v/a", "envfile.nri/A.b": ""}, nil, "yes"},
		"the pod's key, no Pod":  {whole, nil, "unknown"},
		"the pod's key, an app":  {whole, &podspec.Pod{Containers: app}, "yes"},
		"the pod's key, an init": {whole, &podspec.Pod{InitContainers: app}, "no"},
	} {
		var view podspec.View
		if c.pod != nil {
			view = func() (*podspec.Pod, error) { return c.pod, nil }
		}
		meant, err := spec.WasMeantToInject(c.annotations, "app", view)
		if meant != (c.want == "yes") || (err != nil) != (c.want == "unknown") {
			t.Errorf("%s: got %t and %v, want %s", name, meant, err, c.want)
		}
	}
}
