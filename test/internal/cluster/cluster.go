// Package cluster provides a one-node Kubernetes cluster to tests, as a kubeconfig and a [Node].
package cluster

import (
	"fmt"
	"os"

	"github.com/nri-envfile/nri-envfile/test/internal/images"
	"github.com/nri-envfile/nri-envfile/test/internal/node"
	"github.com/nri-envfile/nri-envfile/test/internal/seal"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

// A Node is what tests need of a node that the API does not offer.
type Node interface {
	// Load imports an archive of images.
	Load(archive string) error
	// SetStaticPod writes a static pod's manifest, or removes it if that is empty.
	SetStaticPod(name, manifest string) error
	// Logs returns the logs of the kubelet and the runtime.
	Logs() (string, error)
}

// Main starts the cluster of the provider that NRI_ENVFILE_PROVIDER names, "local" or "kind", loads
// the test images and the plugin's, calls run with KUBECONFIG set, and exits with its code.
func Main(run func(Node) int) {
	const what = "the cluster tests"
	switch provider := os.Getenv("NRI_ENVFILE_PROVIDER"); provider {
	case "", "local":
		seal.Main(what, func() error {
			if err := node.Prepare("kubernetes", "kubectl", "helm"); err != nil {
				return err
			}
			return buildImage()
		}, func() int {
			n, err := startLocal()
			if err == nil {
				err = load(n)
			}
			if err != nil {
				tools.Exit(what, err)
			}
			return run(n)
		})
	case "kind":
		tools.Main(what, func() (int, error) { return withKind(run) })
	default:
		tools.Exit(what, fmt.Errorf("unknown provider %q", provider))
	}
}

func buildImage() error {
	fmt.Fprintln(os.Stderr, "==> building the plugin's image")
	_, err := tools.Run("make", "-C", tools.Repo(), "image", "DIST="+tools.Built("dist"))
	return err
}

func load(n Node) error {
	if err := n.Load(images.Archive()); err != nil {
		return err
	}
	return n.Load(tools.Built("dist/image.tar"))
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
