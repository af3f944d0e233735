package plugin_test

import (
	"context"
	"errors"
	"os"
	"slices"
	"testing"

	"github.com/containerd/nri/pkg/api"
	"github.com/containerd/nri/pkg/stub"

	"github.com/nri-envfile/nri-envfile/plugin"
)

const ownGuard = "empty-dir/v"

func long(fields string) string { return "envFrom: [{fileRef: {volumeName: v, path: a}}]\n" + fields }

func TestCreateContainer(t *testing.T) {
	n := newNode(t)
	p := n.plugin()
	for name, c := range map[string]struct {
		annotation, file string
		env, args        []string
		want             string
	}{
		"added":       {"v/a", "A=" + canary + "\nB=", nil, nil, "[A=" + canary + " B=] [/app] marked"},
		"overridden":  {long("precedence: file"), "A=new\nS=same", []string{"A=old", "S=same", "O=own"}, nil, "[S=same O=own A=new] [/app] marked"},
		"kept":        {long("onConflict: keep"), "A=new\nB=2", []string{"A=old"}, nil, "[A=old B=2] [/app] marked"},
		"expanded":    {long("expand: true"), "A=1", []string{"U=$(A)"}, []string{"-$(A)"}, "[A=1 U=1] [/app -1] marked"},
		"unexpanded":  {long("precedence: file"), "A=1", []string{"U=$(A)"}, []string{"-$(A)"}, "[U=$(A) A=1] [/app -$(A)] marked"},
		"conflict":    {long("onConflict: fail"), "A=" + canary, []string{"A=old"}, nil, "envfile: Conflict: v/a:1: "},
		"set-twice":   {long("precedence: file"), "A=" + canary, []string{"A=image", "A=pod"}, nil, "envfile: Unsupported: v/a:1: both the image and the pod set A"},
		"dash":        {long("expand: true"), "A=" + canary, []string{"-X=$(A)"}, nil, `envfile: Unsupported: expand: NRI cannot set "-X"`},
		"denied":      {"v/a", "NVIDIA_VISIBLE_DEVICES=" + canary, nil, nil, "envfile: Denied: "},
		"not-denied":  {long("precedence: file"), "NVIDIA_VISIBLE_DEVICES=0", []string{"NVIDIA_VISIBLE_DEVICES=0"}, nil, "[NVIDIA_VISIBLE_DEVICES=0] [/app] marked"},
		"malformed":   {"v/a", "A=1\n" + canary + " " + canary, nil, nil, "envfile: ParseError: v/a:2:"},
		"missing":     {"v/b", "A=1", nil, nil, "envfile: FileNotFound: v/b: "},
		"no-volume":   {"w/a", "A=1", nil, nil, "envfile: VolumeNotFound: w: "},
		"bad-value":   {"envFrom: 1", "A=1", nil, nil, "envfile: InvalidAnnotation: envfile.nri/app: "},
		"stray-guard": {"", "A=1", nil, nil, "envfile: InvalidAnnotation: envfile.nri/app: the container has the guard mount"},
		"needs-view":  {"v/a", "A=1", []string{"A=own"}, nil, "envfile: PodUnavailable: the plugin does not read Pods; run it with --node-name"},
	} {
		r := guard(n.pod(name, c.annotation, c.file), ownGuard)
		r.Container.Env, r.Container.Args = c.env, append(r.Container.Args, c.args...)
		n.expect(r, c.want)
	}
	n.expect(n.pod("plain", "", "A=1"), "[] [/app]")
	n.expect(n.pod("none", "none", "A=1"), "[] [/app]")
	p.awaitMetric(`injections_total{reason="",result="success"}`, 6)
	p.awaitMetric(`injections_total{reason="Unsupported",result="error"}`, 2)
	p.awaitLog("injected map[container:app count:2 namespace:default overridden:[A] pod:overridden sources:[v/a]]")
}

func TestAFileThatIsOpenForWritingIsRefusedOutsideSandboxes(t *testing.T) {
	n := newNode(t)
	n.plugin()
	r := n.pod("a", "v/a", "A=1")
	writer, err := os.OpenFile(n.dir+"/pods/a/volumes/kubernetes.io~empty-dir/v/a", os.O_WRONLY, 0)
	must(t, err)
	defer writer.Close()
	const refused, served = "envfile: UnsafeFile: v/a: it is open for writing", "[A=1] [/app] marked"
	for handler, want := range map[string]string{"": refused, "crun": refused, "nvidia": refused, "runsc": served, "sandboxed": served} {
		r.Pod.RuntimeHandler = handler
		n.expect(r, want)
	}
}

