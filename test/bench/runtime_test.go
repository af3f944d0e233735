package bench_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/containerd/nri/pkg/adaptation"
	"github.com/containerd/nri/pkg/api"
	"github.com/sirupsen/logrus"

	"github.com/nri-envfile/nri-envfile/internal/node/podview/apitest"
	"github.com/nri-envfile/nri-envfile/test/internal/cases"
	"github.com/nri-envfile/nri-envfile/test/internal/node"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
	"github.com/nri-envfile/nri-envfile/test/internal/turns"
)

// template is the pod that the benchmarks write files for.
const template = "template"

// A side is one side of a comparison: a plugin process, and NRI's adaptation package, which is the runtime's half of NRI.
type side struct {
	*testing.B
	nri     *adaptation.Adaptation
	process *tools.Process
	dir     string          // holds the socket, and is the kubelet's directory
	server  *apitest.Server // nil for the peer
}

func newSide(b *testing.B, command func(dir string) *exec.Cmd) side {
	logrus.SetOutput(io.Discard)
	dir := tools.Built(rand.Text()) // b.TempDir is too long for a socket.
	must(b, os.MkdirAll(dir+"/pods", 0o700))
	synchronized := make(chan struct{}, 2) // once for launched plugins, and once for this plugin
	nri, err := adaptation.New("containerd", "v2.4.3",
		func(ctx context.Context, synchronize adaptation.SyncCB) error {
			defer func() { synchronized <- struct{}{} }()
			_, err := synchronize(ctx, nil, nil)
			return err
		},
		func(context.Context, []*api.ContainerUpdate) ([]*api.ContainerUpdate, error) { return nil, nil },
		adaptation.WithSocketPath(dir+"/nri.sock"), adaptation.WithPluginPath(dir+"/none"), adaptation.WithPluginConfigPath(dir+"/none"))
	must(b, err)
	must(b, nri.Start())
	process, err := tools.Start(dir+"/log", command(dir))
	must(b, err)
	b.Cleanup(func() { process.Stop(syscall.SIGKILL); nri.Stop() })
	for range 2 {
		select {
		case <-synchronized:
		case <-time.After(time.Minute):
			b.Fatal(process.Log())
		}
	}
	nri.BlockPluginSync().Unblock() // Once the lock is free, the plugin is in NRI's list.
	return side{B: b, nri: nri, process: process, dir: dir}
}

// ours runs the real binary as the chart does: with default logging, API server access, the gate, and an HTTP
// server that has already answered a request.
func ours(b *testing.B) side {
	server := apitest.New(b)
	s := newSide(b, func(dir string) *exec.Cmd {
		must(b, os.Mkdir(dir+"/plugins_registry", 0o700))
		return exec.Command(tools.Built("nri-envfile"),
			append([]string{"run", "--nri-socket", dir + "/nri.sock", "--kubelet-dir", dir, "--listen", "127.0.0.1:0", "--gate"}, server.Flags()...)...)
	})
	s.server = server
	endpoint, err := node.FindEndpoint(s.process.Log)
	must(b, errors.Join(err, endpoint.AwaitReady(), endpoint.AwaitMetric("nri_envfile_connected", 1)))
	return s
}

func peer(b *testing.B, variables int) side {
	return newSide(b, func(dir string) *exec.Cmd {
		cmd := exec.Command(tools.Built("peer"), dir+"/nri.sock")
		for i := range variables {
			name, value := variable(i)
			cmd.Args = append(cmd.Args, name+"="+value)
		}
		return cmd
	})
}

func (s side) volume() string {
	return filepath.Join(s.dir, "pods", template, "volumes/kubernetes.io~empty-dir/config")
}

func (s side) write(name string, data []byte) {
	path := filepath.Join(s.volume(), name)
	must(s.B, errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, data, 0o600)))
}

// request returns a request for a small container, with the usual variables and mounts. A larger container would
// make the plugin's share of the time look smaller. The container has the guard if it is annotated.
func request(annotation string) *api.CreateContainerRequest {
	pod := &api.PodSandbox{Id: "pod", Name: "web-0", Namespace: "default", Annotations: map[string]string{
		"kubernetes.io/config.seen": "2026-01-01T00:00:00Z", "kubernetes.io/config.source": "api",
	}}
	c := &api.Container{Id: "container", PodSandboxId: "pod", Name: "app", Args: []string{"/app"}, Annotations: map[string]string{"io.kubernetes.cri.container-name": "app"}}
	for i := range 10 {
		c.Env = append(c.Env, fmt.Sprintf("KUBERNETES_SERVICE_%d=10.96.0.1", i))
		c.Mounts = append(c.Mounts, &api.Mount{Destination: fmt.Sprint("/mount/", i), Type: "bind", Source: "/source", Options: []string{"rbind", "ro"}})
	}
	if annotation != "" {
		pod.Annotations["envfile.nri/app"] = annotation
		c.Mounts = append(c.Mounts, &api.Mount{Destination: cases.GuardPath})
	}
	return &api.CreateContainerRequest{Pod: pod, Container: c}
}

// create times one round trip, which must set the given number of variables.
func (s side) create(annotation string, variables int) func() time.Duration {
	return s.timeRequest(func() *api.CreateContainerRequest { return request(annotation) }, variables)
}

func (s side) timeRequest(newRequest func() *api.CreateContainerRequest, variables int) func() time.Duration {
	return func() time.Duration {
		took, set, err := s.try(newRequest())
		if err != nil || set != variables {
			s.Fatalf("%d variables, want %d; %v", set, variables, err)
		}
		return took
	}
}

// try makes each call for a new pod that has the template's files. A single pod would use up its share of the node's lock.
func (s side) try(r *api.CreateContainerRequest) (took time.Duration, variables int, err error) {
	r.Pod.Uid = rand.Text()
	link := filepath.Join(s.dir, "pods", r.Pod.Uid)
	must(s.B, os.Symlink(template, link))
	defer os.Remove(link)
	took = turns.Time(func() {
		var response *api.CreateContainerResponse
		response, err = s.nri.CreateContainer(s.Context(), r)
		variables = len(response.GetAdjust().GetEnv())
	})
	return took, variables, err
}

func (s side) mebibytes(field string) float64 {
	bytes, err := node.Memory(s.process.PID(), field)
	must(s.B, err)
	return float64(bytes) / (1 << 20)
}
