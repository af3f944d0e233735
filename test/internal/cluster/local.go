package cluster

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/vishvananda/netlink"

	"github.com/nri-envfile/nri-envfile/test/internal/node"
	"github.com/nri-envfile/nri-envfile/test/internal/seal"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

// These addresses exist only in the seal's network namespace, which has no way out.
const (
	nodeIP    = "10.88.0.1"
	podSubnet = "10.88.0.0/24"
	dir       = "/run/cluster"
)

// local is a cluster of real processes inside the seal, which also ends them.
type local struct {
	runtime   *node.Node
	processes map[string]*tools.Process
}

func startLocal() (_ Node, err error) {
	fmt.Fprintln(os.Stderr, "==> starting etcd, the control plane, containerd and the kubelet")
	l := &local{processes: map[string]*tools.Process{}}
	kubeconfig, err := useKubeconfig()
	if err != nil {
		return nil, err
	}
	if l.runtime, err = node.New(node.Options{NRISocket: "/var/run/nri/nri.sock", CNIDir: dir + "/cni"}); err != nil {
		return nil, err
	}
	for _, step := range []func() error{
		addBridge,
		func() error { return writeFiles(kubeconfig, l.runtime.Socket()) },
		func() error {
			return errors.Join(
				l.start("etcd", "--data-dir="+dir+"/etcd", "--listen-client-urls=http://127.0.0.1:2379",
					"--advertise-client-urls=http://127.0.0.1:2379", "--listen-peer-urls=http://127.0.0.1:2380"),
				l.start("kube-apiserver", apiServerFlags()...),
				l.runtime.Start())
		},
		kubectlWorks("get", "--raw=/readyz"),
		func() error {
			client := []string{"--kubeconfig=" + kubeconfig, "--leader-elect=false", "--secure-port=0"}
			return errors.Join(
				l.start("kube-controller-manager", append(client, "--root-ca-file="+dir+"/certs/apiserver.crt", "--flex-volume-plugin-dir="+dir+"/volume-plugins")...),
				l.start("kube-scheduler", client...),
				l.start("kubelet", client[0], "--config="+dir+"/kubelet.yaml", "--node-ip="+nodeIP))
		},
		kubectlWorks("wait", "--for=condition=Ready", "node/"+seal.Hostname, "--timeout=5s"),
	} {
		if err := step(); err != nil {
			for name, process := range l.processes {
				err = fmt.Errorf("%w\n--- %s\n%s", err, name, tools.Tail(process.Log()))
			}
			return nil, err
		}
	}
	return l, nil
}

func (l *local) start(program string, args ...string) (err error) {
	l.processes[program], err = tools.Start(filepath.Join(dir, program+".log"), exec.Command(tools.Cached("kubernetes/bin", program), args...))
	if err != nil {
		delete(l.processes, program)
	}
	return err
}

func kubectlWorks(args ...string) func() error {
	return func() error {
		return tools.Until(func() error {
			_, err := tools.Run("kubectl", args...)
			return err
		})
	}
}

func addBridge() error {
	bridge := &netlink.Bridge{LinkAttrs: netlink.LinkAttrs{Name: "cni0", TxQLen: -1, HardwareAddr: []byte{2, 0, 0, 0, 0, 1}}}
	address, err := netlink.ParseAddr(nodeIP + "/24")
	if err != nil {
		return err
	}
	return errors.Join(netlink.LinkAdd(bridge), netlink.AddrAdd(bridge, address), netlink.LinkSetUp(bridge))
}

func apiServerFlags() []string {
	return strings.Fields(strings.ReplaceAll(`
		--etcd-servers=http://127.0.0.1:2379 --cert-dir=DIR/certs --token-auth-file=DIR/tokens.csv --authorization-mode=RBAC
		--service-account-key-file=DIR/sa.key --service-account-signing-key-file=DIR/sa.key --service-account-issuer=https://cluster.test
		--service-cluster-ip-range=10.96.0.0/24 --kubelet-preferred-address-types=InternalIP --advertise-address=`+nodeIP+`
		--feature-gates=EnvFiles=true,MutatingAdmissionPolicy=true --runtime-config=admissionregistration.k8s.io/v1beta1=true`, "DIR", dir))
}

func writeFiles(kubeconfig, criSocket string) error {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return err
	}
	token := rand.Text()
	err = errors.Join(os.MkdirAll(dir+"/cni", 0o700), os.MkdirAll(dir+"/static", 0o700))
	for path, text := range map[string]string{
		dir + "/sa.key":     string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})),
		dir + "/tokens.csv": token + ",admin,admin,system:masters\n",
		dir + "/cni/10-test.conflist": `{"cniVersion": "1.0.0", "name": "test", "plugins": [
			{"type": "bridge", "bridge": "cni0", "ipam": {"type": "host-local", "ranges": [[{"subnet": "` + podSubnet + `"}]]}}]}`,
		kubeconfig: `apiVersion: v1
kind: Config
current-context: test
contexts: [{name: test, context: {cluster: test, user: admin}}]
clusters: [{name: test, cluster: {server: "https://127.0.0.1:6443", insecure-skip-tls-verify: true}}]
users: [{name: admin, user: {token: ` + token + `}}]
`,
		// KubeletInUserNamespace makes the kubelet tolerate what it may not set on this kernel.
		dir + "/kubelet.yaml": `apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix://` + criSocket + `
staticPodPath: ` + dir + `/static
volumePluginDir: ` + dir + `/volume-plugins
cgroupDriver: cgroupfs
failSwapOn: false
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
evictionHard: {nodefs.available: "0%", imagefs.available: "0%"}
imageGCHighThresholdPercent: 100
makeIPTablesUtilChains: false
resolvConf: ""
oomScoreAdj: 0
featureGates: {EnvFiles: true, KubeletInUserNamespace: true}
`,
	} {
		err = errors.Join(err, os.WriteFile(path, []byte(text), 0o600))
	}
	return err
}

func (l *local) Load(archive string) error { return l.runtime.Load(archive) }

func (l *local) SetStaticPod(name, manifest string) error {
	path := filepath.Join(dir, "static", name+".yaml")
	if manifest == "" {
		return os.Remove(path)
	}
	return errors.Join(os.WriteFile(dir+"/new.yaml", []byte(manifest), 0o600), os.Rename(dir+"/new.yaml", path))
}

func (l *local) Logs() (string, error) {
	return l.runtime.Containerd.Log() + l.processes["kubelet"].Log(), nil
}
