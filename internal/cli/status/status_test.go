package status_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/google/go-cmp/cmp"
	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nri-envfile/nri-envfile/internal/cli/status"
	"github.com/nri-envfile/nri-envfile/internal/rules/notice"
	"github.com/nri-envfile/nri-envfile/internal/rules/resolve"
	"github.com/nri-envfile/nri-envfile/internal/rules/spec"
)

const (
	watched = "{envFrom: [config/app.env], onChange: restart}"
	refusal = "failed to get NRI adjustment for container: rpc error: code = Unknown desc = envfile: FileNotFound: config/app.env: no such file"
	// CRI-O puts these words before runc's: https://github.com/cri-o/cri-o/blob/v1.34.0/internal/oci/runtime_oci.go
	crioBlocked = `container create failed: runc create failed: error mounting "/x" to rootfs at "` + spec.GuardPath + `": not a directory`
)

func outdated(id string) notice.Notice {
	return withID(id, notice.Outdated("app", []string{"config/app.env"}, notice.Restart))
}

func withID(id string, n notice.Notice) notice.Notice {
	n.ContainerID = id
	return n
}

func injected(id string) notice.Notice {
	return notice.Injected("app", id, []string{"config/app.env"}, resolve.Result{Files: &resolve.Files{Changed: at(-1).Time}, Vars: []resolve.Var{
		{Name: "NEW", Value: "secret", Effect: resolve.Added}, {Name: "OLD", Value: "secret", Effect: resolve.Overrides}, {Name: "OWN", Value: "secret", Effect: resolve.Kept},
	}})
}

