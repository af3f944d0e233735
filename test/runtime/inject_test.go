package runtime_test

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	core "k8s.io/api/core/v1"

	"github.com/nri-envfile/nri-envfile/test/internal/cases"
	"github.com/nri-envfile/nri-envfile/test/internal/images"
	"github.com/nri-envfile/nri-envfile/test/internal/node"
)

func TestShared(t *testing.T) {
	t.Parallel()
	r, _ := newRigWithAPIServer(t)
	for _, c := range cases.Shared() {
		t.Run(c.Name, func(t *testing.T) { expect(t, r.guarded(t, c), c) })
	}
}

func TestInjection(t *testing.T) {
	t.Parallel()
	r, plugin := newRigWithAPIServer(t)

	t.Run("exec, the mark, the guard and the log", func(t *testing.T) {
		c := cases.Basic("logged")
		c.Files["app.env"] += "FROM_IMAGE=" + cases.Canary
		spec := c.Pod()
		spec.Spec.Containers[0].VolumeMounts = []core.VolumeMount{{Name: "config", MountPath: cases.GuardPath + "/"}}
		app, _ := start(t, r.pod(t, spec))
		out, err := app.Exec("/bin/probe", "report")
		must(t, err)
		report, err := images.ParseReport(out)
		must(t, err)
		must(t, c.Check(report))

		inspected, err := app.Inspect()
		must(t, err)
		var info struct {
			RuntimeSpec struct {
				Annotations map[string]string
				Process     struct{ Env []string }
			}
		}
		must(t, json.Unmarshal([]byte(inspected), &info))
		if mark := info.RuntimeSpec.Annotations["status.envfile.nri/injected"]; mark != app.ID {
			t.Errorf("the mark is %q, want the container's ID", mark)
		}
		if !strings.Contains(strings.Join(info.RuntimeSpec.Process.Env, " "), cases.Canary) {
			t.Error("crictl inspect no longer shows values; correct docs/security.md")
		}
		wantText(t, plugin.Log(),
			`"msg":"injected","namespace":"default","pod":"logged","container":"app","sources":["config/app.env"],"count":2,"overridden":["FROM_IMAGE"]`,
			`"file":"config/app.env","access":"owner 1000, group 0, mode 0600"`)
	})

	t.Run("each attempt reads the file anew", func(t *testing.T) {
		pod := r.guarded(t, cases.Case{Name: "late", Annotation: "config/app.env"})
		expect(t, pod, cases.Case{Refusal: "FileNotFound"})
		for _, value := range []string{"first", "second"} {
			write(t, pod.Path("config/app.env"), "A="+value)
			expect(t, pod, cases.Case{Want: map[string]string{"A": value}})
		}
	})

	t.Run("a file that is open for writing", func(t *testing.T) {
		for _, memory := range []bool{false, true} {
			c := cases.Basic(fmt.Sprint("open-", memory))
			c.Memory = memory
			pod := r.guarded(t, c) // The file is another user's, so the lease takes CAP_LEASE.
			writer, err := os.OpenFile(pod.Path("config/app.env"), os.O_WRONLY, 0)
			must(t, err)
			expect(t, pod, cases.Case{Refusal: "envfile: UnsafeFile: config/app.env: it is open for writing"})
			must(t, writer.Close())
			expect(t, pod, c)
		}
	})

	t.Run("expanded arguments", func(t *testing.T) {
		c := cases.Basic("arguments")
		c.Annotation, c.Args, c.WantArgs = cases.WholeFile("expand: true"), []string{"--a=$(A)", "$(B)"}, []string{"--a=" + cases.Canary, "$(B)"}
		if !isModern() {
			c.Refusal = "envfile: Unsupported: expand: containerd "
		}
		expect(t, r.guarded(t, c), c)
	})

	t.Run("a bad value fails only its container", func(t *testing.T) {
		c := cases.Basic("neighbour")
		spec := c.Pod()
		spec.Spec.Containers = append(spec.Spec.Containers, cases.Probe("other"), cases.Probe("stray"))
		spec.Spec.Containers[2].VolumeMounts = []core.VolumeMount{{Name: "config", MountPath: cases.GuardPath}}
		spec.Annotations["envfile.nri/other"] = "none/app.env"
		pod := r.pod(t, spec)
		_, err := pod.Create("other")
		wantError(t, err, "envfile: VolumeNotFound: none: ")
		_, err = pod.Create("stray")
		wantError(t, err, "envfile: InvalidAnnotation: envfile.nri/stray: ", "add it or remove the guard")
		expect(t, pod, c)
	})

	t.Run("a bad key fails every container", func(t *testing.T) {
		spec := cases.Case{Name: "habit"}.Pod()
		spec.Annotations["envfile.nri/container.app"] = "config/app.env"
		pod, err := r.RunSandbox(spec)
		must(t, err)
		wantError(t, pod.Init(), "envfile: InvalidAnnotation: envfile.nri/container.app: ", "write envfile.nri/app")
	})

	t.Run("a forged mark", func(t *testing.T) {
		c := cases.Basic("forged")
		spec := c.Pod()
		spec.Annotations["status.envfile.nri/injected"] = "true"
		expect(t, r.pod(t, spec), c)
	})
}

