package cluster

import (
	"cmp"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/vishvananda/netlink"
)

// These addresses exist only in the network namespace of package seal, which no traffic can leave.
const (
	nodeIP    = "10.88.0.1"
	podSubnet = "10.88.0.0/24"
	// In place of kube-proxy, the node itself has the address of the API server's Service.
	apiServiceIP = "10.96.0.1"
)

const dir, criSocket = "/run/cluster", "/run/containerd/containerd.sock"

// sourceVersion returns the version of Kubernetes to build from source, which serves the mutating policy
// without a feature gate. It is empty when the tests use conda-forge's Kubernetes.
func sourceVersion() string { return os.Getenv("NRI_ENVFILE_KUBERNETES") }

// kubernetesTool names the tool that has the control plane and the kubelet.
func kubernetesTool() string { return strings.TrimSuffix("kubernetes-"+sourceVersion(), "-") }

func addBridge() error {
	bridge := &netlink.Bridge{LinkAttrs: netlink.LinkAttrs{Name: "cni0", TxQLen: -1, HardwareAddr: []byte{2, 0, 0, 0, 0, 1}}}
	err := netlink.LinkAdd(bridge)
	for _, cidr := range []string{nodeIP + "/24", apiServiceIP + "/32"} {
		address, parseErr := netlink.ParseAddr(cidr)
		if parseErr != nil {
			return parseErr
		}
		err = errors.Join(err, netlink.AddrAdd(bridge, address))
	}
	return errors.Join(err, netlink.LinkSetUp(bridge))
}

// The certificate that the API server makes for itself names its Service's address too.
func apiServerFlags() []string {
	flags := strings.Fields(strings.ReplaceAll(`
		--etcd-servers=http://127.0.0.1:2379 --cert-dir=DIR/certs --token-auth-file=DIR/tokens.csv --authorization-mode=Node,RBAC
		--service-account-key-file=DIR/sa.key --service-account-signing-key-file=DIR/sa.key --service-account-issuer=https://cluster.test
		--service-cluster-ip-range=10.96.0.0/24 --kubelet-preferred-address-types=InternalIP --advertise-address=`+nodeIP+`
		--secure-port=443 --allow-privileged`, "DIR", dir))
	// A cluster that has been upgraded may serve both versions of the mutating policy.
	return append(flags, controlPlaneGates(), "--runtime-config=admissionregistration.k8s.io/v1beta1=true",
		"--event-ttl="+cmp.Or(os.Getenv("NRI_ENVFILE_EVENT_TTL"), "1h"))
}

func controlPlaneGates() string {
	if sourceVersion() != "" {
		return "--feature-gates=StatefulSetRecreateStrategy=true"
	}
	return "--feature-gates=ContainerRestartRules=true,EnvFiles=true,MutatingAdmissionPolicy=true"
}

func writeCredentials(kubeconfig string) error {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return err
	}
	token := rand.Text()
	return writeFiles(map[string]string{
		dir + "/sa.key":     string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})),
		dir + "/tokens.csv": token + ",admin,admin,system:masters\n",
		kubeconfig: `apiVersion: v1
kind: Config
current-context: test
contexts: [{name: test, context: {cluster: test, user: admin}}]
clusters: [{name: test, cluster: {server: "https://127.0.0.1", insecure-skip-tls-verify: true}}]
users: [{name: admin, user: {token: ` + token + `}}]
`,
	})
}

func writeNodeFiles() error {
	gates := "KubeletInUserNamespace: true"
	if sourceVersion() == "" {
		gates += ", ContainerRestartRules: true, EnvFiles: true"
	}
	return errors.Join(os.MkdirAll(dir+"/static", 0o700), writeFiles(map[string]string{
		dir + "/cni/10-test.conflist": `{"cniVersion": "1.0.0", "name": "test", "plugins": [
			{"type": "bridge", "bridge": "cni0", "ipam": {"type": "host-local", "ranges": [[{"subnet": "` + podSubnet + `"}]],
			"routes": [{"dst": "` + apiServiceIP + `/32", "gw": "` + nodeIP + `"}]}}]}`,
		// KubeletInUserNamespace makes the kubelet tolerate what it may not set on this kernel.
		dir + "/kubelet.yaml": `apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix://` + criSocket + `
staticPodPath: ` + dir + `/static
volumePluginDir: ` + dir + `/volume-plugins
maxPods: 250
cgroupDriver: cgroupfs
failSwapOn: false
failCgroupV1: false
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
evictionHard: {nodefs.available: "0%", imagefs.available: "0%"}
imageGCHighThresholdPercent: 100
makeIPTablesUtilChains: false
resolvConf: ""
oomScoreAdj: 0
featureGates: {` + gates + `}
`,
	}))
}

func writeFiles(texts map[string]string) (err error) {
	for path, text := range texts {
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600))
	}
	return err
}
