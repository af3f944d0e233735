package resolve

import (
	"context"
	"slices"
	"strconv"

	"github.com/nri-envfile/nri-envfile/envfile"
	"github.com/nri-envfile/nri-envfile/internal/fault"
	"github.com/nri-envfile/nri-envfile/internal/spec"
)

// String returns VOLUME/PATH:LINE, or the path of a directory's file.
func (o Origin) String() string {
	switch {
	case o.File == nil:
		return "the container's own variable"
	case o.Line == 0:
		return o.File.String() + "/" + fault.Clip(o.Key)
	}
	return o.File.String() + ":" + strconv.Itoa(o.Line)
}

// A varSet holds the variables of all sources, each name once.
type varSet struct {
	vars      []Var
	index     map[string]int
	nameBytes int
}

// put adds a variable in the place of any namesake. It checks the limits that no later source can
// bring the set back under, so that a long prefix on many names is never allocated.
func (s *varSet) put(prefix, name, value string, origin Origin) error {
	name = prefix + name
	if i, found := s.index[name]; found {
		old := &s.vars[i]
		old.Value, old.Origin, old.Shadows = value, origin, append(old.Shadows, old.Origin)
		return nil
	}
	s.index[name] = len(s.vars)
	s.vars = append(s.vars, Var{Name: name, Value: value, Origin: origin})
	s.nameBytes += len(name)
	if names := (meter{len(s.vars), s.nameBytes}); names.over() {
		return names.fault(origin.String())
	}
	return nil
}

// collect merges the sources of s.
func collect(ctx context.Context, s *spec.Spec, read Reader) (*varSet, error) {
	files, err := load(ctx, s, read)
	if err != nil {
		return nil, err
	}
	expected := len(s.Env)
	for _, file := range files {
		expected += len(file.vars)
	}
	expected = min(expected, maxVars+1)
	set := &varSet{vars: make([]Var, 0, expected), index: make(map[string]int, expected)}
	for i := range s.EnvFrom {
		source := &s.EnvFrom[i]
		for _, v := range files[source.File].vars {
			if err := set.put(source.Prefix, v.Name, v.Value, Origin{&source.File, v.Name, v.Line}); err != nil {
				return nil, err
			}
		}
	}
	for i := range s.Env {
		selector := &s.Env[i]
		v, found := files[selector.File].keys[selector.Key]
		switch {
		case found:
			err = set.put("", selector.Name, v.Value, Origin{&selector.File, v.Name, v.Line})
		case !selector.Optional:
			err = fault.New(fault.KeyNotFound, "%s: no key %s; have it written, or set optional: true", selector.File, fault.Clip(selector.Key))
		}
		if err != nil {
			return nil, err
		}
	}
	return set, nil
}

// A loaded is what the annotation wants of one file.
type loaded struct {
	vars []envfile.Var          // all of them, if envFrom names the file
	keys map[string]envfile.Var // those that env selects
}

// A use is how the annotation uses one file.
type use struct {
	whole, required bool
	keys            map[string]bool
}

func useOf(s *spec.Spec, file spec.File) (u use) {
	for _, source := range s.EnvFrom {
		if source.File == file {
			u.whole, u.required = true, u.required || !source.Optional
		}
	}
	for _, selector := range s.Env {
		if selector.File == file {
			if u.keys == nil {
				u.keys = map[string]bool{}
			}
			u.keys[selector.Key], u.required = true, u.required || !selector.Optional
		}
	}
	return u
}

// load reads and parses each file once. A file that optional forgives has no entry.
func load(ctx context.Context, s *spec.Spec, read Reader) (map[spec.File]loaded, error) {
	files, budget := map[spec.File]loaded{}, maxReadBytes
	for _, file := range s.Files() {
		u := useOf(s, file)
		content, err := read(ctx, file.Volume, file.Path, budget)
		if err == nil && content.Empty() {
			err = fault.New(fault.FileEmpty, "%s: it is empty, so its writer failed or is not done; check the writer's log, or set optional: true", file)
		}
		if !u.required && (fault.Is(err, fault.FileNotFound) || fault.Is(err, fault.FileEmpty)) {
			continue
		} else if err != nil {
			return nil, err
		}
		budget -= content.Size()
		vars, err := content.Parse(file.String(), file.Format)
		if err != nil {
			return nil, err
		}
		files[file] = u.pick(vars)
	}
	return files, nil
}

// pick keeps only what is used, since a file of 1 MiB can hold far more names than may be set.
func (u use) pick(vars []envfile.Var) (file loaded) {
	if u.keys != nil {
		file.keys = make(map[string]envfile.Var, len(u.keys))
		for _, v := range vars {
			if u.keys[v.Name] {
				file.keys[v.Name] = v
			}
		}
	}
	if u.whole {
		if file.vars = vars; cap(vars) > 2*maxVars {
			file.vars = slices.Clone(vars[:min(len(vars), maxVars+1)]) // still over the limit, if it was
		}
	}
	return file
}
