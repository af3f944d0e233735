// Package engine gives kind a Docker engine and a node image on a machine that has neither. Both
// come from the tool cache, and run inside the namespaces of package seal.
package engine

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"github.com/nri-envfile/nri-envfile/test/internal/node"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

// Image is the name of the node image.
const Image = "kind.test/node:1"

// Tool names what tools/install must have installed before [Start].
func Tool() string { return "kind-node-" + node.Version() }

// Start starts the engine with [Image] in it, and points this process's docker commands at it.
func Start() error {
	fmt.Fprintln(os.Stderr, "==> starting a Docker engine, in namespaces of its own")
	for _, entry := range os.Environ() { // kind would hand a proxy on to the nodes.
		name, _, _ := strings.Cut(entry, "=")
		if strings.HasPrefix(name, "DOCKER_") || strings.HasSuffix(strings.ToUpper(name), "_PROXY") {
			os.Unsetenv(name)
		}
	}
	usr := tools.Cached("docker-engine/root/usr")
	pathErr := os.Setenv("PATH", usr+"/bin:"+usr+"/sbin:"+os.Getenv("PATH"))
	configErr := os.Setenv("DOCKER_CONFIG", tools.Built("docker"))
	if err := errors.Join(pathErr, configErr); err != nil {
		return err
	}
	dockerd, err := tools.Start(tools.Built("dockerd.log"), exec.Command(tools.Repo("tools/kind/engine")))
	if err != nil {
		return err
	}
	if err := tools.Until(Check); err != nil {
		return fmt.Errorf("%w\n%s", err, tools.Tail(dockerd.Log()))
	}
	_, err = tools.Run("docker", "load", "--input", tools.Cached(Tool(), "image.tar"))
	return err
}

// Check returns an error unless the docker command reaches an engine.
func Check() error {
	_, err := tools.Run("docker", "ps")
	return err
}

// Configure adds what [Image] needs to a configuration of kind, and returns the path of the result.
func Configure(config []byte) (string, error) {
	added, err := os.ReadFile(tools.Repo("tools/kind/config.yaml"))
	path := tools.Built("kind.yaml")
	return path, errors.Join(err, os.WriteFile(path, fmt.Appendf(nil, "%s\n%s", config, added), 0o600))
}
