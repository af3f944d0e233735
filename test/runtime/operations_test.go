package runtime_test

import (
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/nri-envfile/nri-envfile/test/internal/cases"
	"github.com/nri-envfile/nri-envfile/test/internal/node"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

func TestMissedContainers(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	running, report := start(t, r.pod(t, cases.Basic("unguarded").Pod()))
	must(t, cases.Case{Absent: []string{"A"}}.Check(report))
	created, err := r.pod(t, cases.Basic("created").Pod()).Create("app")
	must(t, err)
	start(t, r.pod(t, cases.Case{Name: "plain"}.Pod()))
	if !r.Validator {
		_, err = r.guarded(t, cases.Basic("blocked")).Create("app") // It will never run, so it does not count.
		must(t, err)
	}

	plugin := r.plugin(t)
	const gauge = "nri_envfile_missed_containers"
	must(t, plugin.AwaitMetric(gauge, 2))
	wantText(t, plugin.Log(), `missed injection; restart it to give it its variables","namespace":"default","pod":"unguarded","container":"app"`)
	_, err = running.Exec("/bin/probe", "report") // It was not stopped.
	must(t, err)
	must(t, errors.Join(running.Stop(), plugin.AwaitMetric(gauge, 1)))
	must(t, errors.Join(created.Remove(), plugin.AwaitMetric(gauge, 0)))
}

func TestMetrics(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	plugin := r.plugin(t)
	ours := func() (series []string) {
		page, err := plugin.Get("/metrics")
		must(t, err)
		for line := range strings.Lines(page) {
			if name, _, _ := strings.Cut(line, " "); strings.HasPrefix(name, "nri_envfile_") {
				series = append(series, name)
			}
		}
		return series
	}
	before := strings.Join(ours(), "\n")
	r.bystander(t).expectServed(t)
	expect(t, r.bare(t, "config/none"), cases.Case{Refusal: "FileNotFound"})
	for series, want := range map[string]float64{
		`nri_envfile_injections_total{reason="",result="success"}`:           1,
		`nri_envfile_injections_total{reason="FileNotFound",result="error"}`: 1,
		`nri_envfile_injections_total{reason="ParseError",result="error"}`:   0,
		`nri_envfile_injection_duration_seconds_count`:                       2,
		`nri_envfile_connected`: 1,
	} {
		must(t, plugin.AwaitMetric(series, want))
	}
	if after := strings.Join(ours(), "\n"); after != before || !strings.Contains(after, "nri_envfile_build_info{") {
		t.Errorf("the series were\n%s\nand are\n%s", before, after)
	}
}

func TestIdleClientsCannotStarveProbes(t *testing.T) {
	t.Parallel()
	plugin := stoppedRig(t, node.Options{}).launch(t, node.ReadAnyFile)
	var last net.Conn
	for range 900 {
		conn, err := net.Dial("tcp", string(plugin.Endpoint))
		must(t, err)
		t.Cleanup(func() { conn.Close() })
		last = conn
	}
	if descriptors, err := plugin.Metric("process_open_fds"); err != nil || descriptors > 300 {
		t.Errorf("%v descriptors, %v", descriptors, err)
	}
	must(t, last.SetDeadline(time.Now().Add(time.Minute)))
	if _, err := last.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("the server did not hang up on a silent client: %v", err)
	}
}

func TestWrongKubeletDir(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	start(t, r.pod(t, cases.Case{Name: "plain"}.Pod()))
	must(t, os.MkdirAll(r.Path("wrong/pods"), 0o700))
	plugin := r.launch(t, node.ReadAnyFile, "--kubelet-dir", r.Path("wrong"), "--index=10")
	must(t, tools.Until(func() error { return cases.Case{Refusal: `"msg":"not ready"`}.CheckRefusal(plugin.Log()) }))
	_, err := plugin.Get("/readyz")
	wantError(t, err, "503", "set --kubelet-dir (the chart's kubeletDir) to "+r.KubeletDir)
	b := r.bystander(t)
	r.expectBlocked(t, b.pod)
	r.plugin(t) // The runtime would call the misconfigured plugin first.
	b.expectServed(t)
}

// At its debug level containerd also logs what NRI and ttrpc do. The rig searches that log for the canary.
func TestRuntimeDebugLogHoldsNoValue(t *testing.T) {
	t.Parallel()
	r := stoppedRig(t, node.Options{Debug: true})
	must(t, r.Start())
	r.plugin(t)
	// The test writes the files, as containerd logs a writer's arguments.
	good := cases.Basic("")
	expect(t, r.withFiles(t, good), good)
	good.Files["app.env"] += cases.Canary + " " + cases.Canary
	expect(t, r.withFiles(t, good), cases.Case{Refusal: "ParseError"})
	wantText(t, r.Containerd.Log(), "level=debug", "envfile: ParseError")
}
