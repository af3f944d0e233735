package explain

import (
	"slices"

	"github.com/nri-envfile/nri-envfile/internal/cli/manifest"
	"github.com/nri-envfile/nri-envfile/internal/rules/podspec"
	"github.com/nri-envfile/nri-envfile/internal/rules/source"
	"github.com/nri-envfile/nri-envfile/internal/rules/spec"
)

// checkOnChange warns if onChange would have no effect. It returns an error if the plugin would refuse onChange.
func (t *target) checkOnChange(wanted *spec.Spec) error {
	const reason = "OnChangeHasNoEffect"
	switch {
	case wanted.OnChange == spec.OnChangeIgnore:
		return nil
	case !keepsRunning(t.Container):
		t.report.warn(reason, "an init container is watched only until it exits; set onChange on a container that keeps running")
	case !slices.ContainsFunc(wanted.Files(), t.pod.canChange):
		t.report.warn(reason, "no container that keeps running can write its files, so they never change; "+
			"make the writer a sidecar with restartPolicy: Always, or remove onChange")
	}
	if wanted.OnChange == spec.OnChangeRestart && t.pod.noRollout != "" {
		t.report.warn(reason, "the restarter cannot roll out %s; set onChange: warn, and replace the pod yourself", t.pod.noRollout)
	}
	return spec.CheckWatchable(t.pod.keys)
}

func keepsRunning(c manifest.Container) bool { return c.Kind != podspec.Init || c.IsSidecar() }

// canChange reports whether anything can rewrite the file after the init containers have exited.
func (p *pod) canChange(file spec.File) bool {
	if p.vaultAdds(file.Volume) && p.annotations["vault.hashicorp.com/agent-pre-populate-only"] != "true" {
		return true
	}
	v, found := p.Volumes[file.Volume]
	if found && v.Type != source.EmptyDir {
		return true
	}
	return slices.ContainsFunc(p.writers[file.Volume], func(i int) bool { return keepsRunning(p.Containers[i]) })
}

// noRollout describes a workload that the restarter cannot roll out. It returns "" if the restarter can
// roll the workload out. It also returns "" for an unknown kind, since a custom resource may create a Deployment.
func noRollout(m manifest.Workload) string {
	kind := m.Kind
	if kind == "Pod" && len(m.Meta.Owners) > 0 {
		kind = m.Meta.Owners[0].Kind
	}
	switch {
	case kind == "Pod":
		return "a Pod without an owner"
	case kind == "Job" || kind == "CronJob":
		return "a " + kind
	case m.OnDelete:
		return "a " + kind + " whose updateStrategy is OnDelete"
	}
	return ""
}
