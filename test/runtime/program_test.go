package runtime_test

import (
	"encoding/json"
	"os"
	"testing"

	core "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nri-envfile/nri-envfile/internal/node/podview/apitest"
	"github.com/nri-envfile/nri-envfile/test/internal/cases"
	"github.com/nri-envfile/nri-envfile/test/internal/node"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

// A runtime's error quotes the program that it cannot run. wantText fails for a message that holds a value.
func TestValuesStayOutOfRuntimeErrors(t *testing.T) {
	t.Parallel()
	r, api := newRig(t), apitest.New(t)
	r.plugin(t, api.Flags()...)
	for name, mode := range map[string]string{"expand": "expand: true", "kubernetes": "precedence: kubernetes"} {
		t.Run(name, func(t *testing.T) {
			launch := func(suffix string, command ...string) *node.Pod {
				pod := r.programPod(t, name+"-"+suffix, mode, command)
				pod.Spec.UID = types.UID(pod.UID)
				object, err := json.Marshal(pod.Spec)
				must(t, err)
				api.Put(pod.Spec.Name, string(object))
				return pod
			}
			wantText(t, lastingRefusal(t, launch("line", "app --password=$(A)")), "envfile: Unsupported: argument 0: ", "an item of its own")
			wantText(t, lastingRefusal(t, launch("path", "/bin/probe $(A)")), "envfile: Unsupported: argument 0: ")
			wantText(t, lastingRefusal(t, launch("option", "--password=$(A)")), "envfile: Unsupported: argument 0: ", "name the program")
			// The file sets PATH and HOME, which the runtime reads.
			wantText(t, lastingRefusal(t, launch("unset", "absent")), "not found")
			if !isModern() {
				return
			}
			wantText(t, lastingRefusal(t, launch("argument", "absent", "--password=$(A)")), "not found")

			pod := launch("blank", "/config/my app/$(PROGRAM)", "wait", "--password=$(A)")
			must(t, os.Mkdir(pod.Path("config/my app"), 0o755))
			must(t, os.Symlink("/bin/probe", pod.Path("config/my app/run")))
			var app *node.Container
			must(t, tools.Until(func() (err error) {
				app, err = pod.Start("app")
				return err
			}))
			report, err := app.Report()
			must(t, err)
			must(t, cases.Case{WantArgs: []string{"--password=" + cases.Canary}}.Check(report))
		})
	}
}

func (r rig) programPod(t *testing.T, name, mode string, command []string) *node.Pod {
	t.Helper()
	spec := cases.Case{Name: name, Annotation: mode + "\nenvFrom: [config/app.env]"}.Pod()
	app := &spec.Spec.Containers[0]
	app.Command, app.Args, app.VolumeMounts = command, nil, []core.VolumeMount{{Name: "config", MountPath: "/config"}}
	spec.Namespace, spec.Spec.NodeName, spec.Spec.InitContainers = "default", apitest.Node, nil
	pod := r.pod(t, cases.Guard(spec))
	write(t, pod.Path("config/app.env"), "PROGRAM=run\nA="+cases.Canary+"\nPATH=/"+cases.Canary+"\nHOME=/"+cases.Canary)
	return pod
}
