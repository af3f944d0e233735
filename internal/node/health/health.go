// Package health serves the plugin's probes and metrics over HTTP.
package health

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.uber.org/zap"

	"github.com/nri-envfile/nri-envfile/internal/node/podview"
)

const (
	// Any pod can reach the server, so it bounds what one client can hold.
	httpTimeout    = 5 * time.Second
	maxConnections = 256
	maxScrapes     = 4

	apiCheckPause   = time.Minute
	apiCheckTimeout = 2 * time.Second
)

var errNoAPIAccess = errors.New("access to the API server is off; set the chart's podAPI.enabled, or give the plugin --node-name")

// Pages are the sources of what the server shows.
type Pages struct {
	Live, Ready func() error    // for /healthz and /readyz
	API         *podview.Client // for /podz; nil without API server access
	Metrics     prometheus.Gatherer
}

// Listen serves the pages at the address until the result is closed.
func Listen(address string, pages Pages, log *zap.Logger) (io.Closer, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	mux := http.NewServeMux()
	mux.Handle("GET /healthz", probe(pages.Live))
	mux.Handle("GET /podz", probe((&apiCheck{api: pages.API}).err))
	mux.Handle("GET /readyz", probe(pages.Ready))
	// A compressor would take more memory than the rest of the plugin, to save a few kilobytes.
	scrapeOptions := promhttp.HandlerOpts{DisableCompression: true, MaxRequestsInFlight: maxScrapes}
	mux.Handle("GET /metrics", promhttp.HandlerFor(pages.Metrics, scrapeOptions))
	server := &http.Server{
		Handler:        mux,
		ReadTimeout:    httpTimeout,
		WriteTimeout:   httpTimeout,
		IdleTimeout:    httpTimeout,
		ConnState:      new(connections).track,
		MaxHeaderBytes: 8 << 10,
		ErrorLog:       zap.NewStdLog(log.Named("http")),
	}
	log.Info("listening", zap.Stringer("address", listener.Addr()))
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			log.Error("the HTTP server stopped", zap.Error(err))
		}
	}()
	return server, nil
}

// An apiCheck tests access to the API server on request. It reuses the result for apiCheckPause, so that a pod
// cannot flood the API server through /podz.
type apiCheck struct {
	api  *podview.Client
	mu   sync.Mutex
	at   time.Time
	last error
}

func (c *apiCheck) err() error {
	if c.api == nil {
		return errNoAPIAccess
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.at) > apiCheckPause {
		ctx, cancel := context.WithTimeout(context.Background(), apiCheckTimeout)
		defer cancel()
		c.last = c.api.Check(ctx)
		c.at = time.Now()
	}
	return c.last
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
		c.open = append(c.open, conn)
		if len(c.open) > maxConnections {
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
