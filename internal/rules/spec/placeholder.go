package spec

import (
	"slices"
	"strings"
)

// Placeholder is the prefix of the dummy values that users put into a Secret when a chart requires that Secret to
// exist. The files always override a variable with such a value, and a container that would keep one is refused.
const Placeholder = "replaced-by-nri-envfile"

// IsPlaceholder reports whether a value starts with [Placeholder]. The rest of it is random, and must not be shown.
func IsPlaceholder(value string) bool { return strings.HasPrefix(value, Placeholder) }

// ExtendedPlaceholders returns those of a container's values that are another variable's placeholder
// followed by more text. The kubelet turns $(PASSWORD)@db into such a value. The pod's author wrote that
// variable on purpose, so the files should not override it as they do a placeholder.
func ExtendedPlaceholders(values map[string]string) map[string]bool {
	var placeholders []string
	for _, value := range values {
		if IsPlaceholder(value) {
			placeholders = append(placeholders, value)
		}
	}
	slices.Sort(placeholders) // This puts each value just before the values that extend it.
	extended := map[string]bool{}
	shortest := ""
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
	// CheckValueStarts is for a pod without the plugin's annotations. Only the start of a variable's value counts,
	// so that a Job can still create a Secret of placeholders.
	CheckValueStarts PlaceholderCheck = iota
	// CheckEverywhere is for a pod with the plugin's annotations. Any position in a variable or an argument
	// counts.
	CheckEverywhere
	// CheckNothing is for a container that has opted out with none. See [MayKeepPlaceholder].
	CheckNothing
)

// MayKeepPlaceholder reports whether an annotation with the value none applies to the container.
//
// A none in [PodKey] counts only if no other annotation names a file. The manual also tells authors to write
// envfile.nri: none when a webhook adds the real annotations. In such a pod, a container without an annotation was
// more likely overlooked than opted out.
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
