package cluster

import (
	"errors"
	"fmt"
	"os"

	"github.com/nri-envfile/nri-envfile/test/internal/images"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

// A kindNode is the name of a kind cluster. The version of kind, and so of its node image, is the
// one in test/go.mod.
type kindNode string

func withKind(run func(Node) int) (code int, err error) {
	if _, err := tools.Run("docker", "info"); err != nil {
		return 0, errors.New("kind needs a running Docker engine")
	}
	if err := tools.Install("busybox", "kubectl", "helm"); err != nil {
		return 0, err
	}
	kubeconfig, err := useKubeconfig()
	if err = errors.Join(err, images.Build(), buildImage()); err != nil {
		return 0, err
	}
	fmt.Fprintln(os.Stderr, "==> creating a kind cluster")
	k := kindNode(fmt.Sprint("nri-envfile-", os.Getpid()))
	defer func() { err = errors.Join(err, k.kind("delete", "cluster")) }()
	if err := k.kind("create", "cluster", "--config", tools.Repo("test/cluster/kind.yaml"), "--kubeconfig", kubeconfig, "--wait=5m"); err != nil {
		return 0, err
	}
	if err := load(k); err != nil {
		return 0, err
	}
	return run(k), nil
}

func (k kindNode) kind(args ...string) error {
	_, err := tools.Run("go", append(append([]string{"-C", tools.Repo("test"), "tool", "kind"}, args...), "--name", string(k))...)
	return err
}

func (k kindNode) exec(input string, command ...string) (string, error) {
	return tools.Pipe(input, "docker", append([]string{"exec", "--interactive", string(k) + "-control-plane"}, command...)...)
}

func (k kindNode) Load(archive string) error { return k.kind("load", "image-archive", archive) }

func (k kindNode) SetStaticPod(name, manifest string) error {
	script := `cat >"$0/.new" && mv "$0/.new" "$0/$1"`
	if manifest == "" {
		script = `rm "$0/$1"`
	}
	_, err := k.exec(manifest, "sh", "-c", script, "/etc/kubernetes/manifests", name+".yaml")
	return err
}

func (k kindNode) Logs() (string, error) {
	return k.exec("", "journalctl", "--no-pager", "--unit=containerd", "--unit=kubelet")
}
