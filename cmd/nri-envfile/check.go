package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/nri-envfile/nri-envfile/envfile"
	"github.com/nri-envfile/nri-envfile/internal/cli/convert"
	"github.com/nri-envfile/nri-envfile/internal/rules/source"
)

func newCheckCommand() *cobra.Command {
	r := &readFlags{Options: source.Options{Format: envfile.Auto}}
	cmd := &cobra.Command{
		Use:   "check [--format F] FILE...",
		Short: "Check that files parse, without showing their values",
		Long: `Parse each file or directory as the plugin would, and print the number of its
variables. If it is refused, print file:line:col and the cause. "-" is standard input.

A file that is over a container's limits gets a warning. With --format kubernetes,
so does each line that the kubelet would read differently.`,
		Example: `  nri-envfile check app.env
  nri-envfile check --select /data/data --uppercase secret.json
  export -p | nri-envfile check --format shell -`,
		Args:    cobra.MinimumNArgs(1),
		PreRunE: r.validate,
		RunE: action(func(cmd *cobra.Command, names []string) (failed error) {
			for _, name := range names {
				if err := check(cmd, name, r); err != nil {
					fmt.Fprintln(cmd.ErrOrStderr(), err)
					failed = errReported
				}
			}
			return failed
		}),
	}
	choiceFlag(cmd, &r.Format, "format", "", "the files' format", envfile.Formats()...)
	r.addFlags(cmd)
	return cmd
}

func check(cmd *cobra.Command, name string, r *readFlags) error {
	in, err := readInput(cmd, name)
	if err != nil {
		return err
	}
	vars, err := r.parse(in)
	if err != nil {
		return err
	}
	if r.Format == envfile.Kubernetes {
		warnOfKubelet(cmd, in)
	}
	warnOfLimits(cmd, in, vars)
	summary := fmt.Sprintf("%d variables", len(vars))
	if len(vars) == 1 {
		summary = "1 variable"
	}
	fmt.Fprintf(cmd.OutOrStdout(), "%s: %s\n", in.name, summary)
	return nil
}

// warnOfLimits only warns, since an annotation may select fewer keys than the file has.
func warnOfLimits(cmd *cobra.Command, in input, vars []envfile.Var) {
	var meter source.Meter
	for _, v := range vars {
		if err := meter.AddVar(v.Name, len(v.Value)); err != nil {
			fmt.Fprintf(cmd.ErrOrStderr(), "%s: warning: a node would refuse to inject all of these variables at once: %v\n", in.name, withoutReason(err))
			return
		}
	}
}

func warnOfKubelet(cmd *cobra.Command, in input) {
	differences, _ := convert.KubeletDifferences(in.Data) // The file has been parsed.
	for _, d := range differences {
		fmt.Fprintf(cmd.ErrOrStderr(), "%s:%d: warning: %s\n", in.name, d.Line, d.Cause)
	}
}
