package cluster_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	core "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/nri-envfile/nri-envfile/test/internal/cases"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

// status runs kubectl envfile status. Its output may hold no value.
func (s space) status(kubeconfig string, args ...string) (stdout, stderr string, code int) {
	s.Helper()
	var out, errs bytes.Buffer
	dir := s.TempDir()
	must(s, os.Symlink(builtBinary(), filepath.Join(dir, "kubectl-envfile")))
	cmd := exec.Command("kubectl", append([]string{"envfile", "status"}, args...)...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), "KUBECONFIG="+kubeconfig, "PATH="+dir+":"+os.Getenv("PATH")), &out, &errs
	if err := cmd.Run(); cmd.ProcessState == nil {
		s.Fatal(err)
	}
	if strings.Contains(out.String()+errs.String(), cases.Canary) {
		s.Errorf("a value leaked: %s%s", &out, &errs)
	}
	return out.String(), errs.String(), cmd.ProcessState.ExitCode()
}

// awaitStates waits until the command exits with the code, and each pod's "STATE: MESSAGE" matches want: it starts
// with the first of the pod's strings, and contains the others.
func (s space) awaitStates(kubeconfig string, code int, want map[string][]string, args ...string) {
	s.Helper()
	s.Until(func() error {
		out, stderr, gotCode := s.status(kubeconfig, append(args, "--output=json")...)
		var report struct {
			Containers []struct{ Pod, State, Message string }
		}
		err := json.Unmarshal([]byte(out), &report)
		for _, c := range report.Containers {
			if got := c.State + ": " + c.Message; want[c.Pod] == nil || !strings.HasPrefix(got, want[c.Pod][0]) || tools.Contains(got, want[c.Pod]...) != nil {
				err = errors.Join(err, fmt.Errorf("%s: got %q, want %q", c.Pod, got, want[c.Pod]))
			}
		}
		if len(report.Containers) != len(want) || gotCode != code {
			err = errors.Join(err, fmt.Errorf("%d containers and exit code %d: %s", len(report.Containers), gotCode, stderr))
		}
		return err
	})
}

// userWith returns a kubeconfig whose user may only list the resources in this namespace. The user's token
// comes from an exec plugin, and the context "elsewhere" has another namespace.
func (s space) userWith(resources string) string {
	s.Helper()
	name := strings.ReplaceAll(resources, ",", "-")
	s.Kubectl("create", "serviceaccount", name)
	s.Kubectl("create", "role", name, "--verb=list", "--resource="+resources)
	s.Kubectl("create", "rolebinding", name, "--role="+name, "--serviceaccount="+s.Namespace+":"+name)
	const version = "client.authentication.k8s.io/v1"
	credential := fmt.Sprintf(`{"apiVersion": %q, "kind": "ExecCredential", "status": {"token": %q}}`, version, strings.TrimSpace(s.Kubectl("create", "token", name)))
	config, err := clientcmd.LoadFromFile(os.Getenv("KUBECONFIG"))
	must(s, errors.Join(err, clientcmd.ResolveLocalPaths(config)))
	server := config.Contexts[config.CurrentContext].Cluster
	config.AuthInfos = map[string]*clientapi.AuthInfo{name: {Exec: &clientapi.ExecConfig{
		APIVersion: version, Command: "echo", Args: []string{credential}, InteractiveMode: clientapi.NeverExecInteractiveMode,
	}}}
	config.CurrentContext, config.Contexts = "own", map[string]*clientapi.Context{
		"own": {Cluster: server, AuthInfo: name, Namespace: s.Namespace}, "elsewhere": {Cluster: server, AuthInfo: name, Namespace: "default"},
	}
	file := filepath.Join(s.TempDir(), "kubeconfig")
	must(s, clientcmd.WriteToFile(*config, file))
	return file
}

func watchedPod(name string) *core.Pod {
	c := cases.Basic(name)
	c.Annotation = cases.WholeFile("onChange: warn")
	return pinTo(lastNode(), c.Pod())
}

