package spec

import (
	"fmt"
	"strings"

	"github.com/nri-envfile/nri-envfile/internal/rules/fault"
)

const (
	// PodKey is the annotation for every container that the pod's author wrote into spec.containers.
	PodKey = "envfile.nri"

	// Mark is the container annotation that records an injection. Its value is the container's ID:
	// CRI-O copies pod annotations to containers, so a tenant could forge a constant.
	Mark = "status." + PodKey + "/injected"

	// Digest is the container annotation in which package watch keeps a digest of the variables of a
	// container that sets onChange.
	Digest = "status." + PodKey + "/digest"
	// MaxDigestBytes is the most that the value of [Digest] has.
	MaxDigestBytes = 4 << 10

	// EventContainerID is the annotation of an event that gives the runtime's ID of the container.
	EventContainerID = "status." + PodKey + "/container-id"
)

// Key returns the pod annotation of a container.
func Key(container string) string { return PodKey + "/" + container }

// Container returns the name in a pod annotation's key, and whether the key is this plugin's. The
// name in [PodKey] is empty.
func Container(key string) (string, bool) {
	if key == PodKey {
		return "", true
	}
	return strings.CutPrefix(key, PodKey+"/")
}

// AnnotationOf returns the value of the annotation that a container was injected by: its own, or else the pod's.
func AnnotationOf(annotations map[string]string, container string) string {
	if value, found := annotations[Key(container)]; found {
		return value
	}
	return annotations[PodKey]
}

// CheckWatchable refuses onChange in a pod whose annotations are too large. The plugin holds those of
// every watched pod in its memory.
func CheckWatchable(annotations map[string]string) error {
	const limit = 32 << 10
	size := 0
	for key, value := range annotations {
		if _, ours := Container(key); ours {
			size += len(value)
		}
	}
	if size <= limit {
		return nil
	}
	return annotationFault(fault.TooLarge, "onChange",
		fmt.Sprintf("the pod's %s annotations are over the limit of %d KiB together; use envFrom in place of many keys", PodKey, limit>>10))
}

// IsMarked reports whether a container's annotations hold the [Mark] for its ID.
func IsMarked(annotations map[string]string, id string) bool {
	return id != "" && annotations[Mark] == id
}

// CheckKeys reports whether a pod has any key of this plugin's. A key that can name no container is
// an error for every container of the pod, as there is no telling which one it was meant for.
func CheckKeys(annotations map[string]string) (found bool, err error) {
	bad := ""
	for key := range annotations {
		name, ours := Container(key)
		found = found || ours
		if ours && key != PodKey && !isLabel(name) {
			bad = max(bad, key) // the same one each time
		}
	}
	if bad != "" {
		return true, annotationFault(fault.InvalidAnnotation, bad, "the key names no container; write "+respell(bad))
	}
	return found, nil
}

// respell corrects NRI's habitual container.<name>, which would not fit a name of 63 characters.
func respell(key string) string {
	name, _ := Container(key)
	if name, found := strings.CutPrefix(name, "container."); found && isLabel(name) {
		return Key(name)
	}
	return Key("<container name>")
}
