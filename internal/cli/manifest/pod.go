package manifest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	kubejson "k8s.io/apimachinery/pkg/util/json"

	"github.com/nri-envfile/nri-envfile/internal/rules/podspec"
)

// Meta is the metadata of an object.
type Meta struct {
	Name         string                `json:"name"`
	GenerateName string                `json:"generateName"`
	Namespace    string                `json:"namespace"`
	Annotations  map[string]Annotation `json:"annotations"`
	Owners       []struct {
		Kind string `json:"kind"`
	} `json:"ownerReferences"`
}

// An Annotation is the value of an annotation, which may be a mapping or a list by mistake.
type Annotation struct {
	Text      string
	NotString bool
}

// UnmarshalJSON accepts any value.
func (a *Annotation) UnmarshalJSON(data []byte) error {
	a.NotString = json.Unmarshal(data, &a.Text) != nil
	return nil
}

// A Pod has the fields of the Pod API that affect injection.
type Pod struct {
	Metadata                    Meta
	Containers                  []Container // of all kinds, in the order in which they start
	Volumes                     map[string]Volume
	OtherUses                   []podspec.OtherUse
	RestartPolicy, RuntimeClass string
}

// A Container is an app, init or ephemeral container.
type Container struct {
	podspec.Container
	Kind         podspec.Kind `json:"-"`
	Mounts       []Mount      `json:"volumeMounts"`
	StartupProbe *struct{}    `json:"startupProbe"`
}

// IsSidecar reports whether c is an init container that keeps running.
func (c Container) IsSidecar() bool { return c.Kind == podspec.Init && c.RestartPolicy == "Always" }

// A Mount is an item of volumeMounts.
type Mount struct {
	Name     string `json:"name"`
	Path     string `json:"mountPath"`
	ReadOnly bool   `json:"readOnly"`
}

// A Volume is an item of volumes.
type Volume struct {
	Type   string // the field that gives its source, such as "emptyDir"
	Driver string // of an inline CSI volume
}

func readPod(fields object) (Pod, error) {
	var in struct {
		Metadata Meta `json:"metadata"`
		Spec     struct {
			Init          []Container `json:"initContainers"`
			App           []Container `json:"containers"`
			Ephemeral     []Container `json:"ephemeralContainers"`
			Volumes       []object    `json:"volumes"`
			RestartPolicy string      `json:"restartPolicy"`
			RuntimeClass  string      `json:"runtimeClassName"`
		} `json:"spec"`
	}
	var users struct {
		Spec podspec.SecretUsers `json:"spec"`
	}
	podErr := convert(fields, &in)
	usersErr := convert(fields, &users)
	pod := Pod{
		Metadata:      in.Metadata,
		Volumes:       map[string]Volume{},
		OtherUses:     users.Spec.List(),
		RestartPolicy: in.Spec.RestartPolicy,
		RuntimeClass:  in.Spec.RuntimeClass,
	}
	byKind := [...][]Container{podspec.Init: in.Spec.Init, podspec.App: in.Spec.App, podspec.Ephemeral: in.Spec.Ephemeral}
	for kind, list := range byKind {
		for _, c := range list {
			c.Kind = podspec.Kind(kind)
			pod.Containers = append(pod.Containers, c)
		}
	}
	for _, volume := range in.Spec.Volumes {
		name, _ := volume["name"].(string)
		pod.Volumes[name] = readVolume(volume)
	}
	return pod, cmp.Or(podErr, usersErr)
}

func readVolume(fields object) Volume {
	for _, field := range slices.Sorted(maps.Keys(fields)) {
		if field != "name" && fields[field] != nil {
			csi, _ := fields["csi"].(object)
			driver, _ := csi["driver"].(string)
			return Volume{field, driver}
		}
	}
	return Volume{Type: "emptyDir"} // the API server's default
}

// convert stores a JSON value in a struct. Keys are case-sensitive, as in the API server.
func convert[T any](value any, into *T) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	err = kubejson.Unmarshal(data, into)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		names := map[reflect.Kind]string{
			reflect.String: "a string, in quotes",
			reflect.Bool:   "true or false",
			reflect.Slice:  "a list",
			reflect.Map:    "a mapping",
			reflect.Struct: "a mapping",
		}
		field := strings.Replace(wrong.Field, ".Container.", ".", 1) // The path names the embedded struct too.
		return fmt.Errorf("%s: expected %s", cmp.Or(field, "metadata"), names[wrong.Type.Kind()])
	}
	return err
}
