package doctor

import (
	"context"
	"encoding/json"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"google.golang.org/grpc"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/nri-envfile/nri-envfile/internal/rules/spec"
)

const canary = "c4nary"

// A fakePod has one container, "app". The pod's name is also its UID and both IDs.
type fakePod struct {
	annotations, labels map[string]string
	state               cri.ContainerState // created, if it is not set
	mount               string             // a destination
	handler             string
	mark                string // the value of the mark in its OCI spec
	garbled             bool
	args, capabilities  []string
	hostPath            string
	created             int64
	err                 error // of ContainerStatus
}

// A fakeRuntime gives answers that a test cannot get from a real runtime: failures, and other distributions' versions.
type fakeRuntime struct {
	cri.UnimplementedRuntimeServiceServer
	pods map[string]fakePod
}

func (fakeRuntime) Version(context.Context, *cri.VersionRequest) (*cri.VersionResponse, error) {
	return &cri.VersionResponse{RuntimeName: "containerd", RuntimeVersion: "v2.2.2-k3s1"}, nil
}

func (r fakeRuntime) ListPodSandbox(context.Context, *cri.ListPodSandboxRequest) (*cri.ListPodSandboxResponse, error) {
	list := &cri.ListPodSandboxResponse{}
	for name, pod := range r.pods {
		meta := &cri.PodSandboxMetadata{Namespace: "ns", Name: name, Uid: name}
		list.Items = append(list.Items, &cri.PodSandbox{Id: name, Metadata: meta, Annotations: pod.annotations, Labels: pod.labels, RuntimeHandler: pod.handler})
	}
	return list, nil
}

func (fakeRuntime) PodSandboxStatus(context.Context, *cri.PodSandboxStatusRequest) (*cri.PodSandboxStatusResponse, error) {
	return &cri.PodSandboxStatusResponse{}, nil
}

func (r fakeRuntime) ListContainers(context.Context, *cri.ListContainersRequest) (*cri.ListContainersResponse, error) {
	list := &cri.ListContainersResponse{}
	for name, pod := range r.pods {
		meta := &cri.ContainerMetadata{Name: "app"}
		list.Containers = append(list.Containers, &cri.Container{Id: name, PodSandboxId: name, Metadata: meta, State: pod.state, CreatedAt: pod.created})
	}
	return list, nil
}

func (r fakeRuntime) ContainerStatus(_ context.Context, request *cri.ContainerStatusRequest) (*cri.ContainerStatusResponse, error) {
	pod := r.pods[request.GetContainerId()]
	type object = map[string]any
	info, _ := json.Marshal(object{
		"runtimeSpec": object{
			"annotations": object{spec.Mark: pod.mark, strings.ToUpper(spec.Mark): request.GetContainerId()},
			"mounts":      []object{{"destination": pod.mount}, {"destination": "/data"}},
			"process":     object{"args": pod.args, "capabilities": object{"effective": pod.capabilities}},
		},
		// Neither of these is the OCI spec. The second is encoded after it, and would overwrite it.
		"config":      object{"annotations": object{spec.Mark: request.GetContainerId()}},
		"runtimespec": object{"annotations": object{spec.Mark: request.GetContainerId()}},
	})
	if pod.garbled {
		info = []byte("A=" + canary)
	}
	status := &cri.ContainerStatus{Mounts: []*cri.Mount{{HostPath: pod.hostPath, ContainerPath: pod.mount}}}
	return &cri.ContainerStatusResponse{Status: status, Info: map[string]string{"info": string(info)}}, pod.err
}

// shortDir returns a directory whose path leaves room for a socket's name.
func shortDir(t *testing.T) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "") //nolint:usetesting // t.TempDir's path includes the test's name, so it may be too long.
	must(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}

// serve returns the socket of a runtime.
func serve(t *testing.T, runtime cri.RuntimeServiceServer) string {
	t.Helper()
	socket := filepath.Join(shortDir(t), "cri.sock")
	listener, err := net.Listen("unix", socket)
	must(t, err)
	server := grpc.NewServer()
	cri.RegisterRuntimeServiceServer(server, runtime)
	go server.Serve(listener) //nolint:errcheck // Stop ends it.
	t.Cleanup(server.Stop)
	return socket
}

// examine returns the report on a node that has these pods, and nothing at its default paths.
func examine(t *testing.T, o Options, pods map[string]fakePod) Report {
	t.Helper()
	dir := shortDir(t)
	o.CRISocket, o.Default = serve(t, fakeRuntime{pods: pods}), Paths{dir + "/default.sock", dir + "/default"}
	return Examine(t.Context(), o)
}

// expect compares the findings of a check with a pattern for all of them, each as "LEVEL TEXT\n".
func expect(t *testing.T, report Report, check, pattern string) {
	t.Helper()
	var got strings.Builder
	for _, f := range report {
		if f.Check == check {
			got.WriteString(string(f.Level) + " " + f.Text + "\n")
		}
		if (f.Level == OK) != (f.Fix == "") || strings.Contains(f.Text, canary) {
			t.Errorf("want a fix unless it is ok, and no value: %+v", f)
		}
	}
	if !regexp.MustCompile("^" + pattern + "\n?$").MatchString(got.String()) {
		t.Errorf("%s: got %q, want %q", check, &got, pattern)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
