package manifest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/nri-envfile/nri-envfile/internal/rules/yamlnode"
)

// The limits keep the cost of reading one manifest to a few seconds and a few hundred MiB.
const (
	maxBytes         = 32 << 20
	maxSeparators    = 600_000
	maxExpandedBytes = 48 << 20 // as JSON, with each YAML alias expanded
	bytesPerNode     = 20
	maxDepth         = 200
	maxContainers    = 20_000
)

// check refuses a manifest that is too large or malformed, before Kubernetes' decoder sees it. That
// decoder copies an aliased string without limit, takes the last of a repeated key, and counts
// lines from the start of each document.
func check(text string) error {
	if separators(text) > maxSeparators {
		return fmt.Errorf("over the limit of about %d keys and items for a manifest; split it", maxSeparators)
	}
	var c checker
	for root, err := range yamlnode.Documents(text) {
		if err == nil {
			err = c.visit(root, "", 0)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// separators counts the characters that can start a key, an item or a document. The YAML library
// builds at most two nodes for each, and cannot be stopped halfway. So the count is checked before parsing.
func separators(text string) (count int) {
	for i, c := range text {
		switch c {
		case ',', ':', '?', '[', '{':
			count++
		case '-':
			if i+1 == len(text) || text[i+1] <= ' ' || text[i+1] > '~' {
				count++
			}
		}
	}
	return count
}

// A checker adds up the size of documents with their aliases expanded.
type checker struct{ bytes int }

// visit checks a node and everything inside it. field is the key whose value the node is.
func (c *checker) visit(node *yaml.Node, field string, depth int) error {
	node = cmp.Or(node.Alias, node)
	quoted, _ := json.Marshal(node.Value) // This cannot fail. Escapes can make the string six times as long.
	c.bytes += bytesPerNode + len(quoted)
	if c.bytes > maxExpandedBytes || depth > maxDepth {
		return fmt.Errorf("line %d: the manifest is nested too deeply, or too large with its aliases expanded", node.Line)
	}
	seen := map[string]bool{}
	name := ""
	for i, child := range node.Content {
		if node.Kind == yaml.MappingNode && i%2 == 0 {
			key := cmp.Or(child.Alias, child)
			switch name = key.Value; {
			case key.Kind != yaml.ScalarNode:
				return fmt.Errorf("line %d: a key is not a string; if this is a template, render it first", child.Line)
			case seen[name] && mayHideInjection(field, name):
				return fmt.Errorf("line %d: the key is repeated", child.Line)
			}
			seen[name] = true
		}
		if err := c.visit(child, name, depth+1); err != nil {
			return err
		}
	}
	return nil
}

// mayHideInjection reports whether repeating key in the named field could hide something that affects injection.
// Other repeated keys are allowed, because charts often repeat keys such as labels. The decoder then takes the
// last value, as kubectl does.
func mayHideInjection(field, key string) bool {
	return field == "annotations" || slices.Contains([]string{
		"metadata", "annotations", "spec", "template", "initContainers", "containers",
		"volumes", "volumeMounts", "env", "envFrom", "command", "args",
	}, key)
}