// Each case changes a guarded pod, whose watched container runs as "new" since minute 10.
func TestStates(t *testing.T) {
	exited := core.ContainerState{Terminated: &core.ContainerStateTerminated{StartedAt: at(10), FinishedAt: at(20), Message: "secret"}}
	blocked := core.ContainerState{Terminated: &core.ContainerStateTerminated{
		Reason: "StartError", StartedAt: meta.Unix(0, 0), FinishedAt: at(20), Message: `error mounting to rootfs at "` + spec.GuardPath + `"`,
	}}
	waits := func(reason, message string) core.ContainerState {
		return core.ContainerState{Waiting: &core.ContainerStateWaiting{Reason: reason, Message: message}}
	}
	refusedAt := func(c *cluster, minute int) {
		c.app().State, c.app().LastTerminationState = waits("CrashLoopBackOff", ""), exited
		c.tell(minute, "kubelet", "Pod/web-1", "Failed", "Error: "+refusal).InvolvedObject.FieldPath = "spec.containers{app}"
	}
	for name, test := range map[string]struct {
		change func(*cluster)
		want   string // the start of: STATE MINUTE MESSAGE
	}{
		"confirmed":                   {(*cluster).confirm, "current 10"},
		"just injected":               {func(c *cluster) { c.report(10, injected("new")).LastTimestamp = ago(7) }, "current 10"},
		"nothing reported":            {func(*cluster) {}, "injected 10 no recent event"},
		"injected long ago":           {func(c *cluster) { c.report(10, injected("new")).LastTimestamp = ago(17) }, "injected 10 no recent event"},
		"confirmed long ago":          {func(c *cluster) { c.confirm(); c.events[0].LastTimestamp = ago(17) }, "injected 10 no recent event"},
		"confirmed by another source": {func(c *cluster) { c.confirm(); c.events[0].Source.Component = "other" }, "injected 10 no recent event"},
		"not watched":                 {func(c *cluster) { c.pod().Annotations[spec.Key("app")] = "config/app.env" }, "injected 10"},
		"outdated":                    {func(c *cluster) { c.report(30, outdated("new")) }, "outdated 30 runs with old variables"},
		"unreadable": {func(c *cluster) {
			c.report(30, outdated("new"))
			c.report(40, withID("new", notice.Unreadable("app", "why")))
		}, "unreadable 40 keeps running"},
		"changed back":         {func(c *cluster) { c.confirm(); c.report(30, outdated("new")) }, "current 10"},
		"back within a second": {func(c *cluster) { c.confirm(); c.report(30, outdated("new")).LastTimestamp = c.events[0].LastTimestamp }, "current 10"},
		"a late EnvInjected":   {func(c *cluster) { c.report(30, outdated("new")); c.report(31, injected("new")) }, "outdated 30"},
		"an earlier container": {func(c *cluster) { c.confirm(); c.report(30, outdated("old")).LastTimestamp = ago(0) }, "current 10"},
		"another namespace":    {func(c *cluster) { c.report(30, outdated("new")).Namespace = "other" }, "injected 10 no recent event"},
		"outdated, and exited": {func(c *cluster) { c.report(15, outdated("new")); c.app().State = exited }, "injected 10"},
		"its pod has ended":    {func(c *cluster) { c.app().State, c.pod().Status.Phase = exited, core.PodSucceeded }, "injected 10 its pod has ended"},

		"missed":                      {func(c *cluster) { c.unguard(); c.report(30, withID("new", notice.Missed("app"))) }, "missed 30 runs without its variables"},
		"no guard":                    {func(c *cluster) { c.unguard() }, "unknown 10 it has no guard"},
		"no guard, and an event":      {func(c *cluster) { c.unguard(); c.report(10, injected("new")).LastTimestamp = ago(1) }, "current 10"},
		"no guard, an event of 0.4.0": {func(c *cluster) { c.unguard(); delete(c.report(10, injected("new")).Annotations, spec.EventVariables) }, "injected 10"},
		"no guard, an old event":      {func(c *cluster) { c.unguard(); c.report(5, injected("old")) }, "unknown 10"},
		"the short guard":             {func(c *cluster) { c.pod().Spec.Containers[0].VolumeMounts[0].MountPath = spec.ShortGuardPath }, "injected 10"},
		"the short guard, gVisor": {func(c *cluster) {
			c.pod().Spec.Containers[0].VolumeMounts[0].MountPath, c.pod().Spec.RuntimeClassName = spec.ShortGuardPath, new("runsc")
		}, "unknown 10"},

		"a plugin that is not ready": {func(c *cluster) { c.plugin().Status.Conditions = nil }, "injected 10 changes go unreported"},
		"a plugin without the view":  {func(c *cluster) { c.plugin().Spec.Containers[0].Args = []string{"run"} }, "injected 10 changes go unreported"},
		"no plugin on the node":      {func(c *cluster) { c.plugin().Spec.NodeName = "other" }, "injected 10 changes go unreported"},
		"a tenant with the label":    {func(c *cluster) { c.plugin().Spec.Volumes = nil }, "injected 10 changes go unreported"},
		"only kube-system to see":    {func(c *cluster) { c.plugin().Status.Conditions, c.forbidden = nil, []string{"/api/v1/pods"} }, "injected 10 changes go unreported"},

		"refused":               {func(c *cluster) { c.app().State = waits("CreateContainerError", refusal) }, "refused 0 FileNotFound: config/app.env: no such file"},
		"refused, in back-off":  {func(c *cluster) { refusedAt(c, 21) }, "refused 20 FileNotFound: config/app.env"},
		"refused before it ran": {func(c *cluster) { refusedAt(c, 5) }, "waiting 20 CrashLoopBackOff"},
		"refused, with no key": {func(c *cluster) {
			c.unguard()
			c.pod().Annotations, c.app().State = nil, waits("CreateContainerError", refusal)
		}, "refused 0"},
		"refused in back-off, with no key": {func(c *cluster) {
			c.unguard()
			c.pod().Annotations = nil
			refusedAt(c, 21)
		}, "refused 20"},
		"the placeholder, with no key": {func(c *cluster) {
			c.unguard()
			c.pod().Annotations = nil
			c.report(30, withID("new", notice.KeptPlaceholder("app", "PW")))
		}, "missed 30 runs with the placeholder in PW"},
		"another's error": {func(c *cluster) { c.app().State = waits("CreateContainerError", "secret") }, "waiting 0 CreateContainerError"},
		"the validator": {func(c *cluster) {
			c.app().State = waits("CreateContainerError", `required plugin "envfile" not present`)
		}, "waiting 0 NRI's validator"},
		"blocked":                       {func(c *cluster) { c.app().State = blocked }, "waiting 20 the guard blocked"},
		"blocked, in back-off":          {func(c *cluster) { c.app().State, c.app().LastTerminationState = waits("CrashLoopBackOff", ""), blocked }, "waiting 20 the guard blocked"},
		"blocked on CRI-O":              {func(c *cluster) { c.app().State = waits("CreateContainerError", crioBlocked) }, "waiting 0 the guard blocked"},
		"blocked on CRI-O, in back-off": {func(c *cluster) { refusedAt(c, 21); c.events[0].Message = "Error: " + crioBlocked }, "waiting 20 the guard blocked"},
		"not scheduled":                 {func(c *cluster) { c.pod().Status = core.PodStatus{} }, "waiting 0 its pod has not started"},
		"evicted before a start": {func(c *cluster) {
			c.app().State = core.ContainerState{Terminated: &core.ContainerStateTerminated{Reason: "ContainerStatusUnknown"}}
		}, "waiting 0 ContainerStatusUnknown"},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			test.change(c)
			report := c.find(status.Query{Pod: "web-1"})
			if len(report.Containers) != 1 {
				t.Fatalf("%d containers", len(report.Containers))
			}
			row := report.Containers[0]
			if got := fmt.Sprint(row.State, " ", int(row.Since.Sub(at(0).Time).Minutes()), " ", row.Message); !strings.HasPrefix(got, test.want) {
				t.Errorf("got %q, want %q", got, test.want)
			}
			if want := slices.Contains([]status.State{"outdated", "unreadable", "missed", "refused"}, row.State); report.InTrouble() != want {
				t.Errorf("in trouble: %t", !want)
			}
			if shown := bothForms(t, report); strings.Contains(shown, "secret") {
				t.Errorf("a value leaked: %s", shown)
			}
		})
	}
}

