package nriconn

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"runtime/debug"
	"slices"
	"strconv"
	"time"

	"github.com/containerd/nri/pkg/api"
	nrinet "github.com/containerd/nri/pkg/net"
	"github.com/containerd/nri/pkg/stub"
	"github.com/containerd/ttrpc"
	"go.uber.org/zap"

	"github.com/nri-envfile/nri-envfile/internal/node/kubeletdir"
	"github.com/nri-envfile/nri-envfile/internal/rules/compat"
	"github.com/nri-envfile/nri-envfile/internal/rules/fault"
)

const (
	// pluginName is public: pods name it in NRI's required-plugins annotation.
	pluginName = "envfile"
	// syncTimeout is generous: the runtime first waits for every pod and container that is being created.
	syncTimeout = time.Minute
)

var (
	errClosed      = errors.New("the runtime closed the connection")
	errNoConfigure = errors.New("the runtime did not configure the plugin")
	errSyncFailed  = errors.New("the runtime did not finish synchronizing the plugin")
)

// A wrongDirError ends a session whose kubelet directory does not hold the node's pods.
type wrongDirError struct{ check *kubeletdir.Check }

func (e *wrongDirError) Error() string { return e.check.Cause() + "; " + e.check.Fix() }

// A Plugin implements the hooks. The hooks for pods are called only if the client has API server access. The
// hooks' arguments have only the fields that isDecoded accepts.
type Plugin interface {
	stub.CreateContainerInterface
	stub.StopContainerInterface
	stub.RemoveContainerInterface
	stub.RunPodInterface
	stub.RemovePodInterface
	// Synchronize receives what exists when a connection starts: the pods by sandbox ID, and the
	// containers that have not ended. They have only what trim keeps.
	Synchronize(pods map[string]*api.PodSandbox, containers []*api.Container)
	// Synchronized is called once the plugin is registered. ctx ends with the connection.
	Synchronized(ctx context.Context)
}

// ServeLaunched serves the runtime that started this process, until ctx or the connection ends. The runtime
// sends such a plugin its settings in the first call, and open creates a client from those settings.
func ServeLaunched(ctx context.Context, open func(config string) (*Client, error)) error {
	fd, err := strconv.Atoi(os.Getenv(api.PluginSocketEnvVar))
	if err != nil {
		return fmt.Errorf("%s: %w", api.PluginSocketEnvVar, err)
	}
	conn, err := nrinet.NewFdConn(fd)
	if err != nil {
		return err
	}
	return (&session{open: open}).serve(ctx, conn)
}

// A session is one connection to the runtime. NRI's client library, the stub, calls its exported methods.
type session struct {
	// A plugin that dials has client set from the start. A launched plugin has open set, and gets its client in
	// Configure. The runtime finishes Configure before it makes any other call.
	client *Client
	open   func(config string) (*Client, error)

	Plugin // the client's Plugin; set by Configure

	configured   chan error
	synchronized chan syncResult
}

type syncResult struct {
	kubeletDir *kubeletdir.Check
	declined   error // why the plugin is not registered after all
}

