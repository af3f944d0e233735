package cluster_test

import (
	"errors"
	"maps"
	"strings"

	"github.com/google/go-cmp/cmp"
	apps "k8s.io/api/apps/v1"
	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nri-envfile/nri-envfile/test/internal/cases"
	"github.com/nri-envfile/nri-envfile/test/internal/images"
)

// With the short form, a container gets what a Secret would give, or is refused.
func testLikeASecret(s space) {
	s.parallel("a Deployment moves from a Secret", moveFromASecret)
	s.parallel("a slow writer", func(s space) { slowWriter(s, "slow", false, "config/app.env") })
	s.parallel("a slow writer of a directory in memory", func(s space) { slowWriter(s, "slow-directory", true, "config/.") })
	testPlaceholder(s)
}

func moveFromASecret(s space) {
	values := map[string]string{"DB_HOST": "db.example", "DB_USER": "otter", "DB_PASSWORD": cases.Canary, "LOG_LEVEL": "info"}
	_, err := s.CoreV1().Secrets(s.Namespace).Create(s.Context(), &core.Secret{ObjectMeta: meta.ObjectMeta{Name: "shop"}, StringData: values}, meta.CreateOptions{})
	must(s, err)
	file := ""
	for name, value := range values {
		file += name + "=" + value + "\n"
	}
	pod := cases.Case{
		Files: map[string]string{"app.env": file}, Args: []string{"--db=$(DB_HOST)"},
		Env: []core.EnvVar{{Name: "URL", Value: "postgres://$(DB_USER):$(DB_PASSWORD)@db"}},
	}.Pod()
	pod.Spec.Hostname = "shop"
	pod.Spec.Containers[0].EnvFrom = []core.EnvFromSource{{SecretRef: &core.SecretEnvSource{LocalObjectReference: core.LocalObjectReference{Name: "shop"}}}}
	labels := map[string]string{"app": "shop"}
	_, err = s.AppsV1().Deployments(s.Namespace).Create(s.Context(), &apps.Deployment{ObjectMeta: meta.ObjectMeta{Name: "shop"}, Spec: apps.DeploymentSpec{
		Selector: &meta.LabelSelector{MatchLabels: labels},
		Template: core.PodTemplateSpec{ObjectMeta: meta.ObjectMeta{Labels: labels}, Spec: pod.Spec},
	}}, meta.CreateOptions{})
	must(s, err)
	seen := map[string]bool{}
	nextPod := func() (report images.Report) {
		var name string
		s.Until(func() error {
			for name = range strings.FieldsSeq(s.Kubectl("get", "pods", "--selector=app=shop", "--output=jsonpath={..metadata.name}")) {
				if !seen[name] {
					return nil
				}
			}
			return errors.New("no new pod")
		})
		seen[name] = true
		return s.twinReport(name, "app")
	}
	want := nextPod()
	must(s, cases.Case{Want: map[string]string{"URL": "postgres://otter:" + cases.Canary + "@db"}, WantArgs: []string{"--db=db.example"}}.Check(want))

	s.Kubectl("patch", "deployment/shop", "--type=json", `--patch=[{"op": "remove", "path": "/spec/template/spec/containers/0/envFrom"},
		{"op": "add", "path": "/spec/template/metadata/annotations", "value": {"envfile.nri/app": "config/app.env"}}]`)
	if diff := cmp.Diff(want, nextPod()); diff != "" {
		s.Errorf("-Secret +file:\n%s", diff)
	}
	s.Kubectl("set", "env", "deployment/shop", "--containers=app", "LOG_LEVEL=trace")
	want.Env = maps.Clone(want.Env)
	want.Env["LOG_LEVEL"] = "trace"
	if diff := cmp.Diff(want, nextPod()); diff != "" {
		s.Errorf("after kubectl set env (-want +got):\n%s", diff)
	}
}

// slowSidecar returns a pod whose sidecar holds config/app.env open, half written, until /config/.go exists.
func slowSidecar(c cases.Case) *core.Pod {
	writer := cases.Shell("writer", `trap exit TERM
		{ echo A=1; touch /config/.half; until [ -e /config/.go ]; do sleep 0.2; done; echo B=2; } >/config/app.env; sleep inf & wait`)
	writer.RestartPolicy = new(core.ContainerRestartPolicyAlways)
	writer.StartupProbe = &core.Probe{
		ProbeHandler:  core.ProbeHandler{Exec: &core.ExecAction{Command: []string{"sh", "-c", "test -e /config/.half"}}},
		PeriodSeconds: 1, TimeoutSeconds: 30, FailureThreshold: 120,
	}
	pod := c.Pod()
	pod.Spec.InitContainers = []core.Container{writer}
	return pod
}

func slowWriter(s space, name string, memory bool, annotation string) {
	c := cases.Case{
		Name: name, Annotation: annotation, Memory: memory,
		Refusal: "envfile: UnsafeFile: config/app.env: it is open for writing", Want: map[string]string{"A": "1", "B": "2"},
	}
	if annotation == "config/." {
		c.Want = map[string]string{"app.env": "A=1\nB=2"}
	}
	s.Create(slowSidecar(c))
	s.expectRefusal(name, c)
	s.Kubectl("exec", name, "--container=writer", "--", "touch", "/config/.go")
	s.expect(name, "app", c)
}
