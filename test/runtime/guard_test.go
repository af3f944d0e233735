package runtime_test

import (
	"errors"
	"strings"
	"syscall"
	"testing"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/nri-envfile/nri-envfile/test/internal/cases"
	"github.com/nri-envfile/nri-envfile/test/internal/node"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

func TestShortGuardPath(t *testing.T) {
	t.Parallel()
	r, c := newRig(t), cases.Basic("short-path")
	pod := r.pod(t, cases.GuardAt(cases.ShortGuardPath, c.Pod()))
	_, err := pod.Start("app")
	wantError(t, err, cases.ShortGuardPath)
	r.plugin(t)
	expect(t, pod, c)
}

// NRI drops a plugin that has exited only at the end of the next request. Before NRI 0.12.5, the
// validator counts it as present during that request.
func TestValidatorAfterThePluginExits(t *testing.T) {
	t.Parallel()
	r := stoppedRig(t, node.Options{Validator: isModern()})
	must(t, r.Start())
	plugin, c := r.plugin(t), cases.Basic("unguarded")
	spec := c.Pod()
	spec.Annotations["required-plugins.noderesource.dev/container.app"] = `["envfile"]`
	pod := r.pod(t, spec)
	start(t, pod)

	plugin.Stop(syscall.SIGTERM)
	must(t, tools.Until(func() error {
		if !strings.Contains(r.Containerd.Log(), `envfile\" closed`) {
			return errors.New("containerd has not noticed the plugin's exit")
		}
		return nil
	}))
	hasFix := version.MustParse(node.Version()).AtLeast(version.MustParse("2.4.3"))
	for _, refused := range []bool{hasFix, isModern()} { // the first container, then the second
		if refused {
			expect(t, pod, cases.Case{Refusal: `required plugin "envfile" not present`})
		} else {
			expect(t, pod, cases.Case{Absent: []string{"A"}})
		}
	}
}
