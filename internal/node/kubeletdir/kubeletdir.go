// Package kubeletdir tells whether a directory is the kubelet's, from what containers mount.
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

// A Check tests whether Dir is the kubelet's directory. That it exists proves nothing, since a
// hostPath mount creates it. So it must hold one of the pods that the runtime is running. In a
// DaemonSet there is always such a pod: the plugin's own.
type Check struct {
	Dir    string
	pods   []string // the UIDs of pods that mount something of the kubelet's
	actual string   // where those mounts say that the kubelet's directory is
	passed atomic.Bool
}

// IsPodFile reports whether the source of a mount looks like a file that the kubelet made for a pod.
func IsPodFile(source string) bool {
	return strings.Contains(source, "/pods/") &&
		(strings.HasSuffix(source, "/etc-hosts") || strings.Contains(source, "/containers/") || strings.Contains(source, "/volumes/kubernetes.io~"))
}

// Observe takes the source of a mount in one of a pod's containers. Call it before Err.
func (c *Check) Observe(podUID, source string) {
	if dir, _, found := strings.Cut(source, "/pods/"+podUID+"/"); found && IsPodFile(source) {
		c.pods, c.actual = append(c.pods, podUID), dir
	}
}

// Err says what is wrong with the directory. It looks anew until the check has passed once, since
// the pods that it knows do not last.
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
		return fmt.Sprintf("mount the node's %s/pods there in this program's container", c.actual)
	}
	return set + c.actual + ", which containers' mounts show"
}
