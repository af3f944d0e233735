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

// MaxEntries is how many variables, and how many arguments, of a container are decoded. A longer list is cut to
// MaxEntries+1 entries, and the container must then be refused or left unchanged.
const MaxEntries = compat.MaxEnv

// isDecoded reports whether the hooks get this field of NRI's pods and containers. All other fields are empty.
// Unless the container is being created, env has at most one entry: see [placeholders].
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

// decode reads a request without the fields that the plugin does not use. A pod or its image can fill a 4 MiB
// request with two million empty strings, which would take over ten times as much memory once decoded.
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

// prune drops the unused fields of the pods and containers in an encoded message. It works in place, which is
// safe because the output is never longer than the input that has been read.
func prune(encoded []byte, descriptor protoreflect.MessageDescriptor, creating bool) ([]byte, error) {
	kept := encoded[:0]
	filtered := isPodOrContainer(descriptor)
	var argCount, envCount int
	var holders placeholders
	for len(encoded) > 0 {
		number, kind, length := protowire.ConsumeField(encoded)
		if length < 0 {
			return nil, protowire.ParseError(length)
		}
		raw := encoded[:length]
		field := descriptor.Fields().ByNumber(number)
		encoded = encoded[length:]
		switch {
		case field == nil: // An unknown field is dropped.
		case filtered && !isDecoded(field.Name(), creating): // So is an unused field.
		case field.Name() == "args":
			argCount++
			if argCount <= MaxEntries+1 {
				kept = append(kept, raw...)
			}
		case field.Name() == "env" && !creating:
			entry, _ := protowire.ConsumeBytes(raw[protowire.SizeTag(number):])
			holders.note(entry)
		case field.Name() == "env":
			envCount++
			if envCount <= MaxEntries+1 {
				kept = append(kept, raw...)
			}
		case kind == protowire.BytesType && isPodOrContainer(field.Message()):
			body, _ := protowire.ConsumeBytes(raw[protowire.SizeTag(number):])
			body, err := prune(body, field.Message(), creating)
			if err != nil {
				return nil, err
			}
			kept = protowire.AppendTag(kept, number, kind)
			kept = protowire.AppendBytes(kept, body)
		default:
			kept = append(kept, raw...)
		}
	}
	if len(holders) > 0 { // The new entry fits, as it is not longer than the dropped entry that it replaces.
		kept = protowire.AppendTag(kept, descriptor.Fields().ByName("env").Number(), protowire.BytesType)
		kept = protowire.AppendString(kept, fault.Clip(holders[0])+"="+spec.Placeholder)
	}
	return kept, nil
}

// placeholders lists the names of a container's first few variables that have a placeholder, a dummy value that
// a file must replace. The plugin needs nothing else from the variables of an existing container, so it never
// keeps their values.
type placeholders []string

// note records a NAME=value entry, which replaces any earlier entry with the same name.
func (p *placeholders) note(entry []byte) {
	const maxNames = 16
	name, value, _ := bytes.Cut(entry, []byte("="))
	*p = slices.DeleteFunc(*p, func(holder string) bool { return holder == string(name) })
	if bytes.HasPrefix(value, []byte(spec.Placeholder)) && len(*p) < maxNames {
		*p = append(*p, string(name))
	}
}

func isPodOrContainer(descriptor protoreflect.MessageDescriptor) bool {
	return descriptor != nil && (descriptor.Name() == "PodSandbox" || descriptor.Name() == "Container")
}
