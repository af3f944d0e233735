package podspec

import (
	"iter"
	"strings"
)

// When a file stands in for a Secret, the chart's mutating policy adds one of these suffixes to the name in each
// reference to that Secret, and makes the reference optional. The kubelet then skips the reference, and the Pod
// still shows what its author asked for.
const (
	RenamedSuffix         = ".envfile.nri"
	RenamedOptionalSuffix = ".optional" + RenamedSuffix
)

// A SecretRef is an item of env or envFrom that names a Secret, as the pod's author wrote it.
type SecretRef struct {
	Secret   string
	Variable string // the name of an item of env, or the prefix of an item of envFrom
	Key      string // empty for an item of envFrom
	Optional bool
	Renamed  bool // by the mutating policy
}

// Secret returns the item's reference, and whether it has one.
func (e EnvVar) Secret() (SecretRef, bool) {
	if !e.IsFetched() {
		return SecretRef{}, false
	}
	return e.ValueFrom.SecretKeyRef.asWritten(e.Name)
}

// Secret returns the item's reference, and whether it has one.
func (e EnvFrom) Secret() (SecretRef, bool) { return e.SecretRef.asWritten(e.Prefix) }

func (k *KeyRef) asWritten(variable string) (SecretRef, bool) {
	if k == nil {
		return SecretRef{}, false
	}
	ref := SecretRef{Variable: variable, Key: k.Key}
	if ref.Secret, ref.Renamed = strings.CutSuffix(k.Name, RenamedOptionalSuffix); ref.Renamed {
		ref.Optional = true
		return ref, true
	}
	ref.Secret, ref.Renamed = strings.CutSuffix(k.Name, RenamedSuffix)
	ref.Optional = k.Optional && !ref.Renamed
	return ref, true
}

// SecretRefs yields the references of a container's envFrom, and then those of its env.
func (c *Container) SecretRefs() iter.Seq[SecretRef] {
	return func(yield func(SecretRef) bool) {
		for _, from := range c.EnvFrom {
			if ref, found := from.Secret(); found && !yield(ref) {
				return
			}
		}
		for _, item := range c.Env {
			if ref, found := item.Secret(); found && !yield(ref) {
				return
			}
		}
	}
}

// SecretUsers has the fields of a Pod's spec that use a Secret for something other than variables.
type SecretUsers struct {
	Volumes          []volume `json:"volumes"`
	ImagePullSecrets []named  `json:"imagePullSecrets"`
}

type named struct {
	Name string `json:"name"`
}

type volume struct {
	Name   string `json:"name"`
	Secret struct {
		SecretName string `json:"secretName"`
	} `json:"secret"`
	Projected struct {
		Sources []struct {
			Secret named `json:"secret"`
		} `json:"sources"`
	} `json:"projected"`
	CSI struct {
		Secret named `json:"nodePublishSecretRef"`
	} `json:"csi"`
}

// An OtherUse is a Secret that the pod uses for something other than variables.
type OtherUse struct {
	Secret string
	Volume string // empty for an item of imagePullSecrets
}

// List returns each use.
func (u SecretUsers) List() (uses []OtherUse) {
	add := func(secret, volume string) {
		if secret != "" {
			uses = append(uses, OtherUse{secret, volume})
		}
	}
	for _, v := range u.Volumes {
		add(v.Secret.SecretName, v.Name)
		add(v.CSI.Secret.Name, v.Name)
		for _, source := range v.Projected.Sources {
			add(source.Secret.Name, v.Name)
		}
	}
	for _, secret := range u.ImagePullSecrets {
		add(secret.Name, "")
	}
	return uses
}
