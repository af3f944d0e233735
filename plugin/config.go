package plugin

import (
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"strings"

	"github.com/containerd/nri/pkg/api"
	"go.uber.org/zap"

	"github.com/nri-envfile/nri-envfile/internal/rules/resolve"
	"github.com/nri-envfile/nri-envfile/internal/rules/source"
)

// Config holds the plugin's settings. Start from [DefaultConfig].
type Config struct {
	Socket      string   // the runtime's NRI socket
	Index       string   // two digits: the plugin's place in the order of NRI plugins
	KubeletDir  string   // the kubelet's root directory
	Listen      string   // the address of /healthz, /readyz and /metrics; empty for none
	DenyEnv     []string // globs of the names that no file may set
	VolumeTypes []string // the types of volume that may be read, named as in the Pod API
	Logger      *zap.Logger

	CSIDrivers []string // the drivers whose inline volumes may be read
	NodeName   string   // turns on API server access, to read this node's Pods and write their events
	Kubeconfig string   // credentials for the API server; empty for the pod's service account
	Gate       bool     // serve the CSI driver that makes pods wait for the plugin

	// Restarter lists the namespaces that a restarter serves, or "*" for all. It is empty if they are not
	// known. It affects only the message of the EnvOutdated event.
	Restarter []string
}

// DefaultConfig returns the settings for a typical node, with a logger that discards its output.
func DefaultConfig() Config {
	return Config{
		Socket:      api.DefaultSocketPath,
		Index:       "90",
		KubeletDir:  "/var/lib/kubelet",
		DenyEnv:     resolve.DefaultDenied(),
		VolumeTypes: []string{source.EmptyDir},
		Logger:      zap.NewNop(),
	}
}

// Validate reports the first setting that cannot work on any node.
func (c Config) Validate() error {
	_, err := c.policy()
	return err
}

// policy validates the settings, and returns the policy that limits what pods may ask for.
func (c Config) policy() (none resolve.Policy, _ error) {
	_, _, listenErr := net.SplitHostPort(c.Listen)
	switch {
	case c.Socket == "":
		return none, errors.New("the NRI socket's path is empty")
	case api.CheckPluginIndex(c.Index) != nil:
		return none, fmt.Errorf("the index %q is not two digits", c.Index)
	case !filepath.IsAbs(c.KubeletDir):
		return none, fmt.Errorf("the kubelet's directory %q is not an absolute path", c.KubeletDir)
	case c.Listen != "" && listenErr != nil:
		return none, fmt.Errorf("the address to listen on is not [HOST]:PORT: %w", listenErr)
	case c.Kubeconfig != "" && c.NodeName == "":
		return none, errors.New("a kubeconfig is used only for access to the API server; give the node's name too")
	case strings.Trim(c.NodeName, "abcdefghijklmnopqrstuvwxyz0123456789.-") != "":
		return none, fmt.Errorf("%q cannot be a node's name; use the one that kubectl get nodes shows", c.NodeName)
	case c.Logger == nil:
		return none, errors.New("the logger is nil")
	}
	return resolve.NewPolicy(c.DenyEnv, c.VolumeTypes, c.CSIDrivers...)
}
