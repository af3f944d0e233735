package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/nri-envfile/nri-envfile/internal/rules/yamlnode"
	"github.com/nri-envfile/nri-envfile/plugin"
)

const softMemoryLimit = 36 << 20

type runOptions struct {
	config            plugin.Config
	logLevel, logFile string
}

func newRunOptions() *runOptions {
	return &runOptions{config: plugin.DefaultConfig(), logLevel: "info"}
}

func logLevels() []string { return []string{"debug", "info", "warn", "error"} }

func newRunCommand() *cobra.Command {
	o := newRunOptions()
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Run the NRI plugin on a node",
		Long: `Run the NRI plugin until SIGTERM, reconnecting to the runtime whenever needed.
It needs UID 0 with CAP_DAC_READ_SEARCH and CAP_LEASE, the kubelet's pods directory
and the NRI socket.`,
		Example: `  nri-envfile run --listen :9797
  nri-envfile run --kubelet-dir /var/lib/k0s/kubelet --volume-types emptyDir,secret`,
		Args:    cobra.NoArgs,
		PreRunE: func(*cobra.Command, []string) error { return o.config.Validate() },
		RunE: action(func(cmd *cobra.Command, _ []string) error {
			config, err := o.withLogger()
			if err != nil {
				return err
			}
			limitMemory()
			ctx, stop := untilSignal(cmd.Context())
			defer stop()
			return plugin.Run(ctx, config)
		}),
	}
	nodeFlags(cmd, &o.config)
	policyFlags(cmd, &o.config)
	cmd.Flags().StringVar(&o.config.Index, "index", o.config.Index, "two `digits`: the plugin's place in the order of NRI plugins")
	cmd.Flags().StringVar(&o.config.Listen, "listen", "", "serve /healthz, /readyz and /metrics at this `address`, such as :9797")
	cmd.Flags().StringVar(&o.config.NodeName, "node-name", "",
		"this node's `name`; turns on access to the API server, to read the node's Pods")
	cmd.Flags().StringVar(&o.config.Kubeconfig, "kubeconfig", "",
		"a `file` of credentials for the API server, in place of the pod's service account")
	cmd.Flags().BoolVar(&o.config.Gate, "gate", false, "serve the CSI driver envfile.nri, which makes pods wait for the plugin")
	cmd.Flags().StringSliceVar(&o.config.Restarter, "restarter", nil,
		"`namespaces` that the restarter serves, or *; events in other namespaces say that no restarter serves them")
	cmd.Flags().StringVar(&o.logFile, "log-file", "", "append the log to this `file` in place of standard error")
	choiceFlag(cmd, &o.logLevel, "log-level", "", "the minimum level to log", logLevels()...)
	return cmd
}

// runLaunched serves a runtime that started the binary from its plugin directory. The runtime passes no
// arguments, so the settings come from the plugin's configuration file, whose keys are the flags' names.
func runLaunched(cmd *cobra.Command, _ []string) error {
	limitMemory()
	ctx, stop := untilSignal(cmd.Context())
	defer stop()
	return plugin.RunLaunched(ctx, func(text string) (plugin.Config, error) {
		o := newRunOptions()
		if err := o.read(text); err != nil {
			return plugin.Config{}, fmt.Errorf("envfile: the configuration file: %w", err)
		}
		return o.withLogger()
	})
}

func (o *runOptions) read(text string) error {
	root, err := yamlnode.Parse(text)
	if err != nil {
		return err
	}
	return yamlnode.Fields{
		"kubelet-dir":  yamlnode.String(&o.config.KubeletDir),
		"listen":       yamlnode.String(&o.config.Listen),
		"deny-env":     yamlnode.Strings(&o.config.DenyEnv),
		"volume-types": yamlnode.Strings(&o.config.VolumeTypes),
		"csi-drivers":  yamlnode.Strings(&o.config.CSIDrivers),
		"node-name":    yamlnode.String(&o.config.NodeName),
		"kubeconfig":   yamlnode.String(&o.config.Kubeconfig),
		"gate":         yamlnode.Bool(&o.config.Gate),
		"restarter":    yamlnode.Strings(&o.config.Restarter),
		"log-level":    yamlnode.OneOf(&o.logLevel, logLevels()...),
		"log-file":     yamlnode.String(&o.logFile),
	}.Read(root)
}

func (o *runOptions) withLogger() (config plugin.Config, err error) {
	config = o.config
	config.Logger, err = newLogger(o.logLevel, o.logFile)
	return config, err
}

// limitMemory sets a soft memory limit, so that the garbage collector runs earlier, unless GOMEMLIMIT is set.
// The largest request and its files take a third of the memory that the plugin may use. By default, the heap
// would grow to twice that size.
func limitMemory() {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(softMemoryLimit)
	}
}

func untilSignal(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGTERM, os.Interrupt)
	context.AfterFunc(ctx, stop) // A second signal ends a plugin that is still serving pods that have passed the gate.
	return ctx, stop
}
