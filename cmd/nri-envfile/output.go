package main

import (
	"encoding/json"
	"io"

	"github.com/spf13/cobra"
)

// writeReport prints a report in the form that --output names.
func writeReport(cmd *cobra.Command, form string, report interface{ WriteTable(io.Writer) error }) error {
	if form == "table" {
		return report.WriteTable(cmd.OutOrStdout())
	}
	encoder := json.NewEncoder(cmd.OutOrStdout())
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(report)
}
