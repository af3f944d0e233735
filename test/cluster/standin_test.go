package cluster_test

import (
	"errors"
	"os"
	"strings"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nri-envfile/nri-envfile/test/internal/cases"
	"github.com/nri-envfile/nri-envfile/test/internal/manual"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

func (s space) createSecret(name string, data map[string]string) {
	s.Helper()
	_, err := s.CoreV1().Secrets(s.Namespace).Create(s.Context(), &core.Secret{ObjectMeta: meta.ObjectMeta{Name: name}, StringData: data}, meta.CreateOptions{})
	must(s, err)
}

// addReaders is a webhook that adds a container which names the Secret db, and one which does not.
func addReaders(pod *core.Pod) {
	if pod.Name == "every-kind" {
		reader := cases.Probe("reader", "wait")
		reader.Env = pod.Spec.Containers[0].Env
		pod.Spec.Containers = append(pod.Spec.Containers, reader, cases.Probe("proxy", "wait"))
	}
}

func testStandIns(s space) {
	s.parallel("each kind of container that names the Secret is served", func(s space) {
		s = newSpace(s.TB)
		s.AddWebhook(addReaders)
		c := cases.StandIn("every-kind")
		pod, init, sidecar := c.Pod(), cases.Probe("init", "report"), cases.Probe("sidecar", "wait")
		init.Env, sidecar.Env = c.Env, c.Env
		sidecar.RestartPolicy = new(core.ContainerRestartPolicyAlways)
		pod.Spec.InitContainers = append(pod.Spec.InitContainers, init, sidecar)
		s.Create(pod)
		for _, container := range []string{"init", "sidecar", "app", "reader"} {
			s.expect(c.Name, container, c)
		}
		s.expect(c.Name, "proxy", cases.Case{Absent: []string{"PASSWORD", "db-password"}})
		s.Until(func() error {
			out, _, _ := s.status(os.Getenv("KUBECONFIG"), "--namespace="+s.Namespace, c.Name)
			if strings.Contains(out, "proxy") || strings.Count(out, "PASSWORD") != 4 {
				return errors.New("want four containers with their variable: " + out)
			}
			return tools.Contains(out, "In place of the Secrets:", "config/db.json")
		})
	})
	s.parallel("nothing of a real Secret reaches the container", func(s space) {
		s = newSpace(s.TB)
		s.createSecret("db", map[string]string{"db-password": "old", "extra": "old"})
		c := cases.StandIn("beside-a-secret")
		c.Want["DB_unused"], c.Absent = "1", []string{"DB_extra"}
		pod := c.Pod()
		pod.Spec.Containers[0].EnvFrom = []core.EnvFromSource{cases.WholeSecret("DB_", "db")}
		s.expect(s.Create(pod).Name, "app", c)
	})
	s.parallel("a missing key", func(s space) {
		c := cases.StandIn("missing-key")
		c.Files["db.json"] = `{"other": "` + cases.Canary + `"}`
		c.Refusal = "envfile: KeyNotFound: config/db.json: no key db-password, which the variable PASSWORD takes from the Secret db"
		s.expectRefusal(s.Create(c.Pod()).Name, c)
	})
	s.parallel("a lost annotation", func(s space) {
		c := cases.StandIn("lost")
		c.StandIn = ""
		s.expectWaiting(s.Create(c.Pod()).Name, "app", `secret "db" not found`)
	})
	s.parallel("a change to a used key restarts the Deployment", func(s space) {
		w := s.withEmptyDir("standing-in")
		w.template.Annotations = map[string]string{"envfile.nri/secret.db": w.template.Annotations["envfile.nri/app"]}
		w.template.Spec.Containers[0].Env = []core.EnvVar{cases.SecretKey("PASSWORD", "db", "PASSWORD")}
		old := w.deploy("Deployment")[0]
		w.setSecret(newPassword) // Only a new pod copies it.
		s.inVolume(old, "put app.env PASSWORD="+newPassword)
		w.awaitServing(newPassword)
		s.expectRollOuts(map[string]int{w.name: 1})
	})
	s.parallel("the example chart", func(s space) { testExampleChart(newSpace(s.TB), true) })
}

// testExampleChart follows the steps of docs/secrets.md that need a cluster, with an imitation of Vault's injector.
func testExampleChart(s space, hasMutatingPolicy bool) {
	s.AddWebhook(injectLikeVault)
	reader := manual.NewReader(s, "docs/secrets.md", builtBinary())
	reader.Setup = "export HELM_NAMESPACE=" + s.Namespace + `; kubectl() { command kubectl --namespace="$HELM_NAMESPACE" "$@"; }`
	reader.Save("3. Write")
	install := "On Kubernetes 1.36 or later"
	if !hasMutatingPolicy {
		install = "On Kubernetes 1.35 or earlier"
		reader.Save(install)
	}
	_, err := reader.Run(install)
	must(s, err)
	s.Until(func() error {
		out, err := reader.Run("6. See the variables")
		return errors.Join(err, tools.Contains(out, "DB_USER=", "DB_PASSWORD=", "DB_URL="))
	})
	for _, container := range [][]string{{"job/shop-migrations", "migrate"}, {"deployment/shop", "wait-for-db"}, {"deployment/shop", "app"}} {
		s.Until(func() error {
			log, err := tools.Run("kubectl", "--namespace", s.Namespace, "logs", container[0], "--container", container[1])
			if strings.Contains(log, "API_KEY") {
				s.Fatalf("%s got a key that it does not name", container[1])
			}
			return errors.Join(err, tools.Contains(log, "DB_USER=shop\n", "DB_PASSWORD=p$(w)\n", "DB_URL=postgres://shop:p$(w)@db/shop\n"))
		})
	}
	reader.Save("7. Optional")
	_, err = reader.Run("7. Optional")
	must(s, err)
	s.Until(func() error { // Only a container with onChange can be current.
		out, _, _ := s.status(os.Getenv("KUBECONFIG"), "--namespace="+s.Namespace)
		return tools.Contains(out, " current ")
	})
}

// testStandInsWithoutThePolicy follows the advice of status, and then the example.
func testStandInsWithoutThePolicy(s space) {
	s.parallel("a stand-in waits for its Secret of placeholders", func(s space) {
		s = newSpace(s.TB)
		c := cases.StandIn("no-policy")
		s.Create(cases.GuardAt(cases.GuardPath, c.Pod()))
		s.awaitStates(os.Getenv("KUBECONFIG"), 0, map[string][]string{c.Name: {"waiting: ", "create that Secret with placeholders"}}, "--namespace="+s.Namespace)
		s.createSecret("db", map[string]string{"db-password": "replaced-by-nri-envfile-1"})
		s.expect(c.Name, "app", c)
	})
	s.parallel("the example chart", func(s space) { testExampleChart(newSpace(s.TB), false) })
}
