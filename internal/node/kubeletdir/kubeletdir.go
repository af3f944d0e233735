// Package kubeletdir checks whether a directory is the kubelet's root directory, by comparing it with the
// mounts of the node's containers.
package kubeletdir

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"

	"github.com/nri-envfile/nri-envfile/internal/node/volume"
)

// A Check tests whether Dir is the kubelet's directory. It is not enough that Dir exists, since a hostPath
// mount creates it. Dir must hold one of the pods that the runtime is running. If the plugin runs as a
// DaemonSet, there is always such a pod: the plugin's own.
type Check struct {
	Dir    string
	pods   []string // the UIDs of pods that mount a file that the kubelet made
	actual string   // the kubelet's directory, according to those mounts
	passed atomic.Bool
}

// IsPodFile reports whether the source of a mount looks like a file that the kubelet made for a pod.
func IsPodFile(source string) bool {
	if !strings.Contains(source, "/pods/") {
		return false
	}
	return strings.HasSuffix(source, "/etc-hosts") ||
		strings.Contains(source, "/containers/") ||
		strings.Contains(source, "/volumes/kubernetes.io~")
}

// Observe records the source of a mount in one of a pod's containers. Call it before Err.
func (c *Check) Observe(podUID, source string) {
	if dir, _, found := strings.Cut(source, "/pods/"+podUID+"/"); found && IsPodFile(source) {
		c.pods = append(c.pods, podUID)
		c.actual = dir
	}
}

// Err returns what is wrong with the directory, or nil. It checks again on each call until the check has
// passed. After that it always returns nil, because the observed pods will be removed sooner or later.
func (c *Check) Err() error {
	if c.passed.Load() {
		return nil
	}
	_, err := os.Stat(filepath.Join(c.Dir, "pods"))
	passed := !errors.Is(err, os.ErrNotExist) && len(c.pods) == 0
	for _, uid := range c.pods {
		passed = passed || volume.Pod{KubeletDir: c.Dir, UID: uid}.Exists()
	}
	if !passed {
		return errors.New(c.Cause() + "; " + c.Fix())
	}
	c.passed.Store(true)
	return nil
}

// Cause says what a failed check found.
func (c *Check) Cause() string {
	return filepath.Join(c.Dir, "pods") + ": the pods of this node are not there"
}

// Fix says what would make a failed check pass.
func (c *Check) Fix() string {
	const set = "set --kubelet-dir (the chart's kubeletDir) to "
	switch c.actual {
	case "":
		return set + "the kubelet's --root-dir"
	case filepath.Clean(c.Dir):
		return fmt.Sprintf("mount the node's %s/pods at the same path in this program's container", c.actual)
	}
	return set + c.actual + ", which is the directory that the containers' mounts use"
}
