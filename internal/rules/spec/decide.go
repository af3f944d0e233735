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
	Inject        // set the variables, and remove the guard if there is one
	Lift          // only remove the guard
)

// An Annotation is one of a pod's annotations.
type Annotation struct{ Key, Value string }

// A Decision is an action, and for [Inject] the annotations that apply.
type Decision struct {
	Action     Action
	Annotation              // envfile.nri/CONTAINER or the pod-wide envfile.nri; zero if only stand-ins apply
	StandIns   []Annotation // those whose Secrets the container refers to
	// Placeholder says where to look for a placeholder in a container that gets no variables. For Inject it is
	// not used, because package resolve checks the result.
	Placeholder PlaceholderCheck
}

// Parse reads the annotations that apply. If their onChange differs, restart wins over warn, and warn over
// ignore. The error is a [*fault.Error].
func (d Decision) Parse() (s *Spec, err error) {
	s = &Spec{Precedence: KubernetesPrecedence, OnConflict: Override} // for a container that has only stand-ins
	if d.Key != "" {
		s, err = Parse(d.Key, d.Value)
		if err != nil || len(d.StandIns) == 0 {
			return s, err
		}
	}
	sources := s.countSources()
	for _, annotation := range d.StandIns {
		parsed, err := Parse(annotation.Key, annotation.Value)
		if err != nil {
			return nil, err
		}
		sources += parsed.countSources()
		if sources > maxSources {
			return nil, tooManySources(annotation.Key)
		}
		s.StandIns = append(s.StandIns, StandIn{strings.TrimPrefix(annotation.Key, standInPrefix), parsed.List})
		s.OnChange = s.OnChange.stronger(parsed.OnChange)
	}
	return s, nil
}

// Decide says what a pod's annotations mean for one of its containers. The error is a
// [*fault.Error], and the container must not start.
//
// view gets the Pod. Decide calls it in only three cases: the pod has a stand-in, the pod-wide annotation may apply,
// or the container has a guard and no files. For a pod without this plugin's annotations, Decide allocates nothing.
//
// A container whose own annotation is none gets nothing, neither from the pod-wide annotation nor from a stand-in.
func Decide(annotations map[string]string, container string, guard Guard, view podspec.View) (Decision, error) {
	annotated, err := CheckKeys(annotations)
	if err != nil {
		return Decision{}, err
	}
	if !annotated && guard == NoGuard {
		return Decision{Action: Ignore, Placeholder: CheckValueStarts}, nil
	}
	standIns, err := findStandIns(annotations, container, guard, view)
	if err != nil {
		return Decision{}, err
	}
	key := Key(container)
	if _, hasOwn := annotations[key]; !hasOwn && namesFiles(annotations, PodKey) {
		covered, err := isCovered(container, view)
		if err != nil {
			return Decision{}, err
		}
		if covered {
			key = PodKey
		}
	}
	if namesFiles(annotations, key) {
		return Decision{Action: Inject, Annotation: Annotation{key, annotations[key]}, StandIns: standIns}, nil
	}
	if len(standIns) > 0 {
		return Decision{Action: Inject, StandIns: standIns}, nil
	}
	decision := Decision{Action: Ignore, Placeholder: CheckEverywhere}
	if MayKeepPlaceholder(annotations, container) {
		decision.Placeholder = CheckNothing
	}
	if guard == NoGuard {
		return decision, nil
	}
	if !annotated {
		return Decision{}, strayGuard(annotations, container, "; if the pod is a copy by kubectl debug, use --keep-annotations")
	}
	if err := checkCopied(annotations, container, guard, view); err != nil {
		return Decision{}, err
	}
	decision.Action = Lift
	return decision, nil
}

// WasMeantToInject reports whether a container that lacks the [Mark] should have it. If such a container is
// running, it missed its injection. The function fails if the answer depends on the Pod and the view cannot return
// the Pod.
func WasMeantToInject(annotations map[string]string, container string, view podspec.View) (bool, error) {
	// A mistyped annotation key anywhere in the pod would make Decide fail, so KeysFor leaves those out.
	decision, err := Decide(KeysFor(annotations, container), container, NoGuard, view)
	return decision.Action == Inject, err
}

