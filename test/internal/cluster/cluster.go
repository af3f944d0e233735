// Package cluster provides a Kubernetes cluster to tests, as a kubeconfig and a [Cluster].
package cluster

import (
	"errors"
	"fmt"
	"os"

	"github.com/nri-envfile/nri-envfile/test/internal/images"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

const what = "the cluster tests"

// A Node is what tests need of a node that the API does not offer.
type Node interface {
	// Name is the name of the Node object, and its label kubernetes.io/hostname.
	Name() string
	// Load imports an archive of images.
	Load(archive string) error
	// SetStaticPod writes a static pod's manifest, or removes it if that is empty.
	SetStaticPod(name, manifest string) error
	// Logs returns the logs of the kubelet and the runtime.
	Logs() (string, error)
	// Exec runs a command as the node's root, and returns its output. There, ctr reaches the node's
	// containerd, and the kubelet's files are in /var/lib/kubelet.
	Exec(command ...string) (string, error)
	// RestartKubelet returns once a new kubelet has been started. Containers keep running.
	RestartKubelet() error
	// Reboot ends every process and mount of the node, and returns once it has begun to boot.
	// Only a kind node supports it.
	Reboot() error

	Outages
}

// A Cluster is its nodes, all of which run pods. The first has the control plane.
type Cluster []Node

// Load imports an archive of images on every node.
func (c Cluster) Load(archive string) (err error) {
	for _, n := range c {
		err = errors.Join(err, n.Load(archive))
	}
	return err
}

// Logs returns the logs of every kubelet and runtime.
func (c Cluster) Logs() (all string, err error) {
	for _, n := range c {
		logs, logsErr := n.Logs()
		all += logs
		err = errors.Join(err, logsErr)
	}
	return all, err
}

// Main starts the cluster of the provider that NRI_ENVFILE_PROVIDER names, "local" or "kind", loads
// the test images and the plugin's, calls run with KUBECONFIG set, and exits with its code. It first
// installs the extra tools, since run may have no network.
func Main(run func(Cluster) int, extraTools ...string) {
	switch provider := os.Getenv("NRI_ENVFILE_PROVIDER"); provider {
	case "", "local":
		localMain(run, extraTools)
	case "kind":
		kindMain(run, extraTools)
	default:
		tools.Exit(what, fmt.Errorf("unknown provider %q", provider))
	}
}

// IsKind reports whether the tests run on kind.
func IsKind() bool { return os.Getenv("NRI_ENVFILE_PROVIDER") == "kind" }

// prepare installs and builds what every provider needs.
func prepare(extraTools ...string) error {
	if err := tools.Install(append(extraTools, "busybox", "kubectl", "helm")...); err != nil {
		return err
	}
	fmt.Fprintln(os.Stderr, "==> building the plugin's image")
	_, err := tools.Run("make", "-C", tools.Repo(), "image", "DIST="+tools.Built("dist"))
	buildErr := images.Build()
	return errors.Join(err, buildErr)
}

func (c Cluster) loadImages() error {
	return errors.Join(c.Load(images.Archive()), c.Load(tools.Built("dist/image.tar")))
}

// useKubeconfig keeps kubectl, helm and the tests away from any other cluster.
func useKubeconfig() (string, error) {
	path := tools.Built("kubeconfig")
	for _, name := range []string{"KUBECONTEXT", "KUBEAPISERVER", "NAMESPACE"} {
		os.Unsetenv("HELM_" + name)
	}
	if err := os.Setenv("KUBECACHEDIR", tools.Built("kubecache")); err != nil {
		return "", err
	}
	return path, os.Setenv("KUBECONFIG", path)
}
