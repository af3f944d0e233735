package doctor

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/containerd/containerd/v2/defaults"
	"github.com/containerd/containerd/v2/pkg/dialer"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/nri-envfile/nri-envfile/internal/compat"
	"github.com/nri-envfile/nri-envfile/internal/spec"
)

// A node is what CRI shows.
type node struct {
	runtime    compat.Runtime
	containers []container // created or running
}

type container struct {
	name, podUID      string // the name is NAMESPACE/POD/CONTAINER
	mounts            []string
	annotated, marked bool
}

func inspect(ctx context.Context, socket string) (n node, err error) {
	if _, err := os.Stat(socket); err != nil { // The dialer would wait for it to appear.
		return n, err
	}
	conn, err := grpc.NewClient("passthrough:///"+dialer.DialAddress(socket), grpc.WithAuthority("localhost"),
		grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithContextDialer(dialer.ContextDialer),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(defaults.DefaultMaxRecvMsgSize)))
	if err != nil {
		return n, err
	}
	defer conn.Close()
	client := cri.NewRuntimeServiceClient(conn)
	version, err := client.Version(ctx, &cri.VersionRequest{})
	if err != nil {
		return n, err
	}
	n.runtime = compat.Runtime{Name: version.GetRuntimeName(), Version: version.GetRuntimeVersion()}
	n.containers, err = listContainers(ctx, client)
	return n, err
}

func listContainers(ctx context.Context, client cri.RuntimeServiceClient) (found []container, err error) {
	containers, err := client.ListContainers(ctx, &cri.ListContainersRequest{})
	if err != nil {
		return nil, err
	}
	sandboxes, err := client.ListPodSandbox(ctx, &cri.ListPodSandboxRequest{})
	if err != nil {
		return nil, err
	}
	pods := map[string]*cri.PodSandbox{}
	for _, pod := range sandboxes.GetItems() {
		pods[pod.GetId()] = pod
	}
	for _, listed := range containers.GetContainers() {
		if state := listed.GetState(); state != cri.ContainerState_CONTAINER_CREATED && state != cri.ContainerState_CONTAINER_RUNNING {
			continue
		}
		if c, err := describe(ctx, client, pods[listed.GetPodSandboxId()], listed); err == nil {
			found = append(found, c)
		} else if status.Code(err) != codes.NotFound { // It may have gone since it was listed.
			return nil, err
		}
	}
	slices.SortFunc(found, func(a, b container) int { return strings.Compare(a.name, b.name) })
	return found, nil
}

func describe(ctx context.Context, client cri.RuntimeServiceClient, pod *cri.PodSandbox, listed *cri.Container) (container, error) {
	meta, name := pod.GetMetadata(), listed.GetMetadata().GetName()
	c := container{name: path.Join(meta.GetNamespace(), meta.GetName(), name), podUID: meta.GetUid()}
	_, c.annotated = pod.GetAnnotations()[spec.Key(name)]
	details, err := client.ContainerStatus(ctx, &cri.ContainerStatusRequest{ContainerId: listed.GetId(), Verbose: c.annotated})
	if err != nil {
		return c, err
	}
	for _, mount := range details.GetStatus().GetMounts() {
		c.mounts = append(c.mounts, mount.GetHostPath())
	}
	if c.annotated {
		// The mark is in the OCI spec, which only the verbose status has. So is the environment.
		var info struct {
			RuntimeSpec struct{ Annotations map[string]string }
		}
		if json.Unmarshal([]byte(details.GetInfo()["info"]), &info) != nil {
			return c, fmt.Errorf("the runtime does not show the OCI spec of %s", c.name)
		}
		c.marked = info.RuntimeSpec.Annotations[spec.Mark] == listed.GetId()
	}
	return c, nil
}
