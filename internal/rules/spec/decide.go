package spec

import (
	"slices"
	"strings"

	"github.com/nri-envfile/nri-envfile/internal/rules/fault"
	"github.com/nri-envfile/nri-envfile/internal/rules/podspec"
)

// An Action is what the plugin does to a container.
type Action int

// The actions.
const (
	Ignore Action = iota
	Inject        // and lift the guard, if there is one
	Lift          // only lift the guard
)

// A Decision is an action, and for [Inject] the annotation that applies.
type Decision struct {
	Action     Action
	Key, Value string
	// NoPlaceholder is set for a container that gets no files, and yet must not hold the [Placeholder]:
	// its pod uses the plugin, and it has no key of its own that says none.
	NoPlaceholder bool
}

// Decide says what a pod's annotations mean for one of its containers. The error is a
// [*fault.Error], and the container must not start.
//
// It calls the view only for a container that has no key of its own, and for one whose guard may
// have been copied. For a pod without this plugin's keys it allocates nothing.
func Decide(annotations map[string]string, container string, guard Guard, view podspec.View) (Decision, error) {
	annotated, err := CheckKeys(annotations)
	if err != nil || !annotated && guard == NoGuard {
		return Decision{}, err
	}
	key := Key(container)
	_, named := annotations[key]
	if !named && asks(annotations, PodKey) {
		covered, err := isCovered(container, view)
		if err != nil {
			return Decision{}, err
		}
		if covered {
			key = PodKey
		}
	}
	switch {
	case asks(annotations, key):
		return Decision{Action: Inject, Key: key, Value: annotations[key]}, nil
	case guard == NoGuard:
		return Decision{NoPlaceholder: !named}, nil
	case guard == PolicyGuard && annotated:
		copied, err := isCopied(annotations, container, view)
		if err != nil {
			return Decision{}, err
		}
		if copied {
			return Decision{Action: Lift, NoPlaceholder: !named}, nil
		}
	}
	return Decision{}, strayGuard(key, named)
}

// WasMeantToInject reports whether a container that lacks the [Mark] should have it, and so missed
// injection if it runs. It fails if only the Pod can tell, and the view does not give that.
func WasMeantToInject(annotations map[string]string, container string, view podspec.View) (bool, error) {
	// A mistyped key would make Decide fail, and so hide what the container's keys ask for.
	decision, err := Decide(KeysFor(annotations, container), container, NoGuard, view)
	return decision.Action == Inject, err
}

// IsNone reports whether an annotation's value means no injection and no guard.
func IsNone(value string) bool { return strings.TrimSpace(value) == "none" }

// asks reports whether the pod has the key, with another value than none.
func asks(annotations map[string]string, key string) bool {
	value, found := annotations[key]
	return found && !IsNone(value)
}

// isCovered reports whether [PodKey] applies to a container: one that the pod's author wrote into
// spec.containers. A proxy that a webhook has added must not get the app's secrets.
func isCovered(container string, view podspec.View) (bool, error) {
	pod, kind, err := view.Find(container)
	if err != nil || kind != podspec.App {
		return false, err
	}
	c, _ := pod.Find(container)
	if c.Author == podspec.UnknownAuthor && len(pod.Containers) > 1 {
		return false, annotationFault(fault.InvalidAnnotation, PodKey,
			"the Pod has no managedFields that show which containers a webhook added; add the annotation "+Key(container)+", with its files or none")
	}
	return c.Author != podspec.Admission, nil
}

// isCopied reports whether the policy's guard can have come from another container of the pod. An
// ephemeral container with its target's mounts is meant to have its target's variables.
func isCopied(annotations map[string]string, container string, view podspec.View) (bool, error) {
	pod, kind, err := view.Find(container)
	if err != nil || kind == podspec.Ephemeral {
		return false, err
	}
	ownKey := func(c podspec.Container) bool { return asks(annotations, Key(c.Name)) }
	anyKey := func(c podspec.Container) bool {
		_, named := annotations[Key(c.Name)]
		return ownKey(c) || !named && asks(annotations, PodKey)
	}
	return slices.ContainsFunc(pod.InitContainers, ownKey) || slices.ContainsFunc(pod.Containers, anyKey), nil
}

func strayGuard(key string, none bool) error {
	if none {
		return annotationFault(fault.InvalidAnnotation, key,
			"the value is none, but the container has the guard mount; remove its mount at "+GuardPath+" or "+ShortGuardPath+", or name a file")
	}
	return annotationFault(fault.InvalidAnnotation, key,
		"the container has the guard mount, but the pod lacks this annotation; add it or remove the guard, "+
			"and copy a pod with kubectl debug --keep-annotations")
}
