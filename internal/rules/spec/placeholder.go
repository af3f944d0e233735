package spec

import (
	"slices"
	"strings"
)

// Placeholder starts the values that users put into a Secret which a chart insists on. A variable with
// such a value loses to the files, and a container that would keep one is refused.
const Placeholder = "replaced-by-nri-envfile"

// IsPlaceholder reports whether a value starts with [Placeholder]. The rest of it is random, and must not be shown.
func IsPlaceholder(value string) bool { return strings.HasPrefix(value, Placeholder) }

// ExtendedPlaceholders returns those of a container's values that are another variable's placeholder
// followed by more text. The kubelet turns $(PASSWORD)@db into such a value. The pod's author wrote that
// variable on purpose, so it should not lose to the files as a placeholder does.
func ExtendedPlaceholders(values map[string]string) map[string]bool {
	var placeholders []string
	for _, value := range values {
		if IsPlaceholder(value) {
			placeholders = append(placeholders, value)
		}
	}
	slices.Sort(placeholders) // A value now comes just before those that extend it.
	extended, shortest := map[string]bool{}, ""
	for _, value := range placeholders {
		if shortest != "" && value != shortest && strings.HasPrefix(value, shortest) {
			extended[value] = true
		} else {
			shortest = value
		}
	}
	return extended
}

// A PlaceholderCheck says where to look for [Placeholder] in a container that gets no files.
type PlaceholderCheck int

// The checks.
const (
	// CheckValueStarts is for a pod without the plugin's keys. Only the start of a variable's value counts,
	// so that a Job can still create a Secret of placeholders.
	CheckValueStarts PlaceholderCheck = iota
	// CheckEverywhere is for a pod that has such keys. Any place in a variable or an argument counts.
	CheckEverywhere
	// CheckNothing is for a container that a key of none covers.
	CheckNothing
)

// MayKeepPlaceholder reports whether a key of none covers the container.
//
// [PodKey] does so only if no other key names a file. The manual also has authors write envfile.nri: none
// where a webhook adds the real keys, and in such a pod a container without a key was more likely overlooked.
func MayKeepPlaceholder(annotations map[string]string, container string) bool {
	if own, named := annotations[Key(container)]; named {
		return IsNone(own)
	}
	for key, value := range annotations {
		if _, ours := Container(key); ours && !IsNone(value) {
			return false
		}
	}
	return IsNone(annotations[PodKey])
}