// serve runs the session until the connection or ctx ends, and returns the reason. Each connection gets a new
// stub, because a stub that has failed keeps its dead connection.
func (s *session) serve(ctx context.Context, conn net.Conn) error {
	ctx, end := context.WithCancel(ctx)
	defer end()
	context.AfterFunc(ctx, func() { conn.Close() })
	s.configured = make(chan error, 1)
	s.synchronized = make(chan syncResult, 1)

	// The plugin sets no failure policy. FailRequest applies to every hook. With it, a hung plugin would fail
	// the stops, removals and sandboxes of pods that do not even use the plugin. Pods that do use it have the
	// guard, a mount that stops a container from starting unless the plugin removes it. See handleRequestError in
	// https://github.com/containerd/nri/blob/v0.12.5/pkg/adaptation/plugin.go
	options := []stub.Option{
		stub.WithLogger(stubLogger{zap.NewNop().Sugar()}),
		stub.WithConnection(&watchedConn{conn, end}),
		stub.WithTTRPCOptions(
			[]ttrpc.ClientOpts{ttrpc.WithUnaryClientInterceptor(s.awaitConfigure)},
			[]ttrpc.ServerOpt{ttrpc.WithUnaryServerInterceptor(s.intercept)}),
	}
	if !s.isLaunched() { // A launched plugin has its name and index in its environment, and no log yet.
		options = append(options, stub.WithPluginName(pluginName), stub.WithPluginIdx(s.client.Index),
			stub.WithLogger(stubLogger{s.client.Log.Named("nri").Sugar()}))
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

func (s *session) isLaunched() bool { return s.open != nil }

// wait marks the client as ready once the runtime has synchronized the plugin, and returns when the connection
// ends.
func (s *session) wait(ctx context.Context) error {
	var result syncResult
	select {
	case result = <-s.synchronized:
	case <-time.After(syncTimeout):
		return errSyncFailed
	case <-ctx.Done():
		if len(s.synchronized) == 0 {
			return errSyncFailed
		}
		result = <-s.synchronized
	}
	if result.declined != nil {
		sleep(ctx, maxBackoff) // The runtime hangs up after it has read the error.
		return result.declined
	}
	c := s.client
	c.Metrics.Connections.Inc()
	c.Metrics.Connected.Set(1)
	defer c.Metrics.Connected.Set(0)
	c.readiness.Store(new(result.kubeletDir.Err))
	defer c.setUnready(errNotSynchronized)
	c.Log.Info("synchronized", zap.Stringer("runtime", c.Runtime()))
	if err := result.kubeletDir.Err(); err != nil {
		c.Log.Error("not ready", zap.Error(err))
	}
	s.Synchronized(ctx)
	<-ctx.Done()
	return errClosed
}

// awaitConfigure intercepts the registration, which is the only call that the plugin makes, and blocks it until
// the runtime has called Configure. The stub's Start would wait for Configure forever, even on a dead
// connection. Here the wait has a deadline and can fail. See
// https://github.com/containerd/nri/blob/v0.12.5/pkg/stub/stub.go
func (s *session) awaitConfigure(
	ctx context.Context, request *ttrpc.Request, response *ttrpc.Response, _ *ttrpc.UnaryClientInfo, invoke ttrpc.Invoker,
) error {
	if err := invoke(ctx, request, response); err != nil || response.GetStatus().GetCode() != 0 {
		return err
	}
	select {
	case err := <-s.configured:
		if err != nil {
			// Closing now would lose the reply, which is the only place where a launched plugin's
			// bad settings show. The runtime hangs up after it has read the reply.
			<-ctx.Done()
		}
		return err
	case <-ctx.Done():
		return errNoConfigure
	}
}

// intercept wraps every call from the runtime. It filters the request, and recovers from a panic.
//
// Only Configure, Synchronize and CreateContainer may fail. A failure of any other call would keep a sandbox
// from starting, or a container from being stopped or removed.
func (s *session) intercept(
	ctx context.Context, unmarshal ttrpc.Unmarshaler, _ *ttrpc.UnaryServerInfo, call ttrpc.Method,
) (response any, err error) {
	mayFail := false
	defer func() {
		if err != nil && !mayFail {
			response = &api.Empty{} // This is a valid reply to any call, as no reply has a required field.
			err = nil
		}
	}()
	var log *zap.Logger
	if s.client != nil {
		log = s.client.Log
	}
	defer Recover(&err, log)
	return call(ctx, func(request any) error {
		switch request.(type) { // before decoding, which could panic too
		case *api.SynchronizeRequest, *api.ConfigureRequest, *api.CreateContainerRequest:
			mayFail = true
		}
		err := decode(unmarshal, request.(message))
		if part, ok := request.(*api.SynchronizeRequest); ok {
			trim(part)
		}
		return err
	})
}

// Recover turns a panic into an error; a crash would let containers start without their variables.
// It must be deferred. The panic's value is not shown, as it could hold a secret.
//
// Without a log the stack goes into the error, which the runtime logs.
func Recover(err *error, log *zap.Logger) {
	value := recover()
	switch {
	case value == nil:
	case log == nil:
		*err = fmt.Errorf("the plugin panicked with a %T; please report this stack:\n%s", value, debug.Stack())
	default:
		*err = fault.New(fault.Internal, "the plugin panicked; please report the stack in its log")
		log.Error("recovered from a panic", zap.String("type", fmt.Sprintf("%T", value)), zap.Stack("stack"))
	}
}

// Configure learns the runtime's version, and subscribes to the hooks.
func (s *session) Configure(_ context.Context, config, runtime, version string) (calls api.EventMask, err error) {
	if s.Plugin != nil {
		return 0, errors.New("the plugin is configured already")
	}
	if s.isLaunched() {
		s.client, err = s.open(config)
	}
	if err == nil {
		s.Plugin = s.client.Plugin
		s.client.runtime.Store(&compat.Runtime{Name: runtime, Version: version})
	}
	s.configured <- err
	if err != nil {
		return 0, err
	}
	calls.Set(api.Event_CREATE_CONTAINER, api.Event_STOP_CONTAINER, api.Event_REMOVE_CONTAINER)
	if s.client.API != nil {
		calls.Set(api.Event_RUN_POD_SANDBOX, api.Event_REMOVE_POD_SANDBOX)
	}
	return calls, nil
}

// Synchronize is the last step of the registration. If it fails, the runtime does not register the plugin.
func (s *session) Synchronize(ctx context.Context, sandboxes []*api.PodSandbox, containers []*api.Container) ([]*api.ContainerUpdate, error) {
	result := syncResult{kubeletDir: &kubeletdir.Check{Dir: s.client.KubeletDir}}
	pods := map[string]*api.PodSandbox{}
	for _, pod := range sandboxes {
		pods[pod.GetId()] = pod
	}
	for _, c := range containers {
		for _, mount := range c.GetMounts() {
			result.kubeletDir.Observe(pods[c.GetPodSandboxId()].GetUid(), mount.GetSource())
		}
	}
	// A launched plugin stays registered even if the directory looks wrong. It cannot register again, and at
	// boot it starts before the kubelet has made its directory.
	if !s.isLaunched() && result.kubeletDir.Err() != nil {
		result.declined = &wrongDirError{result.kubeletDir}
	} else {
		s.Plugin.Synchronize(pods, slices.DeleteFunc(containers, hasEnded))
	}
	if ctx.Err() != nil { // The runtime has given up.
		result.declined = errSyncFailed
	}
	select {
	case s.synchronized <- result:
	default:
	}
	return nil, result.declined
}

func hasEnded(c *api.Container) bool {
	return c.GetState() == api.ContainerState_CONTAINER_STOPPED || c.GetState() == api.ContainerState_CONTAINER_UNKNOWN
}

// A watchedConn calls a function when it is closed. NRI's multiplexer closes the connection on any read error:
// https://github.com/containerd/nri/blob/v0.12.5/pkg/net/multiplex/mux.go
type watchedConn struct {
	net.Conn
	closed func()
}

func (c *watchedConn) Close() error {
	defer c.closed()
	return c.Conn.Close()
}

// A stubLogger receives the stub's log. The stub's info messages are routine, so they go to the debug level.
type stubLogger struct{ log *zap.SugaredLogger }

func (l stubLogger) Debugf(_ context.Context, f string, args ...any) { l.log.Debugf(f, args...) }
func (l stubLogger) Infof(_ context.Context, f string, args ...any)  { l.log.Debugf(f, args...) }
func (l stubLogger) Warnf(_ context.Context, f string, args ...any)  { l.log.Warnf(f, args...) }
func (l stubLogger) Errorf(_ context.Context, f string, args ...any) { l.log.Errorf(f, args...) }
