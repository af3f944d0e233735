package resolve

import (
	"slices"

	"github.com/nri-envfile/nri-envfile/internal/rules/podspec"
)

// findReplaced returns the names that the files override. The result keeps them because StaleReferences runs
// later, without the container. A name maps to true if the runtime shows a literal $(NAME) for it, which means
// that the kubelet may not have known the name.
func findReplaced(vars []Var, container Container) map[string]bool {
	replaced := map[string]bool{}
	for i := range vars {
		if vars[i].Effect == Overrides {
			replaced[vars[i].Name] = false
		}
	}
	if len(replaced) == 0 { // Skip the search below: the texts can be megabytes, and the runtime is waiting.
		return nil
	}
	for _, texts := range [][]string{container.Env, container.Args} {
		for _, text := range texts {
			for name := range podspec.References(text) {
				if _, found := replaced[name]; found {
					replaced[name] = true
				}
			}
		}
	}
	return replaced
}

// A StaleReference is a $(Name) that the kubelet expanded from a value which a file then replaced.
type StaleReference struct {
	Name string
	In   string // a variable's name, "command" or "args"
}

// MayBeStale reports whether [StaleReferences] can find anything, and so whether the caller needs to get the Pod.
func (r Result) MayBeStale() bool { return len(r.replaced) > 0 }

// StaleReferences returns the first stale reference of each of a container's variables, of its
// command and of its args. There are none under Kubernetes' precedence.
func StaleReferences(inPod *podspec.Container, result Result) []StaleReference {
	if !result.MayBeStale() {
		return nil
	}
	// staleIn has an entry for each variable that env has set so far. If the variable's value contains the old
	// value of a name that a file replaced, the entry is that name. Otherwise it is empty.
	staleIn := map[string]string{}
	firstStale := func(texts ...string) string {
		for _, text := range texts {
			for name := range podspec.References(text) {
				old, isSet := staleIn[name]
				unexpanded, isReplaced := result.replaced[name]
				if isReplaced {
					kubeletKnewName := isSet || !unexpanded && podspec.MayInherit(inPod.EnvFrom, name)
					if kubeletKnewName {
						return name
					}
				}
				if old != "" {
					return old
				}
			}
		}
		return ""
	}
	var names []string
	for _, item := range inPod.Env {
		if _, isSet := staleIn[item.Name]; !isSet {
			names = append(names, item.Name)
		}
		staleIn[item.Name] = firstStale(item.Value)
	}
	var stale []StaleReference
	for _, name := range names {
		if _, isReplaced := result.replaced[name]; !isReplaced {
			stale = append(stale, StaleReference{staleIn[name], name})
		}
	}
	stale = append(stale, StaleReference{firstStale(inPod.Command...), "command"}, StaleReference{firstStale(inPod.Args...), "args"})
	return slices.DeleteFunc(stale, func(s StaleReference) bool { return s.Name == "" })
}
