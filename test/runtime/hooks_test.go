package runtime_test

import (
	"context"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"testing"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/nri-envfile/nri-envfile/plugin"
	"github.com/nri-envfile/nri-envfile/test/internal/cases"
	"github.com/nri-envfile/nri-envfile/test/internal/node"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

// sabotaged runs the plugin in this process. Its logger calls sabotage with each message. That lets a test act in
// the middle of a hook, without any test code in the product.
func (r rig) sabotaged(t *testing.T, sabotage func(message string)) node.Endpoint {
	t.Helper()
	file, err := os.Create(r.Path("in-process.log"))
	must(t, err)
	log := func() string { return tools.ReadLog(file.Name()) }
	config := plugin.DefaultConfig()
	config.Socket, config.KubeletDir, config.Listen = r.NRISocket, r.KubeletDir, "127.0.0.1:0"
	config.Logger = zap.New(zapcore.NewCore(zapcore.NewJSONEncoder(zap.NewProductionEncoderConfig()), file, zap.DebugLevel),
		zap.Hooks(func(entry zapcore.Entry) error { sabotage(entry.Message); return nil }))
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		if err := plugin.Run(ctx, config); err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(func() {
		stop()
		running.Wait()
		file.Close()
		checkLog(t, "the plugin", log())
	})
	endpoint, err := node.FindEndpoint(log)
	must(t, err)
	must(t, endpoint.AwaitReady())
	return endpoint
}

func TestPanicInAHook(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	var trigger atomic.Pointer[string]
	trigger.Store(new(""))
	endpoint := r.sabotaged(t, func(message string) {
		if message == *trigger.Load() {
			panic(cases.Canary)
		}
	})
	b := r.bystander(t)
	for _, message := range []string{"reading", "injected"} { // in the worker, and in the hook itself
		trigger.Store(&message)
		expect(t, b.pod, cases.Case{Refusal: "envfile: Internal: "})
		trigger.Store(new(""))
		b.expectServed(t)
	}
	must(t, endpoint.AwaitMetric("nri_envfile_connections_total", 1))
}

func TestReadThatNeverReturns(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	var hang atomic.Bool
	release := make(chan struct{})
	endpoint := r.sabotaged(t, func(message string) {
		if message == "reading" && hang.Swap(false) {
			<-release
		}
	})
	defer close(release)
	stuck, next := r.bystander(t), r.bystander(t)
	hang.Store(true)
	expect(t, stuck.pod, cases.Case{Refusal: "envfile: Timeout: the pod's files were not read within 500ms"})
	must(t, tools.Until(func() error { // Until the pod has its share of the lock again, it gets the same error.
		_, err := stuck.pod.Create("app")
		return cases.Case{Refusal: "envfile: Timeout: an earlier read"}.CheckRefusal(fmt.Sprint(err))
	}))
	must(t, endpoint.AwaitMetric("nri_envfile_hung_reads", 1))
	next.expectServed(t)
	must(t, endpoint.AwaitMetric("nri_envfile_connections_total", 1))
}
