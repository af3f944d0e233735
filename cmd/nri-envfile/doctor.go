package main

import (
	"fmt"
	"net"
	"strings"

	"github.com/spf13/cobra"

	"github.com/nri-envfile/nri-envfile/internal/cli/doctor"
	"github.com/nri-envfile/nri-envfile/plugin"
)

func newDoctorCommand() *cobra.Command {
	config := plugin.DefaultConfig()
	options := doctor.Options{Default: doctor.Paths{NRISocket: config.Socket, KubeletDir: config.KubeletDir}}
	cmd := &cobra.Command{
		Use:   "doctor [--cri-socket PATH]",
		Short: "Examine this node, and say how to fix what is wrong",
		Long: `Examine this node through CRI: the runtime's version, NRI and its validator, the
kubelet's directory, this process's permissions, the plugin, its access to the API
server, its gate, and containers that missed injection. The command changes nothing,
and exits 1 if a check fails. Run it as root on the node, or with kubectl debug.

If the plugin runs in a pod, --nri-socket and --kubelet-dir default to the plugin's
settings.`,
		Example: `  nri-envfile doctor
  kubectl debug node/NODE -n kube-system --profile=sysadmin --attach --image=IMAGE -- nri-envfile doctor`,
		Args: cobra.NoArgs,
		PreRunE: func(*cobra.Command, []string) error {
			_, _, err := net.SplitHostPort(options.PluginAddress)
			if options.PluginAddress != "" && err != nil {
				return fmt.Errorf("the plugin's address is not [HOST]:PORT: %w", err)
			}
			return config.Validate()
		},
		RunE: action(func(cmd *cobra.Command, _ []string) error {
			options.CRISocket = strings.TrimPrefix(options.CRISocket, "unix://")
			if cmd.Flags().Changed("nri-socket") {
				options.Given.NRISocket = config.Socket
			}
			if cmd.Flags().Changed("kubelet-dir") {
				options.Given.KubeletDir = config.KubeletDir
			}
			report := doctor.Examine(cmd.Context(), options)
			report.Write(cmd.OutOrStdout())
			if !report.Healthy() {
				return errReported
			}
			return nil
		}),
	}
	cmd.Flags().StringVar(&options.CRISocket, "cri-socket", "", "`path` of the runtime's CRI socket (default: the usual ones are tried)")
	cmd.Flags().StringVar(&options.PluginAddress, "plugin-address", "", "the --listen `address` of a plugin that is not in a pod")
	nodeFlags(cmd, &config)
	return cmd
}
