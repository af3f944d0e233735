// Command nri-envfile gives containers the variables of a file that their pod wrote.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/nri-envfile/nri-envfile/internal/version"
	"github.com/nri-envfile/nri-envfile/plugin"
)

const (
	exitFault = 1 // the input or the node is at fault
	exitUsage = 2
)

func main() { os.Exit(run(context.Background())) }

func run(ctx context.Context) int {
	root := newRootCommand()
	if plugin.Launched() && len(os.Args) == 1 {
		root.RunE = action(runLaunched)
	}
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if failed, ok := errors.AsType[*failedError](err); ok {
		if !errors.Is(failed.err, errReported) {
			fmt.Fprintln(os.Stderr, failed.err)
		}
		return exitFault
	}
	fmt.Fprintf(os.Stderr, "%v\nSee '%s --help'.\n", err, cmd.CommandPath())
	return exitUsage
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "nri-envfile",
		Short: "Give containers the variables of a file that their pod wrote",
		Long: `An init container writes an env file into an emptyDir, the pod annotation
envfile.nri/<container> names it, and that container starts with its variables.

Exit codes: 0 for success, 1 for a problem with the input, the node or a container,
and 2 for a usage error.`,
		Version:       version.Version,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	// Set no cobra template: text/template would keep the linker from dropping unused methods.
	root.AddCommand(newRunCommand(), newCheckCommand(), newConvertCommand(), newExplainCommand(), newStatusCommand(), newDoctorCommand())
	if filepath.Base(os.Args[0]) == "kubectl-envfile" { // kubectl runs this name for "kubectl envfile".
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl envfile"}
		for _, cmd := range root.Commands() {
			cmd.Example = strings.ReplaceAll(cmd.Example, "  nri-envfile ", "  kubectl envfile ")
		}
	}
	return root
}

// A failedError comes from a command's action. Every other error is a usage error, which commands
// check for in Args and PreRunE.
type failedError struct{ err error }

func (e *failedError) Error() string { return e.err.Error() }

// errReported ends a command that has printed its findings.
var errReported = errors.New("faults were found")

func action(do func(cmd *cobra.Command, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		if err := do(cmd, args); err != nil {
			return &failedError{err}
		}
		return nil
	}
}
