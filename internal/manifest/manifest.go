// Package manifest finds the pods in Kubernetes manifests, without the weight of the API's types.
package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/nri-envfile/nri-envfile/internal/yamlnode"
)

// Aliases can make a small document endless, so the search is bounded.
const (
	maxDepth = 64
	maxNodes = 1 << 20
)

// A Workload is a pod or a pod template, with the object that holds it.
type Workload struct {
	Kind string
	Meta Meta
	Pod  Pod
}

// Meta is the metadata of an object. Annotations are nodes, so that one which is not a string can be
// reported, and one of another tool passed over.
type Meta struct {
	Name         string
	GenerateName string `yaml:"generateName"`
	Namespace    string
	Annotations  map[string]yaml.Node
}

// Read returns the workloads of a stream of YAML or JSON documents. It goes by shape: any mapping
// with spec.containers is a pod, so lists and custom resources need no code of their own.
func Read(from io.Reader) ([]Workload, error) {
	text, err := io.ReadAll(from)
	if err != nil {
		return nil, err
	}
	var f finder
	for decoder := yaml.NewDecoder(strings.NewReader(yamlnode.FromJSON(string(text)))); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return f.found, nil
		} else if err != nil {
			return nil, err
		}
		if err := f.search(&document, Workload{}, 0); err != nil {
			return nil, err
		}
	}
}

type finder struct {
	found []Workload
	nodes int
}

func (f *finder) search(node *yaml.Node, owner Workload, depth int) error {
	if f.nodes++; f.nodes > maxNodes || depth > maxDepth {
		return fmt.Errorf("line %d: the manifest is nested too deeply, or its aliases expand too far", node.Line)
	}
	node = cmp.Or(node.Alias, node)
	children := node.Content
	if node.Kind == yaml.MappingNode {
		var fields map[string]yaml.Node
		if err := node.Decode(&fields); err != nil {
			return err
		}
		if kind := fields["kind"]; kind.Value == "CustomResourceDefinition" || kind.Value == "Secret" {
			return nil // One is deep and describes pods without holding any; errors could quote the other.
		} else if meta, has := fields["metadata"]; has && kind.Value != "" {
			if owner = (Workload{Kind: kind.Value}); meta.Decode(&owner.Meta) != nil {
				return fmt.Errorf("line %d: malformed metadata", meta.Line)
			}
		}
		if isPod(fields) {
			err := node.Decode(&owner.Pod)
			f.found = append(f.found, owner)
			return err
		}
		children = nil
		for _, key := range slices.Sorted(maps.Keys(fields)) {
			children = append(children, new(fields[key]))
		}
	}
	for _, child := range children {
		if err := f.search(child, owner, depth+1); err != nil {
			return err
		}
	}
	return nil
}

func isPod(fields map[string]yaml.Node) bool {
	var spec struct{ Containers []yaml.Node }
	node := fields["spec"]
	return node.Decode(&spec) == nil && len(spec.Containers) > 0
}
