package kubeenv

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/nri-envfile/nri-envfile/internal/rules/fault"
	"github.com/nri-envfile/nri-envfile/internal/rules/podspec"
	"github.com/nri-envfile/nri-envfile/internal/rules/source"
	"github.com/nri-envfile/nri-envfile/internal/rules/spec"
)

// Places says where the files' variables belong in a container: in its envFrom, or in place of items of its env.
// [OwnPlaces] and [SecretPlaces] choose the places, and a [Replay] treats both kinds alike.
type Places struct {
	// Vars has each name that the files set. If a name has several places, Vars has the value from the last.
	Vars *source.Set
	// Refs maps each of Vars to the Secret reference that sets it. Only SecretPlaces fills it in, and only with
	// trace.
	Refs map[string]podspec.SecretRef

	container *podspec.Container
	env       []item            // the container's env, without the items whose key a stand-in lacks
	envFrom   []podspec.EnvFrom // the container's envFrom, without the items that the kubelet skipped
	inherited *source.Set       // the files' variables that belong in envFrom
	contested map[string]bool   // the names in inherited that a later item of envFrom may set too
	// lacking has the optional references whose key a stand-in lacks, and which the kubelet did look up.
	lacking []podspec.SecretRef
	wording wording
}

// An item is an item of env. A file's variable may take its place.
type item struct {
	podspec.EnvVar
	file    *source.Var
	skipped bool // the kubelet skipped it
}

// wording holds the parts of a refusal that differ between a container's own annotation and a stand-in.
type wording struct {
	subject    string // starts the message
	moreAdvice string // ends the advice for a text that another plugin has changed
}

// OwnPlaces places the files of a container's own annotation. The annotation's envFrom goes at the end of the
// container's envFrom. A variable from the annotation's env replaces all items of that name in the container's
// env. So does any file's variable for which the container has a placeholder. shown is as for [New].
func OwnPlaces(container *podspec.Container, files *source.Set, shown map[string]string) *Places {
	p := &Places{
		Vars: files, container: container, envFrom: container.EnvFrom, inherited: files,
		wording: wording{subject: "precedence", moreAdvice: ", or set precedence: file"},
	}
	lastText := map[string]string{}
	for _, v := range container.Env {
		lastText[v.Name] = v.Value
	}
	extended := spec.ExtendedPlaceholders(shown)
	for _, v := range container.Env {
		isBuiltByReference := extended[shown[v.Name]] && strings.Contains(lastText[v.Name], "$(")
		hasPlaceholder := spec.IsPlaceholder(shown[v.Name]) && !isBuiltByReference
		placed := item{EnvVar: v}
		if file := files.Find(v.Name); file != nil && (file.Selected || hasPlaceholder) {
			placed.file = file
		}
		p.env = append(p.env, placed)
	}
	return p
}

// A Secret holds the keys that a stand-in gives. Place is the VOLUME/PATH of the stand-in's first file, for
// messages.
type Secret struct {
	Keys  *source.Set
	Place string
}

// SecretPlaces places the keys of the Secrets wherever the container refers to them. secrets is keyed by Secret
// name. With trace it continues after a missing key, and joins the errors for all missing keys.
func SecretPlaces(ctx context.Context, container *podspec.Container, secrets map[string]Secret, trace bool) (*Places, error) {
	p := &Places{container: container, inherited: source.NewSet(trace), contested: map[string]bool{}, wording: wording{subject: "stand-in"}}
	if trace {
		p.Refs = map[string]podspec.SecretRef{}
	}
	if err := p.placeInEnvFrom(ctx, secrets); err != nil {
		return nil, err
	}
	var missing []error
	p.Vars = p.inherited.Clone()
	p.Vars.Reserve(len(container.Env))
	p.env = make([]item, 0, len(container.Env))
	for _, v := range container.Env {
		ref, _ := v.Secret()
		secret, isServed := secrets[ref.Secret]
		if !isServed {
			p.env = append(p.env, item{EnvVar: v})
			continue
		}
		switch key := secret.Keys.Find(ref.Key); {
		case key != nil:
			file := &source.Var{Name: v.Name, Value: key.Value, Origin: key.Origin}
			p.env = append(p.env, item{EnvVar: v, file: file, skipped: ref.Renamed})
			if err := p.put(p.Vars, *file, ref); err != nil {
				return nil, err
			}
		case !ref.Optional && !trace:
			return nil, secret.lacks(ref, true)
		case !ref.Optional:
			missing = append(missing, secret.lacks(ref, len(missing) < maxSuggestions))
		case !ref.Renamed:
			p.lacking = append(p.lacking, ref)
		}
	}
	return p, errors.Join(missing...)
}