func TestUnannotatedContainerIsUntouched(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	pod := r.pod(t, cases.Case{Name: "plain", Files: cases.Basic("").Files}.Pod())
	_, without := start(t, pod)
	plugin := r.plugin(t)
	app, with := start(t, pod)
	if diff := cmp.Diff(without, with); diff != "" {
		t.Errorf("-without +with the plugin:\n%s", diff)
	}
	if info, err := app.Inspect(); err != nil || strings.Contains(info, "status.envfile.nri") {
		t.Errorf("it is marked, or: %v", err)
	}
	must(t, plugin.AwaitMetric("nri_envfile_injection_duration_seconds_count", 0))
}

func TestPermissionDenied(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	must(t, r.launch(t, node.NoCapabilities).AwaitReady())
	pod := r.guarded(t, cases.Case{Name: "private", Annotation: optional("sub/app.env"), Files: map[string]string{"sub/app.env": "A=" + cases.Canary}})
	expect(t, pod, cases.Case{Refusal: "envfile: PermissionDenied: config/sub/app.env: a directory above it has owner 1000, group 0, mode 0700; "})
	must(t, os.Chmod(pod.Path("config/sub"), 0o755))
	expect(t, pod, cases.Case{Refusal: "config/sub/app.env: it has owner 1000, group 0, mode 0600; run the plugin as UID 0 with CAP_DAC_READ_SEARCH"})
}

func TestWithoutCapLeaseAnOpenFileIsRead(t *testing.T) {
	t.Parallel()
	r, c := newRig(t), cases.Basic("open")
	must(t, r.launch(t, node.WithoutLease).AwaitReady())
	pod := r.guarded(t, c)
	writer, err := os.OpenFile(pod.Path("config/app.env"), os.O_WRONLY, 0)
	must(t, err)
	defer writer.Close()
	expect(t, pod, c)
}

func TestDenyEnv(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.plugin(t, "--deny-env=LD_*,APP_ROLE")
	pod := r.guarded(t, cases.Case{Name: "deny", Annotation: "envFrom: [{prefix: APP_, fileRef: {volumeName: config, path: a.env, optional: true}}, {fileRef: {volumeName: config, path: b.env}}]"})
	write(t, pod.Path("config/b.env"), "LD_PRELOAD="+cases.Canary)
	expect(t, pod, cases.Case{Refusal: "envfile: Denied: config/b.env:1: LD_PRELOAD matches LD_*"})
	write(t, pod.Path("config/b.env"), "NVIDIA_VISIBLE_DEVICES=none")
	expect(t, pod, cases.Case{Want: map[string]string{"NVIDIA_VISIBLE_DEVICES": "none"}})
	write(t, pod.Path("config/a.env"), "ROLE="+cases.Canary)
	expect(t, pod, cases.Case{Refusal: "envfile: Denied: config/a.env:1: APP_ROLE"})
}

// NRI cannot send such a text to any plugin, so a runtime that passed it on would fail the container.
func TestAVariableThatIsNotUTF8StopsNoContainer(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.plugin(t)
	c := cases.Case{Env: []core.EnvVar{{Name: "BINARY", Value: "a\xffb"}, {Name: "A", Value: "1"}}, Want: map[string]string{"A": "1"}}
	expect(t, r.withFiles(t, c), c)
}
