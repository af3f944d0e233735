package plugin

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.uber.org/zap"
)

const (
	// Any pod can reach the server, so it bounds what one client can hold.
	httpTimeout    = 5 * time.Second
	maxConnections = 256
	maxScrapes     = 4
)

func (s *service) listen() (*http.Server, error) {
	listener, err := net.Listen("tcp", s.config.Listen)
	if err != nil {
		return nil, err
	}
	mux := http.NewServeMux()
	mux.Handle("GET /healthz", probe(func() error { return nil }))
	mux.Handle("GET /readyz", probe(s.ready))
	// A compressor would take more memory than the rest of the plugin, to save a few kilobytes.
	mux.Handle("GET /metrics", promhttp.HandlerFor(s.metrics.registry, promhttp.HandlerOpts{DisableCompression: true, MaxRequestsInFlight: maxScrapes}))
	server := &http.Server{
		Handler:        mux,
		ReadTimeout:    httpTimeout,
		WriteTimeout:   httpTimeout,
		IdleTimeout:    httpTimeout,
		ConnState:      new(connections).track,
		MaxHeaderBytes: 8 << 10,
		ErrorLog:       zap.NewStdLog(s.log.Named("http")),
	}
	s.log.Info("listening", zap.Stringer("address", listener.Addr()))
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			s.log.Error("the HTTP server stopped", zap.Error(err))
		}
	}()
	return server, nil
}

// connections caps the open connections by closing the oldest. If new ones had to wait instead, a pod
// could starve the liveness probe, and so have the plugin restarted.
type connections struct {
	mu   sync.Mutex
	open []net.Conn
}

func (c *connections) track(conn net.Conn, state http.ConnState) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch state {
	case http.StateNew:
		if c.open = append(c.open, conn); len(c.open) > maxConnections {
			c.open[0].Close()
			c.open = slices.Delete(c.open, 0, 1)
		}
	case http.StateClosed:
		c.open = slices.DeleteFunc(c.open, func(other net.Conn) bool { return other == conn })
	default:
	}
}

func probe(check func() error) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if err := check(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	}
}
