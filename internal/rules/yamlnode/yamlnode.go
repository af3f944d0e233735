// Package yamlnode reads settings from YAML or JSON more strictly than yaml.Unmarshal can: aliases,
// merges, nulls, second documents and unknown or repeated fields are all errors that name a line.
package yamlnode

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/nri-envfile/nri-envfile/internal/rules/fault"
)

// A Reader stores the value of a node, or says what is wrong with it.
type Reader func(*yaml.Node) error

// Parse returns the root of the one document in text, or nil if there is none.
func Parse(text string) (root *yaml.Node, _ error) {
	for document, err := range Documents(text) {
		switch {
		case root != nil:
			return nil, errors.New("text after the YAML document; write one mapping")
		case err != nil:
			return nil, err
		}
		root = document
	}
	return root, nil
}

// At adds the node's line and the field's name to err. It returns nil for nil.
func At(node *yaml.Node, field string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("line %d: %s: %w", node.Line, field, err)
}

// Fields maps the known fields of a mapping to their readers.
type Fields map[string]Reader

// Read reads a mapping that must have the required fields. A nil node sets nothing.
func (f Fields) Read(node *yaml.Node, required ...string) error {
	if node == nil {
		return nil
	}
	if err := expect(node, yaml.MappingNode, "a mapping"); err != nil {
		return err
	}
	seen := make([]string, 0, len(f))
	for pair := range slices.Chunk(node.Content, 2) {
		key, value := pair[0], pair[1]
		if err := expect(key, yaml.ScalarNode, "a field's name"); err != nil {
			return err
		}
		read, known := f[key.Value]
		switch {
		case !known:
			return fmt.Errorf(
				"line %d: unknown field %q; use %s",
				key.Line, fault.Clip(key.Value), strings.Join(slices.Sorted(maps.Keys(f)), ", "))
		case slices.Contains(seen, key.Value):
			return At(key, key.Value, errors.New("the field is repeated; keep one"))
		}
		seen = append(seen, key.Value)
		if err := read(value); err != nil {
			return err
		}
	}
	for _, field := range required {
		if !slices.Contains(seen, field) {
			return At(node, field, errors.New("the field is missing; add it"))
		}
	}
	return nil
}

// Has reports whether a mapping has the field.
func Has(mapping *yaml.Node, field string) bool {
	for pair := range slices.Chunk(mapping.Content, 2) {
		if pair[0].Value == field {
			return true
		}
	}
	return false
}

// String reads any scalar as the text that was written.
func String(into *string) Reader {
	return func(node *yaml.Node) error {
		*into = node.Value
		return expect(node, yaml.ScalarNode, "a string")
	}
}

// Bool reads true or false, without quotes.
func Bool(into *bool) Reader {
	return func(node *yaml.Node) error {
		if err := expect(node, yaml.ScalarNode, "true or false"); err != nil {
			return err
		}
		if node.Tag != "!!bool" {
			return fmt.Errorf("line %d: expected true or false, without quotes", node.Line)
		}
		*into = strings.EqualFold(node.Value, "true")
		return nil
	}
}

// OneOf reads one of the choices.
func OneOf[T ~string](into *T, choices ...T) Reader {
	return func(node *yaml.Node) error {
		if err := expect(node, yaml.ScalarNode, "a string"); err != nil {
			return err
		}
		*into = T(node.Value)
		if !slices.Contains(choices, *into) {
			return fmt.Errorf("line %d: expected one of %v", node.Line, choices)
		}
		return nil
	}
}

// List reads a sequence, and replaces the contents of *into.
func List[T any](into *[]T, read func(*yaml.Node) (T, error)) Reader {
	return func(node *yaml.Node) (err error) {
		if err := expect(node, yaml.SequenceNode, "a list"); err != nil {
			return err
		}
		*into = make([]T, len(node.Content))
		for i, item := range node.Content {
			(*into)[i], err = read(item)
			if err != nil {
				return err
			}
		}
		return nil
	}
}

// Strings reads a sequence of scalars.
func Strings(into *[]string) Reader {
	return List(into, func(node *yaml.Node) (item string, err error) {
		err = String(&item)(node)
		return item, err
	})
}

func expect(node *yaml.Node, kind yaml.Kind, what string) error {
	switch {
	case node.Kind == yaml.AliasNode || node.Anchor != "" || node.Style&yaml.TaggedStyle != 0:
		return fmt.Errorf("line %d: YAML anchors, aliases and tags are not allowed; write the value out", node.Line)
	case node.Kind != kind || node.Tag == "!!null":
		return fmt.Errorf("line %d: expected %s", node.Line, what)
	}
	return nil
}
