// Package doctor checks whether the plugin can work on a node, and finds the containers that lack their
// variables. It examines the node through CRI, and changes nothing.
//
// The checks use these terms:
//
//   - The guard is a volume mount at an impossible path. It stops a container from starting unless the
//     plugin removes it.
//   - The gate is a CSI volume that keeps a pod Pending until the plugin is ready.
//   - A stand-in is a file that replaces a Secret.
package doctor

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/nri-envfile/nri-envfile/internal/node/kubeletdir"
	"github.com/nri-envfile/nri-envfile/internal/node/volume"
	"github.com/nri-envfile/nri-envfile/internal/rules/compat"
	"github.com/nri-envfile/nri-envfile/internal/rules/fault"
	"github.com/nri-envfile/nri-envfile/internal/rules/spec"
)

// requestTimeout limits each request, so that a request that hangs leaves time for the other checks.
const requestTimeout = 10 * time.Second

// Paths are the plugin's settings that say where things are on the node.
type Paths struct{ NRISocket, KubeletDir string }

func (p Paths) or(other Paths) Paths {
	return Paths{cmp.Or(p.NRISocket, other.NRISocket), cmp.Or(p.KubeletDir, other.KubeletDir)}
}

// Options say what to examine. Only Default is required.
type Options struct {
	CRISocket     string // if empty, the usual sockets are tried
	PluginAddress string // of the plugin's HTTP server; if empty, it is taken from the plugin's pods
	// A path that is not Given is taken from the plugin's newest pod, or else from Default.
	Given, Default Paths
}

// A Level says how bad a finding is.
type Level string

// The levels.
const (
	OK   Level = "ok"
	Warn Level = "warn"
	Fail Level = "FAIL"
)

// A Finding is the result of one check. Fix is empty if the level is OK.
type Finding struct {
	Level            Level
	Check, Text, Fix string
}

// A Report has the findings in the order of the checks.
type Report []Finding

// Healthy reports whether no check failed.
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

// Examine runs every check that can run. In a container that has the node's files under /host, it
// first makes /host the root directory of the process.
func Examine(ctx context.Context, o Options) Report {
	o = enterHost(o)
	n, err := findNode(ctx, criSockets(o.CRISocket))
	if err != nil {
		const fix = "run as root on the node, or with kubectl debug --profile=sysadmin; name another socket with --cri-socket"
		return Report{{Fail, "runtime", err.Error(), fix}}
	}
	plugins := findPlugins(n.containers)
	paths := o.Given
	for _, p := range plugins {
		paths = paths.or(p.Paths)
	}
	paths = paths.or(o.Default)
	if o.PluginAddress != "" {
		plugins = []plugin{{name: o.PluginAddress, address: o.PluginAddress}}
	}
	return slices.Concat(
		Report{
			checkRuntime(n.runtime),
			checkNRI(ctx, paths.NRISocket),
			checkValidator(ctx, n.runtime, n.socket),
			checkKubeletDir(n.containers, paths.KubeletDir),
			checkPermissions(ctx, paths.KubeletDir),
			checkLeases(plugins, paths.KubeletDir),
		},
		checkPlugins(ctx, plugins),
		Report{checkGate(ctx, plugins, paths.KubeletDir)},
		checkMissed(ctx, n.containers, plugins),
		checkGuards(n.containers),
	)
}

func checkRuntime(r compat.Runtime) Finding {
	switch {
	case !r.LiftsGuard():
		return Finding{Fail, "runtime", r.String() + " cannot remove the guard", "upgrade to " + compat.NeedsForGuard}
	case !r.SetsArgs():
		const refused = "a container is refused if a $(NAME) in its command or args depends on a file"
		const fix = "have the app read the variable instead, or upgrade to " + compat.NeedsForArgs
		return Finding{Warn, "runtime", r.String() + " injects, but cannot expand arguments, so " + refused, fix}
	}
	return Finding{OK, "runtime", r.String(), ""}
}

// checkNRI connects to the socket. Seeing that it exists is not enough, since a runtime that has NRI
// turned off leaves its old socket behind.
func checkNRI(ctx context.Context, socket string) Finding {
	dialer := net.Dialer{Timeout: requestTimeout}
	conn, err := dialer.DialContext(ctx, "unix", socket)
	if err != nil {
		const fix = `set disable = false under [plugins."io.containerd.nri.v1.nri"] and restart containerd, ` +
			"or name its socket with --nri-socket"
		return Finding{Fail, "NRI", err.Error(), fix}
	}
	conn.Close()
	return Finding{OK, "NRI", "listening on " + socket, ""}
}

