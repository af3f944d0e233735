package spec

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/nri-envfile/nri-envfile/internal/rules/fault"
	"github.com/nri-envfile/nri-envfile/internal/rules/podspec"
	"github.com/nri-envfile/nri-envfile/internal/rules/source"
)

const (
	standInPrefix = PodKey + "/secret."

	// NoStandIn is the pod annotation in which the mutating policy lists, with commas, the containers that refer
	// to no stand-in's Secret. The plugin need not wait for the Pod to start them. The container that writes a
	// file is usually among them and starts first, which gives a slow API server time to return the Pod.
	NoStandIn = "status." + PodKey + "/no-stand-in"
	// MaxNoStandInBytes is the longest value of NoStandIn that the policy writes.
	MaxNoStandInBytes = 1024

	// The chart's policies have these limits too, since they loop over each item for each stand-in.
	maxStandIns = 32
	maxEnvItems = 2048

	// maxSecretName is the 63 characters that an annotation key may have after its slash, minus "secret.".
	maxSecretName = 56
)

// A StandIn replaces a Secret, which need not exist. The variables of its sources serve as the Secret's keys.
type StandIn struct {
	Secret string
	source.List
}

// StandInKey returns the pod annotation that stands in for a Secret.
func StandInKey(secret string) string { return standInPrefix + secret }

// secretName matches a valid name for a Secret, which is a DNS subdomain.
var secretName = regexp.MustCompile(`^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`)

// StandsInFor returns the Secret name in an annotation key, and whether the key is valid for a stand-in.
func StandsInFor(key string) (secret string, ok bool) {
	secret, ok = strings.CutPrefix(key, standInPrefix)
	if !ok || len(secret) > maxSecretName {
		return secret, false
	}
	return secret, secretName.MatchString(secret) && !isLikeRenamed(secret)
}

// isLikeRenamed reports whether the suffixes that the mutating policy adds could make this Secret's name be
// confused with another's.
func isLikeRenamed(secret string) bool {
	return strings.HasSuffix(secret, podspec.RenamedSuffix) || strings.HasSuffix(secret+podspec.RenamedSuffix, podspec.RenamedOptionalSuffix)
}

// StandIns returns the Secrets that a pod's annotations stand in for, sorted. A value of none stands in for nothing.
func StandIns(annotations map[string]string) (secrets []string) {
	for key, value := range annotations {
		if secret, ok := StandsInFor(key); ok && !IsNone(value) {
			secrets = append(secrets, secret)
		}
	}
	slices.Sort(secrets)
	return secrets
}

// IsLeftAlone reports whether a container's own annotation is none. The stand-ins do not apply to such a container
// either.
func IsLeftAlone(annotations map[string]string, container string) bool {
	return IsNone(annotations[Key(container)])
}

// findStandIns returns the stand-ins whose Secrets a container refers to, in the order of their first use.
func findStandIns(annotations map[string]string, container string, guard Guard, view podspec.View) ([]Annotation, error) {
	secrets := StandIns(annotations)
	if len(secrets) == 0 || IsLeftAlone(annotations, container) {
		return nil, nil
	}
	// The policy adds the guard to each container that uses a stand-in. If a listed container has the guard, the
	// list may have been copied from another pod, so it is ignored.
	if guard == NoGuard && slices.Contains(strings.Split(annotations[NoStandIn], ","), container) {
		return nil, nil
	}
	if len(secrets) > maxStandIns {
		return nil, annotationFault(fault.TooLarge, StandInKey("*"), fmt.Sprintf(
			"over the limit of %d stand-ins for a pod; remove those that it does not use",
			maxStandIns))
	}
	pod, _, err := view.Find(container)
	if err != nil {
		return nil, err
	}
	if countEnvItems(pod) > maxEnvItems {
		return nil, annotationFault(fault.TooLarge, StandInKey(secrets[0]),
			"a pod with a stand-in is over the limit of "+fault.Grouped(maxEnvItems)+
				" items of env and envFrom in all its containers; use envFrom in place of many keys")
	}
	inPod, _ := pod.Find(container)
	var (
		named []string
		found []Annotation
	)
	for ref := range inPod.SecretRefs() {
		if slices.Contains(secrets, ref.Secret) && !slices.Contains(named, ref.Secret) {
			key := StandInKey(ref.Secret)
			named = append(named, ref.Secret)
			found = append(found, Annotation{key, annotations[key]})
		}
	}
	return found, checkRenamed(inPod, named)
}

func countEnvItems(pod *podspec.Pod) (count int) {
	for _, containers := range [][]podspec.Container{pod.InitContainers, pod.Containers} {
		for i := range containers {
			count += len(containers[i].Env) + len(containers[i].EnvFrom)
		}
	}
	return count
}

// checkRenamed refuses a container that has a renamed reference to a Secret which is not in served.
// The kubelet skips such a reference, so the container would start without its variables.
func checkRenamed(c *podspec.Container, served []string) error {
	for ref := range c.SecretRefs() {
		if ref.Renamed && !slices.Contains(served, ref.Secret) {
			return annotationFault(fault.InvalidAnnotation, StandInKey(ref.Secret),
				"a reference of the container was renamed for this stand-in, "+
					"but the pod lacks this annotation or sets the container's annotation to none; "+
					"restore the annotation, or the Secret's name in the reference")
		}
	}
	return nil
}

// CheckOtherUse refuses a pod's use of a Secret for something other than variables, if a file stands in for that Secret.
func CheckOtherUse(annotations map[string]string, use podspec.OtherUse) error {
	switch key := StandInKey(use.Secret); {
	case !namesFiles(annotations, key):
		return nil
	case use.Volume == "":
		return annotationFault(fault.InvalidAnnotation, key,
			"imagePullSecrets names this Secret too, and a file stands in only for variables; "+
				"give imagePullSecrets a Secret of another name")
	default:
		return annotationFault(fault.InvalidAnnotation, key,
			"the volume "+fault.Clip(use.Volume)+" names this Secret too, and a file stands in only for variables; "+
				"have the chart use variables, with a switch such as auth.usePasswordFiles=false, or give the volume a Secret of another name")
	}
}