func TestAStaticPodNeedsTheGuard(t *testing.T) {
	n := newNode(t)
	n.plugin()
	r := n.pod("a", "v/a", "A=1")
	r.Pod.Annotations["kubernetes.io/config.source"] = "file"
	n.expect(r, "add {name: v, mountPath: "+guardPath+"} to the container's volumeMounts")
	n.expect(guard(r, ownGuard), "[A=1] [/app] marked")
}

func TestEverySpellingOfTheGuardIsLifted(t *testing.T) {
	n := newNode(t)
	n.plugin()
	r := guard(n.pod("a", "v/a", "A=1"), ownGuard)
	r.Container.Mounts = append(r.Container.Mounts, &api.Mount{Destination: "/proc//nri-envfile-required/"})
	n.expect(r, "[A=1] [/app] marked")
}

func TestAVolumeThatGVisorHidesIsRefusedThoughOptional(t *testing.T) {
	n := newNode(t)
	n.plugin(func(c *plugin.Config) { c.VolumeTypes = []string{"emptyDir", "secret"} })
	r := n.pod("a", "envFrom: [{fileRef: {volumeName: v, path: a, optional: true}}]", "A=1")
	r.Container.Mounts = append(r.Container.Mounts, &api.Mount{Destination: "/proc/version/nri-envfile-required"})
	r.Pod.RuntimeHandler, r.Pod.Annotations["dev.gvisor.spec.mount.v.type"] = "runsc", "tmpfs"
	n.expect(r, "envfile: Unsupported: v: gVisor keeps this volume inside its sandbox")
	r.Pod.Annotations["dev.gvisor.spec.mount.v.type"] = "bind"
	n.expect(r, "[A=1] [/app] marked")

	r.Pod.Annotations["dev.gvisor.spec.mount.v.type"] = "tmpfs"
	volumes := n.dir + "/pods/a/volumes/kubernetes.io~"
	must(t, os.Rename(volumes+"empty-dir", volumes+"secret")) // The kubelet writes such a volume on the node.
	n.expect(r, "[A=1] [/app] marked")
}

func TestOnlyTheContainersOwnIDIsAMark(t *testing.T) {
	n := newNode(t)
	first, second := n.plugin(), n.plugin()
	r := n.pod("a", "v/a", "A=1")
	r.Container.Annotations = map[string]string{"status.envfile.nri/injected": "forged"}
	n.expect(r, "[A=1] [/app] marked")
	first.awaitMetric(`injections_total{reason="",result="success"}`, 1)
	second.awaitMetric(`injections_total{reason="",result="success"}`, 0)
}

func TestOlderRuntimes(t *testing.T) {
	for runtime, want := range map[string][2]string{
		"containerd v1.7.25": {"Unsupported: " + guardPath + ": containerd v1.7.25 cannot remove the guard", "would ignore a change to the arguments"},
		"v2 v2.0.3":          {"[A=1] [/app] marked", "containerd v2.0.3 would ignore a change to the arguments"},
		"containerd v2.2.0":  {"[A=1] [/app] marked", "[A=1] [/app 1] marked"},
	} {
		t.Run(runtime, func(t *testing.T) {
			n := newNodeOf(t, runtime)
			n.plugin()
			n.expect(guard(n.pod("guarded", "v/a", "A=1"), ownGuard), want[0])
			r := n.pod("arguments", long("expand: true"), "A=1")
			r.Container.Args = append(r.Container.Args, "$(A)")
			n.expect(r, want[1])
		})
	}
}

func TestRefusalsTellWhatOnlyTheNodeKnows(t *testing.T) {
	n := newNode(t)
	elsewhere := t.TempDir()
	must(t, os.Mkdir(elsewhere+"/pods", 0o700))
	n.plugin(func(c *plugin.Config) { c.KubeletDir = elsewhere }) // No pod runs yet, so nothing shows that it is wrong.
	n.expect(n.pod("a", "v/a", "A=1"), "NodeMisconfigured: "+elsewhere+"/pods: the pods of this node are not there; set --kubelet-dir (the chart's kubeletDir) to "+n.dir)
}

