package node

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

// A Plugin is a process of the real binary.
type Plugin struct {
	*tools.Process
	Endpoint
}

// Command returns a command of the real binary for this node, as UID 0 with only the given
// capabilities, in setpriv's syntax.
func (n *Node) Command(capabilities, command string, flags ...string) *exec.Cmd {
	return exec.Command("setpriv", append([]string{
		"--inh-caps=-all", "--bounding-set=" + capabilities, tools.Built("nri-envfile"), command,
		"--nri-socket", n.NRISocket, "--kubelet-dir", n.KubeletDir,
	}, flags...)...)
}

// StartPlugin runs the plugin as the chart does. It returns once the plugin serves HTTP, which may
// be before it is ready.
func (n *Node) StartPlugin(capabilities string, flags ...string) (*Plugin, error) {
	log, err := os.CreateTemp(n.Dir, "plugin*.log")
	if err != nil {
		return nil, err
	}
	log.Close()
	process, err := tools.Start(log.Name(), n.Command(capabilities, "run", append([]string{"--listen", "127.0.0.1:0"}, flags...)...))
	if err != nil {
		return nil, err
	}
	endpoint, err := FindEndpoint(process.Log)
	return &Plugin{process, endpoint}, err
}

// Capability sets for [Node.Command].
const (
	ReadAnyFile    = "-all,+dac_read_search,+lease"
	WithoutLease   = "-all,+dac_read_search"
	NoCapabilities = "-all"
)

// An Endpoint is the address of a plugin's HTTP server.
type Endpoint string

// FindEndpoint waits for the address in a plugin's log.
func FindEndpoint(log func() string) (endpoint Endpoint, err error) {
	err = tools.Until(func() error {
		matches := regexp.MustCompile(`"address":"(.+?)"`).FindAllStringSubmatch(log(), -1)
		if matches == nil {
			return fmt.Errorf("the plugin is not listening: %s", log())
		}
		endpoint = Endpoint(matches[len(matches)-1][1])
		return nil
	})
	return endpoint, err
}

// Get returns the body of a page, and an error unless its status is 200.
func (e Endpoint) Get(path string) (string, error) {
	client := http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Get("http://" + string(e) + path)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		err = errors.Join(err, fmt.Errorf("%s: %s: %s", path, response.Status, body))
	}
	return string(body), err
}

// AwaitReady waits for /readyz.
func (e Endpoint) AwaitReady() error {
	return tools.Until(func() error {
		_, err := e.Get("/readyz")
		return err
	})
}

// Metric returns the value of a series, spelled as /metrics spells it.
func (e Endpoint) Metric(series string) (float64, error) {
	page, err := e.Get("/metrics")
	for line := range strings.Lines(page) {
		if value, found := strings.CutPrefix(line, series+" "); found {
			return strconv.ParseFloat(strings.TrimSpace(value), 64)
		}
	}
	return 0, errors.Join(err, fmt.Errorf("no series %s", series))
}

// AwaitMetric waits until a series has the value.
func (e Endpoint) AwaitMetric(series string, want float64) error {
	return tools.Until(func() error {
		got, err := e.Metric(series)
		if err == nil && got != want {
			err = fmt.Errorf("%s is %v, want %v", series, got, want)
		}
		return err
	})
}

// Memory returns a field of a process's status in bytes, such as VmRSS, or its peak VmHWM.
func Memory(pid int, field string) (int64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return 0, err
	}
	var kib int64
	_, after, _ := strings.Cut(string(status), field+":")
	_, err = fmt.Sscan(after, &kib)
	return kib << 10, err
}
