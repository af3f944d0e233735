//go:build leases

package cluster_test

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

const (
	// shortestLease is what docs/rotation.md promises for the default restarter.minInterval.
	shortestLease, renewableLease = 180 * time.Second, 90 * time.Second

	credentialsTemplate = `
template {
  destination = "/config/app.json"
  contents    = "{{ with secret \"database/creds/%s\" }}{\"PASSWORD\": {{ print .Data.username \":\" .Data.password | toJSON }} }{{ end }}"
}`
	// persistentCache is what Vault's injector adds for vault.hashicorp.com/agent-cache-enable: "true".
	persistentCache = `
listener "tcp" {
  address     = "127.0.0.1:8200"
  tls_disable = true
}
cache {
  use_auto_auth_token = true
  persist "kubernetes" {
    path                       = "/cache"
    service_account_token_file = "/agent/token"
  }
}`
)

// Vault's database engine gives each pod a user of PostgreSQL, who is dropped when the lease ends.
func TestLeases(t *testing.T) {
	loadVault(t)
	s := installRestarter(t, "restarter.minInterval=2m")
	t.Cleanup(func() { s.Kubectl("delete", "deployments", "--all") })
	address, vault := s.runVault()
	db := runPostgreSQL(t, s.Kubectl("get", "pod/vault", "--output=jsonpath={.status.hostIP}"))
	vault("secrets", "enable", "database")
	vault("write", "database/config/db", "plugin_name=postgresql-database-plugin", "allowed_roles=*", "connection_url="+db.url("postgres:admin"))
	for role, ttl := range map[string][2]time.Duration{"ending": {shortestLease, shortestLease}, "renewable": {renewableLease, time.Hour}} {
		vault("write", "database/roles/"+role, "db_name=db", fmt.Sprint("default_ttl=", ttl[0]), fmt.Sprint("max_ttl=", ttl[1]),
			`creation_statements=CREATE ROLE "{{name}}" WITH LOGIN PASSWORD '{{password}}' VALID UNTIL '{{expiration}}'`)
	}
	asInjected := func(s space, name string, replicas int, cache string) *workload {
		w := s.withVaultAgent(name, replicas, fmt.Sprintf(credentialsTemplate, "renewable")+cache)
		spec := &w.template.Spec
		spec.InitContainers = append(spec.InitContainers, vaultAgent("vault-agent-init", address, "-exit-after-auth"))
		spec.Containers = append(spec.Containers, vaultAgent("vault-agent", address))
		return w
	}

	s.parallel("a native sidecar", func(s space) {
		w := s.withVaultAgent("native", 3, fmt.Sprintf(credentialsTemplate, "ending"))
		w.addNativeAgent(address)
		if failed := w.keepLoggingIn(db, 2*shortestLease); failed > 0 {
			s.Errorf("%d logins failed", failed)
		}
		s.expectRollOuts(map[string]int{w.name: 2})
	})
	s.parallel("the injector's shape with the persistent cache", func(s space) {
		w := asInjected(s, "cached", 3, persistentCache)
		if failed := w.keepLoggingIn(db, 2*renewableLease); failed > 0 {
			s.Errorf("%d logins failed", failed)
		}
		// Sometimes the Agent drops the lease from its cache as the init container exits. One roll-out fixes that.
		if generation := s.Kubectl("get", "deployment/"+w.name, "--output=jsonpath={.metadata.generation}"); generation != "1" && generation != "2" {
			s.Errorf("the generation is %s, so the sidecar does not keep the init container's lease", generation)
		}
	})
	s.parallel("the same without it", func(s space) {
		w := asInjected(s, "uncached", 1, "")
		if w.keepLoggingIn(db, 2*renewableLease) == 0 {
			s.Error("no login failed, so the advice to cache is needless")
		}
		must(s, tools.Contains(w.awaitEvents("EnvRestartLoop", 1)[0].Message, `vault.hashicorp.com/agent-cache-enable: "true"`))
	})
}

// keepLoggingIn deploys the workload. Then it logs in every 2 s with the credentials of each pod that serves,
// including terminating pods. It goes on until a while after the given time is over.
func (w *workload) keepLoggingIn(db postgreSQL, length time.Duration) (failed int) {
	w.Helper()
	w.submit("Deployment")
	w.Kubectl("wait", "deployment/"+w.name, "--for=condition=Available", "--timeout=5m")
	var (
		mu     sync.Mutex
		logins int
	)
	for began := time.Now(); time.Since(began) < length+30*time.Second; time.Sleep(2 * time.Second) {
		pods, err := w.CoreV1().Pods(w.Namespace).List(w.Context(), meta.ListOptions{LabelSelector: "app=" + w.name})
		must(w, err)
		var clients sync.WaitGroup
		for _, pod := range pods.Items {
			clients.Go(func() {
				credentials, err := w.call(pod)
				if err != nil { // The pod is starting, or has ended.
					return
				}
				err = db.logIn(credentials)
				mu.Lock()
				defer mu.Unlock()
				if logins++; err != nil {
					failed++
				}
			})
		}
		clients.Wait()
	}
	w.Logf("%d of %d logins failed", failed, logins)
	if least := w.replicas * int(length/(4*time.Second)); logins < least {
		w.Errorf("the pods served for only %d logins, want %d", logins, least)
	}
	return failed
}

// A postgreSQL is a server on the node, whose user postgres has the password admin.
type postgreSQL struct{ bin, host string }

func (db postgreSQL) url(credentials string) string {
	return "postgresql://" + credentials + "@" + db.host + "/postgres?sslmode=disable"
}

func (db postgreSQL) logIn(credentials string) error {
	_, err := tools.Run(db.bin+"psql", "--no-psqlrc", "--no-password", "--command=SELECT 1", db.url(credentials))
	return err
}

// runPostgreSQL runs the server in a user namespace that maps root to nobody, since the server refuses to run as root.
func runPostgreSQL(t *testing.T, host string) postgreSQL {
	t.Helper()
	db, home := postgreSQL{tools.Cached("postgresql/bin") + "/", host}, t.TempDir()
	must(t, os.WriteFile(home+"/password", []byte("admin"), 0o600))
	nobody := []syscall.SysProcIDMap{{ContainerID: 65534, HostID: 0, Size: 1}}
	command := func(line string) *exec.Cmd {
		words := strings.Fields(line)
		cmd := exec.Command(db.bin+words[0], words[1:]...)
		cmd.Dir, cmd.Env = home, []string{"TZ=UTC0", "PGDATA=" + home + "/data"}
		cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWUSER, UidMappings: nobody, GidMappings: nobody}
		return cmd
	}
	if out, err := command("initdb --username=postgres --pwfile=password --auth=scram-sha-256 --no-locale --no-sync").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	must(t, os.WriteFile(home+"/data/pg_hba.conf", []byte("host all all all scram-sha-256\n"), 0o600))
	server, err := tools.Start(tools.Built("postgresql.log"), command("postgres -h "+host+" -k "+home))
	must(t, err)
	t.Cleanup(func() { server.Stop(syscall.SIGINT) })
	if err := tools.Until(func() error { return db.logIn("postgres:admin") }); err != nil {
		t.Fatalf("%v\n%s", err, tools.Tail(server.Log()))
	}
	return db
}
