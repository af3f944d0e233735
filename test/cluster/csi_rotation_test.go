//go:build csi

package cluster_test

import (
	"testing"

	core "k8s.io/api/core/v1"

	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

// Vault is tested here, beside the driver, to keep its 400 MB image out of make test.
func TestCSIAndVaultRotation(t *testing.T) {
	installCSIDrivers(t)
	loadVault(t)
	s := installRestarter(t, "logLevel=debug", "csiDrivers={"+secretsStoreDriver+"}").unmountAtEnd()
	t.Cleanup(func() { s.Kubectl("delete", "deployments", "--all") })
	s.runScenarios([]scenario{
		{"secrets-store", 1, rotateWithSecretsStore},
		{"vault-agent", 1, rotateWithVaultAgent},
	})
	s.expectNoValueShown()
}

func rotateWithSecretsStore(s space, name string) {
	store := func(password string) { s.storeSecret("otter", password) }
	store(oldPassword)
	s.Kubectl("apply", "--filename", tools.Repo("examples/secrets-store/class.yaml"))
	w := s.withSecretVolume(name, 3)
	w.template.Annotations["envfile.nri/app"] = "onChange: restart\n" +
		"env: [{name: PASSWORD, valueFrom: {fileKeyRef: {volumeName: config, path: ., key: db-password}}}]"
	w.template.Spec.Volumes[0].VolumeSource = core.VolumeSource{CSI: &core.CSIVolumeSource{
		Driver: secretsStoreDriver, ReadOnly: new(true), VolumeAttributes: map[string]string{"secretProviderClass": "shop"},
	}}
	old := w.deploy("Deployment")
	defer w.keepCalling()()
	w.rotate(old, store)
}

const vaultAgentConfig = `
template_config { static_secret_render_interval = "2s" }
template {
  destination = "/config/app.json"
  contents    = "{{ with secret \"secret/data/shop\" }}{{ .Data.data | toJSON }}{{ end }}"
}`

func rotateWithVaultAgent(s space, name string) {
	address, vault := s.runVault()
	store := func(password string) { vault("kv", "put", "secret/shop", "PASSWORD="+password) }
	store(oldPassword)
	w := s.withVaultAgent(name, 3, vaultAgentConfig)
	w.addNativeAgent(address)
	old := w.deploy("Deployment")
	defer w.keepCalling()()
	w.rotate(old, store)
}
