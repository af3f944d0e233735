package nriconn

import (
	"path"
	"strings"

	"github.com/containerd/nri/pkg/api"
	"github.com/containerd/ttrpc"
	"go.uber.org/zap"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/nri-envfile/nri-envfile/internal/node/missed"
	"github.com/nri-envfile/nri-envfile/internal/node/podview"
	"github.com/nri-envfile/nri-envfile/internal/rules/compat"
	"github.com/nri-envfile/nri-envfile/internal/rules/spec"
)

// This file is the filter between NRI's messages and the hooks. The hooks see only the types below,
// so they cannot read a field that the filter has dropped. To give them another, add it to a type,
// to the function that fills that type, and to isDecoded.

// MaxEntries is how many variables, and how many arguments, of a container are decoded. A longer
// list is cut to one more than this, and the container must be refused or left alone.
const MaxEntries = compat.MaxEnv

// A Pod is a pod's sandbox.
type Pod struct {
	podview.Ref
	RuntimeHandler string
	Annotations    map[string]string // in [Hooks.Synchronize], only what ownAnnotations keeps
}

// A Container is a container that exists, or is being created.
type Container struct {
	missed.Container
	Sandbox string
	Digest  string // the annotation [spec.Digest] of a container that is marked
}

// A Request asks whether and how to change a container that is being created. It holds values, so
// it must never be logged.
type Request struct {
	Pod       Pod
	Container Container
	Guard     spec.Guard
	Env, Args []string
	Mounts    []*api.Mount
	Runtime   compat.Runtime
}

// IsAnnotated reports whether the pod has any annotation of the plugin's, valid or not.
func (p Pod) IsAnnotated() bool {
	found, _ := spec.CheckKeys(p.Annotations)
	return found
}

// IsStatic reports whether the kubelet has the pod from a file or a URL, and not from the API server.
func (p Pod) IsStatic() bool {
	source, found := p.Annotations["kubernetes.io/config.source"]
	return found && source != "api"
}

// LogFields returns the fields that name one of the pod's containers in the log, followed by more.
func (p Pod) LogFields(container string, more ...zap.Field) []zap.Field {
	return append([]zap.Field{zap.String("namespace", p.Namespace), zap.String("pod", p.Name), zap.String("container", container)}, more...)
}

func podOf(pod *api.PodSandbox) Pod {
	ref := podview.Ref{Sandbox: pod.GetId(), Namespace: pod.GetNamespace(), Name: pod.GetName(), UID: pod.GetUid()}
	return Pod{Ref: ref, RuntimeHandler: pod.GetRuntimeHandler(), Annotations: pod.GetAnnotations()}
}

// containerOf leaves Guarded to its callers: a request counts any guard, and the inventory only one
// that blocks under the pod's runtime.
func containerOf(c *api.Container) Container {
	state := missed.Ended
	switch c.GetState() {
	case api.ContainerState_CONTAINER_CREATED:
		state = missed.Created
	case api.ContainerState_CONTAINER_RUNNING, api.ContainerState_CONTAINER_PAUSED:
		state = missed.Running
	default:
	}
	marked, digest := spec.IsMarked(c.GetAnnotations(), c.GetId()), c.GetAnnotations()[spec.Digest]
	if !marked || len(digest) > spec.MaxDigestBytes {
		digest = ""
	}
	return Container{
		Container: missed.Container{ID: c.GetId(), Name: c.GetName(), State: state, Marked: marked},
		Sandbox:   c.GetPodSandboxId(), Digest: digest,
	}
}

func requestOf(pod *api.PodSandbox, c *api.Container, runtime compat.Runtime) *Request {
	r := &Request{Pod: podOf(pod), Container: containerOf(c), Guard: guardOf(c), Env: c.GetEnv(), Args: c.GetArgs(), Mounts: c.GetMounts(), Runtime: runtime}
	r.Container.Guarded = r.Guard != spec.NoGuard
	return r
}

// guardOf takes each volume's name and type from the path at which the kubelet keeps it.
func guardOf(c *api.Container) (guard spec.Guard) {
	for _, mount := range c.GetMounts() {
		var name, kind string
		if _, rest, found := strings.Cut(mount.GetSource(), "/volumes/kubernetes.io~downward-api/"); found {
			name, kind = rest, "downwardAPI"
		} else if _, rest, found := strings.Cut(mount.GetSource(), "/volumes/kubernetes.io~csi/"); found {
			name, kind = path.Dir(rest), "csi" // The path ends in NAME/mount.
		}
		guard = guard.With(mount.GetDestination(), name, kind)
	}
	return guard
}

// isDecoded lists the fields of NRI's pods and containers that the functions above read.
func isDecoded(field protoreflect.Name, creating bool) bool {
	switch field {
	case "id", "name", "uid", "namespace", "annotations", "runtime_handler", "pod_sandbox_id", "state", "mounts":
		return true
	case "args", "env":
		return creating
	}
	return false
}

// decode reads a request, less the fields that are not used. A pod or its image can fill a request
// with two million empty strings, which would take over ten times its 4 MiB to hold.
func decode(unmarshal ttrpc.Unmarshaler, request proto.Message) error {
	var opaque emptypb.Empty // To this type every field is unknown, and so stays as it was sent.
	if err := unmarshal(&opaque); err != nil {
		return err
	}
	_, creating := request.(*api.CreateContainerRequest)
	pruned, err := prune(opaque.ProtoReflect().GetUnknown(), request.ProtoReflect().Descriptor(), creating)
	if err != nil {
		return err
	}
	return proto.Unmarshal(pruned, request)
}

// prune drops the unused fields of the pods and containers in an encoded message. It works in place,
// as nothing grows.
func prune(encoded []byte, message protoreflect.MessageDescriptor, creating bool) ([]byte, error) {
	kept, filtered := encoded[:0], isPodOrContainer(message)
	var args, env int
	for len(encoded) > 0 {
		number, kind, length := protowire.ConsumeField(encoded)
		if length < 0 {
			return nil, protowire.ParseError(length)
		}
		raw, field := encoded[:length], message.Fields().ByNumber(number)
		encoded = encoded[length:]
		switch {
		case field == nil || filtered && !isDecoded(field.Name(), creating):
		case field.Name() == "args":
			if args++; args <= MaxEntries+1 {
				kept = append(kept, raw...)
			}
		case field.Name() == "env":
			if env++; env <= MaxEntries+1 {
				kept = append(kept, raw...)
			}
		case kind == protowire.BytesType && isPodOrContainer(field.Message()):
			body, _ := protowire.ConsumeBytes(raw[protowire.SizeTag(number):])
			body, err := prune(body, field.Message(), creating)
			if err != nil {
				return nil, err
			}
			kept = protowire.AppendBytes(protowire.AppendTag(kept, number, kind), body)
		default:
			kept = append(kept, raw...)
		}
	}
	return kept, nil
}

func isPodOrContainer(message protoreflect.MessageDescriptor) bool {
	return message != nil && (message.Name() == "PodSandbox" || message.Name() == "Container")
}
