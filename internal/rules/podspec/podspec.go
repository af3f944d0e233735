// Package podspec holds the part of a Pod's spec that NRI does not show, and the kubelet's rules for it.
package podspec

import (
	"iter"
	"slices"
	"strings"

	"github.com/nri-envfile/nri-envfile/internal/rules/fault"
)

// A Pod has the fields of a Pod's spec that the plugin uses. encoding/json can decode a spec into it.
type Pod struct {
	InitContainers      []Container `json:"initContainers"`
	Containers          []Container `json:"containers"`
	EphemeralContainers []Container `json:"ephemeralContainers"`
	// OtherUses is the result of [SecretUsers.List], which takes far less memory than the volumes.
	OtherUses []OtherUse `json:"-"`
}

// A Container holds its texts as they were written, before the kubelet expanded them.
type Container struct {
	Name    string    `json:"name"`
	Command []string  `json:"command"`
	Args    []string  `json:"args"`
	Env     []EnvVar  `json:"env"`
	EnvFrom []EnvFrom `json:"envFrom"`
	// RestartPolicy is Always for a sidecar.
	RestartPolicy string `json:"restartPolicy"`
	// Author is always Client for an ephemeral container.
	Author Author `json:"-"`
}

// An Author is who put a container into its pod.
type Author int

// The authors.
const (
	Client    Author = iota // the request that created the pod, or the manifest
	Admission               // a mutating webhook or policy
	UnknownAuthor
)

// ManagedFields is an entry of a Pod's metadata.managedFields, with the containers that it owns.
type ManagedFields struct {
	Fields struct {
		Spec struct {
			InitContainers ownedContainers `json:"f:initContainers"`
			Containers     ownedContainers `json:"f:containers"`
		} `json:"f:spec"`
	} `json:"fieldsV1"`
}

type ownedContainers map[string]struct {
	Name *struct{} `json:"f:name"`
}

// SetAuthors finds out who wrote each container. The API server records a request's fields before it
// runs admission, so a container that a webhook adds has no manager:
// https://github.com/kubernetes/apiserver/blob/v0.37.2/pkg/endpoints/handlers/create.go
// A later edit, such as kubectl set image, takes over only the fields that it changes, and never the name.
func (p *Pod) SetAuthors(managed []ManagedFields) {
	written := map[string]bool{} // Names are unique in a pod, so one map serves both lists.
	for _, entry := range managed {
		for _, containers := range []ownedContainers{entry.Fields.Spec.InitContainers, entry.Fields.Spec.Containers} {
			for key, owned := range containers {
				if owned.Name != nil {
					written[key] = true
				}
			}
		}
	}
	for _, containers := range [][]Container{p.InitContainers, p.Containers} {
		for i := range containers {
			switch c := &containers[i]; {
			case len(written) == 0:
				c.Author = UnknownAuthor
			case !written[`k:{"name":"`+c.Name+`"}`]:
				c.Author = Admission
			}
		}
	}
}

// An EnvVar is an item of a container's env. A Value that is not empty wins over ValueFrom.
type EnvVar struct {
	Name      string     `json:"name"`
	Value     string     `json:"value"`
	ValueFrom *ValueFrom `json:"valueFrom"`
}

// ValueFrom stands for a value that only the kubelet knows.
type ValueFrom struct {
	ConfigMapKeyRef *KeyRef `json:"configMapKeyRef"`
	SecretKeyRef    *KeyRef `json:"secretKeyRef"`
	FileKeyRef      *KeyRef `json:"fileKeyRef"`
}

// A KeyRef selects a key of a ConfigMap, a Secret or a file. In envFrom it has no key.
type KeyRef struct {
	Name     string `json:"name"`
	Key      string `json:"key"`
	Optional bool   `json:"optional"`
}

// EnvFrom is an item of a container's envFrom. Only the kubelet knows which variables it sets.
type EnvFrom struct {
	Prefix    string  `json:"prefix"`
	SecretRef *KeyRef `json:"secretRef"`
}

// A Kind says which of the Pod's lists holds a container.
type Kind int

// The kinds.
const (
	Absent Kind = iota
	Init        // sidecars included
	App         // spec.containers
	Ephemeral
)

