package cluster

import "github.com/nri-envfile/nri-envfile/test/internal/tools"

// A kindNode is a Docker container, which has the node's name.
type kindNode struct{ cluster, name string }

func (k kindNode) Name() string { return k.name }

func (k kindNode) Load(archive string) error {
	_, err := tools.Run("kind", "load", "image-archive", archive, "--name", k.cluster, "--nodes", k.name)
	return err
}

func (k kindNode) SetStaticPod(name, manifest string) error {
	script := `printf %s "$2" >"$0/.new" && mv "$0/.new" "$0/$1"`
	if manifest == "" {
		script = `rm -f "$0/$1"`
	}
	_, err := k.Exec("sh", "-c", script, "/etc/kubernetes/manifests", name+".yaml", manifest)
	return err
}

func (k kindNode) Logs() (string, error) {
	return k.Exec("journalctl", "--no-pager", "--merge", "--unit=containerd", "--unit=kubelet")
}

func (k kindNode) Exec(command ...string) (string, error) {
	return tools.Run("docker", append([]string{"exec", k.name}, command...)...)
}

func (k kindNode) RestartKubelet() error {
	_, err := k.Exec("systemctl", "restart", "kubelet")
	return err
}

func (k kindNode) Reboot() error {
	_, err := tools.Run("docker", "restart", k.name)
	return err
}
