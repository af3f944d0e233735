package plugin

import (
	"context"
	"net"
	"time"

	"github.com/containerd/nri/pkg/api"
	"github.com/containerd/nri/pkg/stub"
	"github.com/containerd/ttrpc"
	"go.uber.org/zap"

	"github.com/nri-envfile/nri-envfile/internal/compat"
	"github.com/nri-envfile/nri-envfile/internal/kubeletdir"
	"github.com/nri-envfile/nri-envfile/internal/resident"
)

// syncTimeout is generous: the runtime first waits for every pod and container that is being created.
const syncTimeout = time.Minute

type sessionError string

func (e sessionError) Error() string { return string(e) }

const (
	errClosed      sessionError = "the runtime closed the connection"
	errNoConfigure sessionError = "the runtime did not configure the plugin"
	errSyncFailed  sessionError = "the runtime did not finish synchronizing the plugin"
)

// A session is one connection to the runtime. Its exported methods, in hooks.go, are the NRI hooks.
type session struct {
	open func(config string) (*service, error)

	// Set by Configure, which the runtime finishes before it calls any other hook.
	*service
	runtime compat.Runtime

	configured chan error
	surveyed   chan *kubeletdir.Check
}

// serve runs a session until it or ctx ends, and says why it did. Each connection gets a new stub,
// as one that has failed keeps its dead connection.
func serve(ctx context.Context, conn net.Conn, index string, log *zap.Logger, open func(string) (*service, error)) error {
	ctx, end := context.WithCancel(ctx)
	defer end()
	context.AfterFunc(ctx, func() { conn.Close() })

	s := &session{open: open, configured: make(chan error, 1), surveyed: make(chan *kubeletdir.Check, 1)}
	options := []stub.Option{
		stub.WithLogger(nriLogger{log.Named("nri").Sugar()}),
		stub.WithConnection(&watchedConn{conn, end}),
		// For runtimes to come. Not KeepConnected: a hung plugin would block its own replacement.
		stub.WithFailurePolicy(&api.FailurePolicy{FailRequest: true}),
		stub.WithTTRPCOptions(
			[]ttrpc.ClientOpts{ttrpc.WithUnaryClientInterceptor(s.awaitConfigure)},
			[]ttrpc.ServerOpt{ttrpc.WithUnaryServerInterceptor(s.intercept)}),
	}
	if index != "" {
		options = append(options, stub.WithPluginName(pluginName), stub.WithPluginIdx(index))
	}
	nri, err := stub.New(s, options...)
	if err != nil {
		return err
	}
	if err := nri.Start(ctx); err != nil {
		return err
	}
	defer nri.Stop()
	return s.wait(ctx)
}

// wait holds the service's state in step with the session, which stub.Start leaves unsynchronized.
func (s *session) wait(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return errSyncFailed
	case <-time.After(syncTimeout):
		return errSyncFailed
	case check := <-s.surveyed:
		resident.Trim()
		s.metrics.connections.Inc()
		s.synchronized.Store(check)
		defer s.synchronized.Store(nil)
		s.log.Info("synchronized", zap.Stringer("runtime", s.runtime))
		if err := check.Err(); err != nil {
			s.log.Error("not ready", zap.Error(err))
		}
	}
	<-ctx.Done()
	return errClosed
}

// awaitConfigure makes registration, the plugin's only call, last until Configure has come. The
// stub would wait for that forever, even on a dead connection; here it has a deadline and can fail.
func (s *session) awaitConfigure(ctx context.Context, request *ttrpc.Request, response *ttrpc.Response, _ *ttrpc.UnaryClientInfo, invoke ttrpc.Invoker) error {
	if err := invoke(ctx, request, response); err != nil || response.GetStatus().GetCode() != 0 {
		return err
	}
	select {
	case err := <-s.configured:
		if err != nil {
			// Closing now would lose the reply, which is the only place where a launched plugin's
			// bad settings show. The runtime hangs up when it has read it.
			<-ctx.Done()
		}
		return err
	case <-ctx.Done():
		return errNoConfigure
	}
}

// A watchedConn reports its closing, which NRI's multiplexer does on any read error.
type watchedConn struct {
	net.Conn
	closed func()
}

func (c *watchedConn) Close() error {
	defer c.closed()
	return c.Conn.Close()
}
