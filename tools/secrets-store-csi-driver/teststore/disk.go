package main

import (
	"context"
	"errors"
	"os"
	"syscall"

	"github.com/container-storage-interface/spec/lib/go/csi"
)

// A disk is a CSI driver for inline and persistent volumes. The attribute "type" gives a volume's file
// system type, where "bind" means a directory on the node's disk. The volume has one file, app.env, which
// holds the attribute "text".
type disk struct{ csi.UnimplementedNodeServer }

func (*disk) NodeGetInfo(context.Context, *csi.NodeGetInfoRequest) (*csi.NodeGetInfoResponse, error) {
	return &csi.NodeGetInfoResponse{NodeId: "node"}, nil
}

func (*disk) NodeGetCapabilities(context.Context, *csi.NodeGetCapabilitiesRequest) (*csi.NodeGetCapabilitiesResponse, error) {
	return &csi.NodeGetCapabilitiesResponse{}, nil
}

func (*disk) NodePublishVolume(_ context.Context, request *csi.NodePublishVolumeRequest) (*csi.NodePublishVolumeResponse, error) {
	target := request.GetTargetPath()
	attributes := request.GetVolumeContext()
	if err := os.Mkdir(target, 0o755); errors.Is(err, os.ErrExist) {
		return &csi.NodePublishVolumeResponse{}, nil
	}
	var flags uintptr
	if attributes["type"] == "bind" {
		flags = syscall.MS_BIND
	}
	if err := syscall.Mount(target, target, attributes["type"], flags, ""); err != nil {
		return nil, errors.Join(err, os.Remove(target))
	}
	return &csi.NodePublishVolumeResponse{}, os.WriteFile(target+"/app.env", []byte(attributes["text"]), 0o644)
}

func (*disk) NodeUnpublishVolume(_ context.Context, request *csi.NodeUnpublishVolumeRequest) (*csi.NodeUnpublishVolumeResponse, error) {
	err := syscall.Unmount(request.GetTargetPath(), 0)
	if err != nil && !errors.Is(err, syscall.EINVAL) && !errors.Is(err, syscall.ENOENT) {
		return nil, err
	}
	return &csi.NodeUnpublishVolumeResponse{}, os.RemoveAll(request.GetTargetPath())
}
