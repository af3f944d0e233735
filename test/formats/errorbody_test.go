package formats_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"testing"

	"github.com/nri-envfile/nri-envfile/envfile"
	"github.com/nri-envfile/nri-envfile/test/internal/require"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

// Each of the three measures in docs/recipes.md keeps the body of an error response from being taken for a secret.
func TestAnErrorBody(t *testing.T) {
	require.Available(t, tools.Install("curl", "jq"))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/refused" {
			http.Error(w, `{"message": "Bad credentials"}`, http.StatusUnauthorized)
			return
		}
		fmt.Fprint(w, `{"data": {"PASSWORD": "reed"}}`)
	}))
	defer server.Close()
	write := func(script, page string) (string, error) {
		cmd := exec.Command("bash", "-eo", "pipefail", "-c", script, server.URL+page)
		cmd.Env = append(cmd.Environ(), "no_proxy=*")
		out, err := cmd.Output()
		return string(out), err
	}

	body, err := write(`curl "$0"`, "/refused")
	must(t, err)
	expect(t, body, envfile.Options{}, env{"message": "Bad credentials"})
	expect(t, body, envfile.Options{Keys: []string{"PASSWORD"}}, env{}) // The plugin refuses that with KeyNotFound.
	for _, script := range []string{`curl -f "$0" | jq .data`, `curl "$0" | jq -e .data`} {
		if out, err := write(script, "/refused"); err == nil {
			t.Errorf("%s succeeds with %q", script, out)
		}
		secret, err := write(script, "/granted")
		must(t, err)
		expect(t, secret, envfile.Options{Keys: []string{"PASSWORD"}}, env{"PASSWORD": "reed"})
	}
}
