package cluster_test

import (
	"errors"
	"path/filepath"
	"strings"

	"github.com/nri-envfile/nri-envfile/test/internal/cases"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

func (s space) prints(pod, container string, parts ...string) {
	s.Helper()
	s.output(pod, container, func(log string) error { return tools.Contains(log, parts...) })
}

func testExamples(s space) {
	checks := map[string]func(space){
		"basic.yaml": func(s space) { s.prints("basic", "app", "\nDB_HOST=db.example\n", "\nDB_PASSWORD=tin$Kettle9\n") },
		"shell-less.yaml": func(s space) {
			s.expect("shell-less", "app", cases.Case{Want: map[string]string{"WHOAMI_NAME": "from a file", "WHOAMI_PORT_NUMBER": "8080"}})
		},
		"one-key.yaml": func(s space) {
			if s.prints("one-key", "app", "\nDB_PASSWORD=reed\n"); strings.Contains(s.Kubectl("logs", "one-key", "--container=app"), "rush") {
				s.Error("the app got the other key")
			}
		},
		"statefulset.yaml": func(s space) {
			s.prints("broker-0", "app", "BROKER_ID=0\n", "ROLE=leader\n")
			s.prints("broker-1", "app", "BROKER_ID=1\n", "ROLE=follower\n")
		},
		"precedence.yaml": func(s space) {
			s.prints("precedence", "app", "DB_URL=pg://db.example/shop\n", "LOG_LEVEL=debug\n", "PATH=/opt/shop/bin:/bin\n")
			s.prints("precedence", "worker", "LOG_LEVEL=info\n")
			s.prints("precedence", "proxy", "DB_HOST is unset\n")
		},
		"sidecar.yaml": func(s space) { s.prints("sidecar", "app", "TOKEN=issued-at-1") },
		"rotation.yaml": func(s space) { // rotateExample rotates the secret.
			s.Until(func() error {
				log, err := tools.Run("kubectl", "--namespace", s.Namespace, "logs", "deployment/rotation", "--container=app")
				return errors.Join(err, tools.Contains(log, "DB_PASSWORD=first\n"))
			})
		},
		"job.yaml": func(s space) {
			s.Until(func() error {
				return tools.Contains(s.Kubectl("get", "job/migrate", "--output=jsonpath={.status.succeeded}"), "1")
			})
			must(s, tools.Contains(s.Kubectl("logs", "job/migrate", "--container=app"), "\nPGUSER=migrator\n", "\nPGPASSWORD=it's #1\n"))
		},
		"vault.yaml": func(s space) { s.prints("vault", "app", vaultValue) },
		"shell-wrapper.yaml": func(s space) {
			s.prints("wrapper", "before", "GREETING=good morning, weaver's guild\n", "LOG_LEVEL=debug\n")
			s.prints("wrapper", "after", "GREETING=good morning, weaver's guild\n", "LOG_LEVEL=debug\n")
		},
		"native.yaml": func(s space) {
			version, err := s.ServerVersion()
			must(s, err)
			s.prints("native", "plugin", "REGION=north\n")
			s.prints("native", "native", map[bool]string{true: "REGION='north'\n", false: "REGION=north\n"}[version.Minor == "34"])
		},
	}
	files, err := filepath.Glob(tools.Repo("examples/*.yaml"))
	if err != nil || len(files) != len(checks) {
		s.Fatalf("%d examples and %d checks: %v", len(files), len(checks), err)
	}
	for _, file := range files {
		s.parallel(filepath.Base(file), func(s space) {
			if filepath.Base(file) == "vault.yaml" {
				s.Create(withInjectedAgent(vaultExample(s), "vault-secrets"))
			} else {
				s.Kubectl("apply", "--filename", file)
			}
			checks[filepath.Base(file)](s)
		})
	}
}
