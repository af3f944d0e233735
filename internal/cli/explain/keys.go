package explain

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/nri-envfile/nri-envfile/internal/cli/manifest"
	"github.com/nri-envfile/nri-envfile/internal/rules/fault"
	"github.com/nri-envfile/nri-envfile/internal/rules/podspec"
	"github.com/nri-envfile/nri-envfile/internal/rules/spec"
)

// ephemeralPrefix marks the name of an ephemeral container. An annotation may name such a container before it
// exists. The chart's validating policy has the same rule.
const ephemeralPrefix = "debug"

// maxContainers limits both a pod's containers and its annotations for the plugin. The checks compare each
// with all the others, so their time is quadratic.
const maxContainers = 1000

// NearMissPattern matches the plugin's annotation keys and their usual misspellings. The chart's
// policies use the same regular expression.
const NearMissPattern = `(?i)^(env[-_.]?files?[-_.]?nri|nri[-_.]?env[-_.]?files?)([-_./]|$)`

var nearMiss = regexp.MustCompile(NearMissPattern)

// IsNearMiss reports whether an annotation's key looks like one of the plugin's, but is not.
func IsNearMiss(key string) bool {
	_, ours := spec.Container(key)
	return !ours && nearMiss.MatchString(key)
}

// checkOwner reports the plugin's annotations that are on the object around a pod template, but not on the template.
func (w *Workload) checkOwner(m manifest.Workload) {
	for _, key := range slices.Sorted(maps.Keys(m.Meta.Annotations)) {
		_, ours := spec.Container(key)
		if _, found := m.Pod.Metadata.Annotations[key]; ours && !found {
			w.fail(fault.New(fault.InvalidAnnotation,
				"%s: it is on the %s, where it does nothing; move it to the pod template's metadata", key, m.Kind))
		}
	}
}

// checkKeys returns the pod's annotations for the plugin, and reports annotation keys that are malformed or misspelled.
func (w *Workload) checkKeys(pod manifest.Pod) map[string]string {
	onPod := pod.Metadata.Annotations
	annotations := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(onPod)) {
		switch _, ours := spec.Container(key); {
		case ours && onPod[key].NotString:
			w.fail(fault.New(fault.InvalidAnnotation, `%s: an annotation's value must be a string; put "|" after the key`, key))
		case ours:
			annotations[key] = onPod[key].Text
		case IsNearMiss(key):
			w.warn("MisspelledKey", "%s is not an annotation of this plugin, and does nothing; write %s",
				fault.Clip(key), fault.Clip(respell(key)))
		}
	}
	if _, err := spec.CheckKeys(annotations); err != nil {
		w.fail(err)
	}
	if max(len(annotations), len(pod.Containers)) > maxContainers {
		w.fail(fault.New(fault.TooLarge, "over explain's limit of %d containers or annotations for a pod; split it", maxContainers))
	}
	return annotations
}

func respell(key string) string {
	if _, container, found := strings.Cut(key, "/"); found {
		return spec.Key(container)
	}
	return spec.PodKey + " or " + spec.Key("<container name>")
}

// checkNames reports the annotations that name no container. It returns the ephemeral containers that are
// annotated but do not exist yet.
func (w *Workload) checkNames(pod manifest.Pod, annotations map[string]string) (expected []manifest.Container) {
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		_, isStandIn := spec.StandsInFor(key)
		switch name, _ := spec.Container(key); {
		case key == spec.PodKey, isStandIn, slices.ContainsFunc(pod.Containers, func(c manifest.Container) bool { return c.Name == name }):
		case strings.HasPrefix(name, ephemeralPrefix):
			expected = append(expected, manifest.Container{Container: podspec.Container{Name: name}, Kind: podspec.Ephemeral})
		case spec.IsNone(annotations[key]):
			w.warn("UnknownContainer",
				"%s names no container of the manifest; correct the name, unless a webhook adds that container", key)
		default:
			w.fail(fault.New(fault.InvalidAnnotation,
				"%s: the pod has no such container; correct the name, or for an ephemeral container use a name that starts with %q",
				key, ephemeralPrefix))
		}
	}
	return expected
}

// checkOutsidePod checks annotations that belong to no pod of the manifest, as far as that is possible without a pod.
func (w *Workload) checkOutsidePod(m manifest.Workload) {
	annotations := w.checkKeys(m.Pod)
	if len(annotations) > 0 {
		w.warn("NotAPod", "%s has this plugin's annotations, but is not in a pod or a pod template, "+
			"so only their syntax was checked; to check the rest, give explain a pod that was made from it", m.Path)
	}
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		value := annotations[key]
		hasParameter := strings.Contains(value, "{{") || strings.Contains(value, "$(") // Argo and Tekton fill these in.
		if spec.IsNone(value) || hasParameter {
			continue
		}
		if _, err := spec.Parse(key, value); err != nil {
			w.fail(err)
		}
	}
}