// Recall returns the decision that gave a container its [Mark]. It calls the view only for a pod with a stand-in.
// In any other pod, the mark proves that the container's own annotation or [PodKey] applied.
func Recall(annotations map[string]string, container string, view podspec.View) (Decision, error) {
	if len(StandIns(annotations)) > 0 {
		// The container's mounts are no longer known. Passing a guard makes Decide read the Pod, even if the
		// container is listed in NoStandIn.
		return Decide(annotations, container, PolicyGuard, view)
	}
	key := Key(container)
	if _, hasOwn := annotations[key]; !hasOwn {
		key = PodKey
	}
	return Decision{Action: Inject, Annotation: Annotation{key, annotations[key]}}, nil
}

// IsNone reports whether an annotation has the value none, which means that it gives no variables.
func IsNone(value string) bool { return strings.TrimSpace(value) == "none" }

// namesFiles reports whether the pod has the annotation, with a value other than none.
func namesFiles(annotations map[string]string, key string) bool {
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
			"the Pod has no managedFields that show which containers a webhook added; "+
				"add the annotation "+Key(container)+", with its files or the value none")
	}
	addedByWebhook := c.Author == podspec.Admission
	return !addedByWebhook, nil
}

// checkCopied checks the guard of a container that gets no files. It allows a guard that a webhook has copied from
// another container, as Vault's agent-copy-volume-mounts does. It refuses any other guard, which means that an
// annotation is missing.
func checkCopied(annotations map[string]string, container string, guard Guard, view podspec.View) error {
	if guard == OwnGuard && view == nil { // The user chose the guard's volume, and the plugin cannot read Pods.
		return strayGuard(annotations, container,
			"; if a webhook copied the mount, run the plugin with --node-name (the chart's podAPI.enabled)")
	}
	pod, kind, err := view.Find(container)
	if err != nil {
		return err
	}
	c, _ := pod.Find(container)
	// If the container has a reference that was renamed for a stand-in, the guard is not a copy: the stand-in is missing.
	if err := checkRenamed(c, nil); err != nil {
		return err
	}
	switch {
	case kind == podspec.Ephemeral:
		// A debug container that copies its target's mounts expects its target's variables. Refuse it, so that it does
		// not start without them.
		return strayGuard(annotations, container, "")
	case !injectsAny(annotations, pod):
		return strayGuard(annotations, container, "")
	case guard == PolicyGuard:
		// The policy adds its guard only to containers that get variables, so this one is a copy.
		return nil
	case c.Author == podspec.Admission: // A webhook added the whole container.
		return nil
	case c.Author == podspec.UnknownAuthor:
		return strayGuard(annotations, container,
			"; if a webhook copied the mount, change the guard's volume to {name: "+GuardVolume+", downwardAPI: {}}")
	}
	return strayGuard(annotations, container, "")
}

// injectsAny reports whether some container of the pod gets files. A stand-in counts even if no container refers
// to its Secret, since a chart gives the same annotations and mounts to several pods.
func injectsAny(annotations map[string]string, pod *podspec.Pod) bool {
	hasOwnFiles := func(c podspec.Container) bool { return namesFiles(annotations, Key(c.Name)) }
	getsFiles := func(c podspec.Container) bool {
		_, hasOwn := annotations[Key(c.Name)]
		return hasOwnFiles(c) || !hasOwn && namesFiles(annotations, PodKey)
	}
	return len(StandIns(annotations)) > 0 ||
		slices.ContainsFunc(pod.InitContainers, hasOwnFiles) ||
		slices.ContainsFunc(pod.Containers, getsFiles)
}

// strayGuard returns the refusal for a container that has the guard but gets no files. more is further advice, or
// empty.
func strayGuard(annotations map[string]string, container, more string) error {
	key := Key(container)
	if IsLeftAlone(annotations, container) {
		return annotationFault(fault.InvalidAnnotation, key,
			"the value is none, but the container has the guard mount; "+
				"remove its mount at "+GuardPath+" or "+ShortGuardPath+", or name a file"+more)
	}
	return annotationFault(fault.InvalidAnnotation, key,
		"the container has the guard mount, but the pod lacks this annotation; add it or remove the guard"+more)
}
