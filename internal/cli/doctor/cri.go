package doctor

import (
	"context"
	"errors"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/containerd/containerd/v2/defaults"
	"github.com/containerd/containerd/v2/pkg/dialer"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	kubejson "k8s.io/apimachinery/pkg/util/json"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/nri-envfile/nri-envfile/internal/rules/compat"
	"github.com/nri-envfile/nri-envfile/internal/rules/spec"
)

// listTimeout bounds the reading of all containers. A container that is not read in time counts as unreadable.
const listTimeout = time.Minute

// A node is a runtime and its containers, as CRI shows them.
type node struct {
	socket     string
	runtime    compat.Runtime
	containers []container // created or running
}

func inspect(ctx context.Context, socket string) (*node, error) {
	if _, err := os.Stat(socket); err != nil { // The dialer would wait for it to appear.
		return nil, err
	}
	conn, err := grpc.NewClient("passthrough:///"+dialer.DialAddress(socket),
		grpc.WithAuthority("localhost"),
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(dialer.ContextDialer),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(defaults.DefaultMaxRecvMsgSize)),
		grpc.WithUnaryInterceptor(withTimeout),
	)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	client := cri.NewRuntimeServiceClient(conn)
	version, err := client.Version(ctx, &cri.VersionRequest{})
	if err != nil {
		return nil, err
	}
	containers, err := listContainers(ctx, client)
	if err != nil {
		return nil, err
	}
	return &node{socket, compat.Runtime{Name: version.GetRuntimeName(), Version: version.GetRuntimeVersion()}, containers}, nil
}

func withTimeout(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return invoke(ctx, method, request, reply, conn, options...)
}

func listContainers(ctx context.Context, client cri.RuntimeServiceClient) (found []container, err error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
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
		state := listed.GetState()
		if state != cri.ContainerState_CONTAINER_CREATED && state != cri.ContainerState_CONTAINER_RUNNING {
			continue
		}
		pod := pods[listed.GetPodSandboxId()]
		meta := pod.GetMetadata()
		c := container{
			name:    path.Join(meta.GetNamespace(), meta.GetName(), listed.GetMetadata().GetName()),
			podUID:  meta.GetUid(),
			created: listed.GetCreatedAt(),
		}
		c.unreadable = c.read(ctx, client, pod, listed)
		if status.Code(c.unreadable) != codes.NotFound { // The container may have been removed since it was listed.
			found = append(found, c)
		}
	}
	slices.SortFunc(found, func(a, b container) int { return strings.Compare(a.name, b.name) })
	return found, nil
}

// A container holds what the checks need to know of a container, and nothing of its environment.
type container struct {
	name, podUID string // the name is NAMESPACE/POD/CONTAINER
	created      int64
	unreadable   error // If it is set, the fields below may be missing.

	hostPaths    []string // what the kubelet mounts into it
	injected     bool
	ignoredGuard bool // it was given a guard that does not block under its runtime
	missed       bool // it runs, or will run, without the variables that it should have
	// mayHaveMissed means that it was not injected, and CRI cannot tell whether it should have been. Only the
	// Pod shows which containers the pod-wide annotation or a stand-in covers.
	mayHaveMissed bool

	// Only for a pod with the chart's label:
	args, capabilities []string
	podIP              string
}

// ociSpec has the fields that the checks need from the OCI spec in a verbose container status. No other
// part of a status shows what NRI has changed.
type ociSpec struct {
	Annotations map[string]string `json:"annotations"`
	Mounts      []ociMount        `json:"mounts"`
	Process     struct {
		Args         []string `json:"args"`
		Capabilities struct {
			Effective []string `json:"effective"`
		} `json:"capabilities"`
	} `json:"process"`
}

type ociMount struct {
	Destination string `json:"destination"`
}

func (c *container) read(ctx context.Context, client cri.RuntimeServiceClient, pod *cri.PodSandbox, listed *cri.Container) error {
	meant, undecided := spec.WasMeantToInject(pod.GetAnnotations(), listed.GetMetadata().GetName(), nil)
	labelled := pod.GetLabels()[chartLabel] == chartName
	verbose := labelled || meant || undecided != nil
	details, err := client.ContainerStatus(ctx, &cri.ContainerStatusRequest{ContainerId: listed.GetId(), Verbose: verbose})
	var hasGuard, blocks bool // before NRI's changes
	for _, mount := range details.GetStatus().GetMounts() {
		c.hostPaths = append(c.hostPaths, mount.GetHostPath())
		hasGuard = hasGuard || spec.GuardOf(mount.GetContainerPath()) != ""
		blocks = blocks || spec.Blocks(mount.GetContainerPath(), pod.GetRuntimeHandler())
	}
	c.ignoredGuard = hasGuard && !blocks
	if err != nil || !verbose {
		return err
	}

	var info struct {
		Spec *ociSpec `json:"runtimeSpec"`
	}
	err = kubejson.Unmarshal([]byte(details.GetInfo()["info"]), &info)
	if err != nil || info.Spec == nil { // The decoder's error is not shown, since it could quote a value.
		return errors.New("the runtime does not show its OCI spec")
	}
	c.injected = spec.IsMarked(info.Spec.Annotations, listed.GetId())
	blocked := listed.GetState() == cri.ContainerState_CONTAINER_CREATED &&
		slices.ContainsFunc(info.Spec.Mounts, func(m ociMount) bool { return spec.Blocks(m.Destination, pod.GetRuntimeHandler()) })
	if !c.injected && !blocked {
		c.missed = meant
		c.mayHaveMissed = undecided != nil
	}
	if !labelled {
		return nil
	}

	sandbox, err := client.PodSandboxStatus(ctx, &cri.PodSandboxStatusRequest{PodSandboxId: pod.GetId()})
	c.args = info.Spec.Process.Args
	c.capabilities = info.Spec.Process.Capabilities.Effective
	c.podIP = sandbox.GetStatus().GetNetwork().GetIp()
	return err
}
