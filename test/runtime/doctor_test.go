package runtime_test

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"testing"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/nri-envfile/nri-envfile/internal/node/podview/apitest"
	"github.com/nri-envfile/nri-envfile/test/internal/cases"
	"github.com/nri-envfile/nri-envfile/test/internal/node"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

// doctor runs the command, and checks its exit code and that its output matches each pattern.
func (r rig) doctor(t *testing.T, capabilities string, flags []string, code int, patterns ...string) {
	t.Helper()
	expectDoctor(t, r.Command(capabilities, "doctor", append([]string{"--cri-socket", r.Socket()}, flags...)...), code, patterns...)
}

func expectDoctor(t *testing.T, cmd *exec.Cmd, code int, patterns ...string) {
	t.Helper()
	out, _ := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != code {
		t.Errorf("exit code %d, want %d:\n%s", cmd.ProcessState.ExitCode(), code, out)
	}
	if err := matchDoctor(string(out), patterns); err != nil {
		t.Error(err)
	}
	checkLog(t, "doctor", string(out))
}

func matchDoctor(out string, patterns []string) error {
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(out) {
			return fmt.Errorf("no match for %q in:\n%s", pattern, out)
		}
	}
	return nil
}

// validatorOn returns the pattern of the finding for a validator that is on.
func validatorOn() string {
	if version.MustParse(node.Version()).AtLeast(version.MustParse("2.4.3")) {
		return `ok +NRI validator +on in `
	}
	return `warn +NRI validator +on in .* one container start after the plugin has exited\n +fix: .*containerd 2.3.8 or 2.4.3`
}

func TestDoctor(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	missed, _ := start(t, r.pod(t, cases.Basic("early").Pod()))
	if !r.Validator { // The guard blocks this one, so it is never missed.
		_, err := r.guarded(t, cases.Basic("blocked")).Create("app")
		must(t, err)
	}
	address := []string{"--plugin-address", string(r.plugin(t).Endpoint)}
	start(t, r.bystander(t).pod)
	r.doctor(t, "+all", nil, 1, `FAIL +injection +default/early/app missed injection\n +fix: `)
	must(t, missed.Stop())

	runtime, validator := `ok +runtime +containerd `, `warn +NRI validator +off in .*\n +fix: +set enable = true`
	if !isModern() {
		runtime, validator = `warn +runtime +containerd .* cannot expand arguments, so a container is refused if a \$\(NAME\) in its command or args`, `warn +NRI validator +this runtime has none`
	} else if r.Validator {
		validator = validatorOn()
	}
	r.doctor(t, "+all", address, 0, runtime, validator, `ok +NRI +listening`, `ok +kubelet directory`, `ok +permissions`, `ok +file leases`,
		`ok +plugin .* is ready`, `warn +API server access .*\n +fix: .*--node-name`, `warn +gate +off`, `ok +injection +1 injected, none missed`)
	r.doctor(t, "+all", []string{"--kubelet-dir", "/var/lib/none"}, 1, `FAIL +kubelet directory .*\n +fix: .* to `+r.KubeletDir)
	r.doctor(t, node.NoCapabilities, nil, 1, `FAIL +permissions .*\n +fix: .*CAP_DAC_READ_SEARCH`)
	r.doctor(t, "+all", []string{"--cri-socket", r.Path("none.sock")}, 1, `FAIL +runtime .*no such file.*\n +fix: .*--cri-socket`)
	r.bystander(t).expectServed(t) // Its probe of the NRI socket did no harm.
}

func TestDoctorWithoutNRI(t *testing.T) {
	t.Parallel()
	r := stoppedRig(t, node.Options{DisableNRI: true})
	must(t, r.Start())
	r.doctor(t, "+all", nil, 1, `FAIL +NRI .*\n +fix: +set disable = false`)
}

// The doctor's reading of an imported file must agree with what containerd then does.
func TestDoctorFollowsImports(t *testing.T) {
	t.Parallel()
	r := stoppedRig(t, node.Options{})
	config, err := os.ReadFile(r.Path("config.toml"))
	must(t, errors.Join(err, os.Mkdir(r.Path("extra"), 0o700)))
	write(t, r.Path("config.toml"), "imports = [\"extra/*.toml\"]\n"+string(config))
	if r.Validator = isModern(); r.Validator {
		write(t, r.Path("extra/nri.toml"), "version = 2\n[plugins.'io.containerd.nri.v1.nri']\ndefault_validator.enable = true\n")
	}
	must(t, r.Start())
	r.expectBlocked(t, r.bystander(t).pod)
	r.doctor(t, "+all", nil, 0, map[bool]string{true: validatorOn(), false: "this runtime has none"}[r.Validator])
}

// With the pod-wide annotation, only the Pod shows whether a container missed injection or needs none.
func TestDoctorAsksThePlugin(t *testing.T) {
	t.Parallel()
	r, api := newRig(t), apitest.New(t)
	spec := cases.Basic("early").Pod()
	spec.Annotations = map[string]string{"envfile.nri": spec.Annotations["envfile.nri/app"]}
	pod := r.pod(t, spec)
	start(t, pod)
	api.Put("early", `{"metadata": {"uid": "`+pod.UID+`"}, "spec": {"containers": [{"name": "app"}]}}`)
	must(t, os.Mkdir(r.KubeletDir+"/plugins_registry", 0o700))
	r.doctor(t, "+all", nil, 0, `warn +injection +unknown: each of default/early/app missed injection if `)

	plugin := r.plugin(t, append(api.Flags(), "--gate")...)
	r.awaitDoctor(t, plugin, `ok +API server access`, `FAIL +injection +1 of default/early/app missed injection`,
		`FAIL +gate +closed: the kubelet has not registered it`) // This node has no kubelet.
	api.Refuse(http.StatusForbidden) // The first plugin would remember for a while that its API server access works.
	r.awaitDoctor(t, r.plugin(t, api.Flags()...), `API server access +.*(403|[Ff]orbidden)`, `warn +injection +unknown`)
}

func (r rig) awaitDoctor(t *testing.T, plugin *node.Plugin, patterns ...string) {
	t.Helper()
	must(t, tools.Until(func() error {
		out, _ := r.Command("+all", "doctor", "--cri-socket", r.Socket(), "--plugin-address", string(plugin.Endpoint)).CombinedOutput()
		return matchDoctor(string(out), patterns)
	}))
}
