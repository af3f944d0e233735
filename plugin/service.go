package plugin

import (
	"errors"
	"net/http"
	"runtime"
	"sync/atomic"

	"go.uber.org/zap"

	"github.com/nri-envfile/nri-envfile/internal/kubeletdir"
	"github.com/nri-envfile/nri-envfile/internal/resolve"
)

// A service is the part of the plugin that outlives a connection.
type service struct {
	config  Config
	log     *zap.Logger
	policy  resolve.Policy
	metrics *metrics
	workers workers
	missed  missed
	server  *http.Server

	// synchronized is set while a connection is, and holds what it learned of the node.
	synchronized atomic.Pointer[kubeletdir.Check]
}

func startService(config Config) (_ *service, err error) {
	if runtime.GOOS != "linux" {
		return nil, errors.New("the plugin runs only on Linux")
	}
	s := &service{config: config, log: config.Logger}
	if s.policy, err = config.policy(); err != nil {
		return nil, err
	}
	s.metrics = newMetrics(func() bool { return s.synchronized.Load() != nil }, s.missed.count)
	if config.Listen != "" {
		s.server, err = s.listen()
	}
	return s, err
}

func (s *service) stop() {
	if s.server != nil {
		s.server.Close()
	}
}

// ready returns why the plugin cannot serve containers now.
func (s *service) ready() error {
	check := s.synchronized.Load()
	if check == nil {
		return errors.New("not synchronized with the runtime")
	}
	return check.Err()
}
