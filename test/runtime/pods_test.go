package runtime_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	core "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nri-envfile/nri-envfile/test/internal/cases"
	"github.com/nri-envfile/nri-envfile/test/internal/images"
	"github.com/nri-envfile/nri-envfile/test/internal/node"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

// pod starts a pod and runs its init containers. Like the chart's policy, it requires the plugin for
// annotated containers, which has an effect only with the validator.
func (r rig) pod(t *testing.T, spec *core.Pod) *node.Pod {
	t.Helper()
	for _, c := range spec.Spec.Containers {
		if len(c.VolumeMounts) > 0 && c.VolumeMounts[len(c.VolumeMounts)-1].MountPath == cases.GuardPath {
			spec.Annotations["required-plugins.noderesource.dev/container."+c.Name] = `["envfile"]`
		}
	}
	pod, err := r.RunSandbox(spec)
	must(t, err)
	if r.api != nil {
		spec.UID = types.UID(pod.UID)
		object, err := json.Marshal(spec)
		must(t, err)
		r.api.Put(spec.Name, string(object))
	}
	must(t, pod.Init())
	return pod
}

// guarded starts the case's pod with the guard, up to its app.
func (r rig) guarded(t *testing.T, c cases.Case) *node.Pod {
	t.Helper()
	return r.pod(t, cases.Guard(c.Pod()))
}

// isTimeout reports whether an error is from one of the plugin's time limits, which a busy machine can reach. The
// tests then try again, like the kubelet.
func isTimeout(err error) bool {
	return strings.Contains(fmt.Sprint(err), "envfile: Timeout: ") || strings.Contains(fmt.Sprint(err), "envfile: PodUnavailable: the container needs its Pod")
}

// start starts the pod's app, and returns what it saw.
func start(t *testing.T, pod *node.Pod) (*node.Container, images.Report) {
	t.Helper()
	var (
		c   *node.Container
		err error
	)
	must(t, tools.Until(func() error {
		if c, err = pod.Start("app"); isTimeout(err) {
			return err
		}
		return nil
	}))
	must(t, err)
	report, err := c.Report()
	must(t, err)
	return c, report
}

// expect starts a new attempt of the pod's app, and checks it against the case.
func expect(t *testing.T, pod *node.Pod, c cases.Case) {
	t.Helper()
	if c.Refusal == "" {
		app, report := start(t, pod)
		must(t, errors.Join(c.Check(report), app.Remove()))
		return
	}
	var err error
	must(t, tools.Until(func() error {
		if _, err = pod.Create("app"); isTimeout(err) && !strings.Contains(c.Refusal, "Timeout") {
			return err
		}
		return nil
	}))
	wantError(t, err, c.Refusal)
}

// expectBlocked checks that the guard, or the validator if it is on, keeps the app from running.
func (r rig) expectBlocked(t *testing.T, pod *node.Pod) {
	t.Helper()
	_, err := pod.Start("app")
	if r.Validator {
		wantError(t, err, `required plugin "envfile" not present`)
	} else {
		wantError(t, err, cases.GuardError)
	}
}

// expectNoStart is for faults whose message depends on when the runtime notices them.
func expectNoStart(t *testing.T, pod *node.Pod) {
	t.Helper()
	app, err := pod.Start("app")
	if err == nil {
		t.Fatal("a guarded container started without the plugin")
	}
	if app != nil {
		must(t, app.Remove())
	}
}

func write(t *testing.T, path, text string) {
	t.Helper()
	must(t, os.WriteFile(path, []byte(text), 0o600))
}

// A bystander is a well-behaved pod, which must be served after each hostile one.
type bystander struct {
	cases.Case
	pod *node.Pod
}

func (r rig) bystander(t *testing.T) bystander {
	t.Helper()
	c := cases.Basic("bystander")
	return bystander{c, r.guarded(t, c)}
}

func (b bystander) expectServed(t *testing.T) { t.Helper(); expect(t, b.pod, b.Case) }

// bare starts a guarded pod without a writer, for a test that makes the files itself.
func (r rig) bare(t *testing.T, annotation string) *node.Pod {
	t.Helper()
	spec := cases.Guard(cases.Case{Name: "hostile", Annotation: annotation}.Pod())
	spec.Spec.InitContainers = nil
	return r.pod(t, spec)
}

// withFiles starts the case's pod, and writes its files directly: they are too large for an argument.
func (r rig) withFiles(t *testing.T, c cases.Case) *node.Pod {
	t.Helper()
	pod := r.bare(t, c.Annotation)
	pod.Spec.Spec.Containers[0].Env = c.Env
	for name, text := range c.Files {
		path := pod.Path("config/" + name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		write(t, path, text)
	}
	return pod
}

// optional returns the annotation for a whole file in config that may be missing.
func optional(path string) string {
	return "envFrom: [{fileRef: {volumeName: config, path: " + path + ", optional: true}}]"
}

// lastingRefusal returns why the app does not start. It tries again while the reason is only a timeout.
func lastingRefusal(t *testing.T, pod *node.Pod) (message string) {
	t.Helper()
	must(t, tools.Until(func() error {
		_, err := pod.Start("app")
		if err == nil {
			t.Fatal("the app started")
		}
		message = err.Error()
		if isTimeout(err) {
			return err
		}
		return nil
	}))
	return message
}
