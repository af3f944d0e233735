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

	// Mark is the container annotation that records an injection. Its value is the container's ID. A tenant could
	// forge a constant value, because CRI-O copies pod annotations to containers.
	Mark = "status." + PodKey + "/injected"

	// Digest is an annotation of a container that sets onChange. Package watch stores in it a digest of the
	// variables from the container's files.
	Digest = "status." + PodKey + "/digest"
	// OwnDigest is like Digest, for the container's own variables.
	OwnDigest = "status." + PodKey + "/own-digest"
	// EffectiveDigest is like Digest, for the variables that reach the container. It is empty if all the variables
	// of the files do.
	EffectiveDigest = "status." + PodKey + "/effective-digest"
	// MaxDigestBytes limits the total size of the three digests.
	MaxDigestBytes = 40 << 10
	// MaxWatchedKeys is how many of the plugin's annotations a pod with onChange may have.
	MaxWatchedKeys = 512

	// EventContainerID is the annotation of an event that gives the runtime's ID of the container.
	EventContainerID = "status." + PodKey + "/container-id"
	// EventVariables is the annotation of the event EnvInjected that gives the variables' names, in JSON.
	EventVariables = "status." + PodKey + "/variables"
)

// Key returns the pod annotation of a container.
func Key(container string) string { return PodKey + "/" + container }

// Container returns the container name in an annotation key, and whether the annotation is this plugin's. For
// [PodKey] the name is empty. For a stand-in the name has a dot, so it never matches a real container.
func Container(key string) (string, bool) {
	if key == PodKey {
		return "", true
	}
	return strings.CutPrefix(key, PodKey+"/")
}

// KeysFor returns the annotations of a pod that can affect a container: the container's own annotation, [PodKey],
// and the annotations about stand-ins.
func KeysFor(annotations map[string]string, container string) map[string]string {
	relevant := []string{Key(container), PodKey, NoStandIn}
	for _, secret := range StandIns(annotations) {
		relevant = append(relevant, StandInKey(secret))
	}
	keys := map[string]string{}
	for _, key := range relevant {
		if value, found := annotations[key]; found {
			keys[key] = value
		}
	}
	return keys
}

// CheckWatchable refuses onChange in a pod whose annotations for this plugin are too large or too many. The plugin
// keeps those annotations in memory for every watched pod.
func CheckWatchable(annotations map[string]string) error {
	const limit = 32 << 10
	var size, count int
	for key, value := range annotations {
		if _, ours := Container(key); ours {
			size += len(value)
			count++
		}
	}
	if size <= limit && count <= MaxWatchedKeys {
		return nil
	}
	return annotationFault(fault.TooLarge, "onChange",
		fmt.Sprintf(
			"the pod's %s annotations are over the limit of %d KiB together, or of %d annotations; "+
				"use envFrom in place of many keys, and the pod's annotation for many containers",
			PodKey, limit>>10, MaxWatchedKeys))
}

// IsMarked reports whether a container's annotations hold the [Mark] for its ID.
func IsMarked(annotations map[string]string, id string) bool {
	return id != "" && annotations[Mark] == id
}

// Digests are the values of [Digest], [OwnDigest] and [EffectiveDigest].
type Digests struct{ Files, Own, Effective string }

// DigestsOf returns the digests in the annotations of a container that has the [Mark]. It returns the zero value
// if there are none, or if they are too large.
func DigestsOf(annotations map[string]string) Digests {
	d := Digests{annotations[Digest], annotations[OwnDigest], annotations[EffectiveDigest]}
	if len(d.Files)+len(d.Own)+len(d.Effective) > MaxDigestBytes {
		return Digests{}
	}
	return d
}

// Annotations returns the mark and the digests of a container. If there is a digest, it sets all three digest
// annotations, even empty ones. On CRI-O a pod could otherwise supply the missing one.
func (d Digests) Annotations(containerID string) map[string]string {
	if d.Files == "" {
		return map[string]string{Mark: containerID}
	}
	return map[string]string{Mark: containerID, Digest: d.Files, OwnDigest: d.Own, EffectiveDigest: d.Effective}
}

// CheckKeys reports whether a pod has any of this plugin's annotations. An annotation key that cannot name a
// container or a Secret is an error for every container of the pod, because the plugin cannot tell which container
// was meant.
func CheckKeys(annotations map[string]string) (found bool, err error) {
	bad := ""
	for key := range annotations {
		name, ours := Container(key)
		found = found || ours
		if !ours || key == PodKey || isLabel(name) {
			continue
		}
		if _, isStandIn := StandsInFor(key); !isStandIn {
			bad = max(bad, key) // Map order is random, and the message should be stable.
		}
	}
	if bad != "" {
		return true, annotationFault(fault.InvalidAnnotation, bad, adviceForKey(bad))
	}
	return found, nil
}

func adviceForKey(key string) string {
	if strings.HasPrefix(key, standInPrefix) {
		return fmt.Sprintf(
			"no file can stand in for a Secret of this name; "+
				"choose one of at most %d lowercase letters, digits, dashes and dots that does not end in .optional or %s",
			maxSecretName, podspec.RenamedSuffix)
	}
	name, _ := Container(key)
	switch kind, rest, _ := strings.Cut(name, "."); {
	case kind == "container" && isLabel(rest):
		// Other NRI plugins use container.NAME. This one does not, as a name of 63 characters would not fit.
		return "the key names no container; write " + Key(rest)
	case strings.HasPrefix(strings.ToLower(kind), "secret") && secretName.MatchString(rest):
		return "the key names no container; write " + StandInKey(fault.Clip(rest))
	}
	return "the key names no container; write " + Key("<container name>") + " or " + StandInKey("<Secret name>")
}
