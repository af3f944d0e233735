// Package plugin is the NRI plugin that gives containers the variables of files in their pod's volumes.
//
// It uses these terms:
//
//   - To refuse a container is to fail its creation with an error. The kubelet then tries again.
//   - The guard is a volume mount at an impossible path. It stops a container from starting unless the plugin
//     removes it.
//   - The gate is a CSI volume that keeps a pod Pending until the plugin is ready.
//   - The mark is an annotation that the plugin puts on each container that has received its variables.
//   - A stand-in is a file that replaces a Secret.
//   - A placeholder is a dummy value in a Secret, which a file must replace.
package plugin

import (
	"context"
	"errors"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/containerd/nri/pkg/api"
	"go.uber.org/zap"

	"github.com/nri-envfile/nri-envfile/internal/node/events"
	"github.com/nri-envfile/nri-envfile/internal/node/gate"
	"github.com/nri-envfile/nri-envfile/internal/node/health"
	"github.com/nri-envfile/nri-envfile/internal/node/nriconn"
	"github.com/nri-envfile/nri-envfile/internal/node/podview"
	"github.com/nri-envfile/nri-envfile/internal/node/throttle"
	"github.com/nri-envfile/nri-envfile/internal/node/watch"
	"github.com/nri-envfile/nri-envfile/internal/rules/resolve"
)

// Run connects to the runtime and serves it until ctx ends, reconnecting whenever the connection is lost. It
// returns an error only if it cannot start.
//
// With [Config.Gate], Run keeps serving after ctx has ended if a pod that has passed the gate still has
// containers to create. That lasts less than two minutes.
func Run(ctx context.Context, config Config) error {
	serving, stopServing := context.WithCancel(context.WithoutCancel(ctx))
	defer stopServing()
	s, err := startService(serving, config)
	if err != nil {
		return err
	}
	defer s.stop()
	context.AfterFunc(ctx, func() {
		s.leave(serving)
		stopServing()
	})
	s.log.Info("starting", zap.String("socket", config.Socket), zap.String("kubeletDir", config.KubeletDir))
	s.conn.Run(serving)
	s.log.Info("stopped")
	return nil
}

// Launched reports whether a runtime started this process from its plugin directory.
func Launched() bool { return os.Getenv(api.PluginSocketEnvVar) != "" }

// RunLaunched serves the runtime that started this process, until ctx ends or the runtime closes the
// connection. It does not reconnect, because a runtime that restarts launches its plugins again.
//
// configure is given the text of the plugin's configuration file. Socket and Index of its result
// are not used.
func RunLaunched(ctx context.Context, configure func(text string) (Config, error)) error {
	started := make(chan *service, 1)
	err := nriconn.ServeLaunched(ctx, func(text string) (*nriconn.Client, error) {
		config, err := configure(text)
		if err != nil {
			return nil, err
		}
		defaults := DefaultConfig()
		config.Socket = defaults.Socket
		config.Index = defaults.Index
		s, err := startService(ctx, config)
		if err != nil {
			return nil, err
		}
		started <- s
		return s.conn, nil
	})
	if len(started) > 0 {
		s := <-started
		s.stop()
	}
	if ctx.Err() == nil {
		return err
	}
	return nil
}

// leavesPodsToAnother reports whether the runtime launched this instance, it has no API server access, and the
// DaemonSet's instance is ready on the same node.
//
// The runtime calls both instances, and a refusal by either would stop the container. So if a container needs
// its Pod, this instance lets the DaemonSet's instance decide. The guard stays in place until that instance
// removes it.
func (s *service) leavesPodsToAnother(ctx context.Context) bool {
	if !Launched() || s.pods != nil || s.config.Gate {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, 100*time.Millisecond) // The node's lock is held.
	defer cancel()
	status, _ := gate.Probe(ctx, s.config.KubeletDir) // Only another instance can be serving the gate.
	return status.Ready
}

// lockShare is the fraction of time for which all costly pods together may hold the runtime's lock.
const lockShare = 0.07

// A service is the running plugin. Its exported methods implement [nriconn.Plugin].
type service struct {
	config  Config
	log     *zap.Logger
	policy  resolve.Policy
	metrics *metrics
	conn    *nriconn.Client
	readers throttle.Readers
	budget  throttle.Budget
	watcher *watch.Watcher

	leaving, gateRegistered atomic.Bool

	// These are nil without API server access.
	apiServer *podview.Client
	pods      *podview.Cache
	events    *events.Recorder

	cancel     context.CancelFunc
	background sync.WaitGroup
}

// startService starts everything except the connection to the runtime. The background work runs until ctx ends
// or stop is called.
func startService(ctx context.Context, config Config) (*service, error) {
	if runtime.GOOS != "linux" {
		return nil, errors.New("the plugin runs only on Linux")
	}
	policy, err := config.policy()
	if err != nil {
		return nil, err
	}
	s := &service{config: config, log: config.Logger, policy: policy, budget: throttle.Budget{NodeShare: lockShare}}
	ctx, s.cancel = context.WithCancel(ctx)
	if config.NodeName != "" {
		s.apiServer = podview.NewClient(config.NodeName, config.Kubeconfig)
		s.pods = podview.NewCache(ctx, s.apiServer)
		s.events = events.NewRecorder(config.NodeName, s.eventDone)
		s.background.Go(func() { s.events.Run(ctx, s.apiServer.WriteEvent) })
	}
	s.watcher = watch.New(watch.Options{Policy: policy, View: s.view, Ready: s.ready, Report: s.reportFinding, Log: s.log})
	s.metrics = newMetrics(s)
	s.conn = &nriconn.Client{
		Socket: config.Socket, Index: config.Index, KubeletDir: config.KubeletDir, Plugin: s, Log: s.log,
		Metrics: nriconn.Metrics{Connections: s.metrics.connections, Connected: s.metrics.connected, Waiting: s.metrics.waiting},
	}
	if s.apiServer != nil { // A nil pointer in the interface would not compare equal to nil.
		s.conn.API = s.apiServer
	}
	s.background.Go(func() { s.watcher.Run(ctx) })
	if config.Listen != "" {
		pages := health.Pages{Live: s.readers.Health, Ready: s.ready, API: s.apiServer, Metrics: s.metrics.registry}
		server, err := health.Listen(config.Listen, pages, s.log)
		if err != nil {
			s.stop()
			return nil, err
		}
		s.background.Go(func() {
			<-ctx.Done()
			server.Close()
		})
	}
	if config.Gate {
		options := gate.Options{
			KubeletDir: config.KubeletDir, Ready: s.gateReady, Registered: &s.gateRegistered, Log: s.log.Named("gate"),
			APIServerIsUp: func(ctx context.Context) bool { return s.apiServer == nil || s.apiServer.Check(ctx) == nil },
		}
		s.background.Go(func() { gate.Serve(ctx, options) })
	}
	return s, nil
}

func (s *service) stop() {
	s.cancel()
	s.background.Wait()
}

// ready returns why the plugin cannot serve containers now, or nil. Readiness does not depend on the API
// server.
func (s *service) ready() error {
	if err := s.readers.Health(); err != nil {
		return err
	}
	return s.conn.Ready()
}
