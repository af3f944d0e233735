package cluster

import (
	"errors"
	"fmt"
	"os"
	"os/exec"

	"github.com/nri-envfile/nri-envfile/test/internal/engine"
	"github.com/nri-envfile/nri-envfile/test/internal/images"
	"github.com/nri-envfile/nri-envfile/test/internal/seal"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

// withoutPulls is a shell function that gives `kind create cluster` a node image, and the new cluster
// the test images, in place of those that would be pulled.
const withoutPulls = `kind() {
  if [ "$1 $2" != "create cluster" ]; then command kind "$@"; return; fi
  command kind "$@" --image="$NRI_ENVFILE_KIND_IMAGE" --config="$kind_config"
  command kind load image-archive "$test_images"
}
`

// second is the name of the cluster that [RunKindScript] makes beside this one.
func (k kindCluster) second() kindCluster { return k + "-script" }

// RunKindScript runs, in the checkout, shell commands that begin with `kind create cluster`, and
// returns what they print. Their cluster has a name and a kubeconfig of its own, and is deleted
// afterwards. Only tests on kind can call it.
func RunKindScript(script string) (output string, err error) {
	k := kindCluster(os.Getenv(kindVar)).second()
	var config string
	if os.Getenv(imageVar) != "" {
		script = withoutPulls + script
	}
	if seal.Entered() {
		if config, err = engine.Configure([]byte("kind: Cluster\napiVersion: kind.x-k8s.io/v1alpha4")); err != nil {
			return "", err
		}
	}
	cmd := exec.Command("bash", "-euxc", script)
	cmd.Dir = tools.Repo()
	cmd.Env = append(os.Environ(), "KIND_CLUSTER_NAME="+string(k), "KUBECONFIG="+tools.Built("script-kubeconfig"),
		"kind_config="+config, "test_images="+images.Archive())
	out, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%w\n%s", err, out)
	}
	return string(out), errors.Join(err, k.delete())
}
