package source

import (
	"context"
	"maps"
	"slices"
	"strconv"

	"github.com/nri-envfile/nri-envfile/envfile"
	"github.com/nri-envfile/nri-envfile/internal/rules/fault"
)

// A Set holds the variables of all sources under their final names, each name once.
type Set struct {
	Vars    []Var               // in the order in which the names were first defined
	Shadows map[string][]Origin // each name's earlier definitions, which were overridden; only with trace

	index map[string]int // maps a name to its index in Vars
	names Meter          // counts only the names, since a later source may replace a large value
}

// A Var is a variable of a [Set].
type Var struct {
	Name, Value string
	Origin      Origin
	Selected    bool // it is from the list's Env, not its EnvFrom
}

// An Origin is the place of a definition. If File is a directory, Line is 0 and Key names the file in it.
type Origin struct {
	File *File
	Key  string
	Line int
}

// String returns VOLUME/PATH:LINE, or the path of a directory's file.
func (o Origin) String() string {
	switch {
	case o.File == nil:
		return "the container's own variable"
	case o.File.Format == envfile.Value:
		return o.File.String()
	case o.Line == 0:
		return o.File.String() + "/" + fault.Clip(o.Key)
	}
	return o.File.String() + ":" + strconv.Itoa(o.Line)
}

// NewSet returns an empty set. With trace it keeps Shadows, which can take megabytes.
func NewSet(trace bool) *Set {
	if trace {
		return &Set{Shadows: map[string][]Origin{}}
	}
	return &Set{}
}

// Clone returns a copy. A Put on the copy does not change the variables of s.
func (s *Set) Clone() *Set {
	return &Set{Vars: slices.Clone(s.Vars), Shadows: maps.Clone(s.Shadows), index: maps.Clone(s.index), names: s.names}
}

// Find returns the named variable, or nil.
func (s *Set) Find(name string) *Var {
	i, found := s.index[name]
	if !found {
		return nil
	}
	return &s.Vars[i]
}

// Has reports whether a source defines the name.
func (s *Set) Has(name string) bool { return s.Find(name) != nil }

// collect puts each source into the set in turn, so that a compose file sees those before it.
func (l *listLoader) collect(ctx context.Context) error {
	for i := range l.list.EnvFrom {
		if err := l.collectAll(ctx, &l.list.EnvFrom[i]); err != nil {
			return err
		}
	}
	l.set.Reserve(len(l.list.Env))
	for i := range l.list.Env {
		if err := l.collectKey(ctx, &l.list.Env[i]); err != nil {
			return err
		}
	}
	return nil
}

func (l *listLoader) collectAll(ctx context.Context, from *FileEnvSource) error {
	file, err := l.load(ctx, &from.File)
	if err != nil {
		return err
	}
	place := from.String()
	vars := file.takeVars()
	if len(vars) == 0 && !from.Optional {
		return Empty(place)
	}
	l.set.Reserve(len(vars))
	return from.Apply(place, vars, func(name string, v envfile.Var) error {
		return l.set.Put(Var{Name: name, Value: v.Value, Origin: Origin{&from.File, v.Name, v.Line}})
	})
}

func (l *listLoader) collectKey(ctx context.Context, selector *FileKeySelector) error {
	file, err := l.load(ctx, &selector.File)
	if err != nil {
		return err
	}
	switch v := file.keys[selector.Key]; {
	case v != nil:
		return l.set.Put(Var{Name: selector.Name, Value: v.Value, Origin: Origin{&selector.File, v.Name, v.Line}, Selected: true})
	case selector.Optional:
		return nil
	}
	return l.keyNotFound(ctx, &selector.File, selector.Key)
}

// Reserve makes room for a source's variables.
func (s *Set) Reserve(count int) {
	if s.index == nil {
		s.index = make(map[string]int, count)
	}
	s.Vars = slices.Grow(s.Vars, min(count, MaxVars+1-len(s.Vars)))
}

// Put adds a variable, or replaces the one of that name. Call Reserve first. It checks the limits on the
// names at once, so that a long prefix on many names is refused before it fills the memory.
func (s *Set) Put(v Var) error {
	if old := s.Find(v.Name); old != nil {
		if s.Shadows != nil {
			s.Shadows[v.Name] = append(s.Shadows[v.Name], old.Origin)
		}
		*old = v
		return nil
	}
	s.index[v.Name] = len(s.Vars)
	s.Vars = append(s.Vars, v)
	s.names = Meter{len(s.Vars), s.names.bytes + len(v.Name)}
	if s.names.isOver() {
		return s.names.fault(v.Origin.String())
	}
	return nil
}

// The limits on what the plugin sets in one container.
const (
	MaxVars = 10000
	// MaxStringBytes is the kernel's limit for one NAME=value or argument, without its final NUL.
	MaxStringBytes = 131071
	// maxSetBytes protects the node: the runtime sends every container's environment to each plugin
	// that registers, and allows two seconds for that.
	maxSetBytes = 256 << 10
)

// A Meter adds up what the plugin sets in one container. Its methods return a TooLarge fault once
// that is over a limit.
type Meter struct{ vars, bytes int }

// AddVar counts a variable.
func (m *Meter) AddVar(name string, valueLen int) error {
	m.vars++
	return m.AddString(name, len(name)+len("=")+valueLen)
}

// AddString counts an argument or a NAME=value of the given length. what names it in a message.
func (m *Meter) AddString(what string, length int) error {
	if length > MaxStringBytes {
		return TooLong(what)
	}
	m.bytes += length
	if m.isOver() {
		return m.fault(fault.Clip(what))
	}
	return nil
}

func (m *Meter) isOver() bool { return m.vars > MaxVars || m.bytes > maxSetBytes }

func (m *Meter) fault(place string) error {
	if m.vars > MaxVars {
		return TooMany(place)
	}
	return fault.New(fault.TooLarge,
		"%s: over the limit of %d KiB set in a container, expansion included; have the app read large values from a file",
		place, maxSetBytes>>10)
}

// TooMany is the fault for more than [MaxVars].
func TooMany(place string) error {
	return fault.New(fault.TooLarge,
		"%s: over the limit of %s variables for a container; select the keys that it needs",
		place, fault.Grouped(MaxVars))
}

// TooLong is the fault for more than [MaxStringBytes].
func TooLong(what string) error {
	return fault.New(fault.TooLarge,
		"%s: over the kernel's limit of %s bytes for one NAME=value or argument; have the app read it from a file",
		fault.Clip(what), fault.Grouped(MaxStringBytes))
}