func checkKubeletDir(containers []container, dir string) Finding {
	check := &kubeletdir.Check{Dir: dir}
	for _, c := range containers {
		for _, source := range c.hostPaths {
			check.Observe(c.podUID, source)
		}
	}
	if check.Err() != nil {
		return Finding{Fail, "kubelet directory", check.Cause(), check.Fix()}
	}
	return Finding{OK, "kubelet directory", dir, ""}
}

// checkPermissions tests this process. The result applies to the plugin only if doctor runs in the plugin's container.
func checkPermissions(ctx context.Context, dir string) Finding {
	const fix = "run as UID 0 with CAP_DAC_READ_SEARCH, on Linux 5.6 or later, and as spc_t under SELinux"
	if os.Geteuid() != 0 || !readsAnyFile() {
		return Finding{Fail, "permissions", fmt.Sprintf("this process, with UID %d, cannot read other users' files", os.Geteuid()), fix}
	}
	_, err := volume.Read(ctx, filepath.Join(dir, "pods"), ".no-such-file")
	if fault.Is(err, fault.PermissionDenied) || fault.Is(err, fault.NodeMisconfigured) {
		return Finding{Fail, "permissions", fault.From(err).Detail, fix}
	}
	return Finding{OK, "permissions", "this process can read any user's files", ""}
}

// checkLeases says whether the plugin can tell that a file is open for writing. It tries a lease on a
// file that the kubelet has made beside the pods' volumes.
func checkLeases(plugins []plugin, dir string) Finding {
	const check = "file leases"
	const risk = ", so the plugin may read a file that is still being written"
	if i := slices.IndexFunc(plugins, func(p plugin) bool { return p.lacksLease }); i >= 0 {
		const fix = "give its container the capability LEASE, as the chart does"
		return Finding{Warn, check, plugins[i].name + " lacks CAP_LEASE" + risk, fix}
	}
	files, _ := filepath.Glob(filepath.Join(dir, "pods/*/etc-hosts"))
	if len(files) == 0 {
		return Finding{Warn, check, "unknown: no pod has a file to test a lease on", "run again when the node has a pod"}
	}
	if err := volume.CheckLeases(files[0]); err != nil {
		const fix = "use emptyDirs with medium: Memory, or write under another name and then rename"
		return Finding{Warn, check, fmt.Sprintf("not available in %s (%v)%s", dir, err, risk), fix}
	}
	return Finding{OK, check, "a file that is open for writing is refused", ""}
}

// checkMissed finds the containers that run, or will run, without their variables. Where CRI
// cannot tell, it uses the count from a plugin that has access to the API server.
func checkMissed(ctx context.Context, containers []container, plugins []plugin) (report Report) {
	const (
		check = "injection"
		fix   = "once the plugin is ready, delete the pod or restart the container; add the guard"
	)
	var injected, certain int
	var unsure []string
	for _, c := range containers {
		switch {
		case c.unreadable != nil:
			text := fmt.Sprintf("unknown: cannot read %s: %v", c.name, c.unreadable)
			report = append(report, Finding{Warn, check, text, "run again, and see the runtime's log"})
		case c.injected:
			injected++
		case c.mayHaveMissed:
			unsure = append(unsure, c.name)
		case c.missed:
			certain++
			report = append(report, Finding{Fail, check, c.name + " missed injection", fix})
		}
	}
	if len(unsure) > 0 {
		names := strings.Join(unsure, ", ")
		switch count, known := countMissed(ctx, plugins); {
		case !known:
			text := "unknown: each of " + names + " missed injection if the annotation envfile.nri or a stand-in covers it"
			report = append(report, Finding{Warn, check, text, "for those: " + fix})
		case count > certain:
			text := fmt.Sprintf("%d of %s missed injection; nri-envfile status -A says which", count-certain, names)
			report = append(report, Finding{Fail, check, text, fix})
		}
	}
	if len(report) > 0 {
		return report
	}
	return Report{{OK, check, fmt.Sprintf("%d injected, none missed", injected), ""}}
}

// checkGuards has a finding only for a container whose guard would not keep it from starting.
func checkGuards(containers []container) (report Report) {
	for _, c := range containers {
		if c.ignoredGuard {
			text := c.name + " may run under gVisor, which ignores the guard at " + spec.ShortGuardPath
			report = append(report, Finding{Warn, "guard", text, "mount the guard at " + spec.GuardPath})
		}
	}
	return report
}
