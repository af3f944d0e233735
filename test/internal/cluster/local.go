package cluster

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/nri-envfile/nri-envfile/test/internal/node"
	"github.com/nri-envfile/nri-envfile/test/internal/seal"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

// local is a one-node cluster of real processes in the namespaces of package seal, and ends with them.
type local struct {
	runtime   *node.Node
	processes map[string]*tools.Process
}

func localMain(run func(Cluster) int, extraTools []string) {
	seal.Main(what, func() error {
		return prepare(append(extraTools, "kubernetes", kubernetesTool(), node.OCIRuntime(), "containerd-"+node.Version())...)
	}, func() int {
		return tools.Code(what, func() (int, error) {
			n, err := startLocal()
			if err != nil {
				return 0, err
			}
			c := Cluster{n}
			if err := c.loadImages(); err != nil {
				return 0, err
			}
			code := run(c)
			if code == 0 {
				return 0, nil
			}
			return code, c.keepLogs()
		})
	})
}

// FaultyHelm is a version of Helm that deletes an object when an upgrade changes the object's apiVersion.
// [APIServerMain] installs it when Kubernetes is built from source.
const FaultyHelm = "helm-4.1.0"

// APIServerMain starts etcd and an API server with no node, calls run with KUBECONFIG set, and exits with its code.
func APIServerMain(what string, run func() int) {
	needed := []string{"kubernetes", "kubectl", "helm"}
	if sourceVersion() != "" {
		needed = append(needed, kubernetesTool(), FaultyHelm)
	}
	seal.Main(what, func() error { return tools.Install(needed...) }, func() int {
		return tools.Code(what, func() (int, error) {
			l := &local{processes: map[string]*tools.Process{}}
			if err := l.boot(l.startAPIServer, apiServerAnswers); err != nil {
				return 0, err
			}
			return run(), nil
		})
	})
}

func startLocal() (_ Node, err error) {
	fmt.Fprintln(os.Stderr, "==> starting etcd, the control plane, containerd and the kubelet")
	l := &local{processes: map[string]*tools.Process{}}
	if l.runtime, err = node.New(node.Options{NRISocket: "/var/run/nri/nri.sock", CNIDir: dir + "/cni"}); err != nil {
		return nil, err
	}
	return l, l.boot(
		l.startAPIServer,
		func() error { // Programs on a node look for containerd there.
			return errors.Join(os.MkdirAll("/run/containerd", 0o711), os.Symlink(l.runtime.Socket(), criSocket))
		},
		writeNodeFiles,
		l.runtime.Start,
		apiServerAnswers,
		l.startControllers,
		l.startKubelet,
		kubectlWorks("wait", "--for=condition=Ready", "node/"+seal.Hostname, "--timeout=5s"))
}

// boot takes the steps in their order. Its error has the end of each process's log.
func (l *local) boot(steps ...func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			for name, process := range l.processes {
				err = fmt.Errorf("%w\n--- %s\n%s", err, name, tools.Tail(process.Log()))
			}
			return err
		}
	}
	return nil
}

func (l *local) startAPIServer() error {
	kubeconfig, err := useKubeconfig()
	bridgeErr := addBridge()
	credentialsErr := writeCredentials(kubeconfig)
	if err := errors.Join(err, bridgeErr, credentialsErr); err != nil {
		return err
	}
	return errors.Join(
		l.start("etcd", "--data-dir="+dir+"/etcd", "--listen-client-urls=http://127.0.0.1:2379",
			"--advertise-client-urls=http://127.0.0.1:2379", "--listen-peer-urls=http://127.0.0.1:2380"),
		l.start("kube-apiserver", apiServerFlags()...))
}

func apiServerAnswers() error { return awaitAPIServer(true) }

func (l *local) start(program string, args ...string) (err error) {
	path := tools.Cached("kubernetes/bin", program)
	if sourceVersion() != "" && program != "etcd" {
		path = tools.Cached(kubernetesTool(), program)
	}
	l.processes[program], err = tools.Start(filepath.Join(dir, program+".log"), exec.Command(path, args...))
	if err != nil {
		delete(l.processes, program)
	}
	return err
}

func (l *local) startControllers() error {
	client := []string{"--kubeconfig=" + os.Getenv("KUBECONFIG"), "--leader-elect=false", "--secure-port=0"}
	return errors.Join(
		l.start("kube-controller-manager", append(client, controlPlaneGates(), "--root-ca-file="+dir+"/certs/apiserver.crt", "--flex-volume-plugin-dir="+dir+"/volume-plugins")...),
		l.start("kube-scheduler", client...))
}

func (l *local) startKubelet() error { return l.startKubeletWith(os.Getenv("KUBECONFIG")) }

func (l *local) startKubeletWith(kubeconfig string) error {
	return l.start("kubelet", "--kubeconfig="+kubeconfig, "--config="+dir+"/kubelet.yaml", "--node-ip="+nodeIP)
}

func kubectlWorks(args ...string) func() error {
	return func() error {
		return tools.Until(func() error {
			_, err := tools.Run("kubectl", args...)
			return err
		})
	}
}

func (l *local) Name() string { return seal.Hostname }

func (l *local) Load(archive string) error { return l.runtime.Load(archive) }

func (l *local) SetStaticPod(name, manifest string) error {
	path := filepath.Join(dir, "static", name+".yaml")
	if manifest == "" {
		return os.RemoveAll(path)
	}
	draft := filepath.Join(dir, name+".draft") // Parallel tests write manifests, so each has its own draft.
	writeErr := os.WriteFile(draft, []byte(manifest), 0o600)
	renameErr := os.Rename(draft, path)
	return errors.Join(writeErr, renameErr)
}

func (l *local) Logs() (string, error) {
	return l.runtime.Containerd.Log() + tools.ReadLog(dir+"/kubelet.log"), nil
}

func (l *local) Exec(command ...string) (string, error) {
	path := tools.Cached("containerd-"+node.Version()) + ":" + os.Getenv("PATH")
	return tools.Run("env", append([]string{"PATH=" + path}, command...)...)
}

func (l *local) RestartKubelet() error {
	l.processes["kubelet"].Stop(syscall.SIGTERM)
	return l.startKubelet()
}

func (l *local) Reboot() error {
	return errors.New("only kind can reboot a node: give the test the build tag kind")
}
