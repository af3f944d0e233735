package main

import (
	"context"
	"strings"
	"time"

	"github.com/containerd/containerd/v2/defaults"
	"github.com/spf13/cobra"

	"github.com/nri-envfile/nri-envfile/internal/doctor"
	"github.com/nri-envfile/nri-envfile/plugin"
)

const doctorTimeout = 30 * time.Second

func newDoctorCommand() *cobra.Command {
	config, criSocket := plugin.DefaultConfig(), defaults.DefaultAddress
	cmd := &cobra.Command{
		Use:   "doctor [--cri-socket PATH]",
		Short: "Examine this node, and say how to fix what is wrong",
		Long: `Examine this node through CRI: the runtime's version, NRI and its validator, the
kubelet's directory, this process's permissions, and containers that missed
injection. It changes nothing, and exits 1 if a check fails. Run it as root.`,
		Example: `  nri-envfile doctor
  nri-envfile doctor --cri-socket /run/k0s/containerd.sock --kubelet-dir /var/lib/k0s/kubelet`,
		Args:    cobra.NoArgs,
		PreRunE: func(*cobra.Command, []string) error { return config.Validate() },
		RunE: action(func(cmd *cobra.Command, _ []string) error {
			ctx, cancel := context.WithTimeout(cmd.Context(), doctorTimeout)
			defer cancel()
			report := doctor.Examine(ctx, doctor.Options{
				CRISocket: strings.TrimPrefix(criSocket, "unix://"), NRISocket: config.Socket, KubeletDir: config.KubeletDir,
			})
			if report.Write(cmd.OutOrStdout()); !report.Healthy() {
				return errReported
			}
			return nil
		}),
	}
	cmd.Flags().StringVar(&criSocket, "cri-socket", criSocket, "`path` of the runtime's CRI socket")
	nodeFlags(cmd, &config)
	return cmd
}
