package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/nri-envfile/nri-envfile/internal/cli/explain"
	"github.com/nri-envfile/nri-envfile/internal/cli/manifest"
	"github.com/nri-envfile/nri-envfile/internal/rules/resolve"
	"github.com/nri-envfile/nri-envfile/plugin"
)

type explainOptions struct {
	files, volumes []string
	output         string
	node           plugin.Config
	explain.Options
}

func newExplainCommand() *cobra.Command {
	o := &explainOptions{output: "table", node: plugin.DefaultConfig()}
	cmd := &cobra.Command{
		Use:   "explain -f MANIFEST [--volume NAME=DIR]",
		Short: "Check a manifest's annotations, and show what each container would get",
		Long: `Apply the plugin's rules to the pods and pod templates of a manifest, offline.
With a directory in place of each volume, also list the variables, the lines that
they come from and what they override.

The command cannot see an image's ENV, service links or the pod's envFrom, and says
where they could change the answer. Given a chart's whole output, it also finds the
pods that lack a stand-in (a file that replaces a Secret).

It exits 1 on an error, and with --strict on a warning too.`,
		Example: `  nri-envfile explain -f pod.yaml --volume config=./config
  helm template ./chart | nri-envfile explain -f - -o json`,
		Args:    cobra.NoArgs,
		PreRunE: func(*cobra.Command, []string) error { return o.prepare() },
		RunE:    action(func(cmd *cobra.Command, _ []string) error { return o.run(cmd) }),
	}
	cmd.Flags().StringArrayVarP(&o.files, "filename", "f", nil, "a YAML or JSON `manifest`, or - for standard input; may be repeated")
	cmd.Flags().StringArrayVar(&o.volumes, "volume", nil, "`NAME=DIR`: read that volume's files from a directory; may be repeated")
	cmd.Flags().BoolVar(&o.ShowValues, "show-values", false, "print values, which may be secret")
	cmd.Flags().BoolVar(&o.Strict, "strict", false, "exit 1 on a warning too")
	choiceFlag(cmd, &o.output, "output", "o", "the output format", "table", "json")
	policyFlags(cmd, &o.node)
	cobra.CheckErr(cmd.MarkFlagRequired("filename"))
	return cmd
}

func (o *explainOptions) prepare() (err error) {
	o.Volumes = map[string]string{}
	for _, pair := range o.volumes {
		name, dir, _ := strings.Cut(pair, "=")
		info, err := os.Stat(dir)
		if err != nil || !info.IsDir() {
			return fmt.Errorf("--volume %s: not NAME=DIR with a directory that exists", pair)
		}
		o.Volumes[name] = dir
	}
	o.Policy, err = resolve.NewPolicy(o.node.DenyEnv, o.node.VolumeTypes, o.node.CSIDrivers...)
	return err
}

func (o *explainOptions) run(cmd *cobra.Command) error {
	var input manifest.Manifest
	for _, name := range o.files {
		found, err := readManifest(name, cmd.InOrStdin())
		if err != nil {
			return err
		}
		input.Workloads = append(input.Workloads, found.Workloads...)
		input.Secrets = append(input.Secrets, found.Secrets...)
	}
	report := explain.Explain(cmd.Context(), input, o.Options)
	hasPod := slices.ContainsFunc(input.Workloads, func(w manifest.Workload) bool { return len(w.Pod.Containers) > 0 })
	if !hasPod && len(report.Workloads) == 0 { // Most likely, the command that pipes the input has failed.
		return errors.New("the input holds no pod or pod template")
	}
	if err := writeReport(cmd, o.output, report); err != nil {
		return err
	}
	if !report.OK {
		return errReported
	}
	return nil
}

func readManifest(name string, from io.Reader) (manifest.Manifest, error) {
	if name != stdinName {
		file, err := os.Open(name)
		if err != nil {
			return manifest.Manifest{}, err
		}
		defer file.Close()
		from = file
	}
	found, err := manifest.Read(from)
	if err != nil {
		return manifest.Manifest{}, fmt.Errorf("%s: %w", name, err)
	}
	return found, nil
}
