// Command demo runs examples/basic.yaml through the real plugin and a private containerd.
package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	core "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/nri-envfile/nri-envfile/test/internal/node"
	"github.com/nri-envfile/nri-envfile/test/internal/seal"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

const (
	example = "examples/basic.yaml"
	file    = "config/app.env"
	badFile = "DB_HOST=db.example\nDB_PASSWORD=tin$Kettle9\n"
)

func main() {
	seal.Main("the demo", func() error { return node.Prepare() }, func() int {
		if err := run(); err != nil {
			fmt.Fprintln(os.Stderr, "the demo failed:", err)
			return 1
		}
		return 0
	})
}

// run does not stop the processes that it starts, since they all end with the namespaces.
func run() error {
	fmt.Printf("==> starting containerd %s and the plugin, in namespaces of their own\n", node.Version())
	pod, err := startPod()
	if err != nil {
		return err
	}
	written, err := os.ReadFile(pod.Path(file))
	if err != nil {
		return err
	}
	show("The pod of "+example+" has this annotation:", "envfile.nri/app: "+pod.Spec.Annotations["envfile.nri/app"])
	show("Its init container wrote "+file+":", string(written))
	environment, err := pod.Run("app")
	if err != nil {
		return err
	}
	show("The app, which is only `env`, printed:", environment)

	if err := os.WriteFile(pod.Path(file), []byte(badFile), 0o600); err != nil {
		return err
	}
	show("Without the quotes, a shell would cut this password to \"tin\":", badFile)
	_, err = pod.Run("app")
	if _, message, refused := strings.Cut(fmt.Sprint(err), "desc = envfile: "); refused {
		show("So the app does not start, and the pod's events would say:", "envfile: "+message)
		return nil
	}
	return errors.Join(errors.New("the plugin did not refuse the file"), err)
}

func startPod() (*node.Pod, error) {
	var spec core.Pod
	manifest, err := os.ReadFile(tools.Repo(example))
	parseErr := yaml.UnmarshalStrict(manifest, &spec)
	if err = errors.Join(err, parseErr); err != nil {
		return nil, err
	}
	n, err := node.New(node.Options{})
	if err != nil {
		return nil, err
	}
	if err := n.Start(); err != nil {
		return nil, err
	}
	plugin, err := n.StartPlugin(node.ReadAnyFile)
	if err != nil {
		return nil, err
	}
	if err := plugin.AwaitReady(); err != nil {
		return nil, err
	}
	pod, err := n.RunSandbox(&spec)
	if err != nil {
		return nil, err
	}
	return pod, pod.Init()
}

func show(heading, text string) {
	fmt.Printf("\n%s\n    %s\n", heading, strings.ReplaceAll(strings.TrimSpace(text), "\n", "\n    "))
}
