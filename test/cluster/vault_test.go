//go:build csi || leases

package cluster_test

import (
	"errors"
	"testing"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nri-envfile/nri-envfile/test/internal/cases"
	"github.com/nri-envfile/nri-envfile/test/internal/images"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

const (
	vaultImage = "envfile.test/vault:1"
	vaultToken = "test-token"

	vaultAutoAuth = `
auto_auth {
  method "token_file" {
    config = { token_file_path = "/agent/token" }
  }
}`
)

func loadVault(t *testing.T) {
	t.Helper()
	archive, err := images.WithLoader(vaultImage, tools.Cached("bin/vault"), "HOME=/tmp", "DBUS_SESSION_BUS_ADDRESS=disabled:")
	must(t, err)
	must(t, theNodes.Load(archive))
}

// withVaultAgent returns a workload that reads app.json, with the volumes for an Agent that has the
// configuration. It has no Agent yet.
func (s space) withVaultAgent(name string, replicas int, config string) *workload {
	s.Helper()
	s.Kubectl("create", "configmap", name, "--from-literal=agent.hcl="+vaultAutoAuth+config, "--from-literal=token="+vaultToken)
	w := s.withSecretVolume(name, replicas)
	w.template.Annotations["envfile.nri/app"] = "envFrom: [config/app.json]\nonChange: restart"
	inMemory := core.VolumeSource{EmptyDir: &core.EmptyDirVolumeSource{Medium: core.StorageMediumMemory}}
	w.template.Spec.Volumes = []core.Volume{
		{Name: "config", VolumeSource: inMemory},
		{Name: "cache", VolumeSource: inMemory},
		{Name: "agent", VolumeSource: core.VolumeSource{ConfigMap: &core.ConfigMapVolumeSource{LocalObjectReference: core.LocalObjectReference{Name: name}}}},
	}
	return w
}

func vaultAgent(name, address string, flags ...string) core.Container {
	agent := vaultContainer(name, address, append([]string{"agent", "-config=/agent/agent.hcl"}, flags...)...)
	agent.VolumeMounts = []core.VolumeMount{{Name: "config", MountPath: "/config"}, {Name: "agent", MountPath: "/agent"}, {Name: "cache", MountPath: "/cache"}}
	return agent
}

// addNativeAgent has one native sidecar write the file from the start.
func (w *workload) addNativeAgent(address string) {
	agent := vaultAgent("vault-agent", address)
	agent.RestartPolicy = new(core.ContainerRestartPolicyAlways)
	// The image has no shell for a startup probe, so another container delays the app.
	w.template.Spec.InitContainers = []core.Container{agent, cases.Shell("wait", "until test -s /config/app.json; do sleep 0.5; done")}
}

func vaultContainer(name, address string, args ...string) core.Container {
	c := cases.Probe(name, args...)
	c.Image, c.Env = vaultImage, []core.EnvVar{{Name: "VAULT_ADDR", Value: address}}
	return c
}

// runVault starts a development server in a pod. vault runs its command line.
func (s space) runVault() (address string, vault func(args ...string)) {
	s.Helper()
	pod := cases.Case{Name: "vault"}.Pod()
	server := vaultContainer("server", "http://127.0.0.1:8200", "server", "-dev", "-dev-root-token-id="+vaultToken, "-dev-listen-address=0.0.0.0:8200")
	pod.Spec.InitContainers, pod.Spec.Containers = nil, []core.Container{server}
	s.Create(pod)
	s.prints(pod.Name, server.Name, "Root Token: ")
	s.Until(func() (err error) {
		if pod, err = s.CoreV1().Pods(s.Namespace).Get(s.Context(), "vault", meta.GetOptions{}); err == nil && pod.Status.PodIP == "" {
			return errors.New("the server has no address")
		}
		return err
	})
	return "http://" + pod.Status.PodIP + ":8200", func(args ...string) {
		s.Kubectl(append([]string{"exec", pod.Name, "--", "ld.so", "/bin/vault"}, args...)...)
	}
}
