// Package doctor examines a node through CRI. It changes nothing.
package doctor

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strings"

	"github.com/nri-envfile/nri-envfile/internal/compat"
	"github.com/nri-envfile/nri-envfile/internal/fault"
	"github.com/nri-envfile/nri-envfile/internal/kubeletdir"
	"github.com/nri-envfile/nri-envfile/internal/volume"
)

// Options say where things are on the node.
type Options struct{ CRISocket, NRISocket, KubeletDir string }

// A Level says how bad a finding is.
type Level string

// The levels.
const (
	OK   Level = "ok"
	Warn Level = "warn"
	Fail Level = "FAIL"
)

// A Finding is the result of one check. Fix is empty if it is OK.
type Finding struct {
	Level            Level
	Check, Text, Fix string
}

// A Report has the findings in the order of the checks.
type Report []Finding

// Healthy reports that nothing failed.
func (r Report) Healthy() bool {
	return !slices.ContainsFunc(r, func(f Finding) bool { return f.Level == Fail })
}

// Write prints the report.
func (r Report) Write(out io.Writer) {
	for _, f := range r {
		fmt.Fprintf(out, "%-4s  %-17s  %s\n", f.Level, f.Check, f.Text)
		if f.Fix != "" {
			fmt.Fprintf(out, "%23s  %s\n", "fix:", f.Fix)
		}
	}
}

// Examine runs every check that can run.
func Examine(ctx context.Context, o Options) Report {
	n, err := inspect(ctx, o.CRISocket)
	if err != nil {
		return Report{{Fail, "runtime", fmt.Sprintf("cannot use %s: %v", o.CRISocket, err), "run as root on the node, and name the runtime's socket with --cri-socket"}}
	}
	return slices.Concat(Report{
		checkRuntime(n.runtime),
		checkNRI(ctx, o.NRISocket),
		checkValidator(ctx, n.runtime, o.CRISocket),
		checkKubeletDir(n, o.KubeletDir),
		checkPermissions(ctx, o.KubeletDir),
	}, checkMissed(n))
}

func checkRuntime(r compat.Runtime) Finding {
	switch {
	case !r.LiftsGuard():
		return Finding{Fail, "runtime", r.String() + " cannot lift the guard", "upgrade to " + compat.NeedsForGuard}
	case !r.SetsArgs():
		return Finding{Warn, "runtime", r.String() + " injects, but cannot expand arguments", "for expand: true, upgrade to " + compat.NeedsForArgs}
	}
	return Finding{OK, "runtime", r.String(), ""}
}

// checkNRI connects, since a runtime that has NRI turned off leaves its old socket behind.
func checkNRI(ctx context.Context, socket string) Finding {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
	if err != nil {
		return Finding{Fail, "NRI", err.Error(), `set disable = false under [plugins."io.containerd.nri.v1.nri"] and restart containerd, or name its socket with --nri-socket`}
	}
	conn.Close()
	return Finding{OK, "NRI", "listening on " + socket, ""}
}

func checkKubeletDir(n node, dir string) Finding {
	check := &kubeletdir.Check{Dir: dir}
	for _, c := range n.containers {
		for _, source := range c.mounts {
			check.Observe(c.podUID, source)
		}
	}
	if check.Err() != nil {
		return Finding{Fail, "kubelet directory", check.Cause(), check.Fix()}
	}
	return Finding{OK, "kubelet directory", dir, ""}
}

// checkPermissions is about this process, so it speaks for the plugin when it runs in its container.
func checkPermissions(ctx context.Context, dir string) Finding {
	const fix = "run as UID 0 with CAP_DAC_READ_SEARCH, on Linux 5.6 or later, and as spc_t under SELinux"
	if os.Geteuid() != 0 || !readsAnyFile() {
		return Finding{Fail, "permissions", fmt.Sprintf("this process, with UID %d, cannot read other users' files", os.Geteuid()), fix}
	}
	_, err := volume.Dir{Path: strings.TrimSuffix(dir, "/") + "/pods", Name: "pods"}.Read(ctx, ".no-such-file", 0)
	if fault.Is(err, fault.PermissionDenied) || fault.Is(err, fault.NodeMisconfigured) {
		return Finding{Fail, "permissions", fault.From(err).Detail, fix}
	}
	return Finding{OK, "permissions", "this process can read any user's files", ""}
}

func checkMissed(n node) (report Report) {
	injected := 0
	for _, c := range n.containers {
		if c.annotated && c.marked {
			injected++
		} else if c.annotated {
			report = append(report, Finding{Fail, "injection", c.name + " missed injection", "once the plugin is ready, delete the pod or restart the container; add the guard"})
		}
	}
	if len(report) > 0 {
		return report
	}
	return Report{{OK, "injection", fmt.Sprintf("%d injected, none missed", injected), ""}}
}
