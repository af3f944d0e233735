package main

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"github.com/nri-envfile/nri-envfile/envfile"
	"github.com/nri-envfile/nri-envfile/internal/cli/convert"
	"github.com/nri-envfile/nri-envfile/internal/rules/source"
)

type convertOptions struct {
	readFlags
	to     envfile.Format
	output string
}

func newConvertCommand() *cobra.Command {
	o := &convertOptions{}
	o.Format = envfile.Auto
	cmd := &cobra.Command{
		Use:   "convert [--from F] --to json|shell|kubernetes [-o FILE] [FILE]",
		Short: "Print a file's variables in another format",
		Long: `Print the variables of a file, a directory or standard input in another format.
Parsing the output gives the same variables. If the format cannot hold a variable,
that is an error.

--from compose resolves ${NAME} from earlier lines and from --env. It never reads
this process's environment.`,
		Example: `  nri-envfile convert --to json app.env
  nri-envfile convert --from compose --to json -o /config/app.json .env`,
		Args:    cobra.MaximumNArgs(1),
		PreRunE: o.validate,
		RunE: action(func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return o.run(cmd, stdinName)
			}
			return o.run(cmd, args[0])
		}),
	}
	choiceFlag(cmd, &o.Format, "from", "", "the input's format", envfile.Formats()...)
	choiceFlag(cmd, &o.to, "to", "", "the output's format", envfile.JSON, envfile.Shell, envfile.Kubernetes)
	cmd.Flags().StringVarP(&o.output, "output", "o", "", "write this `file` atomically; a new file gets mode 0600")
	o.addFlags(cmd)
	cobra.CheckErr(cmd.MarkFlagRequired("to"))
	return cmd
}

func (o *convertOptions) run(cmd *cobra.Command, name string) error {
	in, err := readInput(cmd, name)
	if err != nil {
		return err
	}
	vars, err := o.parse(in)
	if err != nil {
		return err
	}
	data, err := convert.Marshal(vars, o.to)
	if err != nil {
		return fmt.Errorf("%s: %w", in.name, err)
	}
	if len(data) > source.MaxBytes {
		return fmt.Errorf("%s: as %s it is over the limit of %d MiB for a file", in.name, o.to, source.MaxBytes>>20)
	}
	if o.output == "" || o.output == stdinName {
		_, err = cmd.OutOrStdout().Write(data)
		return err
	}
	return writeAtomically(o.output, data)
}

// writeAtomically keeps its temporary file beside the target, so that values reach no other volume.
func writeAtomically(name string, data []byte) error {
	if info, err := os.Stat(name); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s: not a regular file; leave out -o to write to standard output", name)
	}
	return renameio.WriteFile(name, data, 0o600, renameio.WithTempDir(filepath.Dir(name)))
}
