// Package manifest finds the pods and the Secrets in Kubernetes manifests. It decodes as kubectl does, but into types
// of its own, since those of the API would double the size of the program.
package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	kubejson "k8s.io/apimachinery/pkg/util/json"
	kubeyaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/nri-envfile/nri-envfile/internal/rules/fault"
)

// A Manifest is what some documents hold.
type Manifest struct {
	Workloads []Workload
	Secrets   []Secret
}

// A Workload is a pod or a pod template, with the object that holds it.
type Workload struct {
	Kind     string
	Meta     Meta
	OnDelete bool // its updateStrategy replaces only the pods that are deleted
	Pod      Pod

	// Path is set in place of a pod for annotations that belong to none, such as those of a custom
	// resource that makes pods in its own way. It is their place in the object, and Pod has only them.
	Path string
}

// An object is a JSON object whose type is not known yet.
type object = map[string]any

// Read reads a stream of YAML or JSON documents. It goes by shape: any mapping
// with spec.containers is a pod, so lists and custom resources need no code of their own.
func Read(from io.Reader) (Manifest, error) {
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(from, unicode.BOMOverride(transform.Nop)), maxBytes+1))
	if err != nil {
		return Manifest{}, err
	}
	if len(data) > maxBytes {
		return Manifest{}, fmt.Errorf("over the limit of %d MiB for a manifest; split it", maxBytes>>20)
	}
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data)) // The decoder splits documents only at "\n".
	if err := check(text); err != nil {
		return Manifest{}, err
	}
	var f finder
	decoder := kubeyaml.NewYAMLOrJSONDecoder(strings.NewReader(text), len(text))
	for {
		var doc document
		err := decoder.Decode(&doc)
		if errors.Is(err, io.EOF) {
			return f.Manifest, nil
		}
		if err != nil {
			return Manifest{}, fmt.Errorf("kubectl cannot read it: %s", withoutInput(err))
		}
		if err := f.search(doc.root, Workload{}, false); err != nil {
			return Manifest{}, err
		}
	}
}

// A document is any JSON value. Its integers stay integers.
type document struct{ root any }

func (d *document) UnmarshalJSON(data []byte) error { return kubejson.Unmarshal(data, &d.root) }

// withoutInput returns a decoder's message up to where it may start to quote the manifest.
func withoutInput(err error) string {
	message := strings.TrimPrefix(strings.TrimPrefix(err.Error(), "error converting YAML to JSON: "), "yaml: ")
	return strings.TrimSpace(message[:strings.IndexAny(message+":", ":`'")])
}

// A finder collects what one manifest holds.
type finder struct {
	Manifest
	containers int
}

// search finds the pods and the other annotations in a JSON value, which lies at w.Path in the
// object that w describes. Inside a pod it looks for annotations only.
func (f *finder) search(value any, w Workload, inPod bool) error {
	switch value := value.(type) {
	case object:
		return f.searchFields(value, w, inPod)
	case []any:
		for i, item := range value {
			if err := f.search(item, w.at(fmt.Sprintf("[%d]", i)), inPod); err != nil {
				return err
			}
		}
	}
	return nil
}

func (f *finder) searchFields(fields object, w Workload, inPod bool) error {
	spec, _ := fields["spec"].(object)
	containers, _ := spec["containers"].([]any)
	kind, _ := fields["kind"].(string)
	isObject, isPod := !inPod && kind != "" && fields["metadata"] != nil, !inPod && len(containers) > 0
	if kind == "Secret" && isObject {
		f.Secrets = append(f.Secrets, readSecret(fields))
	}
	if kind == "CustomResourceDefinition" || kind == "Secret" {
		return nil // One describes pods without holding any, and the other is best left unsearched.
	}
	if isObject {
		strategy, _ := spec["updateStrategy"].(object)
		w = Workload{Kind: kind, OnDelete: strategy["type"] == "OnDelete"}
		if err := convert(fields["metadata"], &w.Meta); err != nil {
			return fmt.Errorf("%s: %w", fault.Clip(kind), err)
		}
	}
	before := f.containers
	if isPod {
		if err := f.addPod(fields, w); err != nil {
			return err
		}
	}
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		switch _, isMapping := fields[key].(object); {
		case key == "metadata" && (isObject || isPod):
		case isMapping && strings.HasSuffix(strings.ToLower(key), "annotations"):
			other := w.at("." + key)
			_ = convert(fields[key], &other.Pod.Metadata.Annotations) // An Annotation takes any value.
			f.Workloads = append(f.Workloads, other)
		default:
			if err := f.search(fields[key], w.at("."+key), inPod || isPod); err != nil {
				return err
			}
		}
	}
	if isObject && f.containers == before && len(w.Meta.Annotations) > 0 {
		w.Path, w.Pod.Metadata = "metadata.annotations", w.Meta
		f.Workloads = append(f.Workloads, w)
	}
	return nil
}

func (w Workload) at(step string) Workload {
	w.Path = fault.Clip(strings.TrimPrefix(w.Path+step, "."))
	return w
}

func (f *finder) addPod(fields object, w Workload) (err error) {
	if w.Pod, err = readPod(fields); err != nil {
		return fmt.Errorf("%s: %w", fault.Clip(strings.TrimSpace(cmp.Or(w.Kind, "Pod")+" "+w.Meta.Name)), err)
	}
	w.Path = ""
	f.Workloads = append(f.Workloads, w)
	if f.containers += len(w.Pod.Containers); f.containers > maxContainers {
		return fmt.Errorf("over the limit of %d containers for a manifest; split it", maxContainers)
	}
	return nil
}
