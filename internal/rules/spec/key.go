package spec

import (
	"fmt"
	"strings"

	"github.com/nri-envfile/nri-envfile/internal/rules/fault"
	"github.com/nri-envfile/nri-envfile/internal/rules/podspec"
)

const (
	// PodKey is the annotation for every container that the pod's author wrote into spec.containers.
	PodKey = "envfile.nri"

	// Mark is the container annotation that records an injection. Its value is the container's ID:
	// CRI-O copies pod annotations to containers, so a tenant could forge a constant.
	Mark = "status." + PodKey + "/injected"

	// Digest is the annotation of a container that sets onChange, in which package watch keeps a digest
	// of the variables from its files.
	Digest = "status." + PodKey + "/digest"
	// OwnDigest is the same for the container's own variables.
	OwnDigest = "status." + PodKey + "/own-digest"
	// EffectiveDigest is the same for the variables that reach the container, if those are not all that its files give.
	EffectiveDigest = "status." + PodKey + "/effective-digest"
	// MaxDigestBytes is the most that their values have together.
	MaxDigestBytes = 40 << 10
	// MaxWatchedKeys is how many of the plugin's keys a pod with onChange may have.
	MaxWatchedKeys = 512

	// EventContainerID is the annotation of an event that gives the runtime's ID of the container.
	EventContainerID = "status." + PodKey + "/container-id"
	// EventVariables is the annotation of the event EnvInjected that gives the variables' names, in JSON.
	EventVariables = "status." + PodKey + "/variables"
)

// Key returns the pod annotation of a container.
func Key(container string) string { return PodKey + "/" + container }

// Container returns the name in a pod annotation's key, and whether the key is this plugin's. The
// name in [PodKey] is empty, and that in a stand-in's key has a dot, which no container's has.
func Container(key string) (string, bool) {
	if key == PodKey {
		return "", true
	}
	return strings.CutPrefix(key, PodKey+"/")
}

// KeysFor returns those of a pod's annotations that can bear on a container: its own, the pod's, and
// those about stand-ins.
func KeysFor(annotations map[string]string, container string) map[string]string {
	bearing := []string{Key(container), PodKey, NoStandIn}
	for _, secret := range StandIns(annotations) {
		bearing = append(bearing, StandInKey(secret))
	}
	keys := map[string]string{}
	for _, key := range bearing {
		if value, found := annotations[key]; found {
			keys[key] = value
		}
	}
	return keys
}

// CheckWatchable refuses onChange in a pod whose annotations are too large or too many. The plugin holds those of
// every watched pod in its memory.
func CheckWatchable(annotations map[string]string) error {
	const limit = 32 << 10
	size, count := 0, 0
	for key, value := range annotations {
		if _, ours := Container(key); ours {
			size, count = size+len(value), count+1
		}
	}
	if size <= limit && count <= MaxWatchedKeys {
		return nil
	}
	return annotationFault(fault.TooLarge, "onChange",
		fmt.Sprintf("the pod's %s annotations are over the limit of %d KiB together, or of %d annotations; "+
			"use envFrom in place of many keys, and the pod's annotation for many containers", PodKey, limit>>10, MaxWatchedKeys))
}

// IsMarked reports whether a container's annotations hold the [Mark] for its ID.
func IsMarked(annotations map[string]string, id string) bool {
	return id != "" && annotations[Mark] == id
}

// Digests are the values of [Digest], [OwnDigest] and [EffectiveDigest].
type Digests struct{ Files, Own, Effective string }

// DigestsOf returns the digests in the annotations of a container that is marked, if it has any.
func DigestsOf(annotations map[string]string) Digests {
	d := Digests{annotations[Digest], annotations[OwnDigest], annotations[EffectiveDigest]}
	if len(d.Files)+len(d.Own)+len(d.Effective) > MaxDigestBytes {
		return Digests{}
	}
	return d
}

// Annotations returns the mark and the digests of a container. With any digest it has all three keys,
// since on CRI-O a pod could otherwise supply the missing one.
func (d Digests) Annotations(containerID string) map[string]string {
	if d.Files == "" {
		return map[string]string{Mark: containerID}
	}
	return map[string]string{Mark: containerID, Digest: d.Files, OwnDigest: d.Own, EffectiveDigest: d.Effective}
}

// CheckKeys reports whether a pod has any key of this plugin's. A key that can name no container and
// no Secret is an error for every container of the pod, as there is no telling which one it was meant for.
func CheckKeys(annotations map[string]string) (found bool, err error) {
	bad := ""
	for key := range annotations {
		name, ours := Container(key)
		found = found || ours
		if !ours || key == PodKey || isLabel(name) {
			continue
		}
		if _, isStandIn := StandsInFor(key); !isStandIn {
			bad = max(bad, key) // the same one each time
		}
	}
	if bad != "" {
		return true, annotationFault(fault.InvalidAnnotation, bad, adviceForKey(bad))
	}
	return found, nil
}

func adviceForKey(key string) string {
	if strings.HasPrefix(key, standInPrefix) {
		return fmt.Sprintf("no file can stand in for a Secret of this name; choose one of at most %d lowercase letters, digits, dashes and dots "+
			"that does not end in .optional or %s", maxSecretName, podspec.RenamedSuffix)
	}
	name, _ := Container(key)
	switch kind, rest, _ := strings.Cut(name, "."); {
	case kind == "container" && isLabel(rest): // NRI's habit, which would not fit a name of 63 characters.
		return "the key names no container; write " + Key(rest)
	case strings.HasPrefix(strings.ToLower(kind), "secret") && secretName.MatchString(rest):
		return "the key names no container; write " + StandInKey(fault.Clip(rest))
	}
	return "the key names no container; write " + Key("<container name>") + " or " + StandInKey("<Secret name>")
}
