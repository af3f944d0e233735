package podview

import (
	"github.com/containerd/nri/pkg/api"
	"go.uber.org/zap"
)

// A Ref names a Pod, and the sandbox that runs it. Unlike the sandbox, it is small enough to keep.
type Ref struct{ Sandbox, Namespace, Name, UID string }

// RefOf returns the Ref of a sandbox.
func RefOf(pod *api.PodSandbox) Ref {
	return Ref{pod.GetId(), pod.GetNamespace(), pod.GetName(), pod.GetUid()}
}

// LogFields returns the fields that name one of the pod's containers in the log, followed by more.
func (r Ref) LogFields(container string, more ...zap.Field) []zap.Field {
	return append([]zap.Field{zap.String("namespace", r.Namespace), zap.String("pod", r.Name), zap.String("container", container)}, more...)
}
