// Command nri-envfile-restarter rolls the workloads whose containers ask for onChange: restart. It
// is a program of its own, so that the plugin on every node links none of Kubernetes' API types.
package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/nri-envfile/nri-envfile/internal/restarter"
	"github.com/nri-envfile/nri-envfile/internal/version"
)

func main() {
	if err := run(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, "nri-envfile-restarter:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	var (
		config restarter.Config
		level  slog.Level
	)
	pflag.StringSliceVar(&config.Namespaces, "namespaces", nil, "the namespaces to act in (default all)")
	pflag.DurationVar(&config.MinInterval, "min-interval", 2*time.Minute, "the minimum time between two restarts of a workload")
	pflag.TextVar(&level, "log-level", slog.LevelInfo, "debug, info, warn or error")
	pflag.Parse()
	if pflag.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q; see --help", pflag.Arg(0))
	}
	server, err := rest.InClusterConfig()
	if err != nil {
		return fmt.Errorf("the restarter must run in a pod that has a service account token: %w", err)
	}
	log := slog.New(slog.NewJSONHandler(os.Stderr, &slog.HandlerOptions{Level: level}))
	klog.SetSlogLogger(log)
	log.Info("starting", "version", version.Version, "namespaces", config.Namespaces, "minInterval", config.MinInterval.String())

	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	return restarter.Run(ctx, server, config, log)
}
