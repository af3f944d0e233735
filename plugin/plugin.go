// Package plugin is the NRI plugin that gives containers the variables of files in their pod's volumes.
package plugin

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"strconv"
	"time"

	"github.com/containerd/nri/pkg/api"
	nrinet "github.com/containerd/nri/pkg/net"
	"go.uber.org/zap"
)

const (
	// pluginName is public: pods name it in NRI's required-plugins annotation.
	pluginName = "envfile"

	// Containers that start while the plugin waits go without it, so it never waits long.
	minBackoff = 25 * time.Millisecond
	maxBackoff = time.Second

	// The runtime creates no container while it synchronizes a plugin. If that keeps timing out, as
	// with very large environments, quick retries would stall the node.
	syncPauseFactor = 5
	maxSyncPause    = 15 * time.Second
)

// Run connects to the runtime and serves it until ctx ends, reconnecting whenever the connection is
// lost. It returns nil then, and an error only if it cannot start.
func Run(ctx context.Context, config Config) error {
	s, err := startService(config)
	if err != nil {
		return err
	}
	defer s.stop()
	s.log.Info("starting", zap.String("socket", config.Socket), zap.String("kubeletDir", config.KubeletDir))

	backoff, lastFailure := minBackoff, ""
	for {
		began := time.Now()
		err := s.connect(ctx)
		if ctx.Err() != nil {
			s.log.Info("stopped")
			return nil
		}
		if errors.Is(err, errClosed) {
			backoff = minBackoff
		}
		pause := backoff/2 + rand.N(backoff/2)
		if errors.Is(err, errSyncFailed) {
			pause = max(pause, min(syncPauseFactor*time.Since(began), maxSyncPause))
		}
		if errors.Is(err, errClosed) || err.Error() != lastFailure { // one line for an outage, not one a second
			s.log.Warn("not connected to the runtime; retrying", zap.Error(err))
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
		backoff, lastFailure = min(2*backoff, maxBackoff), err.Error()
	}
}

func (s *service) connect(ctx context.Context) error {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", s.config.Socket)
	if err != nil {
		return fmt.Errorf("%w; is NRI enabled in the runtime?", err)
	}
	return serve(ctx, conn, s.config.Index, s.log, func(string) (*service, error) { return s, nil })
}

// Launched reports whether a runtime started this process from its plugin directory.
func Launched() bool { return os.Getenv(api.PluginSocketEnvVar) != "" }

// RunLaunched serves the runtime that started this process, until ctx ends or the runtime closes the
// connection. It does not reconnect: a runtime launches its plugins anew when it starts.
//
// configure is given the text of the plugin's configuration file. Socket and Index of its result
// are not used.
func RunLaunched(ctx context.Context, configure func(text string) (Config, error)) error {
	fd, err := strconv.Atoi(os.Getenv(api.PluginSocketEnvVar))
	if err != nil {
		return fmt.Errorf("%s: %w", api.PluginSocketEnvVar, err)
	}
	conn, err := nrinet.NewFdConn(fd)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// The stub takes the index from the environment, and has nowhere to log before it is configured.
	err = serve(ctx, conn, "", zap.NewNop(), func(text string) (*service, error) {
		config, err := configure(text)
		if err != nil {
			return nil, err
		}
		s, err := startService(config)
		if err == nil {
			context.AfterFunc(ctx, s.stop)
		}
		return s, err
	})
	if ctx.Err() != nil {
		return nil
	}
	return err
}
