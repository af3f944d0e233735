package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/nri-envfile/nri-envfile/test/internal/engine"
	"github.com/nri-envfile/nri-envfile/test/internal/seal"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

// kindVar passes the cluster's name to the process that runs the tests. That process is a child of the
// process that owns the cluster, so that neither a panic nor a signal can leave the cluster behind.
const kindVar = "NRI_ENVFILE_KIND_CLUSTER"

// imageVar names the node image to use in place of kind's own.
const imageVar = "NRI_ENVFILE_KIND_IMAGE"

// A kindCluster is the name of a kind cluster.
type kindCluster string

func kindMain(run func(Cluster) int, extraTools []string) {
	image := os.Getenv(imageVar)
	config := cmp.Or(os.Getenv("NRI_ENVFILE_KIND_CONFIG"), tools.Repo("test/cluster/kind.yaml"))
	switch name := os.Getenv(kindVar); {
	case name != "":
		os.Exit(tools.Code(what, func() (int, error) {
			c, err := kindCluster(name).nodes()
			loadErr := c.loadImages()
			if err = errors.Join(err, loadErr); err != nil {
				return 0, err
			}
			return run(c), nil
		}))
	case !seal.Entered() && engine.Check() == nil:
		tools.Main(what, func() (int, error) {
			if err := prepareKind(extraTools); err != nil {
				return 0, err
			}
			return withKind(image, config)
		})
	case image != "":
		tools.Exit(what, errors.New(imageVar+" needs a running Docker engine"))
	default:
		seal.Main(what, func() error { return prepareKind(append(extraTools, engine.Tool())) }, func() int {
			return tools.Code(what, func() (int, error) { return withSealedKind(config) })
		})
	}
}

// prepareKind also builds the last release, from which the tests on kind upgrade. Without git's history,
// only those tests cannot run.
func prepareKind(extraTools []string) error {
	if _, err := BuildRelease(); err != nil && !tools.MaySkip(err) {
		return err
	}
	return prepare(append(extraTools, "kind")...)
}

func withSealedKind(config string) (int, error) {
	text, err := os.ReadFile(config)
	if err != nil {
		return 0, err
	}
	if config, err = engine.Configure(text); err != nil {
		return 0, err
	}
	if err := engine.Start(); err != nil {
		return 0, err
	}
	if err := os.Setenv(imageVar, engine.Image); err != nil {
		return 0, err
	}
	return withKind(engine.Image, config)
}

// withKind runs the tests on a new cluster. If image is empty, kind uses the configuration's image or its default.
func withKind(image, config string) (code int, err error) {
	if _, err := useKubeconfig(); err != nil {
		return 0, err
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	defer stop()
	k := kindCluster(fmt.Sprint("nri-envfile-", os.Getpid()))
	defer func() { err = errors.Join(err, k.delete(), k.second().delete()) }()
	if err := k.create(ctx, image, config); err != nil {
		return 0, errors.Join(err, k.keepLogs(ctx))
	}
	tests := exec.CommandContext(ctx, "/proc/self/exe", os.Args[1:]...)
	tests.Env = append(os.Environ(), kindVar+"="+string(k))
	tests.Stdout = os.Stdout
	tests.Stderr = os.Stderr
	if err := tests.Run(); err != nil {
		fmt.Fprintln(os.Stderr, "==> the tests ended with", err)
		return 1, k.keepLogs(ctx)
	}
	return 0, nil
}

func (k kindCluster) create(ctx context.Context, image, config string) error {
	cmd := exec.CommandContext(ctx, "kind", "create", "cluster", "--retain", "--name="+string(k), "--config="+config, "--image="+image)
	cmd.Stdout = os.Stderr
	cmd.Stderr = os.Stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("kind create cluster: %w", err)
	}
	if err := kubectlWorks("wait", "--for=condition=Ready", "nodes", "--all", "--timeout=5s")(); err != nil {
		return err
	}
	_, err := tools.Run("kubectl", "patch", "node", string(k)+"-control-plane", `--patch={"spec": {"taints": null}}`)
	return err
}

func (k kindCluster) nodes() (c Cluster, err error) {
	names, err := tools.Run("kind", "get", "nodes", "--name="+string(k))
	for _, name := range slices.Sorted(strings.FieldsSeq(names)) {
		c = append(c, kindNode{string(k), name})
	}
	return c, err
}

// keepLogs saves the nodes' logs, unless a signal has asked for a quick exit.
func (k kindCluster) keepLogs(ctx context.Context) error {
	if err := context.Cause(ctx); err != nil {
		return err
	}
	c, err := k.nodes()
	return errors.Join(err, c.keepLogs())
}

func (k kindCluster) delete() error {
	cmd := exec.Command("kind", "delete", "cluster", "--name="+string(k))
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // A second Ctrl-C does not reach it.
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("kind delete cluster: %w: %s", err, out)
	}
	return nil
}
