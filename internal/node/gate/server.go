package gate

import (
	"context"
	"strconv"
	"sync/atomic"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"
	registration "k8s.io/kubelet/pkg/apis/pluginregistration/v1"

	"github.com/nri-envfile/nri-envfile/internal/version"
)

func newServer(options Options, kubelet *registrar) *grpc.Server {
	server := grpc.NewServer()
	registration.RegisterRegistrationServer(server, kubelet)
	csi.RegisterIdentityServer(server, identity{ready: options.Ready, kubelet: kubelet})
	csi.RegisterNodeServer(server, node{ready: options.Ready})
	return server
}

// What the kubelet has said of this instance's socket.
const (
	pending int32 = iota
	registered
	refused
)

type registrar struct {
	registration.UnimplementedRegistrationServer
	log   *zap.Logger
	state atomic.Int32
}

// GetInfo names no endpoint, so the kubelet calls the driver on the socket that it found.
func (*registrar) GetInfo(context.Context, *registration.InfoRequest) (*registration.PluginInfo, error) {
	return &registration.PluginInfo{Type: registration.CSIPlugin, Name: Driver, SupportedVersions: []string{"1.0.0"}}, nil
}

// NotifyRegistrationStatus leaves it to Serve to act on a refusal.
func (r *registrar) NotifyRegistrationStatus(_ context.Context, s *registration.RegistrationStatus) (*registration.RegistrationStatusResponse, error) {
	if s.GetPluginRegistered() {
		r.state.Store(registered)
		r.log.Info("the kubelet registered the gate")
	} else {
		r.state.Store(refused)
		r.log.Warn("the kubelet did not register the gate; trying again once the API server answers", zap.String("error", s.GetError()))
	}
	return &registration.RegistrationStatusResponse{}, nil
}

type identity struct {
	csi.UnimplementedIdentityServer
	ready   func() error
	kubelet *registrar
}

// registeredKey is the entry of the driver's manifest by which Probe learns of the registration.
const registeredKey = "registered"

func (i identity) GetPluginInfo(context.Context, *csi.GetPluginInfoRequest) (*csi.GetPluginInfoResponse, error) {
	manifest := map[string]string{registeredKey: strconv.FormatBool(i.kubelet.state.Load() == registered)}
	return &csi.GetPluginInfoResponse{Name: Driver, VendorVersion: version.Version, Manifest: manifest}, nil
}

func (identity) GetPluginCapabilities(context.Context, *csi.GetPluginCapabilitiesRequest) (*csi.GetPluginCapabilitiesResponse, error) {
	return &csi.GetPluginCapabilitiesResponse{}, nil
}

func (i identity) Probe(context.Context, *csi.ProbeRequest) (*csi.ProbeResponse, error) {
	return &csi.ProbeResponse{Ready: wrapperspb.Bool(i.ready() == nil)}, nil
}

// node is the CSI node service. It keeps no state, so any instance can unpublish what another published.
//
// The CSI specification has a driver create and remove the volume's target path. This one does not:
// the path is beneath the kubelet's pods directory, so the plugin would need write access to the
// volumes of every pod. Nothing depends on it. If a container mounts the volume, the runtime creates
// the missing directory, and the kubelet removes it when it unpublishes.
type node struct {
	csi.UnimplementedNodeServer
	ready func() error
}

// NodeGetInfo gives every node the same ID. Only a controller would read it, and the API server
// refuses a change to it.
func (node) NodeGetInfo(context.Context, *csi.NodeGetInfoRequest) (*csi.NodeGetInfoResponse, error) {
	return &csi.NodeGetInfoResponse{NodeId: Driver}, nil
}

func (node) NodeGetCapabilities(context.Context, *csi.NodeGetCapabilitiesRequest) (*csi.NodeGetCapabilitiesResponse, error) {
	return &csi.NodeGetCapabilitiesResponse{}, nil
}

// NodePublishVolume keeps a pod waiting with an error. The kubelet retries after any code, and the
// code decides whether the pod can be deleted meanwhile:
//
//   - After FailedPrecondition the kubelet removes its record of the volume. A new pod can then be
//     deleted even if the driver is gone.
//   - Up to 1.35 it does that for a volume that it found after its own restart too, and then can never
//     unpublish it. So such a volume gets Unavailable, after which the record stays. See [recordName].
func (n node) NodePublishVolume(_ context.Context, request *csi.NodePublishVolumeRequest) (*csi.NodePublishVolumeResponse, error) {
	err := n.ready()
	if err == nil {
		return &csi.NodePublishVolumeResponse{}, nil
	}
	code := codes.FailedPrecondition
	if isRepublished(request.GetTargetPath()) {
		code = codes.Unavailable
	}
	return nil, status.Errorf(code, "waiting for nri-envfile on this node: %v", err)
}

func (node) NodeUnpublishVolume(context.Context, *csi.NodeUnpublishVolumeRequest) (*csi.NodeUnpublishVolumeResponse, error) {
	return &csi.NodeUnpublishVolumeResponse{}, nil
}
