package plugin

import (
	"context"
	"fmt"

	"github.com/containerd/nri/pkg/api"
	"github.com/containerd/ttrpc"
	"go.uber.org/zap"

	"github.com/nri-envfile/nri-envfile/internal/fault"
	"github.com/nri-envfile/nri-envfile/internal/kubeletdir"
	"github.com/nri-envfile/nri-envfile/internal/spec"
)

// intercept wraps every call from the runtime.
func (s *session) intercept(ctx context.Context, unmarshal ttrpc.Unmarshaler, _ *ttrpc.UnaryServerInfo, call ttrpc.Method) (_ any, err error) {
	defer recoverInto(&err, s.logger())
	return call(ctx, func(message any) error {
		err := unmarshal(message)
		if chunk, ok := message.(*api.SynchronizeRequest); ok {
			slim(chunk)
		}
		return err
	})
}

// logger discards until Configure has provided the service.
func (s *session) logger() *zap.Logger {
	if s.service == nil {
		return zap.NewNop()
	}
	return s.log
}

// recoverInto turns a panic into a failed call; a crash would let the container start without its
// variables. It must be deferred. The panic's value is not logged, as it could hold a secret.
func recoverInto(err *error, log *zap.Logger) {
	if value := recover(); value != nil {
		*err = fault.New(fault.Internal, "the plugin panicked; please report the stack in its log")
		log.Error("recovered from a panic", zap.String("type", fmt.Sprintf("%T", value)), zap.Stack("stack"))
	}
}

// slim drops from a chunk of Synchronize all that the hook does not use. The stub keeps every chunk
// until the last, and they hold the environment, arguments and annotations of the whole node.
func slim(chunk *api.SynchronizeRequest) {
	for i, pod := range chunk.GetPods() {
		keys := map[string]string{}
		for key := range pod.GetAnnotations() {
			if _, ours := spec.Container(key); ours {
				keys[key] = ""
			}
		}
		chunk.Pods[i] = &api.PodSandbox{Id: pod.GetId(), Uid: pod.GetUid(), Name: pod.GetName(), Namespace: pod.GetNamespace(), Annotations: keys}
	}
	for i, c := range chunk.GetContainers() {
		slimmed := &api.Container{
			Id: c.GetId(), PodSandboxId: c.GetPodSandboxId(), Name: c.GetName(), State: c.GetState(),
			Annotations: map[string]string{spec.Mark: c.GetAnnotations()[spec.Mark]},
		}
		for _, mount := range c.GetMounts() {
			if kubeletdir.IsWitness(mount.GetSource()) {
				slimmed.Mounts = append(slimmed.Mounts, &api.Mount{Source: mount.GetSource()})
			}
		}
		chunk.Containers[i] = slimmed
	}
}
