package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/nri-envfile/nri-envfile/envfile"
)

func newCheckCommand() *cobra.Command {
	format := envfile.Auto
	cmd := &cobra.Command{
		Use:   "check [--format F] FILE...",
		Short: "Check that files parse, without showing their values",
		Long: `Parse each file or directory as the plugin would, and print the number of its
variables, or file:line:col and the cause of its refusal. "-" is standard input.`,
		Example: `  nri-envfile check app.env
  export -p | nri-envfile check --format shell -`,
		Args: cobra.MinimumNArgs(1),
		RunE: action(func(cmd *cobra.Command, names []string) (failed error) {
			for _, name := range names {
				if summary, err := check(cmd, name, format); err != nil {
					fmt.Fprintln(cmd.ErrOrStderr(), err)
					failed = errReported
				} else {
					fmt.Fprintln(cmd.OutOrStdout(), summary)
				}
			}
			return failed
		}),
	}
	choiceFlag(cmd, &format, "format", "", "the files' format", envfile.Formats()...)
	return cmd
}

func check(cmd *cobra.Command, name string, format envfile.Format) (string, error) {
	in, err := readInput(cmd, name)
	if err != nil {
		return "", err
	}
	vars, err := in.parse(format)
	summary := fmt.Sprintf("%s: %d variables", in.name, len(vars))
	switch {
	case len(vars) == 1:
		summary = in.name + ": 1 variable"
	case in.Empty():
		summary += " (it is empty, which the plugin accepts only with optional: true)"
	}
	return summary, err
}
