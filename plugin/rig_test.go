package plugin_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/containerd/nri/pkg/adaptation"
	"github.com/containerd/nri/pkg/api"
	"github.com/sirupsen/logrus"
	"google.golang.org/protobuf/proto"

	"github.com/nri-envfile/nri-envfile/plugin"
)

const (
	canary    = "c4nary"
	guardPath = "/proc/version/nri-envfile-required"
)

func TestMain(m *testing.M) {
	if plugin.Launched() {
		runLaunched()
		return
	}
	logrus.SetOutput(io.Discard)
	m.Run()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// until waits for what must happen.
func until(t *testing.T, try func() error) {
	t.Helper()
	deadline := time.Now().Add(2 * time.Minute)
	for err := try(); err != nil; err = try() {
		if time.Now().After(deadline) {
			t.Fatal(err)
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func has(text string, parts ...string) error {
	for _, part := range parts {
		if !strings.Contains(text, part) {
			return fmt.Errorf("no %q in %q", part, text)
		}
	}
	return nil
}

// A node is NRI's adaptation package, which is the runtime's half of NRI, and a kubelet's directory.
// It needs no root.
type node struct {
	*adaptation.Adaptation
	t   *testing.T
	dir string

	mu      sync.Mutex
	running []*api.CreateContainerRequest // what Synchronize shows
}

func newNode(t *testing.T) *node { return newNodeOf(t, "containerd v2.4.3") }

func newNodeOf(t *testing.T, runtime string) *node {
	t.Helper()
	t.Parallel()
	dir, err := os.MkdirTemp("", "") //nolint:usetesting // The path of t.TempDir can be too long for a socket.
	must(t, errors.Join(err, os.Mkdir(dir+"/pods", 0o700)))
	n := &node{t: t, dir: dir}
	name, version, _ := strings.Cut(runtime, " ")
	n.Adaptation, err = adaptation.New(name, version, n.synchronize,
		func(context.Context, []*api.ContainerUpdate) ([]*api.ContainerUpdate, error) { return nil, nil },
		adaptation.WithSocketPath(dir+"/nri.sock"), adaptation.WithPluginPath(dir+"/none"), adaptation.WithPluginConfigPath(dir+"/none"))
	must(t, err)
	must(t, n.Start())
	// With a runtime that has only just started, the plugin would register without listing Pods.
	must(t, os.Chtimes(dir+"/nri.sock", time.Time{}, time.Now().Add(-24*time.Hour)))
	t.Cleanup(func() { n.Stop(); os.RemoveAll(dir) })
	return n
}

func (n *node) synchronize(ctx context.Context, send adaptation.SyncCB) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	var (
		pods       []*api.PodSandbox
		containers []*api.Container
	)
	for _, r := range n.running {
		pods, containers = append(pods, r.GetPod()), append(containers, r.GetContainer())
	}
	_, err := send(ctx, pods, containers)
	return err
}

// run makes Synchronize show a container.
func (n *node) run(r *api.CreateContainerRequest, state api.ContainerState) *api.CreateContainerRequest {
	n.mu.Lock()
	defer n.mu.Unlock()
	r.Container.State = state
	n.running = append(n.running, r)
	return r
}

// pod makes a pod whose volume v has the file a, and returns the request for its container app.
func (n *node) pod(name, annotation, file string) *api.CreateContainerRequest {
	n.t.Helper()
	r := &api.CreateContainerRequest{
		Pod: &api.PodSandbox{Id: name, Uid: name, Name: name, Namespace: "default", Annotations: map[string]string{}},
		Container: &api.Container{Id: name + "-app", PodSandboxId: name, Name: "app", Args: []string{"/app"}, Mounts: []*api.Mount{
			{Destination: "/etc/hosts", Source: filepath.Join(n.dir, "pods", name, "etc-hosts")},
		}},
	}
	if annotation != "" {
		r.Pod.Annotations["envfile.nri/app"] = annotation
	}
	n.write(name, "a", file)
	return r
}

func (n *node) write(pod, name, text string) {
	n.t.Helper()
	path := filepath.Join(n.dir, "pods", pod, "volumes/kubernetes.io~empty-dir/v", name)
	must(n.t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)))
}

// guard mounts a volume at the guard's path. The volume is given as TYPE/NAME in the kubelet's terms.
func guard(r *api.CreateContainerRequest, volume string) *api.CreateContainerRequest {
	r.Container.Mounts = append(r.Container.Mounts, &api.Mount{Destination: guardPath, Source: "/k/pods/x/volumes/kubernetes.io~" + volume})
	return r
}

// try returns the container as the runtime would create it.
func (n *node) try(r *api.CreateContainerRequest) (*api.Container, error) {
	defer n.BlockPluginSync().Unblock()
	r = proto.CloneOf(r) // The adaptation applies each plugin's adjustment to the request.
	_, err := n.CreateContainer(n.t.Context(), r)
	return r.GetContainer(), err
}

// create retries, as the kubelet would, for as long as the container gets a temporary refusal. It also stops at
// a refusal that contains the awaited text, unless that text is empty.
func (n *node) create(r *api.CreateContainerRequest, awaited string) (c *api.Container, err error) {
	n.t.Helper()
	until(n.t, func() error {
		c, err = n.try(r)
		refusal := fmt.Sprint(err)
		passing := has(refusal, "envfile: Timeout") == nil || has(refusal, "envfile: PodUnavailable") == nil
		if passing && (awaited == "" || has(refusal, awaited) != nil) {
			return err
		}
		return nil
	})
	return c, err
}

// expect creates a container, and compares its environment, arguments and guard, or looks for want in the refusal.
func (n *node) expect(r *api.CreateContainerRequest, want string) {
	n.t.Helper()
	c, err := n.create(r, want)
	got := describe(c)
	if err != nil {
		got = "refused: " + err.Error()
	}
	refused := err != nil
	if refused && (has(got, want) != nil || has(got, canary) == nil) || !refused && got != want {
		n.t.Errorf("%s:\ngot  %s\nwant %s", r.GetPod().GetName(), got, want)
	}
}

func describe(c *api.Container) string {
	text := fmt.Sprint(c.GetEnv(), " ", c.GetArgs())
	for _, mount := range c.GetMounts() {
		if strings.Contains(mount.GetDestination(), "nri-envfile-required") {
			text += " guarded"
		}
	}
	if c.GetAnnotations()["status.envfile.nri/injected"] == c.GetId() {
		text += " marked"
	}
	return text
}