// Find returns the named container and its kind, or nil and [Absent]. A nil Pod has no containers.
func (p *Pod) Find(name string) (*Container, Kind) {
	if p == nil {
		return nil, Absent
	}
	for kind, list := range [...][]Container{Init: p.InitContainers, App: p.Containers, Ephemeral: p.EphemeralContainers} {
		if i := slices.IndexFunc(list, func(c Container) bool { return c.Name == name }); i >= 0 {
			return &list[i], Kind(kind)
		}
	}
	return nil, Absent
}

// A View returns the container's Pod, which the caller must not change. It may wait or fail, so it
// is called only when the answer depends on it. The error is a PodUnavailable fault.
type View func() (*Pod, error)

// Find returns a Pod that has the named container, and that container's kind. It fails for a nil View.
func (v View) Find(container string) (*Pod, Kind, error) {
	if v == nil {
		return nil, Absent, fault.New(fault.PodUnavailable,
			"the plugin does not read Pods; run it with --node-name (the chart's podAPI.enabled), "+
				"or if the runtime launches the plugin, wait for the DaemonSet beside it")
	}
	pod, err := v()
	if err != nil {
		return nil, Absent, err
	}
	_, kind := pod.Find(container)
	if kind == Absent {
		return nil, Absent, fault.New(fault.PodUnavailable,
			"the API server's Pod has no container %s yet; the kubelet will try again",
			fault.Clip(container))
	}
	return pod, kind, nil
}

// A Piece is literal text, or the name in a $(NAME).
type Piece struct {
	Text  string
	IsRef bool
}

// Reference returns $(name), which is what the kubelet leaves for a name that it does not know.
func Reference(name string) string { return "$(" + name + ")" }

// Pieces splits a text of env, command or args as the kubelet does, in linear time: $$ is a dollar
// sign, and a reference runs to the next ")". See
// https://github.com/kubernetes/kubernetes/blob/v1.37.2/third_party/forked/golang/expansion/expand.go
func Pieces(text string) iter.Seq[Piece] {
	return func(yield func(Piece) bool) {
		afterLastClose := len(text) - strings.LastIndexByte(text, ')') - 1
		for rest := text; rest != ""; {
			var piece Piece
			switch {
			case strings.HasPrefix(rest, "$$"):
				piece.Text = "$"
				rest = rest[len("$$"):]
			case strings.HasPrefix(rest, "$(") && len(rest) > afterLastClose:
				piece.IsRef = true
				piece.Text, rest, _ = strings.Cut(rest[len("$("):], ")")
			default:
				tail, _, _ := strings.Cut(rest[1:], "$")
				piece.Text = rest[:1+len(tail)]
				rest = rest[len(piece.Text):]
			}
			if !yield(piece) {
				return
			}
		}
	}
}

// References yields the name in each $(NAME) of a text.
func References(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for piece := range Pieces(text) {
			if piece.IsRef && !yield(piece.Text) {
				return
			}
		}
	}
}

// IsFetched reports whether the kubelet takes the value from ValueFrom.
func (e EnvVar) IsFetched() bool { return e.Value == "" && e.ValueFrom != nil }

// IsOptional reports whether the kubelet skips the item if its key is missing.
func (e EnvVar) IsOptional() bool {
	if !e.IsFetched() {
		return false
	}
	refs := []*KeyRef{e.ValueFrom.ConfigMapKeyRef, e.ValueFrom.SecretKeyRef, e.ValueFrom.FileKeyRef}
	return slices.ContainsFunc(refs, func(ref *KeyRef) bool { return ref != nil && ref.Optional })
}

// MayInherit reports whether the kubelet may know the name before it looks at a container's env: from
// the container's envFrom, or from a service link.
func MayInherit(envFrom []EnvFrom, name string) bool {
	return IsLikeServiceLink(name) || MaySet(envFrom, name)
}

// MaySet reports whether an item of envFrom may set the name. Searching a very long list for each name would be
// too slow, so such a list is assumed to set any name.
func MaySet(envFrom []EnvFrom, name string) bool {
	const maxSearched = 64
	return len(envFrom) > maxSearched || slices.ContainsFunc(envFrom, func(from EnvFrom) bool { return strings.HasPrefix(name, from.Prefix) })
}

// IsLikeServiceLink reports whether the kubelet could have made the name for a Service:
// https://github.com/kubernetes/kubernetes/blob/v1.37.2/pkg/kubelet/envvars/envvars.go
func IsLikeServiceLink(name string) bool {
	return strings.HasSuffix(name, "_SERVICE_HOST") || strings.HasSuffix(name, "_PORT") || strings.Contains(name, "_PORT_")
}
