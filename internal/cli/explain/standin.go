package explain

import (
	"slices"

	"github.com/nri-envfile/nri-envfile/internal/cli/manifest"
	"github.com/nri-envfile/nri-envfile/internal/rules/fault"
	"github.com/nri-envfile/nri-envfile/internal/rules/podspec"
	"github.com/nri-envfile/nri-envfile/internal/rules/spec"
)

// A secretIndex lists, by a Secret's name, the namespaces in which the input has a stand-in for it, and
// those in which it has the Secret itself.
type secretIndex struct {
	standIns map[string][]standIn
	real     map[string][]string // the namespaces; a Secret of placeholders is not real
}

// A standIn names the first workload in a namespace that has a stand-in for a given Secret.
type standIn struct{ namespace, workload string }

func indexSecrets(input manifest.Manifest) secretIndex {
	index := secretIndex{map[string][]standIn{}, map[string][]string{}}
	for _, secret := range input.Secrets {
		if !secret.HasPlaceholder {
			index.real[secret.Name] = append(index.real[secret.Name], secret.Namespace)
		}
	}
	for _, m := range input.Workloads {
		for _, secret := range spec.StandIns(annotationTexts(m.Pod)) {
			isListed := slices.ContainsFunc(index.standIns[secret], func(s standIn) bool { return s.namespace == m.Meta.Namespace })
			if m.Path == "" && !isListed {
				index.standIns[secret] = append(index.standIns[secret], standIn{m.Meta.Namespace, m.Kind + " " + nameOf(m)})
			}
		}
	}
	return index
}

// onlyStoodInBy names a workload that has a stand-in for the Secret. It returns "" if there is no such
// workload, or if the input also has the real Secret.
func (x secretIndex) onlyStoodInBy(namespace, secret string) string {
	i := slices.IndexFunc(x.standIns[secret], func(s standIn) bool { return mayBeSame(s.namespace, namespace) })
	if i < 0 || slices.ContainsFunc(x.real[secret], func(other string) bool { return mayBeSame(other, namespace) }) {
		return ""
	}
	return x.standIns[secret][i].workload
}

// mayBeSame reports whether two namespaces may be the same. An empty namespace matches any other, because
// a chart often names the release's namespace in only some of its objects.
func mayBeSame(a, b string) bool { return a == b || a == "" || b == "" }

// checkForgotten reports an error for each Secret that the pod needs, if the input has no real Secret of that name
// and only other workloads have a stand-in for it.
func (w *Workload) checkForgotten(p *pod, secrets secretIndex) {
	reported := map[string]bool{}
	check := func(secret, user, fix string) {
		other := secrets.onlyStoodInBy(w.Namespace, secret)
		_, isAnnotated := p.keys[spec.StandInKey(secret)]
		if other == "" || isAnnotated || reported[secret] {
			return
		}
		reported[secret] = true
		w.fail(fault.New(fault.InvalidAnnotation, "%s: %s names this Secret; a file stands in for it in %s, "+
			"but this pod lacks the annotation and the input has no real Secret of that name; %s",
			spec.StandInKey(secret), user, fault.Clip(other), fix))
	}
	for _, c := range p.Containers {
		for ref := range c.SecretRefs() {
			if !spec.IsLeftAlone(p.keys, c.Name) {
				check(ref.Secret, "the container "+fault.Clip(c.Name), "add the annotation and the container that writes the file "+
					"to this pod too, with a post-renderer if the chart has no value for that")
			}
		}
	}
	for _, use := range p.OtherUses {
		check(use.Secret, "a volume or imagePullSecrets", "use a Secret of another name there, since a file stands in only for variables")
	}
}

// checkStandIns reports the mistakes that the chart's policies find in a pod's stand-ins.
func (w *Workload) checkStandIns(p *pod) {
	for _, use := range p.OtherUses {
		if err := spec.CheckOtherUse(p.keys, use); err != nil {
			w.fail(err)
		}
	}
	isNamed := map[string]bool{}
	for _, c := range p.Containers {
		for ref := range c.SecretRefs() {
			isNamed[ref.Secret] = isNamed[ref.Secret] || !spec.IsLeftAlone(p.keys, c.Name)
		}
	}
	for _, secret := range spec.StandIns(p.keys) {
		if key := spec.StandInKey(secret); !isNamed[secret] {
			w.warn("UnusedStandIn", "no container takes variables from the Secret %s, so %s does nothing; "+
				"correct the name, unless the annotation is for other pods", secret, key)
		}
	}
}

// renameReferences returns a container as the mutating policy would leave it.
func renameReferences(c podspec.Container, secrets []string) podspec.Container {
	renamed := func(ref podspec.SecretRef) *podspec.KeyRef {
		suffix := podspec.RenamedSuffix
		if ref.Optional {
			suffix = podspec.RenamedOptionalSuffix
		}
		return &podspec.KeyRef{Name: ref.Secret + suffix, Key: ref.Key, Optional: true}
	}
	c.Env = slices.Clone(c.Env)
	c.EnvFrom = slices.Clone(c.EnvFrom)
	for i, item := range c.Env {
		if ref, _ := item.Secret(); slices.Contains(secrets, ref.Secret) {
			c.Env[i].ValueFrom = &podspec.ValueFrom{SecretKeyRef: renamed(ref)}
		}
	}
	for i, from := range c.EnvFrom {
		if ref, _ := from.Secret(); slices.Contains(secrets, ref.Secret) {
			c.EnvFrom[i].SecretRef = renamed(ref)
		}
	}
	return c
}

// references lists what a container takes from its stand-ins. This needs only the manifest, and no file.
func (t *target) references() (list []Reference) {
	for ref := range t.SecretRefs() {
		switch {
		case !ref.Renamed:
		case ref.Key == "":
			list = append(list, Reference{Secret: ref.Secret, Prefix: ref.Variable, Optional: ref.Optional})
		default:
			list = append(list, Reference{Secret: ref.Secret, Key: ref.Key, Variable: ref.Variable, Optional: ref.Optional})
		}
	}
	return list
}