func TestStatus(t *testing.T) {
	settings := []string{"mutatingPolicy.enabled=false", "validatingPolicy.requireGuard=false", "restarter.enabled=true"}
	helmInstall(t, append(settings, nowhere)...)
	s, admin := newSpace(t), os.Getenv("KUBECONFIG")
	s.awaitNoPlugin("kube-system")
	tenant, podsOnly := s.userWith("pods,events"), s.userWith("pods")
	s.Create(cases.Basic("bare").Pod())
	s.Create(cases.Guard(cases.Basic("guarded").Pod()))
	s.Create(cases.Gate(checkingPod("gated")))
	s.Create(cases.Case{Name: "bystander"}.Pod())
	s.Create(cases.Case{Name: "placeholder", Env: s.createPlaceholder()}.Pod())
	s.await("placeholder", "app", running)
	s.awaitStates(tenant, 0, map[string][]string{"bare": {"unknown"}, "guarded": {"waiting", "the guard blocked"}, "gated": {"waiting", "the gate opens"}})

	install(t, settings...)
	paused := s.withEmptyDir("paused")
	paused.submit("Deployment")
	detailed := cases.Case{
		Name: "detailed", Files: map[string]string{"app.env": "NEW=" + cases.Canary + "\nOWN=" + cases.Canary + "\nOLD=" + cases.Canary},
		Annotation: cases.WholeFile("env: [{name: OLD, valueFrom: {fileKeyRef: {volumeName: config, path: app.env, key: OLD}}}]"),
		Env:        []core.EnvVar{{Name: "OWN", Value: "own"}, {Name: "OLD", Value: "old"}},
	}
	s.Create(detailed.Pod())
	s.Create(cases.Guard(cases.Case{Name: "no-file", Annotation: "config/absent"}.Pod()))
	pods := map[string]core.Pod{}
	for _, name := range []string{"steady", "broken", "restarted", "refused-restart"} {
		pods[name] = *s.Create(cases.Guard(watchedPod(name)))
	}
	pods["paused"] = paused.awaitServing(oldPassword)[0]
	s.Kubectl("rollout", "pause", "deployment/paused")
	for name, script := range map[string]string{"paused": "put app.env PASSWORD=" + newPassword, "broken": "rm app.env", "restarted": "put app.env A=2", "refused-restart": "rm app.env"} {
		pod := pods[name]
		s.await(pod.Name, "app", running)
		if pod.Spec.NodeName == "" {
			pod.Spec.NodeName = lastNode().Name()
		}
		s.inVolume(pod, script)
	}
	s.signal(lastNode(), "refused-restart", "app", "TERM")
	s.awaitReason("EnvOutdated", pods["restarted"])
	s.signal(lastNode(), "restarted", "app", "TERM")

	// The Pod shows a refused restart only now and then.
	s.await("refused-restart", "app", func(status core.ContainerStatus) bool {
		return status.State.Waiting != nil && status.State.Waiting.Reason == "CrashLoopBackOff"
	})
	s.awaitStates(tenant, 1, map[string][]string{"refused-restart": {"refused: FileNotFound: config/app.env"}}, "refused-restart")
	want := map[string][]string{
		"placeholder": {"missed: runs with the placeholder in ADMIN_PASSWORD"},
		"bare":        {"missed", "restart it"}, "guarded": {"injected"}, "gated": {"injected: its pod has ended"}, "detailed": {"injected"},
		"steady": {"current"}, "restarted": {"current"}, "broken": {"unreadable", "FileNotFound: config/app.env"},
		"no-file": {"refused: FileNotFound: config/absent"}, "refused-restart": {"refused: FileNotFound: config/app.env"},
		pods["paused"].Name: {"outdated", "EnvNotRestarted of Deployment/paused: the Deployment is paused"},
	}
	s.awaitStates(tenant, 1, want)
	s.awaitStates(admin, 1, want, "-n", s.Namespace)
	s.awaitStates(admin, 0, map[string][]string{pods["paused"].Name: {"unknown"}}, "--kubeconfig", podsOnly, "-l", "app=paused")
	s.awaitStates(podsOnly, 0, map[string][]string{"broken": {"injected"}}, "broken")

	for _, c := range []struct {
		kubeconfig, args string
		code             int
		stdout, stderr   string
	}{
		{tenant, "pod/detailed", 0, "Container app: Variables: NEW, OLD Overridden: OLD Kept as they were: OWN Source changed at: 20", ""},
		{tenant, "restarted", 0, "Variables: A ", "You cannot see the plugin's pods"},
		{podsOnly, "detailed", 0, "Its variables are not known", `cannot list resource "events"`},
		{tenant, "bystander", 0, "", "No container gets variables"},
		{tenant, "absent", 1, "", "no pod absent in the namespace " + s.Namespace},
		{tenant, "-A", 1, "", `cannot list resource "pods" in API group "" at the cluster scope`},
		{tenant, "--context=elsewhere", 1, "", `cannot list resource "pods" in API group "" in the namespace "default"`},
		{tenant, "-l a=b=c", 1, "", "cannot list pods: "},
		{admin, "-A", 1, "NAMESPACE POD CONTAINER STATE", ""},
	} {
		out, stderr, code := s.status(c.kubeconfig, strings.Fields(c.args)...)
		t.Logf("status %s\n%s%s", c.args, out, stderr)
		err := errors.Join(tools.Contains(strings.Join(strings.Fields(out), " "), c.stdout), tools.Contains(stderr, c.stderr))
		if err != nil || code != c.code || (out == "") != (c.stdout == "") || strings.Count(stderr, "\n") != min(len(c.stderr), 1) {
			t.Errorf("status %s: exit code %d, %q: %v", c.args, code, stderr, err)
		}
	}
}
