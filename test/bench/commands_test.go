package bench_test

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nri-envfile/nri-envfile/envfile"
	"github.com/nri-envfile/nri-envfile/test/internal/cases"
	"github.com/nri-envfile/nri-envfile/test/internal/require"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
	"github.com/nri-envfile/nri-envfile/test/internal/turns"
)

// BenchmarkCommands runs each command on a large input and on a tenth of it. BenchmarkStatus has the largest input of status.
func BenchmarkCommands(b *testing.B) {
	must(b, tools.Install("busybox"))
	save := func(data []byte) string {
		path := filepath.Join(b.TempDir(), "app.env")
		must(b, os.WriteFile(path, data, 0o600))
		return path
	}
	onFile := func(format envfile.Format, args ...string) func(int) []string {
		return func(n int) []string { return append(args, save(file(format, n))) }
	}
	explain := func(manifest string, keys int) []string {
		return []string{"explain", "-f", save([]byte(manifest)), "--volume", "config=" + filepath.Dir(save(file(envfile.Env, keys)))}
	}
	for _, c := range []struct {
		name     string
		large    int
		exitCode int
		args     func(n int) []string
	}{
		{"check-env", 15000, 0, onFile(envfile.Env, "check")},
		{"check-kubernetes", 15000, 0, onFile(envfile.Kubernetes, "check", "--format=kubernetes")},
		{"convert-env-to-json", 15000, 0, onFile(envfile.Env, "convert", "--to=json")},
		{"convert-json-to-shell", 15000, 0, onFile(envfile.JSON, "convert", "--to=shell")},
		{"explain-pods", 5000, 0, func(n int) []string { return explain(podsWithAStandIn(n, 5, ""), 50) }},
		{"explain-references", 2000, 0, func(n int) []string { return explain(podsWithAStandIn(1, n, ""), n) }},
		{"explain-missing-keys", 2000, 1, func(n int) []string { return explain(podsWithAStandIn(1, n, "NO_"), 2*n) }},
		{"status", 10000, 1, func(n int) []string { return []string{"status", "-A", "--kubeconfig", serveCluster(b, n)} }},
	} {
		b.Run(c.name, func(b *testing.B) {
			large := command{B: b, args: c.args(c.large), exitCode: c.exitCode}
			small := command{B: b, args: c.args(c.large / 10), exitCode: c.exitCode}
			times := turns.Take(5, large.run, small.run)
			b.Logf("%d items %v, and a tenth %v", c.large, times[0], times[1])
			report(b, map[string]float64{"x-time": times[0].Over(times[1]), "x-memory": large.peak / small.peak})
		})
	}
}

// podsWithAStandIn returns a manifest of pods in different namespaces. Each pod refers to the first keys of
// [file], and puts a prefix before their names.
func podsWithAStandIn(pods, references int, prefix string) string {
	var manifest strings.Builder
	for pod := range pods {
		fmt.Fprintf(&manifest, `---
kind: Pod
metadata: {name: web, namespace: team-%d, annotations: {envfile.nri/secret.db: config/app.env}}
spec:
  volumes: [{name: config, emptyDir: {}}]
  initContainers: [{name: writer, volumeMounts: [{name: config, mountPath: /config}]}]
  containers:
  - name: app
    volumeMounts: [{name: config, mountPath: %s}]
    env:
`, pod, cases.GuardPath)
		for i := range references {
			name, _ := variable(i)
			fmt.Fprintf(&manifest, "    - {name: %s, valueFrom: {secretKeyRef: {name: db, key: %s%[1]s}}}\n", name, prefix)
		}
	}
	return manifest.String()
}

// A command is one command line of nri-envfile, and the most memory that it has taken.
type command struct {
	*testing.B
	args     []string
	exitCode int
	peak     float64 // in busybox's unit, which differs between its versions
}

// run times the command once. It starts the command through busybox, because for a direct child Linux would report
// the peak memory of this process.
func (c *command) run() time.Duration {
	usage := filepath.Join(c.TempDir(), "usage")
	cmd := exec.Command("busybox", append([]string{"time", "-f", "%M", "-o", usage, tools.Built("nri-envfile")}, c.args...)...)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	took := turns.Time(func() { _ = cmd.Run() })
	if code := cmd.ProcessState.ExitCode(); code != c.exitCode {
		c.Fatalf("exit code %d: %s", code, tools.Tail(stderr.String()))
	}
	words := strings.Fields(require.Read(c, usage))
	peak, err := strconv.ParseFloat(words[len(words)-1], 64)
	must(c.B, err)
	c.peak = max(c.peak, peak)
	return took
}
