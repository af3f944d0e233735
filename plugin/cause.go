package plugin

import (
	"fmt"
	"slices"

	"github.com/containerd/nri/pkg/api"

	"github.com/nri-envfile/nri-envfile/internal/node/kubeletdir"
	"github.com/nri-envfile/nri-envfile/internal/rules/fault"
	"github.com/nri-envfile/nri-envfile/internal/rules/podspec"
	"github.com/nri-envfile/nri-envfile/internal/rules/source"
	"github.com/nri-envfile/nri-envfile/internal/rules/spec"
)

// addLikelyCause adds to a refusal a cause that only the node can see: --kubelet-dir is wrong, the container
// that writes the file cannot run, or a sandboxed runtime may hide the file. It sends no request to the API
// server.
func (s *service) addLikelyCause(err error, pod *api.PodSandbox, c *api.Container, wanted *spec.Spec) error {
	refusal := fault.From(err)
	switch refusal.Reason {
	case fault.NodeMisconfigured:
		if s.volumes(pod).Exists() {
			return err
		}
		check := &kubeletdir.Check{Dir: s.config.KubeletDir}
		for _, mount := range c.GetMounts() {
			check.Observe(pod.GetUid(), mount.GetSource())
		}
		return fault.New(refusal.Reason, "%s; %s", check.Cause(), check.Fix())
	case fault.FileNotFound, fault.FileEmpty:
		return fault.New(refusal.Reason, "%s%s%s", refusal.Detail, s.aboutWriters(pod, c, wanted, true), s.aboutSandbox(pod, wanted))
	case fault.KeyNotFound, fault.ParseError:
		isMissing := refusal.Reason == fault.KeyNotFound
		return fault.New(refusal.Reason, "%s%s", refusal.Detail, s.aboutWriters(pod, c, wanted, isMissing))
	default:
		return err
	}
}

// aboutWriters returns a hint if the cached Pod shows that waiting for the file's writer will not help, and
// otherwise "". isMissing means that a file or key is missing, so the writer may not have run yet.
func (s *service) aboutWriters(sandbox *api.PodSandbox, c *api.Container, wanted *spec.Spec, isMissing bool) string {
	nodeWrites := func(file spec.File) bool { return !s.volumes(sandbox).Has(source.EmptyDir, file.Volume) }
	if s.pods == nil || slices.ContainsFunc(wanted.Files(), nodeWrites) {
		return ""
	}
	pod := s.pods.Peek(sandbox.GetId())
	_, kind := pod.Find(c.GetName())
	if kind == podspec.Absent {
		return ""
	}
	// The kubelet starts init containers in their order, and then the others together.
	earlier := pod.InitContainers
	var later []podspec.Container
	if kind == podspec.Init {
		own := slices.IndexFunc(earlier, func(init podspec.Container) bool { return init.Name == c.GetName() })
		earlier = pod.InitContainers[:own]
		later = pod.InitContainers[own+1:]
	}
	hasSidecar := slices.ContainsFunc(earlier, func(init podspec.Container) bool { return init.RestartPolicy == "Always" })
	hasOtherApp := kind == podspec.Ephemeral || (kind == podspec.App && len(pod.Containers) > 1)
	switch {
	case isMissing && slices.ContainsFunc(later, func(init podspec.Container) bool { return init.Name == vaultInit }):
		return " (the later init container " + vaultInit + " may be the writer, and the writer must come first; " +
			`add the annotation vault.hashicorp.com/agent-init-first: "true")`
	case isMissing && len(later) > 0:
		return " (a later init container may be the writer, and the writer must come first in initContainers)"
	case hasSidecar || hasOtherApp:
		return ""
	}
	return " (no container that could write the file is running, so fix the cause and then replace the pod)"
}

// vaultInit is the init container that Vault's injector adds, by default after the pod's own init containers.
const vaultInit = "vault-agent-init"

// aboutSandbox returns a hint about gVisor and Kata if the pod may run under one of them and a source's volume
// looks empty. Otherwise it returns "".
func (s *service) aboutSandbox(pod *api.PodSandbox, wanted *spec.Spec) string {
	looksEmpty := func(file spec.File) bool { return s.volumes(pod).LooksEmpty(file.Volume) }
	if !spec.MayBeSandbox(pod.GetRuntimeHandler()) || !slices.ContainsFunc(wanted.Files(), looksEmpty) {
		return ""
	}
	return fmt.Sprintf(" (the pod's runtime handler is %s; if that is gVisor or Kata, it may hide an emptyDir from the node)",
		fault.Clip(pod.GetRuntimeHandler()))
}
