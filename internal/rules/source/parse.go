package source

import (
	"errors"
	"strconv"
	"strings"

	"github.com/nri-envfile/nri-envfile/envfile"
	"github.com/nri-envfile/nri-envfile/internal/rules/fault"
)

// Options are what an annotation or a command line says about how to read a file. The fields are
// those of [envfile.Options].
type Options struct {
	Format envfile.Format
	Select string
	Nested envfile.Nested
	Decode envfile.Decoding
}

// Parser returns the options in the form that the parser takes, for the caller to add to.
func (o Options) Parser() envfile.Options {
	return envfile.Options{Format: o.Format, Select: o.Select, Nested: o.Nested, Decode: o.Decode}
}

// Parse returns the variables in content. The error is a [*fault.Error]. An error from the parser's Lookup is
// passed on. Any other names the place, and is a ParseError, a TooLarge, a FileEmpty if there are no bytes, or a
// KeyNotFound if Select finds nothing.
func Parse(place string, content Content, parser envfile.Options) (vars []envfile.Var, err error) {
	switch {
	case content.Empty():
		return nil, Empty(place)
	case content.IsDir:
		vars, err = parser.ParseDir(content.Files)
	default:
		vars, err = parser.Parse(content.Data)
	}
	if err != nil {
		return nil, asFault(place, err)
	}
	return vars, nil
}

// Empty is the fault for a source that defines no variable.
func Empty(place string) error {
	return fault.New(fault.FileEmpty, "%s: it defines no variable, so its writer failed or is not done; check the writer's log", place)
}

func asFault(place string, err error) error {
	syntax, ok := errors.AsType[*envfile.SyntaxError](err)
	switch {
	case !ok:
		return fault.New(fault.ParseError, "%s: %v", place, err)
	case syntax.Err == nil:
		return fault.New(fault.ParseError, "%s", syntax.In(place))
	case errors.Is(err, envfile.ErrTooLarge):
		return fault.New(fault.TooLarge, "%s", syntax.In(place))
	case errors.Is(err, envfile.ErrNotFound):
		return fault.New(fault.KeyNotFound, "%s", syntax.In(place))
	}
	return fault.From(syntax.Err)
}

// A Rename turns a file's keys into variable names. Its fields apply in the order in which they are declared.
type Rename struct {
	TrimPrefix string // removed from each key that has it
	Uppercase  bool   // ASCII letters to upper case, and other characters except digits to "_"
	Prefix     string
}

// Apply calls set with each variable and its new name, and stops at the first error. Two keys that become one name
// are a Conflict, and a name that cannot be set is a ParseError. Since Apply checks the names, the parser may be
// given AnyName.
func (r Rename) Apply(place string, vars []envfile.Var, set func(name string, v envfile.Var) error) error {
	var taken map[string]int // maps a new name, without Prefix, to its index in vars
	if r.TrimPrefix != "" || r.Uppercase {
		taken = make(map[string]int, len(vars))
	}
	for i, v := range vars {
		stem := r.stem(v.Name)
		name := r.Prefix + stem
		if err := envfile.CheckName(name); err != nil {
			return fault.New(fault.ParseError,
				"%s: after renaming, %v; correct trimPrefix, or set uppercase: true or a prefix",
				origin(place, v), err)
		}
		if first, found := taken[stem]; found {
			return fault.New(fault.Conflict,
				"%s: this key and that of %s both become %s; remove one, or select each key under a name of its own",
				origin(place, v), origin(place, vars[first]), fault.Clip(name))
		}
		if taken != nil {
			taken[stem] = i
		}
		if err := set(name, v); err != nil {
			return err
		}
	}
	return nil
}

func (r Rename) stem(key string) string {
	key = strings.TrimPrefix(key, r.TrimPrefix)
	if !r.Uppercase {
		return key
	}
	return strings.Map(func(c rune) rune {
		switch {
		case 'a' <= c && c <= 'z':
			return c - 'a' + 'A'
		case 'A' <= c && c <= 'Z', '0' <= c && c <= '9':
			return c
		}
		return '_'
	}, key)
}

// origin says where a variable is defined: at a line of the file, or in a file of the directory. It leaves out a
// file name that is not fit to show in a message.
func origin(place string, v envfile.Var) string {
	switch {
	case v.Line > 0:
		return place + ":" + strconv.Itoa(v.Line)
	case envfile.CheckName(v.Name) == nil:
		return strings.TrimSuffix(place, "/") + "/" + fault.Clip(v.Name)
	}
	return place
}
