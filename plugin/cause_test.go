package plugin_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/containerd/nri/pkg/api"

	"github.com/nri-envfile/nri-envfile/internal/node/podview/apitest"
)

// likelyCause returns what a refusal adds in parentheses, once the plugin has the container's Pod.
func (n *node) likelyCause(server *apitest.Server, r *api.CreateContainerRequest, podSpec string) string {
	n.t.Helper()
	server.Put(r.GetPod().GetName(), fmt.Sprintf(`{"metadata": {"uid": %q}, "spec": {%s}}`, r.GetPod().GetUid(), podSpec))
	// A container that has no annotation of its own waits for its Pod.
	other := n.pod(r.GetPod().GetName(), "", "A=1 B=2")
	other.Pod.Annotations["envfile.nri"] = "v/a"
	until(n.t, func() error {
		if _, err := n.try(other); err != nil && !strings.Contains(err.Error(), "ParseError") && !strings.Contains(err.Error(), "managedFields") {
			return err
		}
		return nil
	})
	_, err := n.create(r, "")
	_, cause, _ := strings.Cut(fmt.Sprint(err), " (")
	return cause
}

func TestARefusalSaysWhyWaitingWillNotHelp(t *testing.T) {
	const (
		app, writer, sidecar = `{"name": "app"}`, `{"name": "writer"}`, `{"name": "writer", "restartPolicy": "Always"}`
		replace, reorder     = "no container that could write the file is running", "a later init container may be the writer"
	)
	n, server := newNode(t), apitest.New(t)
	n.plugin(withView(server))
	for name, c := range map[string]struct{ init, containers, path, want string }{
		"after-the-writer":  {writer, app, "missing", replace},
		"after-a-sidecar":   {sidecar, app, "missing", ""},
		"beside-the-writer": {"", writer + "," + app, "missing", ""},
		"before-the-writer": {app + "," + writer, `{"name": "last"}`, "missing", reorder},
		"before-a-sidecar":  {app + "," + sidecar, `{"name": "last"}`, "missing", reorder},
		"before-vault":      {app + `, {"name": "vault-agent-init"}`, `{"name": "last"}`, "missing", "the later init container vault-agent-init may be the writer"},
		"the-last-init":     {writer + "," + app, `{"name": "last"}, {"name": "agent"}`, "missing", replace},
		"written-already":   {writer + "," + app + `, {"name": "later"}`, `{"name": "last"}`, "a", replace},
	} {
		got := n.likelyCause(server, n.pod(name, "v/"+c.path, ""), `"initContainers": [`+c.init+`], "containers": [`+c.containers+`]`)
		if !strings.HasPrefix(got, c.want) || c.want == "" && got != "" || strings.Contains(got, "agent-init-first") != (name == "before-vault") {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestOnlyAnEmptyVolumeInASandboxIsBlamedOnTheSandbox(t *testing.T) {
	n, server := newNode(t), apitest.New(t)
	n.plugin(withView(server))
	for name, c := range map[string]struct {
		handler, annotation string
		blamed              bool
	}{
		"runsc":         {"runsc", "empty/a", true},
		"directory":     {"kata", "empty/.", true},
		"nvidia":        {"nvidia", "empty/a", false},
		"crun":          {"crun", "empty/a", false},
		"a-wrong-path":  {"runsc", "v/missing", false},
		"a-missing-key": {"runsc", "envFrom: [{fileRef: {volumeName: v, path: b, select: /missing}}]", false},
	} {
		r := n.pod(name, c.annotation, "")
		r.Pod.RuntimeHandler = c.handler
		n.write(name, "b", "{}")
		must(t, os.Mkdir(n.dir+"/pods/"+name+"/volumes/kubernetes.io~empty-dir/empty", 0o700))
		got := n.likelyCause(server, r, `"containers": [{"name": "app"}]`)
		if !strings.Contains(got, "replace the pod") || strings.Contains(got, "runtime handler is "+c.handler) != c.blamed {
			t.Errorf("%s: got %q", name, got)
		}
	}
}