func bothForms(t *testing.T, report status.Report) string {
	t.Helper()
	var out strings.Builder
	must(t, report.WriteTable(&out))
	must(t, json.NewEncoder(&out).Encode(report))
	return out.String() + strings.Join(report.Notes, "\n")
}

func TestWhatTheRestarterSaid(t *testing.T) {
	c := newCluster(t)
	c.pod().OwnerReferences = []meta.OwnerReference{{Kind: "ReplicaSet", Name: "my-web-7d9f", Controller: new(true)}}
	c.report(30, outdated("new"))
	c.tell(5, notice.RestarterSource, "Pod/web-1", "EnvRestartBlocked", "of an earlier pod")
	c.tell(32, notice.RestarterSource, "Deployment/my-web", "EnvNotRestarted", "it is paused")
	c.tell(31, notice.RestarterSource, "Deployment/my-web", "EnvRestarted", "older")
	c.tell(33, notice.RestarterSource, "Rollout/my-web", "EnvRestarted", "of the Rollout")
	for _, want := range []string{"EnvNotRestarted of Deployment/my-web: it is paused", "EnvRestarted of Rollout/my-web: of the Rollout"} {
		if got := c.find(status.Query{}).Containers[0].Message; !strings.HasSuffix(got, "say why it cannot; "+want) {
			t.Errorf("got %q, want %q", got, want)
		}
		c.pod().Labels = map[string]string{"rollouts-pod-template-hash": "7d9f"}
	}
}

