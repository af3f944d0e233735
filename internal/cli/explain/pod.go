package explain

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strconv"

	"github.com/nri-envfile/nri-envfile/internal/cli/manifest"
	"github.com/nri-envfile/nri-envfile/internal/node/gate"
	"github.com/nri-envfile/nri-envfile/internal/rules/fault"
	"github.com/nri-envfile/nri-envfile/internal/rules/podspec"
	"github.com/nri-envfile/nri-envfile/internal/rules/source"
	"github.com/nri-envfile/nri-envfile/internal/rules/spec"
)

// A pod is a manifest's pod, indexed for the checks.
type pod struct {
	manifest.Pod
	annotations map[string]string
	keys        map[string]string // the plugin's annotations
	noRollout   string            // why the restarter cannot replace it, if it cannot
	spec        podspec.Pod
	mounted     map[string]bool  // by volume
	writers     map[string][]int // by volume, the containers that mount it writable
}

func newPod(m manifest.Workload, keys map[string]string, expected []manifest.Container) *pod {
	p := &pod{
		Pod:         m.Pod,
		annotations: annotationTexts(m.Pod),
		keys:        keys,
		noRollout:   noRollout(m),
		mounted:     map[string]bool{},
		writers:     map[string][]int{},
	}
	p.Containers = slices.Concat(p.Containers, expected)
	lists := map[podspec.Kind]*[]podspec.Container{
		podspec.Init: &p.spec.InitContainers, podspec.App: &p.spec.Containers, podspec.Ephemeral: &p.spec.EphemeralContainers,
	}
	standIns := spec.StandIns(keys)
	for i := range p.Containers {
		c := &p.Containers[i]
		if len(standIns) > 0 && !spec.IsLeftAlone(keys, c.Name) {
			c.Container = renameReferences(c.Container, standIns)
		}
		*lists[c.Kind] = append(*lists[c.Kind], c.Container)
		for _, mount := range c.Mounts {
			p.mounted[mount.Name] = true
			if !mount.ReadOnly && spec.GuardOf(mount.Path) == "" && !slices.Contains(p.writers[mount.Name], i) {
				p.writers[mount.Name] = append(p.writers[mount.Name], i)
			}
		}
	}
	return p
}

func annotationTexts(pod manifest.Pod) map[string]string {
	texts := map[string]string{}
	for key, value := range pod.Metadata.Annotations {
		texts[key] = value.Text
	}
	return texts
}

// vaultVolume matches the volumes that Vault's injector adds. It adds a custom volume for each
// annotation secret-volume-path-NAME.
var vaultVolume = regexp.MustCompile(`^vault-secrets(-custom-\d+)?$`)

// vaultAdds reports whether Vault's injector adds the volume and its writers when the pod is created.
func (p *pod) vaultAdds(volume string) bool {
	return vaultVolume.MatchString(volume) && p.vaultSetting("agent-inject")
}

// vaultSetting reads one of the injector's boolean annotations in the same way as the injector.
func (p *pod) vaultSetting(name string) bool {
	on, _ := strconv.ParseBool(p.annotations["vault.hashicorp.com/"+name])
	return on
}

// A target is the container that is being explained, with the report on it so far.
type target struct {
	manifest.Container
	pod      *pod
	index    int  // in pod.Containers
	needsPod bool // the plugin would have to read the Pod from the API server
	report   Container
}

func (t *target) view() (*podspec.Pod, error) {
	t.needsPod = true
	return &t.pod.spec, nil
}

func (t *target) guard() (guard spec.Guard) {
	for _, mount := range t.Mounts {
		guard = guard.With(mount.Path, mount.Name, t.pod.Volumes[mount.Name].Type)
	}
	return guard
}

// startsAfter reports whether the container at an index has started by the time t is created.
func (t *target) startsAfter(index int) bool {
	other := t.pod.Containers[index].Kind
	if other == podspec.Init {
		return index < t.index
	}
	return other == podspec.App && t.Kind == podspec.Ephemeral
}

