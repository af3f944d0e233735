// Package node runs a private containerd, and drives it through CRI as the kubelet does. It must be
// used inside the namespaces of package seal.
package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/nri-envfile/nri-envfile/test/internal/images"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

// Version returns the version of containerd under test.
func Version() string { return cmp.Or(os.Getenv("NRI_ENVFILE_CONTAINERD"), tools.DefaultContainerd) }

// OCIRuntime returns the program that containerd runs containers with: runc, or crun.
func OCIRuntime() string { return cmp.Or(os.Getenv("NRI_ENVFILE_OCI_RUNTIME"), "runc") }

// Prepare installs and builds what a node needs, beside the given tools. Call it before entering the namespaces.
func Prepare(extraTools ...string) error {
	if err := tools.Install(append(extraTools, OCIRuntime(), "busybox", "containerd-"+Version())...); err != nil {
		return err
	}
	return errors.Join(tools.Build("cmd/nri-envfile"), images.Build())
}

// Options vary containerd's configuration.
type Options struct {
	Validator  bool // NRI's default validator
	DisableNRI bool
	Debug      bool   // containerd's log level
	NRISocket  string // by default, beside containerd's own
	CNIDir     string // holds the configuration of a pod network; without it, pods share the node's
}

// A Node is one containerd. Many can run side by side.
type Node struct {
	Options
	Dir        string // in memory: sockets, state, configuration and logs
	KubeletDir string // on disk
	CRI        cri.RuntimeServiceClient
	Containerd *tools.Process

	conn *grpc.ClientConn
}

// New prepares a node's files. It does not start containerd.
func New(o Options) (n *Node, err error) {
	n = &Node{Options: o}
	if n.Dir, err = os.MkdirTemp("/run", "node"); err != nil {
		return nil, err
	}
	if err := os.Chmod(n.Dir, 0o711); err != nil { // A pod in a user namespace must reach its rootfs, which is in Dir.
		return nil, err
	}
	n.KubeletDir = filepath.Join("/var/lib", filepath.Base(n.Dir), "kubelet")
	n.NRISocket = cmp.Or(o.NRISocket, n.Path("nri/nri.sock"))
	retry := grpc.ConnectParams{Backoff: backoff.Config{BaseDelay: 20 * time.Millisecond, MaxDelay: 20 * time.Millisecond}, MinConnectTimeout: time.Minute}
	n.conn, err = grpc.NewClient("unix://"+n.Socket(), grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithConnectParams(retry))
	n.CRI = cri.NewRuntimeServiceClient(n.conn)
	mkdirErr := os.MkdirAll(filepath.Join(n.KubeletDir, "pods"), 0o750)
	writeErr := os.WriteFile(n.Path("config.toml"), n.config(), 0o600)
	return n, errors.Join(err, mkdirErr, writeErr)
}

// Path returns a path under Dir. Launched plugins are in plugins/, and their settings in conf.d/.
func (n *Node) Path(name string) string { return filepath.Join(n.Dir, name) }

// Socket returns the path of the CRI socket.
func (n *Node) Socket() string { return n.Path("containerd.sock") }

// config is in version 2, which every supported containerd reads.
func (n *Node) config() []byte {
	config := fmt.Appendf(nil, `version = 2
root = "%[1]s/root"
state = "%[1]s/state"
[grpc]
  address = "%[1]s/containerd.sock"
[debug]
  level = %[2]q
[plugins."io.containerd.internal.v1.opt"]
  path = "%[1]s/opt"
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = %[3]q
  restrict_oom_score_adj = true
  disable_apparmor = true
  [plugins."io.containerd.grpc.v1.cri".cni]
    bin_dir = %[4]q
    conf_dir = %[5]q
  [plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
    runtime_type = "io.containerd.runc.v2"
    options = {BinaryName = %[8]q}
    pod_annotations = ["status.envfile.nri/*"] # so that a pod can try to forge the mark
  [plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runsc] # works once tools/install has built gvisor
    runtime_type = "io.containerd.runsc.v1"
    pod_annotations = ["dev.gvisor.*"]
[plugins."io.containerd.nri.v1.nri"]
  disable = %[6]t
  socket_path = %[7]q
  plugin_path = "%[1]s/plugins"
  plugin_config_path = "%[1]s/conf.d"
`, n.Dir, map[bool]string{false: "info", true: "debug"}[n.Debug], images.Probe,
		tools.Cached("kubernetes/lib/cni"), cmp.Or(n.CNIDir, n.Path("cni")), n.DisableNRI, n.NRISocket, tools.Cached("bin", OCIRuntime()))
	if n.Validator {
		config = append(config, "  [plugins.\"io.containerd.nri.v1.nri\".default_validator]\n    enable = true\n"...)
	}
	return config
}

// Start starts containerd, or starts it again, and waits until it can run the test images.
func (n *Node) Start() (err error) {
	first := n.Containerd == nil
	bin := tools.Cached("containerd-" + Version())
	cmd := exec.Command(bin+"/containerd", "--config", n.Path("config.toml"))
	cmd.Env = append(os.Environ(), "PATH="+bin+":"+tools.Cached("gvisor")+":"+os.Getenv("PATH"))
	if n.Containerd, err = tools.Start(n.Path("containerd.log"), cmd); err != nil {
		return err
	}
	err = tools.Until(func() error {
		_, err := n.CRI.ListPodSandbox(context.Background(), &cri.ListPodSandboxRequest{})
		return err
	})
	if err != nil {
		return fmt.Errorf("%w\n%s", err, tools.Tail(n.Containerd.Log()))
	}
	if !first {
		return nil
	}
	return n.Load(images.Archive(), images.Probe, images.ProbeWithEnv, images.Busybox, images.Whoami)
}

// Load imports an archive with ctr, and waits until CRI has the named images.
func (n *Node) Load(archive string, names ...string) error {
	_, err := tools.Run(tools.Cached("containerd-"+Version(), "ctr"), "--address", n.Socket(), "--namespace", "k8s.io", "images", "import", "--local", archive)
	if err != nil {
		return err
	}
	return tools.Until(func() error {
		for _, name := range names {
			status, err := cri.NewImageServiceClient(n.conn).ImageStatus(context.Background(), &cri.ImageStatusRequest{Image: &cri.ImageSpec{Image: name}})
			if status.GetImage() == nil {
				return errors.Join(fmt.Errorf("no image %s", name), err)
			}
		}
		return nil
	})
}

// Close removes the node's pods and stops containerd. Its files are removed when the namespaces end.
func (n *Node) Close() error {
	if n.Containerd == nil {
		return n.conn.Close()
	}
	sandboxes, err := n.CRI.ListPodSandbox(context.Background(), &cri.ListPodSandboxRequest{})
	for _, sandbox := range sandboxes.GetItems() {
		err = errors.Join(err, n.removeSandbox(sandbox.GetId()))
	}
	n.Containerd.Stop(syscall.SIGKILL)
	return errors.Join(err, n.conn.Close())
}

func (n *Node) removeSandbox(id string) error {
	return tools.Until(func() error {
		_, err := n.CRI.RemovePodSandbox(context.Background(), &cri.RemovePodSandboxRequest{PodSandboxId: id})
		return err
	})
}
