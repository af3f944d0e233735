package formats_test

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

// A vault is a development server, and the directory and environment of the programs that use it.
type vault struct {
	dir, address, token string
	env                 []string
}

func startVault(t *testing.T) vault {
	t.Helper()
	// The server also listens on the next port. On this address, no outgoing connection can be using that port.
	free, err := net.Listen("tcp", "127.0.0.2:0")
	must(t, err)
	listen, token := free.Addr().String(), rand.Text()
	must(t, free.Close())
	v := vault{dir: t.TempDir(), address: "http://" + listen, token: token}
	// Nothing is inherited, so no program finds the user's credentials, proxy or session bus.
	v.env = []string{
		"HOME=" + v.dir, "VAULT_ADDR=" + v.address, "VAULT_TOKEN=" + token, "VAULT_CLIENT_TIMEOUT=10m",
		"CHECKPOINT_DISABLE=1", "SOPS_DISABLE_VERSION_CHECK=1", "DBUS_SESSION_BUS_ADDRESS=disabled:",
	}
	v.write(t, "token", token)
	cmd := v.command("vault", "server", "-dev", "-dev-no-store-token", "-dev-root-token-id="+token, "-dev-listen-address="+listen)
	server, err := tools.Start(filepath.Join(v.dir, "log"), cmd)
	must(t, err)
	t.Cleanup(func() { server.Stop(syscall.SIGKILL) })
	must(t, tools.Until(func() error {
		if log := server.Log(); !strings.Contains(log, "Root Token: ") {
			return fmt.Errorf("the server is not ready: %s", tools.Tail(log))
		}
		return nil
	}))
	return v
}

func (v vault) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = v.dir, v.env
	return cmd
}

// run returns the output of a command whose arguments contain no whitespace.
func (v vault) run(t *testing.T, line string) string {
	t.Helper()
	var stderr strings.Builder
	words := strings.Fields(line)
	cmd := v.command(words[0], words[1:]...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v: %s", line, err, tools.Tail(stderr.String()))
	}
	return string(out)
}

func (v vault) write(t *testing.T, name, text string) {
	t.Helper()
	must(t, os.WriteFile(filepath.Join(v.dir, name), []byte(text), 0o600))
}

func (v vault) writeJSON(t *testing.T, name string, object env) {
	t.Helper()
	data, err := json.Marshal(object)
	must(t, err)
	v.write(t, name, string(data))
}

// configureAgent sets up Vault Agent to render templates once, as the injector's init container does. Each
// template gets the settings.
func (v vault) configureAgent(t *testing.T, templates env, settings string) {
	t.Helper()
	config := `exit_after_auth = true
template_config {
  exit_on_retry_failure = true
}
auto_auth {
  method "token_file" {
    config = { token_file_path = "token" }
  }
}
`
	for name, template := range templates {
		config += fmt.Sprintf("template {\n  destination = %q\n  contents = %q\n%s}\n", name, template, settings)
	}
	v.write(t, "agent.hcl", config)
}

// render returns what Vault Agent makes of each template.
func (v vault) render(t *testing.T, templates env) env {
	t.Helper()
	v.configureAgent(t, templates, "")
	v.run(t, "vault agent -config=agent.hcl")
	files := env{}
	for name := range templates {
		data, err := os.ReadFile(filepath.Join(v.dir, name))
		must(t, err)
		files[name] = string(data)
	}
	return files
}