// checkGuard warns if t lacks the guard that the chart's policies require.
func (t *target) checkGuard() {
	isGuard := func(m manifest.Mount) bool { return spec.GuardOf(m.Path) == spec.GuardPath }
	if t.Kind == podspec.Ephemeral || slices.ContainsFunc(t.Mounts, isGuard) {
		return
	}
	problem := "it would start without its variables while the plugin is down"
	if t.guard() != spec.NoGuard {
		problem = "a mount at " + spec.ShortGuardPath + " does not count as the guard"
	}
	mount := "any volume"
	// The guard makes a start fail, so a container that is not always restarted needs the gate, which makes it wait.
	// A container's own restartPolicy overrides the pod's.
	if cmp.Or(t.RestartPolicy, t.pod.RestartPolicy, "Always") != "Always" {
		mount = "the gate, a volume with csi: {driver: " + gate.Driver + "},"
	}
	t.report.warn("MissingGuard", "%s; mount %s at %s, unless your cluster has the chart's mutating policy (Kubernetes 1.36 or later)",
		problem, mount, spec.GuardPath)
}

// checkGate warns of a gate that no container mounts. The kubelet does not wait for such a volume.
func (w *Workload) checkGate(p *pod) {
	for _, name := range slices.Sorted(maps.Keys(p.Volumes)) {
		if p.Volumes[name].Driver == gate.Driver && !p.mounted[name] {
			w.warn("GateNotMounted", "no container mounts %s, so the pod would not wait for the plugin; mount it at %s",
				name, spec.GuardPath)
		}
	}
}

// checkSources checks each volume of the sources once.
func (t *target) checkSources(wanted *spec.Spec, o Options) error {
	var volumes []string
	for _, file := range wanted.Files() {
		if slices.Contains(volumes, file.Volume) {
			continue
		}
		volumes = append(volumes, file.Volume)
		if err := t.checkVolume(file.Volume, o); err != nil {
			return err
		}
		if o.Volumes[file.Volume] == "" {
			t.report.Unread = append(t.report.Unread, file.Volume)
		}
	}
	return nil
}

func (t *target) checkVolume(name string, o Options) error {
	v, found := t.pod.Volumes[name]
	switch refusal := o.Allowed.Check(name, v.Type, v.Driver); {
	case !found && t.pod.vaultAdds(name):
		if t.Kind == podspec.Init && !t.pod.vaultSetting("agent-init-first") {
			t.report.warn("StartsBeforeWriter", `Vault's injector adds its init container after this one; `+
				`add the annotation vault.hashicorp.com/agent-init-first: "true"`)
		}
		return spec.CheckVisible(t.pod.annotations, t.pod.RuntimeClass, name)
	case !found:
		return fault.New(fault.VolumeNotFound, "%s: the pod has no such volume; add it to volumes, or correct the name", name)
	case v.Driver == gate.Driver:
		return fault.New(fault.VolumeNotFound, "%s: this is the gate, which holds no files; name the volume that holds the file", name)
	case refusal != nil:
		return refusal
	case !t.pod.mounted[name]:
		return fault.New(fault.VolumeNotFound,
			"%s: no container mounts it, so the kubelet will not create it; mount it in the container that writes the file", name)
	case v.Type == source.EmptyDir:
		t.checkWriter(name)
		return spec.CheckVisible(t.pod.annotations, t.pod.RuntimeClass, name)
	}
	return nil
}

// checkWriter warns if the file may not exist yet when t is created. Any container that mounts the
// volume writable counts as a writer.
func (t *target) checkWriter(name string) {
	unprobed := ""
	for _, i := range t.pod.writers[name] {
		switch writer := &t.pod.Containers[i]; {
		case !t.startsAfter(i):
		case writer.IsSidecar() && writer.StartupProbe == nil:
			unprobed = writer.Name
		default:
			return
		}
	}
	if unprobed != "" {
		t.report.warn("SidecarWithoutStartupProbe", "container %s may not have written to %s yet; "+
			"have it write and then rename, with a startupProbe that waits for the file", unprobed, name)
		return
	}
	t.report.warn("StartsBeforeWriter", "no container that can write to %s starts before this one; "+
		"make the writer an init container, and list it first", name)
}
