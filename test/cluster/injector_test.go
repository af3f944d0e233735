package cluster_test

import (
	"slices"
	"strings"

	core "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/nri-envfile/nri-envfile/test/internal/cases"
	"github.com/nri-envfile/nri-envfile/test/internal/require"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

// These tests give examples/vault.yaml the shapes that Vault's injector would, by its source:
// https://github.com/hashicorp/vault-k8s/tree/main/agent-inject/agent

const vaultValue = "\nAPI_KEY=a\"b$c&d\n"

func vaultExample(s space) *core.Pod {
	var pod core.Pod
	must(s, yaml.UnmarshalStrict([]byte(require.Read(s, tools.Repo("examples/vault.yaml"))), &pod))
	return &pod
}

// withInjectedAgent adds memory emptyDirs, and an init container that writes the pod's one secret into the last of
// them as 100:1000 with mode 0644. It honors agent-init-first and agent-copy-volume-mounts.
func withInjectedAgent(pod *core.Pod, volumes ...string) *core.Pod {
	const secret = `{"API_KEY":"a\"b$c\u0026d","password":"p$(w)","username":"shop"}`
	file := "/" + volumes[len(volumes)-1] + "/"
	for key := range pod.Annotations {
		if name, found := strings.CutPrefix(key, "vault.hashicorp.com/agent-inject-secret-"); found {
			file += name
		}
	}
	agent := cases.Shell("vault-agent-init", `printf '%s\n' '`+secret+`' >`+file+"; chmod 0644 "+file)
	agent.SecurityContext.RunAsUser, agent.SecurityContext.RunAsGroup = new(int64(100)), new(int64(1000))
	agent.VolumeMounts = nil
	if pod.Annotations["vault.hashicorp.com/agent-copy-volume-mounts"] == "app" {
		agent.VolumeMounts = slices.Clone(pod.Spec.Containers[0].VolumeMounts)
	}
	for _, name := range volumes {
		agent.VolumeMounts = append(agent.VolumeMounts, core.VolumeMount{Name: name, MountPath: "/" + name})
		pod.Spec.Volumes = append(pod.Spec.Volumes, core.Volume{
			Name: name, VolumeSource: core.VolumeSource{EmptyDir: &core.EmptyDirVolumeSource{Medium: core.StorageMediumMemory}},
		})
	}
	at := len(pod.Spec.InitContainers)
	if pod.Annotations["vault.hashicorp.com/agent-init-first"] == "true" {
		at = 0
	}
	pod.Spec.InitContainers = slices.Insert(pod.Spec.InitContainers, at, agent)
	return pod
}

// injectLikeVault is a webhook for the pods that ask for the injector.
func injectLikeVault(pod *core.Pod) {
	switch {
	case pod.Annotations["vault.hashicorp.com/secret-volume-path-app.json"] != "":
		withInjectedAgent(pod, "vault-secrets", "vault-secrets-custom-0")
	case pod.Annotations["vault.hashicorp.com/agent-inject"] == "true":
		withInjectedAgent(pod, "vault-secrets")
	}
}

// Each mistake is refused with advice, and a second pod follows that advice.
func testVaultsInjector(s space) {
	example := func(name, key, value string) *core.Pod {
		pod := vaultExample(s)
		pod.Name, pod.Annotations["vault.hashicorp.com/"+key] = name, value
		return pod
	}
	s.parallel("the injector copies the example's guard", func(s space) {
		pod := s.Create(example("copied-mounts", "agent-copy-volume-mounts", "app"))
		s.prints(pod.Name, "app", vaultValue)
	})
	s.parallel("the injector writes to a volume of its own", func(s space) {
		pod := example("custom-volume", "secret-volume-path-app.json", "/etc/app")
		s.expectWaiting(s.Create(pod).Name, "app", "did you mean the volume vault-secrets-custom-0,")
		pod.Name, pod.Annotations["envfile.nri/app"] = "custom-volume-named", "vault-secrets-custom-0/app.json"
		s.prints(s.Create(pod).Name, "app", vaultValue)
	})
	s.parallel("the injector's init container comes last", func(s space) {
		pod := example("init-last", "agent-init-first", "false")
		migrate := *pod.Spec.Containers[0].DeepCopy()
		migrate.Name, pod.Annotations["envfile.nri/migrate"] = "migrate", "vault-secrets/app.json"
		pod.Spec.InitContainers = []core.Container{migrate}
		s.expectWaiting(s.Create(pod).Name, "migrate", `add the annotation vault.hashicorp.com/agent-init-first: "true"`)
		pod.Name, pod.Annotations["vault.hashicorp.com/agent-init-first"] = "init-first", "true"
		s.prints(s.Create(pod).Name, "migrate", vaultValue)
	})
}
