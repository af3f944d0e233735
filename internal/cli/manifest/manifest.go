// Package manifest finds the pods and the Secrets in Kubernetes manifests. It decodes as kubectl does, but into its
// own types, since the Kubernetes API types would double the size of the program.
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

// A Manifest lists the workloads and the Secrets in a stream of documents.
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

	// Path is set only for annotations that belong to no pod, such as those of a custom resource that
	// makes pods in its own way. Path says where they are in the object, and Pod then has only its metadata.
	Path string
}

// An object is a JSON object whose type is not known yet.
type object = map[string]any

// Read reads a stream of YAML or JSON documents. It recognises pods by their shape: any mapping
// with spec.containers is a pod. So lists and custom resources need no special code.
func Read(from io.Reader) (Manifest, error) {
	decoded := transform.NewReader(from, unicode.BOMOverride(transform.Nop))
	data, err := io.ReadAll(io.LimitReader(decoded, maxBytes+1))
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

// search finds the pods in a JSON value, and the annotations that belong to no pod. The value is at w.Path in the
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
	isObject := !inPod && kind != "" && fields["metadata"] != nil
	isPod := !inPod && len(containers) > 0
	if kind == "Secret" && isObject {
		f.Secrets = append(f.Secrets, readSecret(fields))
	}
	if kind == "CustomResourceDefinition" || kind == "Secret" {
		// A CRD's schema may describe pods, but contains none. A Secret's contents are confidential.
		return nil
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
		w.Path = "metadata.annotations"
		w.Pod.Metadata = w.Meta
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
	f.containers += len(w.Pod.Containers)
	if f.containers > maxContainers {
		return fmt.Errorf("over the limit of %d containers for a manifest; split it", maxContainers)
	}
	return nil
}
