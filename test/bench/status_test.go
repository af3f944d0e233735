package bench_test

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nri-envfile/nri-envfile/test/internal/cases"
	"github.com/nri-envfile/nri-envfile/test/internal/node"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
	"github.com/nri-envfile/nri-envfile/test/internal/turns"
)

// BenchmarkStatus lists 50,000 pods of about 6 KiB, and a tenth of that. Every tenth pod is annotated, and
// has the events EnvInjected, at its largest, and EnvOutdated.
func BenchmarkStatus(b *testing.B) {
	peak := 0.0
	status := func(pods int) func() time.Duration {
		kubeconfig := serveCluster(b, pods)
		return func() time.Duration {
			var report struct{ Containers []struct{ State string } }
			cmd := exec.Command(tools.Built("nri-envfile"), "status", "-A", "-o", "json", "--kubeconfig", kubeconfig)
			pipe, err := cmd.StdoutPipe()
			began, out := time.Now(), bufio.NewReader(pipe)
			must(b, errors.Join(err, cmd.Start()))
			_, err = out.Peek(1) // The report is complete by now, and the process is blocked on the pipe.
			took := time.Since(began)
			bytes, memoryErr := node.Memory(cmd.Process.Pid, "VmHWM")
			must(b, errors.Join(err, memoryErr, json.NewDecoder(out).Decode(&report)))
			if _ = cmd.Wait(); len(report.Containers) != pods/10 || report.Containers[pods/10-1].State != "outdated" {
				b.Fatalf("%d containers", len(report.Containers))
			}
			peak = max(peak, float64(bytes)/(1<<20))
			return took
		}
	}
	times := turns.Take(3, status(50_000), status(5000))
	b.Logf("50,000 pods %v, 5,000 pods %v", times[0], times[1])
	report(b, map[string]float64{"x-time": times[0].Over(times[1]), "peak-resident-MiB": peak})
}

// serveCluster starts an API server that generates each page of a list, and returns its kubeconfig.
func serveCluster(b *testing.B, pods int) string {
	pod := cases.Guard(cases.Case{Name: "pod-NUMBER", Annotation: cases.WholeFile("onChange: warn")}.Pod())
	for i := range 60 {
		pod.Spec.Containers[0].Env = append(pod.Spec.Containers[0].Env, core.EnvVar{Name: fmt.Sprint("VARIABLE_", i), Value: strings.Repeat("x", 50)})
	}
	pod.Status.ContainerStatuses = []core.ContainerStatus{{
		Name: "app", ContainerID: "containerd://NUMBER", State: core.ContainerState{Running: &core.ContainerStateRunning{StartedAt: meta.Now()}},
	}}
	annotated, err := json.Marshal(pod)
	must(b, err)
	plain := strings.NewReplacer("envfile.nri/", "example.com/", cases.GuardPath, "/data").Replace(string(annotated))
	const event = `{"metadata": {"annotations": {"status.envfile.nri/container-id": "%d", "status.envfile.nri/variables": %q}}, "source": {"component": "nri-envfile"},
		"reason": %q, "message": %q, "lastTimestamp": "2000-01-01T00:00:00Z"}`
	message := "Container app got 70 variables from config/app.env: " + strings.Repeat("VARIABLE_XX, ", 69) + "LAST"
	names := `{"variables": [` + strings.Repeat(`"VARIABLE_XX", `, 69) + `"LAST"]}`

	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		query, total := r.URL.Query(), 0
		item := func(i int) string {
			return fmt.Sprintf(event, i/2*10, []string{names, ""}[i%2], []string{"EnvInjected", "EnvOutdated"}[i%2], message)
		}
		switch {
		case r.URL.Path == "/api/v1/events":
			total = pods / 10 * 2
		case r.URL.Path == "/api/v1/pods" && query.Get("labelSelector") == "":
			total, item = pods, func(i int) string {
				text := plain
				if i%10 == 0 {
					text = string(annotated)
				}
				return strings.ReplaceAll(text, "NUMBER", strconv.Itoa(i))
			}
		}
		from, _ := strconv.Atoi(query.Get("continue"))
		limit, _ := strconv.Atoi(query.Get("limit"))
		var items []string
		to, next := min(total, from+cmp.Or(limit, total)), ""
		for i := from; i < to; i++ {
			items = append(items, item(i))
		}
		if to < total {
			next = strconv.Itoa(to)
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"metadata": {"resourceVersion": "1", "continue": %q}, "items": [%s]}`, next, strings.Join(items, ","))
	}))
	b.Cleanup(server.Close)
	kubeconfig := filepath.Join(b.TempDir(), "kubeconfig")
	must(b, os.WriteFile(kubeconfig, fmt.Appendf(nil,
		`{current-context: a, contexts: [{name: a, context: {cluster: a}}], clusters: [{name: a, cluster: {server: %q}}]}`, server.URL), 0o600))
	return kubeconfig
}
