package nriconn

import (
	"bytes"
	"slices"

	"github.com/containerd/nri/pkg/api"
	"github.com/containerd/ttrpc"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/nri-envfile/nri-envfile/internal/rules/compat"
	"github.com/nri-envfile/nri-envfile/internal/rules/fault"
	"github.com/nri-envfile/nri-envfile/internal/rules/spec"
)

// MaxEntries is how many variables, and how many arguments, of a container are decoded. A longer
// list is cut to one more than this, and the container must be refused or left alone.
const MaxEntries = compat.MaxEnv

// isDecoded lists the fields of NRI's pods and containers that the hooks get. All others are empty.
// Unless the container is being created, env has at most one entry: see placeholders.
func isDecoded(field protoreflect.Name, creating bool) bool {
	switch field {
	case "id", "name", "uid", "namespace", "annotations", "runtime_handler", "pod_sandbox_id", "state", "mounts", "env":
		return true
	case "args":
		return creating
	}
	return false
}

// A message is one of NRI's requests, each of which has a generated decoder.
type message interface {
	proto.Message
	UnmarshalVT(encoded []byte) error
}

// decode reads a request, less the fields that are not used. A pod or its image can fill a request
// with two million empty strings, which would take over ten times its 4 MiB to hold.
func decode(unmarshal ttrpc.Unmarshaler, request message) error {
	var opaque emptypb.Empty // To this type every field is unknown, and so stays as it was sent.
	if err := unmarshal(&opaque); err != nil {
		return err
	}
	_, creating := request.(*api.CreateContainerRequest)
	pruned, err := prune(opaque.ProtoReflect().GetUnknown(), request.ProtoReflect().Descriptor(), creating)
	if err != nil {
		return err
	}
	return request.UnmarshalVT(pruned)
}

// prune drops the unused fields of the pods and containers in an encoded message. It works in place,
// as nothing grows.
func prune(encoded []byte, descriptor protoreflect.MessageDescriptor, creating bool) ([]byte, error) {
	kept, filtered := encoded[:0], isPodOrContainer(descriptor)
	var args, env int
	var holders placeholders
	for len(encoded) > 0 {
		number, kind, length := protowire.ConsumeField(encoded)
		if length < 0 {
			return nil, protowire.ParseError(length)
		}
		raw, field := encoded[:length], descriptor.Fields().ByNumber(number)
		encoded = encoded[length:]
		switch {
		case field == nil || filtered && !isDecoded(field.Name(), creating):
		case field.Name() == "args":
			if args++; args <= MaxEntries+1 {
				kept = append(kept, raw...)
			}
		case field.Name() == "env" && !creating:
			entry, _ := protowire.ConsumeBytes(raw[protowire.SizeTag(number):])
			holders.note(entry)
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
	if len(holders) > 0 { // This entry is no longer than one that was dropped.
		kept = protowire.AppendTag(kept, descriptor.Fields().ByName("env").Number(), protowire.BytesType)
		kept = protowire.AppendString(kept, fault.Clip(holders[0])+"="+spec.Placeholder)
	}
	return kept, nil
}

// placeholders lists the first variables of a container whose values are placeholders. That is all that
// the plugin needs of a container that exists already, so it never holds such a container's values.
type placeholders []string

// note takes in a NAME=value entry, which replaces any earlier one of that name.
func (p *placeholders) note(entry []byte) {
	const most = 16
	name, value, _ := bytes.Cut(entry, []byte("="))
	*p = slices.DeleteFunc(*p, func(holder string) bool { return holder == string(name) })
	if bytes.HasPrefix(value, []byte(spec.Placeholder)) && len(*p) < most {
		*p = append(*p, string(name))
	}
}

func isPodOrContainer(descriptor protoreflect.MessageDescriptor) bool {
	return descriptor != nil && (descriptor.Name() == "PodSandbox" || descriptor.Name() == "Container")
}
