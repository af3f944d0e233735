package cluster_test

import (
	"fmt"
	"os"
	"regexp"
	"strings"

	core "k8s.io/api/core/v1"

	"github.com/nri-envfile/nri-envfile/test/internal/cases"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

// expectDoctor runs the command of docs/commands.md until its output matches every pattern, and
// removes the pods that it leaves.
func (s space) expectDoctor(node string, patterns ...string) {
	s.Helper()
	page, err := os.ReadFile(tools.Repo("docs/commands.md"))
	must(s, err)
	command := regexp.MustCompile("(?s)```sh\n(kubectl debug .*?)```").FindStringSubmatch(string(page))[1]
	s.Until(func() error {
		out, err := tools.Run("sh", "-ec", strings.ReplaceAll(command, "NODE", node))
		if pod := regexp.MustCompile(`node-debugger-\S+`).FindString(out); pod != "" {
			run(s, "kubectl", "delete", "pod", pod, "--namespace=kube-system", "--wait=false")
		}
		if err != nil {
			return err
		}
		if strings.Contains(out, cases.Canary) {
			s.Errorf("the report holds a value:\n%s", out)
		}
		for _, pattern := range patterns {
			if !regexp.MustCompile(pattern).MatchString(out) {
				return fmt.Errorf("no match for %q in:\n%s", pattern, out)
			}
		}
		s.Log(out)
		return nil
	})
}

func testDoctor(s space) {
	c := cases.Basic("examined")
	pod := c.Pod()
	// The sidecar gets no variables. Only with API server access can the plugin tell that from a missed injection.
	pod.Annotations = map[string]string{"envfile.nri": c.Annotation}
	sidecar := cases.Probe("sidecar", "wait")
	sidecar.RestartPolicy = new(core.ContainerRestartPolicyAlways)
	pod.Spec.InitContainers = append(pod.Spec.InitContainers, sidecar)
	s.Create(pinTo(lastNode(), pod))
	s.expect(c.Name, "app", c)

	s.expectDoctor(lastNode().Name(),
		`(ok|warn) +runtime +containerd `, `ok +NRI +listening`, `NRI validator +(on in|off in|this runtime has none)`,
		`ok +kubelet directory`, `ok +permissions`, `ok +file leases`, `ok +plugin +kube-system/nri-envfile-\w+ is ready`,
		`ok +API server access`, `ok +gate +open`, `ok +injection +[1-9]\d* injected, none missed`)
}