func (p *Places) placeInEnvFrom(ctx context.Context, secrets map[string]Secret) error {
	later := slices.DeleteFunc(slices.Clone(p.container.EnvFrom), func(from podspec.EnvFrom) bool {
		ref, _ := from.Secret()
		return secrets[ref.Secret].Keys != nil
	})
	for _, from := range p.container.EnvFrom {
		ref, _ := from.Secret()
		if !ref.Renamed {
			p.envFrom = append(p.envFrom, from)
		}
		secret, isServed := secrets[ref.Secret]
		if !isServed {
			later = later[1:]
			continue
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		p.inherited.Reserve(len(secret.Keys.Vars))
		for _, key := range secret.Keys.Vars {
			name := from.Prefix + key.Name
			if err := p.put(p.inherited, source.Var{Name: name, Value: key.Value, Origin: key.Origin}, ref); err != nil {
				return err
			}
			if podspec.MaySet(later, name) {
				p.contested[name] = true
			} else {
				delete(p.contested, name)
			}
		}
	}
	return nil
}

func (p *Places) put(set *source.Set, v source.Var, ref podspec.SecretRef) error {
	if p.Refs != nil {
		p.Refs[v.Name] = ref
	}
	return set.Put(v)
}

// maxSuggestions limits how many of a container's missing keys get a "did you mean" hint. Each hint searches all the
// keys, so without a limit the time would be quadratic.
const maxSuggestions = 20

// lacks returns the refusal for a reference to a key that the Secret does not have.
func (s Secret) lacks(ref podspec.SecretRef, suggest bool) error {
	suggestion := ""
	if suggest {
		suggestion = s.Keys.DidYouMean(ref.Key)
	}
	return fault.New(fault.KeyNotFound,
		"%s: no key %s, which the variable %s takes from the Secret %s; check its name, or add it to the file%s",
		s.Place, fault.Clip(ref.Key), fault.Clip(ref.Variable), ref.Secret, suggestion)
}

// WithSecrets returns the container as it would be if the stand-ins were real Secrets. Items whose key is missing
// are left out, and every other reference to those Secrets is certain to set its variable.
func (p *Places) WithSecrets() podspec.Container {
	container := *p.container
	container.Env = make([]podspec.EnvVar, len(p.env))
	for i, item := range p.env {
		container.Env[i] = item.EnvVar
		if item.file != nil {
			container.Env[i] = podspec.EnvVar{Name: item.Name, ValueFrom: &podspec.ValueFrom{}}
		}
	}
	return container
}

// Used returns what the container takes from the files, so that a change to any other key can be ignored. The list
// has the variables that no later item of env replaces, and the values that a $(NAME) refers to. Such a value is
// named "$(NAME)=POSITION", with the position of the first reference to it. Running containers keep a digest of
// this list, so the names must not change.
func (p *Places) Used() (used []source.Var) {
	last := map[string]*source.Var{} // each name's variable after the items so far; nil if it is not from a file
	current := func(name string) *source.Var {
		if v, isSet := last[name]; isSet {
			return v
		}
		return p.inherited.Find(name)
	}
	isListed := map[*source.Var]bool{}
	addReferences := func(text string, at int) {
		for name := range podspec.References(text) {
			if v := current(name); v != nil && !isListed[v] {
				isListed[v] = true
				used = append(used, source.Var{Name: podspec.Reference(name) + "=" + strconv.Itoa(at), Value: v.Value})
			}
		}
	}
	at := 0 // counts only the container's own items, so that it does not depend on the files
	for _, item := range p.env {
		if item.file == nil {
			addReferences(item.Value, at)
			at++
		}
		if item.file != nil || !item.IsOptional() { // An optional item may leave the name as it was.
			last[item.Name] = item.file
		}
	}
	for i, text := range slices.Concat(p.container.Command, p.container.Args) {
		addReferences(text, at+i)
	}
	for i := range p.Vars.Vars {
		if v := current(p.Vars.Vars[i].Name); v != nil {
			used = append(used, *v)
		}
	}
	return used
}
