package main

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/nri-envfile/nri-envfile/envfile"
	"github.com/nri-envfile/nri-envfile/internal/rules/source"
)

// readFlags are the flags that correspond to the fields of an annotation's source.
type readFlags struct {
	source.Options
	rename source.Rename
	env    []string // NAME=value, for compose
}

// addFlags adds every flag except the one for the format, which check and convert name differently.
func (r *readFlags) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&r.Select, "select", "", "a JSON `pointer` to the object or array to read")
	choiceFlag(cmd, &r.Nested, "nested", "", "how to treat a value that is a JSON object or array",
		envfile.NestedRefuse, envfile.NestedJSON, envfile.NestedSkip, envfile.NestedFlatten)
	choiceFlag(cmd, &r.Decode, "decode", "", "the encoding of each value", envfile.Base64)
	flags.StringVar(&r.rename.TrimPrefix, "trim-prefix", "", "`text` to remove from the start of each name")
	flags.BoolVar(&r.rename.Uppercase, "uppercase", false, "put names in upper case, and replace all but letters and digits with _")
	flags.StringVar(&r.rename.Prefix, "prefix", "", "`text` to put before each name")
	flags.StringArrayVar(&r.env, "env", nil, "a `NAME=value` that a compose file may refer to; may be repeated")
}

func (r *readFlags) validate(*cobra.Command, []string) error {
	for _, entry := range r.env {
		if !strings.Contains(entry, "=") {
			return errors.New("--env takes NAME=value")
		}
	}
	return r.Parser().Validate()
}

// parse reads and renames as the plugin does, and so refuses a file that defines nothing.
func (r *readFlags) parse(in input) (renamed []envfile.Var, err error) {
	parser := r.Parser()
	parser.Name = in.base
	parser.AnyName = r.rename != source.Rename{}
	parser.Lookup = source.LookupIn(r.env)
	vars, err := source.Parse(in.name, in.Content, parser)
	if err != nil {
		return nil, withoutReason(err)
	}
	if len(vars) == 0 {
		return nil, withoutReason(source.Empty(in.name))
	}
	err = r.rename.Apply(in.name, vars, func(name string, v envfile.Var) error {
		v.Name = name
		renamed = append(renamed, v)
		return nil
	})
	return renamed, withoutReason(err)
}