func TestOnlyContainersThatGetVariablesAreListed(t *testing.T) {
	c := newCluster(t)
	pod, copied := c.pod(), c.pod().Spec.Containers[0].VolumeMounts
	pod.Annotations = map[string]string{spec.PodKey: "config/all.env", spec.Key("quiet"): "none", spec.Key("init"): "config/init.env"}
	pod.Spec.InitContainers = []core.Container{{Name: "writer"}, {Name: "init"}}
	pod.Spec.Containers = append(pod.Spec.Containers, core.Container{Name: "quiet"}, core.Container{Name: "proxy", VolumeMounts: copied})
	pod.ManagedFields = []meta.ManagedFieldsEntry{{FieldsV1: meta.NewFieldsV1(`{"f:spec":{"f:containers":{"k:{\"name\":\"app\"}":{"f:name":{}}}}}`)}}
	c.add("plain").Annotations = nil
	c.pods[len(c.pods)-1].Spec.Containers[0].VolumeMounts = nil
	c.add("stray-guard").Annotations = nil
	var got []string
	for _, row := range c.find(status.Query{}).Containers {
		got = append(got, fmt.Sprint(row.Pod, "/", row.Name, row.Sources))
	}
	if diff := cmp.Diff([]string{"web-1/init[config/init.env]", "web-1/app[config/all.env]", "stray-guard/app[]"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestTheForms(t *testing.T) {
	c := newCluster(t)
	c.report(10, injected("new"))
	c.confirm()
	job := c.add("job")
	job.Spec.Volumes[0].VolumeSource = core.VolumeSource{CSI: &core.CSIVolumeSource{Driver: "envfile.nri"}}
	job.Status.ContainerStatuses[0].ContainerID = "containerd://job"
	c.report(30, withID("job", notice.Unreadable("app", "why")))
	age := func(minute int) string { return fmt.Sprint(int(time.Since(at(minute).Time).Hours()/24/365), "y") }
	for query, want := range map[status.Query]string{
		{AllNamespaces: true}: `NAMESPACE POD CONTAINER STATE FOR GUARD SOURCES MESSAGE
shop job app unreadable ` + age(30) + ` gate config/app.env keeps running, but its next start would be refused: why
shop web-1 app current ` + age(10) + ` guard config/app.env -
`,
		{Pod: "web-1"}: `POD CONTAINER STATE FOR GUARD SOURCES MESSAGE
web-1 app current ` + age(10) + ` guard config/app.env -

Container app:
Variables: NEW, OLD
Overridden: OLD
Kept as they were: OWN
Source changed at: 1999-12-31T23:59:00Z
`,
	} {
		var out, got strings.Builder
		must(t, c.find(query).WriteTable(&out))
		for line := range strings.Lines(out.String()) {
			fmt.Fprintln(&got, strings.Join(strings.Fields(line), " "))
		}
		if diff := cmp.Diff(want, got.String()); diff != "" {
			t.Error(diff)
		}
	}
	if shown := bothForms(t, c.find(status.Query{Pod: "job"})); !strings.Contains(shown, "Its variables are not known") || strings.Contains(shown, `"variables"`) {
		t.Errorf("without the event: %s", shown)
	}
	got, err := json.Marshal(c.find(status.Query{Pod: "web-1"}))
	const want = `{"containers":[{"namespace":"shop","pod":"web-1","container":"app","sources":["config/app.env"],"guarded":true,"gated":false,"onChange":"restart",` +
		`"state":"current","since":"2000-01-01T00:10:00Z","message":"","variables":["NEW","OLD"],"overridden":["OLD"],"kept":["OWN"],"changed":"1999-12-31T23:59:00Z"}]}`
	if string(got) != want {
		t.Errorf("got  %s (%v)\nwant %s", got, err, want)
	}
	if shown := bothForms(t, c.find(status.Query{Namespace: "empty"})); shown != "{\"containers\":[]}\nNo container gets variables in the pods that were found in the namespace empty." {
		t.Errorf("with no pod: %s", shown)
	}
}

func TestNoTextReachesTheTerminalAsControls(t *testing.T) {
	const hostile = "\x1b[2J\r\n\t\x7f\u009b\u202e\a"
	c := newCluster(t)
	c.pod().Annotations[spec.Key("app")] = "config/\u202eapp.env"
	c.report(10, notice.Notice{ContainerID: "new", Reason: notice.EnvInjected, Variables: &notice.Variables{Names: []string{hostile}, Overridden: []string{hostile}, Kept: []string{hostile}}})
	c.report(30, notice.Notice{ContainerID: "new", Reason: notice.EnvOutdated, Message: hostile})
	c.tell(31, notice.RestarterSource, "Pod/web-1", hostile, hostile)
	c.add("waiting").Status.ContainerStatuses[0].State = core.ContainerState{Waiting: &core.ContainerStateWaiting{Reason: hostile}}
	shown := bothForms(t, c.find(status.Query{Pod: "web-1"})) + bothForms(t, c.find(status.Query{}))
	if strings.ContainsFunc(shown, func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }) || strings.Count(shown, "?[2J???????") < 10 {
		t.Errorf("%q", shown)
	}
}

func TestItSaysWhatItMayNotSee(t *testing.T) {
	c := newCluster(t)
	c.confirm()
	c.forbidden = []string{"/api/v1/pods", "/api/v1/namespaces/kube-system/pods"}
	if report := c.find(status.Query{}); report.Containers[0].State != "current" || !strings.Contains(fmt.Sprint(report.Notes), "cannot see the plugin's pods") {
		t.Errorf("without the plugins: %s", bothForms(t, report))
	}
	c.forbidden = append(c.forbidden, "/api/v1/namespaces/shop/events")
	c.report(30, outdated("new"))
	if report := c.find(status.Query{}); report.Containers[0].State != "injected" || !strings.Contains(fmt.Sprint(report.Notes), "cannot list events: forbidden") {
		t.Errorf("without events: %s", bothForms(t, report))
	}
}

func TestItListsEventsOnce(t *testing.T) {
	c := newCluster(t)
	if c.find(status.Query{AllNamespaces: true}); c.eventLists != 1 {
		t.Errorf("%d lists", c.eventLists)
	}
}

func TestItReadsEveryPage(t *testing.T) {
	c := newCluster(t)
	for i := range 1200 {
		id := fmt.Sprint("id-", i)
		c.add(id).Status.ContainerStatuses[0].ContainerID = "containerd://" + id
		c.report(30, outdated(id))
	}
	rows := c.find(status.Query{}).Containers
	if len(rows) != 1201 || rows[1199].State != "outdated" || rows[1200].Pod != "web-1" || c.largestPage != 500 {
		t.Errorf("%d containers, in pages of up to %d", len(rows), c.largestPage)
	}
}

func TestEachFailureIsOneLine(t *testing.T) {
	for want, change := range map[string]func(*cluster, *status.Query){
		"cannot use the kubeconfig: there is none": func(c *cluster, q *status.Query) {
			c.Setenv("KUBECONFIG", filepath.Join(c.TempDir(), "absent"))
			c.Setenv("KUBERNETES_SERVICE_HOST", "")
			q.Kubeconfig = ""
		},
		"cannot use the kubeconfig: stat ":       func(_ *cluster, q *status.Query) { q.Kubeconfig += ".absent" },
		"cannot use the kubeconfig: error load":  func(c *cluster, q *status.Query) { must(c, os.WriteFile(q.Kubeconfig, []byte("a: [\n"), 0o600)) },
		`context "absent" does not exist`:        func(_ *cluster, q *status.Query) { q.Context = "absent" },
		"connection refused":                     func(c *cluster, _ *status.Query) { c.server.Close() },
		"cannot list pods: forbidden?[2J":        func(c *cluster, _ *status.Query) { c.forbidden = []string{"/api/v1/namespaces/shop/pods"} },
		"no pod absent in the namespace shop":    func(_ *cluster, q *status.Query) { q.Pod = "absent" },
		"is not a Kubernetes list":               func(c *cluster, _ *status.Query) { c.answer("pods", http.StatusOK, "{}") },
		"cannot list events: an error on the se": func(c *cluster, _ *status.Query) { c.answer("events", http.StatusInternalServerError, "") },
	} {
		t.Run(want, func(t *testing.T) {
			c := newCluster(t)
			query := status.Query{Kubeconfig: c.kubeconfig}
			change(c, &query)
			if _, err := status.Find(t.Context(), query); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
				t.Errorf("got %v", err)
			}
		})
	}
}
