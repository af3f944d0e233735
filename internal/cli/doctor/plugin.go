package doctor

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/nri-envfile/nri-envfile/internal/node/gate"
)

// The label of the chart's pods.
const (
	chartLabel = "app.kubernetes.io/name"
	chartName  = "nri-envfile"
)

// A plugin is a running instance, with the settings that its arguments show.
type plugin struct {
	Paths
	name, address string // The address is empty if it serves no HTTP.
	podView       bool   // its arguments turn on access to the API server
	gate          bool
	lacksLease    bool // its container does not have CAP_LEASE
}

// findPlugins returns the instances that run in pods, the newest first.
func findPlugins(containers []container) (plugins []plugin) {
	newestFirst := func(a, b container) int { return cmp.Compare(b.created, a.created) }
	for _, c := range slices.SortedFunc(slices.Values(containers), newestFirst) {
		if slices.Contains(c.args, "run") && mountsAllPods(c) {
			plugins = append(plugins, parsePlugin(c))
		}
	}
	return plugins
}

// mountsAllPods reports whether c mounts the kubelet's pods directory, which needs a hostPath volume.
// The chart's label alone proves nothing: a tenant could copy it, and so choose what this process connects to.
func mountsAllPods(c container) bool {
	return slices.ContainsFunc(c.hostPaths, func(source string) bool {
		return path.Base(source) == "pods" && !strings.Contains(source, "/pods/"+c.podUID+"/")
	})
}

func parsePlugin(c container) plugin {
	p := plugin{name: path.Dir(c.name), lacksLease: !slices.Contains(c.capabilities, "CAP_LEASE")}
	flags := pflag.NewFlagSet("run", pflag.ContinueOnError)
	flags.ParseErrorsAllowlist.UnknownFlags = true
	flags.SetOutput(io.Discard)
	flags.StringVar(&p.NRISocket, "nri-socket", "", "")
	flags.StringVar(&p.KubeletDir, "kubelet-dir", "", "")
	flags.BoolVar(&p.gate, "gate", false, "")
	listen := flags.String("listen", "", "")
	nodeName := flags.String("node-name", "", "")
	_ = flags.Parse(c.args) // The plugin has already accepted these arguments.

	p.podView = *nodeName != ""
	host, port, err := net.SplitHostPort(*listen)
	if err != nil {
		return p
	}
	if c.podIP != "" { // A pod without an IP is on the node's network.
		host = c.podIP
	}
	p.address = net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port)
	return p
}

// maxPage is how much of a plugin's answer is read, in bytes.
const maxPage = 64 << 10

// checkPlugins asks each instance whether it is ready, and whether its access to the API server works.
func checkPlugins(ctx context.Context, plugins []plugin) (report Report) {
	const check = "plugin"
	if len(plugins) == 0 {
		const fix = "install the chart, or find out why its pod is down; " +
			"if the runtime launches the plugin, give its listen setting as --plugin-address"
		return Report{{Warn, check, "none runs in a pod on this node", fix}}
	}
	for _, p := range plugins {
		if p.address == "" {
			report = append(report, Finding{Warn, check, "unknown: " + p.name + " serves no HTTP", "run it with --listen"})
			continue
		}
		switch code, answer := get(ctx, p.address, "/readyz"); code {
		case http.StatusOK:
			report = append(report, Finding{OK, check, p.name + " is ready", ""})
			report = append(report, checkAPIAccess(ctx, p))
		case http.StatusServiceUnavailable:
			report = append(report, Finding{Fail, check, p.name + " is not ready: " + answer, "see its log"})
			report = append(report, checkAPIAccess(ctx, p))
		default:
			const fix = "run on the node's network, and check that the plugin has started"
			report = append(report, Finding{Warn, check, "unknown: " + p.name + ": " + answer, fix})
		}
	}
	return report
}

// checkAPIAccess asks a plugin whether it can read Pods. If it cannot, that is a failure only if its arguments
// turn on access to the API server. Most annotations work without that access.
func checkAPIAccess(ctx context.Context, p plugin) Finding {
	const check = "API server access"
	code, answer := get(ctx, p.address, "/podz")
	switch {
	case code == http.StatusOK:
		return Finding{OK, check, p.name + " can read Pods", ""}
	case code != http.StatusServiceUnavailable:
		const fix = "check that the API server answers, and see the plugin's log"
		return Finding{Warn, check, "unknown: " + p.name + ": " + answer, fix}
	case p.podView:
		const fix = "let the plugin reach the API server, and give its account the chart's role"
		return Finding{Fail, check, p.name + ": " + answer, fix}
	}
	const fix = "if containers are refused with PodUnavailable, " +
		"set --node-name (the chart's podAPI.enabled) and let the plugin read Pods"
	return Finding{Warn, check, p.name + ": " + answer, fix}
}

// countMissed returns the number of containers that missed injection, from the metrics of a plugin that is
// ready and has access to the API server. known is false if no such plugin gives the number.
func countMissed(ctx context.Context, plugins []plugin) (count int, known bool) {
	for _, p := range plugins {
		if p.address == "" || !passes(ctx, p.address, "/readyz") || !passes(ctx, p.address, "/podz") {
			continue
		}
		_, metrics := get(ctx, p.address, "/metrics")
		_, value, _ := strings.Cut(metrics, "\nnri_envfile_missed_containers ")
		_, err := fmt.Sscan(value, &count)
		if err == nil {
			return count, true
		}
	}
	return 0, false
}

func passes(ctx context.Context, address, page string) bool {
	code, _ := get(ctx, address, page)
	return code == http.StatusOK
}

// get returns a page's HTTP status and text. If the request fails, it returns 0 and the error's text.
func get(ctx context.Context, address, page string) (code int, text string) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+page, nil)
	if err != nil {
		return 0, err.Error()
	}
	// Unlike the default client, this transport takes no proxy from the environment, and follows no redirect.
	transport := &http.Transport{DisableKeepAlives: true}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxPage))
	if err != nil {
		return 0, err.Error()
	}
	return response.StatusCode, strings.TrimSpace(string(body))
}

// checkGate probes the gate on the socket that the kubelet uses.
func checkGate(ctx context.Context, plugins []plugin, kubeletDir string) Finding {
	const check = "gate"
	const needsAPIServer = "see the plugin's log, and check that the API server answers, " +
		"since the kubelet needs it to register the gate"
	switch status, err := gate.Probe(ctx, kubeletDir); {
	case status.Registered && status.Ready:
		return Finding{OK, check, "open in " + gate.Dir(kubeletDir), ""}
	case status.Registered:
		return Finding{Fail, check, "closed: the plugin that serves it is not ready, so pods that use it wait", "see the plugin's log"}
	case err == nil:
		const text = "closed: the kubelet has not registered it, so pods that use it can neither start nor terminate"
		return Finding{Fail, check, text, needsAPIServer}
	case slices.ContainsFunc(plugins, func(p plugin) bool { return p.gate }):
		return Finding{Fail, check, err.Error(), needsAPIServer + "; the plugin's container must mount that directory for writing"}
	}
	const text = "off: while the plugin is down, a guarded Job can fail instead of waiting"
	return Finding{Warn, check, text, "set --gate (the chart's gate.enabled)"}
}
