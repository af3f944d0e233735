// Package release_test runs the steps of the release workflow, against a registry on loopback and
// with a key of its own. It is apart from the deployment tests, as it compiles for four platforms.
package release_test

import (
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/registry"

	"github.com/nri-envfile/nri-envfile/test/internal/require"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

func TestMain(m *testing.M) {
	tools.Main("the release tests", func() (int, error) {
		if err := tools.Install("helm", "cosign", "syft"); err != nil {
			return 0, err
		}
		for _, module := range []string{".", "tools/image"} { // The tests have no network.
			if _, err := tools.Run("go", "-C", tools.Repo(module), "mod", "download"); err != nil {
				return 0, err
			}
		}
		return m.Run(), nil
	})
}

// isolate gives programs a proxy that lets nothing out, and fails the test if a program uses it. Go programs use
// no proxy for loopback. isolate also hides the user's own settings and credentials.
func isolate(t *testing.T) {
	t.Helper()
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		t.Errorf("a program wanted to reach %s", r.Host)
		w.WriteHeader(http.StatusForbidden)
	}))
	t.Cleanup(proxy.Close)
	for name, value := range map[string]string{"HTTP_PROXY": proxy.URL, "HTTPS_PROXY": proxy.URL, "NO_PROXY": "", "no_proxy": "", "COSIGN_PASSWORD": "test"} {
		t.Setenv(name, value)
	}
	for _, name := range []string{"DOCKER_CONFIG", "HELM_CONFIG_HOME", "HELM_CACHE_HOME", "SYFT_CACHE_DIR", "TUF_ROOT"} {
		t.Setenv(name, t.TempDir())
	}
}

// A testRegistry has TLS and a password, which programs find where docker login would put it.
type testRegistry struct {
	host     string
	requests atomic.Int64
}

func newRegistry(t *testing.T) *testRegistry {
	t.Helper()
	isolate(t)
	r := &testRegistry{}
	login := base64.StdEncoding.EncodeToString([]byte("user:password"))
	quiet := log.New(io.Discard, "", 0)
	inner := registry.New(registry.Logger(quiet))
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		r.requests.Add(1)
		if request.Header.Get("Authorization") != "Basic "+login {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		inner.ServeHTTP(w, request)
	}))
	server.Config.ErrorLog = quiet
	server.StartTLS()
	t.Cleanup(server.Close)
	r.host = server.Listener.Addr().String()

	certificate := filepath.Join(t.TempDir(), "ca.pem")
	t.Setenv("SSL_CERT_FILE", certificate)
	require.NoError(t, os.WriteFile(certificate, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	require.NoError(t, os.WriteFile(os.Getenv("DOCKER_CONFIG")+"/config.json", fmt.Appendf(nil, `{"auths": {%q: {"auth": %q}}}`, r.host, login), 0o600))
	return r
}
