package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/nri-envfile/nri-envfile/internal/cli/status"
)

func newStatusCommand() *cobra.Command {
	var query status.Query
	output := "table"
	cmd := &cobra.Command{
		Use:   "status [POD]",
		Short: "Show which containers of a cluster get variables, and which are in trouble",
		Long: `List the containers that get variables, those in trouble first. With a pod's name,
also show the names of its variables. It needs only the right to list Pods and
Events, and exits 1 if a container is outdated, unreadable, missed or refused.`,
		Example: `  nri-envfile status -A
  nri-envfile status -n shop web-0`,
		Args: cobra.MaximumNArgs(1),
		RunE: action(func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				query.Pod = strings.TrimPrefix(args[0], "pod/")
			}
			report, err := status.Find(cmd.Context(), query)
			if err != nil {
				return err
			}
			err = writeReport(cmd, output, report)
			for _, note := range report.Notes {
				fmt.Fprintln(cmd.ErrOrStderr(), note)
			}
			if err == nil && report.InTrouble() {
				return errReported
			}
			return err
		}),
	}
	cmd.Flags().StringVar(&query.Kubeconfig, "kubeconfig", "", "the kubeconfig `file`, in place of $KUBECONFIG or ~/.kube/config")
	cmd.Flags().StringVar(&query.Context, "context", "", "the kubeconfig's context, in place of the current one")
	cmd.Flags().StringVarP(&query.Namespace, "namespace", "n", "", "the namespace, in place of the context's")
	cmd.Flags().BoolVarP(&query.AllNamespaces, "all-namespaces", "A", false, "look in every namespace")
	cmd.Flags().StringVarP(&query.Selector, "selector", "l", "", "only pods with these `labels`, such as app=web")
	choiceFlag(cmd, &output, "output", "o", "the output format", "table", "json")
	return cmd
}
