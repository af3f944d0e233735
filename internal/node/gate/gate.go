// Package gate makes pods wait for the plugin. The gate is an inline CSI driver that mounts nothing: the
// kubelet starts no container of a pod until its volumes are published, and this driver publishes
// only while the plugin is ready.
//
// All instances on a node share one socket path. The kubelet accepts only one socket for a driver's
// name, and forgets the name when any socket that registered it is removed. So during an upgrade the
// instance whose socket is at the path is the driver, and the other waits to replace it. See
// validateVersions and DeRegisterPlugin in https://github.com/kubernetes/kubernetes/blob/v1.37.2/pkg/volume/csi/csi_plugin.go
package gate

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"k8s.io/apimachinery/pkg/util/wait"
)

// Driver is the CSI driver's name, as a pod's csi volume must spell it.
const Driver = "envfile.nri"

const (
	socketName = Driver + ".sock"
	// The kubelet registers new sockets once a second, so checking more often would gain little:
	// https://github.com/kubernetes/kubernetes/blob/v1.37.2/pkg/kubelet/pluginmanager/plugin_manager.go
	checkPeriod  = time.Second
	probeTimeout = 2 * time.Second

	// After a failed registration, the plugin checks the API server every apiServerPeriod. An API server that
	// never answers the plugin may still answer the kubelet, so the plugin creates a new socket after
	// maxWithdrawal at the latest.
	apiServerPeriod = 10 * time.Second
	maxWithdrawal   = 10 * time.Minute
)

// Options are the settings of [Serve]. All are required.
type Options struct {
	KubeletDir string
	// Ready returns why the plugin cannot serve containers now, which waiting pods show in their
	// events. It must be safe for concurrent use.
	Ready func() error
	// APIServerIsUp reports whether a registration is worth trying again.
	APIServerIsUp func(context.Context) bool
	// Registered is kept true while the kubelet has registered this or another instance's gate.
	Registered *atomic.Bool
	Log        *zap.Logger
}

// Dir returns the directory in which the kubelet looks for drivers' sockets.
func Dir(kubeletDir string) string { return filepath.Join(kubeletDir, "plugins_registry") }

// Serve runs the driver until ctx ends, and removes its socket before it returns. It logs a failure
// to listen and tries again, as the kubelet may not have made the directory yet.
//
// Call it before the plugin is ready: a pod cannot be deleted until some instance unpublishes its volume.
func Serve(ctx context.Context, options Options) {
	kubelet := &registrar{log: options.Log}
	server := newServer(options, kubelet)
	defer server.Stop()
	own := socket{path: filepath.Join(Dir(options.KubeletDir), socketName)}
	defer own.release()

	lastFailure := ""
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if own.held() {
			options.Registered.Store(kubelet.state.Load() == registered)
			if kubelet.state.Load() == refused {
				withdraw(ctx, &own, options)
			}
			return
		}
		other, err := Probe(ctx, options.KubeletDir)
		options.Registered.Store(other.Registered)
		if ctx.Err() != nil {
			return
		}
		// Another instance keeps the path for as long as it answers, unless only this instance is ready.
		otherAnswers := err == nil
		if otherAnswers && (other.Ready || options.Ready() != nil) {
			return
		}
		kubelet.state.Store(pending)
		switch err := own.take(server); {
		case err == nil:
			options.Log.Info("serving the gate", zap.String("socket", own.path))
			lastFailure = ""
		case err.Error() != lastFailure:
			options.Log.Warn("cannot serve the gate, so pods that use it wait; retrying", zap.Error(err))
			lastFailure = err.Error()
		}
	}, checkPeriod)
}

// withdraw removes the socket after a failed registration, and returns when it is time for a new one.
// A registration fails while the API server is down, since the kubelet records it in the Node.
//
// Up to Kubernetes 1.35, the kubelet retries only when it finds a new socket. From 1.36 it retries by itself,
// but its pauses grow to two minutes while the registration at this path keeps failing. See
// GenerateRegisterPluginFunc in
// https://github.com/kubernetes/kubernetes/blob/v1.35.0/pkg/kubelet/pluginmanager/operationexecutor/operation_generator.go
// https://github.com/kubernetes/kubernetes/blob/v1.36.0/pkg/kubelet/pluginmanager/operationexecutor/operation_generator.go
func withdraw(ctx context.Context, own *socket, options Options) {
	own.release()
	// The only possible errors are the timeout and the end of ctx.
	_ = wait.PollUntilContextTimeout(ctx, apiServerPeriod, maxWithdrawal, false, func(ctx context.Context) (bool, error) {
		return options.APIServerIsUp(ctx), nil
	})
}

// A Status is the state that a gate reports. The gate lets pods through only if both fields are true.
type Status struct {
	Ready      bool // its plugin can serve containers
	Registered bool // the kubelet has accepted its socket
}

// Probe returns the status of the node's gate, whichever instance serves it. It fails if no gate answers.
func Probe(ctx context.Context, kubeletDir string) (Status, error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	path := filepath.Join(Dir(kubeletDir), socketName)
	conn, err := grpc.NewClient("unix:"+path, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return Status{}, err
	}
	defer conn.Close()
	driver := csi.NewIdentityClient(conn)
	answer, probeErr := driver.Probe(ctx, &csi.ProbeRequest{})
	info, infoErr := driver.GetPluginInfo(ctx, &csi.GetPluginInfoRequest{})
	if err := cmp.Or(probeErr, infoErr); err != nil {
		return Status{}, fmt.Errorf("no gate answers at %s: %w", path, err)
	}
	return Status{answer.GetReady().GetValue(), info.GetManifest()[registeredKey] == "true"}, nil
}