func TestNoRegistrationWithAWrongKubeletDir(t *testing.T) {
	n := newNode(t)
	n.run(n.pod("running", "", ""), api.ContainerState_CONTAINER_RUNNING)
	elsewhere := t.TempDir() + "/kubelet"
	wrong := n.launch(func(c *plugin.Config) { c.KubeletDir, c.Index = elsewhere, "10" })
	wrong.await("/readyz", "503 ", "set --kubelet-dir (the chart's kubeletDir) to "+n.dir)
	wrong.awaitLog("not ready")
	wrong.await("/healthz", "200 ")
	wrong.awaitMetric("connected", 0)
	n.plugin()
	n.expect(n.pod("a", "v/a", "A=1"), "[A=1] [/app] marked")

	must(t, os.Symlink(n.dir, elsewhere))
	wrong.await("/readyz", "200 ")
	wrong.awaitMetric("connections_total", 1)
}

func TestMissedContainers(t *testing.T) {
	n := newNode(t)
	const running, created = api.ContainerState_CONTAINER_RUNNING, api.ContainerState_CONTAINER_CREATED
	bare := n.run(n.pod("bare", "v/a", ""), running)
	waiting := n.run(n.pod("will-be-bare", "v/a", ""), created)
	n.run(guard(n.pod("guard-ignored", "v/a", ""), ownGuard), running)
	n.run(guard(n.pod("blocked", "v/a", ""), ownGuard), created)
	notBlocked := n.run(n.pod("not-blocked", "v/a", ""), created)
	notBlocked.Pod.RuntimeHandler, notBlocked.Container.Mounts[0].Destination = "runsc", "/proc/nri-envfile-required"
	n.run(n.pod("exited", "v/a", ""), api.ContainerState_CONTAINER_STOPPED)
	n.run(n.pod("lost", "v/a", ""), api.ContainerState_CONTAINER_UNKNOWN)
	n.run(n.pod("plain", "", ""), running)
	n.run(n.pod("none", " none\n", ""), running)
	n.run(n.pod("served", "v/a", ""), running).Container.Annotations = map[string]string{"status.envfile.nri/injected": "served-app"}

	p := n.plugin()
	p.awaitMetric("missed_containers", 4)
	for _, pod := range []string{"bare", "will-be-bare", "guard-ignored", "not-blocked"} {
		p.awaitLog("restart it to give it its variables map[container:app namespace:default pod:" + pod + "]")
	}
	_, err := n.StopContainer(t.Context(), &api.StopContainerRequest{Pod: bare.Pod, Container: bare.Container})
	must(t, err)
	p.awaitMetric("missed_containers", 3)
	must(t, n.RemoveContainer(t.Context(), &api.RemoveContainerRequest{Pod: waiting.Pod, Container: waiting.Container}))
	p.awaitMetric("missed_containers", 2)
}

func TestAContainerThatWasNotDecodedWholeIsRefusedOrLeftAlone(t *testing.T) {
	n := newNode(t)
	n.plugin()
	for says, list := range map[string]func(*api.Container) *[]string{
		"100,000 arguments": func(c *api.Container) *[]string { return &c.Args },
		"100,000 variables": func(c *api.Container) *[]string { return &c.Env },
	} {
		r := n.pod("a", long("expand: true"), "A=1")
		*list(r.Container) = slices.Repeat([]string{"B=$(A)"}, 150000)
		n.expect(r, "envfile: TooLarge: the container has over "+says)
		clear(r.Pod.Annotations)
		if c, err := n.try(r); err != nil || len(*list(c)) != 150000 {
			t.Errorf("without the annotation: %d entries, %v", len(*list(c)), err)
		}
	}
}

// A neighbour is another plugin, which sets A.
type neighbour struct{}

func (neighbour) CreateContainer(context.Context, *api.PodSandbox, *api.Container) (*api.ContainerAdjustment, []*api.ContainerUpdate, error) {
	return &api.ContainerAdjustment{Env: []*api.KeyValue{{Key: "A", Value: "neighbour"}}}, nil, nil
}

func TestAFileOverridesAnEarlierPlugin(t *testing.T) {
	n := newNode(t)
	n.plugin()
	earlier, err := stub.New(neighbour{}, stub.WithPluginName("neighbour"), stub.WithPluginIdx("10"), stub.WithSocketPath(n.dir+"/nri.sock"))
	must(t, err)
	must(t, earlier.Start(t.Context()))
	defer earlier.Stop()
	until(t, func() error {
		c, err := n.try(n.pod("plain", "", ""))
		return errors.Join(err, has(describe(c), "A=neighbour"))
	})
	n.expect(n.pod("a", long("precedence: file"), "A=file"), "[A=file] [/app] marked")
}
