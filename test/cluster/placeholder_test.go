package cluster_test

import (
	"regexp"
	"strings"

	core "k8s.io/api/core/v1"

	"github.com/nri-envfile/nri-envfile/test/internal/cases"
	"github.com/nri-envfile/nri-envfile/test/internal/manual"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

// createPlaceholder runs the manual's command, and returns a variable that a chart takes from that Secret.
func (s space) createPlaceholder() []core.EnvVar {
	s.Helper()
	command := strings.TrimSpace(manual.Block(s, "docs/annotations.md", "Placeholders", "sh"))
	run(s, "sh", "-c", command+" --namespace="+s.Namespace)
	stored := s.Kubectl("get", "secret/shop-db", `--output=go-template={{.data.password | base64decode}}`)
	if !regexp.MustCompile(`^replaced-by-nri-envfile-[0-9a-f]{32}$`).MatchString(stored) {
		s.Fatalf("the manual's command stores %q", stored)
	}
	return []core.EnvVar{{Name: "ADMIN_PASSWORD", ValueFrom: &core.EnvVarSource{
		SecretKeyRef: &core.SecretKeySelector{LocalObjectReference: core.LocalObjectReference{Name: "shop-db"}, Key: "password"},
	}}}
}

func testPlaceholder(s space) {
	const kept = "envfile: KeyNotFound: ADMIN_PASSWORD: it holds the placeholder"
	fromSecret := s.createPlaceholder()
	recipe := func(name string) cases.Case {
		return cases.Case{
			Name: name, Annotation: "config/app.env", Env: fromSecret,
			Files: map[string]string{"app.env": "ADMIN_PASSWORD=" + cases.Canary}, Want: map[string]string{"ADMIN_PASSWORD": cases.Canary},
		}
	}
	s.parallel("the placeholder loses, in references too", func(s space) {
		c := recipe("placeholder")
		c.Args, c.WantArgs = []string{"--password=$(ADMIN_PASSWORD)"}, []string{"--password=" + cases.Canary}
		s.Create(c.Pod())
		s.expect(c.Name, "app", c)
	})
	s.parallel("the placeholder beside a misspelt key", func(s space) {
		c := recipe("misspelt")
		c.Files, c.Refusal = map[string]string{"app.env": "ADMIN_PASWORD=" + cases.Canary}, kept
		s.Create(c.Pod())
		s.expectRefusal(c.Name, c)
	})
	s.parallel("the placeholder under onConflict: keep", func(s space) {
		c := recipe("keep")
		c.Annotation = cases.WholeFile("onConflict: keep")
		s.Create(c.Pod())
		s.expect(c.Name, "app", c)
	})
	s.parallel("the placeholder in a chart's Job that has no annotation", func(s space) {
		job := checkingPod("migration")
		job.Annotations, job.Spec.InitContainers, job.Spec.Containers[0].Env = nil, nil, fromSecret
		s.submitJob(job)
		s.expectWaiting(s.podOfJob(job.Name), "app", kept)
	})
	s.parallel("a Job may create the placeholder", func(s space) {
		job := checkingPod("creator")
		job.Annotations, job.Spec.Containers[0] = nil, cases.Shell("app", "echo password=replaced-by-nri-envfile-1")
		s.submitJob(job)
		s.awaitJobSuccess(job.Name)
	})
	for name, key := range map[string]string{"sidecar-bare": "", "sidecar-with-a-file": "config/app.env", "sidecar-none": "none"} {
		s.parallel("the placeholder in "+name, func(s space) {
			c, sidecar := recipe(name), cases.Probe("reloader", "wait")
			pod := c.Pod()
			sidecar.Env = fromSecret
			if pod.Spec.Containers = append(pod.Spec.Containers, sidecar); key != "" {
				pod.Annotations["envfile.nri/reloader"] = key
			}
			s.Create(pod)
			s.expect(name, "app", c)
			switch key {
			case "":
				s.expectWaiting(name, "reloader", kept)
			case "none":
				must(s, tools.Contains(s.twinReport(name, "reloader").Env["ADMIN_PASSWORD"], "replaced-by-nri-envfile-"))
			default:
				s.expect(name, "reloader", c)
			}
		})
	}
}
