package bench_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nri-envfile/nri-envfile/envfile"
	"github.com/nri-envfile/nri-envfile/internal/node/podview/apitest"
	"github.com/nri-envfile/nri-envfile/test/internal/cases"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
	"github.com/nri-envfile/nri-envfile/test/internal/turns"
)

const unwatched, watched = "envFrom: [config/app.env]", "envFrom: [config/app.env]\nonChange: restart"

// put replaces files in a pod's volume, each atomically.
func (s side) put(pod string, files map[string]string) (err error) {
	for name, text := range files {
		path := filepath.Join(s.dir, "pods", pod, "volumes/kubernetes.io~empty-dir/config", name)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path+".new", []byte(text), 0o600), os.Rename(path+".new", path))
	}
	return err
}

// keep creates a container in a pod of its own, and does not remove it.
func (s side) keep(pod, annotation string, files map[string]string) {
	must(s.B, s.put(pod, files))
	r := request(annotation)
	r.Pod.Id, r.Pod.Uid, r.Pod.Name, r.Container.Id = pod, pod, pod, pod
	must(s.B, tools.Until(func() error { // A large input may time out on a busy machine, and the kubelet would try again.
		_, err := s.nri.CreateContainer(s.Context(), r)
		return err
	}))
}

func (s side) keepOrdinary(count int, annotation string) {
	for i := range count {
		s.keep(fmt.Sprint("pod-", i), annotation, map[string]string{"app.env": string(file(envfile.Env, 50))})
	}
}

// cpu returns the time that the plugin's threads have run.
func (s side) cpu() (total time.Duration) {
	threads, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", s.process.PID()))
	must(s.B, err)
	for _, thread := range threads {
		var ran time.Duration
		text, err := os.ReadFile(thread)
		must(s.B, err)
		_, err = fmt.Sscan(string(text), &ran)
		must(s.B, err)
		total += ran
	}
	return total
}

func (s side) requests() int {
	return s.server.Requests("get") + s.server.Requests("list") + s.server.Requests("create")
}

// Three plugins run side by side. They watch no containers, those of a full node, and ten times as many.
func BenchmarkUnchangedFiles(b *testing.B) {
	const window = time.Minute
	none, full, tenfold := ours(b), ours(b), ours(b)
	none.keepOrdinary(110, unwatched)
	full.keepOrdinary(110, watched)
	tenfold.keepOrdinary(1100, watched)
	time.Sleep(25 * time.Second) // The first check reads the files, and the injection events are sent.

	before, requests := []time.Duration{none.cpu(), full.cpu(), tenfold.cpu()}, full.requests()
	time.Sleep(window)
	share := func(s side, i int) float64 { return 100 * (s.cpu() - before[i]).Seconds() / window.Seconds() }
	report(b, map[string]float64{
		"%-of-a-core-unwatched": share(none, 0), "%-of-a-core-for-110": share(full, 1), "x-time-for-1100": share(tenfold, 2) / share(full, 1),
		"more-MiB-for-110": full.mebibytes("RssAnon") - none.mebibytes("RssAnon"), "requests": float64(full.requests() - requests),
	})
}

func BenchmarkInjectionWithOnChange(b *testing.B) {
	plugin := ours(b)
	plugin.write("app.env", file(envfile.Env, 50))
	times := turns.Take(roundTrips/5, plugin.create(watched, 50), plugin.create(unwatched, 50))
	report(b, map[string]float64{"x-time": times[0].Over(times[1])})
}

// Five pods rewrite the densest files without pause, on a full node. Meanwhile one secret is rotated,
// and a container with the same dense files is created now and then.
func BenchmarkCostlyRewrites(b *testing.B) {
	const hogs, window = 5, 2 * time.Minute
	plugin, densest := ours(b), cases.Densest()
	plugin.keepOrdinary(110-hogs, watched)
	for i := range hogs {
		plugin.keep(fmt.Sprint("hog-", i), densest.Annotation+"onChange: warn", densest.Files)
	}
	must(b, plugin.put(template, densest.Files))
	stop, stopped := make(chan struct{}), make(chan error)
	go func() {
		var err error
		for i := 0; ; i++ {
			select {
			case <-stop:
				stopped <- err
				return
			default:
				err = errors.Join(err, plugin.put(fmt.Sprint("hog-", i%hogs), densest.Files))
			}
		}
	}()

	before, began := plugin.cpu(), time.Now()
	time.Sleep(window / 2)
	must(b, plugin.put("pod-0", map[string]string{"app.env": string(file(envfile.Env, 50)) + "ROTATED=1\n"}))
	noticed := turns.Time(func() {
		must(b, tools.Until(func() error {
			if !slices.ContainsFunc(plugin.server.Events(), func(e apitest.Event) bool { return e.Reason == "EnvOutdated" && strings.Contains(e.Message, "app.env") }) {
				return errors.New("no EnvOutdated")
			}
			return nil
		}))
	})
	time.Sleep(window - time.Since(began))
	share := 100 * (plugin.cpu() - before).Seconds() / time.Since(began).Seconds()

	refusals := 0
	for began := time.Now(); time.Since(began) < window/3; time.Sleep(50 * time.Millisecond) {
		if _, _, err := plugin.try(request(densest.Annotation)); err != nil {
			refusals++
		}
	}
	close(stop)
	must(b, <-stopped)
	report(b, map[string]float64{
		"%-of-a-core": share, "s-to-notice": noticed.Seconds(), "refusals": float64(refusals), "peak-resident-MiB": plugin.mebibytes("VmHWM"),
	})
}
