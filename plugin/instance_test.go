package plugin_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"go.uber.org/zap/zaptest/observer"

	"github.com/nri-envfile/nri-envfile/internal/node/podview/apitest"
	"github.com/nri-envfile/nri-envfile/plugin"
)

// An instance is the plugin, running in this process.
type instance struct {
	t    *testing.T
	logs *observer.ObservedLogs
	url  string
	stop func() // as SIGTERM does
	// onLog is called with each log message, so that a test can act in the middle of a hook.
	onLog atomic.Pointer[func(message string)]
}

func withView(server *apitest.Server) func(*plugin.Config) {
	return func(c *plugin.Config) { c.NodeName, c.Kubeconfig = apitest.Node, server.Kubeconfig }
}

// launch starts a plugin. When the test ends, its log and metrics are searched for the canary.
func (n *node) launch(settings ...func(*plugin.Config)) *instance {
	n.t.Helper()
	core, logs := observer.New(zap.DebugLevel)
	p := &instance{t: n.t, logs: logs}
	p.onLog.Store(new(func(string) {}))
	config := plugin.DefaultConfig()
	config.Socket, config.KubeletDir, config.Listen = n.dir+"/nri.sock", n.dir, "127.0.0.1:0"
	config.Logger = zap.New(core, zap.Hooks(func(e zapcore.Entry) error { (*p.onLog.Load())(e.Message); return nil }))
	for _, set := range settings {
		set(&config)
	}
	ctx, stop := context.WithCancel(context.WithoutCancel(n.t.Context()))
	p.stop = stop
	ended := make(chan error, 1)
	go func() { ended <- plugin.Run(ctx, config) }()
	p.awaitLog("listening")
	p.url = fmt.Sprint("http://", logs.FilterMessage("listening").All()[0].ContextMap()["address"])
	n.t.Cleanup(func() {
		said := p.get("/metrics") + p.log()
		stop()
		if err := <-ended; err != nil || strings.Contains(said, canary) {
			n.t.Errorf("the plugin failed or leaked: %v\n%s", err, said)
		}
	})
	return p
}

// plugin starts a plugin and waits until it is ready.
func (n *node) plugin(settings ...func(*plugin.Config)) *instance {
	n.t.Helper()
	p := n.launch(settings...)
	p.await("/readyz", "200 ")
	return p
}

// get returns a page's status and body.
func (p *instance) get(path string) string {
	response, err := http.Get(p.url + path)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return fmt.Sprint(response.StatusCode, " ", string(body))
}

func (p *instance) await(path string, parts ...string) {
	p.t.Helper()
	until(p.t, func() error { return has(p.get(path), parts...) })
}

func (p *instance) awaitMetric(series string, value int) {
	p.t.Helper()
	p.await("/metrics", fmt.Sprintf("\nnri_envfile_%s %d\n", series, value))
}

func (p *instance) log() string {
	var text strings.Builder
	for _, entry := range p.logs.All() {
		fmt.Fprintln(&text, entry.Message, entry.ContextMap())
	}
	return text.String()
}

func (p *instance) awaitLog(parts ...string) {
	p.t.Helper()
	until(p.t, func() error { return has(p.log(), parts...) })
}
