package runtime_test

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	core "k8s.io/api/core/v1"

	"github.com/nri-envfile/nri-envfile/test/internal/cases"
	"github.com/nri-envfile/nri-envfile/test/internal/node"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

// The kubelet would ask every 12 s. Asking without a pause uses up the pod's share at once.
func TestACostlyPodIsHeldToItsShare(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	plugin := r.plugin(t)
	costly := cases.Case{Annotation: numbered(31, "config/link%d,") + "config/bad", Files: map[string]string{"bad": "not a variable"}}
	for i := range 1024 {
		costly.Files[fmt.Sprint("dir/V", i)] = "x"
	}
	pod := r.withFiles(t, costly)
	for i := range 31 {
		must(t, os.Symlink("dir", pod.Path(fmt.Sprint("config/link", i))))
	}
	must(t, tools.Until(func() error {
		for range 10 {
			_, err := pod.Create("app")
			wantError(t, err, "envfile: ")
		}
		if repeated, err := plugin.Metric("nri_envfile_repeated_refusals_total"); repeated == 0 {
			return errors.Join(err, errors.New("each call was a read"))
		}
		return nil
	}))
	r.bystander(t).expectServed(t)

	write(t, pod.Path("config/bad"), "A=fixed")
	must(t, tools.Until(func() error {
		app, err := pod.Create("app")
		if err != nil {
			return err
		}
		must(t, app.Start())
		report, err := app.Report()
		must(t, errors.Join(err, cases.Case{Want: map[string]string{"A": "fixed", "V1023": "x"}}.Check(report)))
		return nil
	}))
}

// The runtime splits its message by the number of containers and not by size, so it can never send all of these containers.
func TestASynchronizationThatCannotSucceedBacksOff(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	large := strings.Repeat("x", 128000)
	pod, err := r.RunSandbox(cases.Case{Name: "large", Env: []core.EnvVar{{Name: "A", Value: large}, {Name: "B", Value: large}}}.Pod())
	must(t, err)
	for range 34 {
		_, err := pod.Create("app")
		must(t, err)
	}
	plugin := r.launch(t, node.ReadAnyFile)
	var pauses [][]string
	must(t, tools.Until(func() error {
		if pauses = regexp.MustCompile(`did not finish synchronizing.*"pause":"(.+?)"`).FindAllStringSubmatch(plugin.Log(), -1); len(pauses) < 2 {
			return fmt.Errorf("fewer than two failures: %s", tools.Tail(plugin.Log()))
		}
		return nil
	}))
	first, firstErr := time.ParseDuration(pauses[0][1])
	second, secondErr := time.ParseDuration(pauses[1][1])
	if err := errors.Join(firstErr, secondErr); err != nil || second < 2*first-2*time.Millisecond {
		t.Errorf("pauses of %v and %v; %v", first, second, err)
	}
	_, err = plugin.Get("/readyz")
	wantError(t, err, "503", "did not finish synchronizing")
}

// One ConfigMap under five prefixes gives a container this many variables. Each hook is sent
// them all, and the plugin runs under the memory cap.
func TestHalfAMillionVariablesFitTheMemoryCap(t *testing.T) {
	r := newRig(t)
	plugin := r.plugin(t)
	crowded := cases.Case{Annotation: cases.WholeFile("expand: true"), Files: cases.Basic("").Files}
	for _, name := range cases.ShortNames(500000) {
		crowded.Env = append(crowded.Env, core.EnvVar{Name: name})
	}
	pod := r.withFiles(t, crowded)
	plain, err := r.RunSandbox(cases.Case{Name: "plain", Env: crowded.Env}.Pod())
	must(t, err)
	for range 3 {
		expect(t, pod, cases.Case{Refusal: "envfile: TooLarge: "})
		app, err := plain.Create("app")
		must(t, err)
		must(t, app.Remove())
	}
	must(t, plugin.AwaitReady())
	r.bystander(t).expectServed(t)
}
