package formats_test

import (
	"crypto/tls"
	"os"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/nri-envfile/nri-envfile/envfile"
	"github.com/nri-envfile/nri-envfile/test/internal/manual"
	"github.com/nri-envfile/nri-envfile/test/internal/require"
	"github.com/nri-envfile/nri-envfile/test/internal/tools"
)

// TestProducers follows the recipes of docs/recipes.md.
func TestProducers(t *testing.T) {
	require.Available(t, tools.Install("vault", "sops"))
	v := startVault(t)
	v.writeJSON(t, "values.json", awkwardValues())
	v.run(t, "vault secrets enable -path=kv -version=1 kv")
	v.run(t, "vault kv put kv/app @values.json")
	v.run(t, "vault kv put secret/app @values.json")
	for name, test := range map[string]func(*testing.T, vault){
		"Vault": vaultCommands, "Vault Agent": vaultAgent, "a strict Vault Agent": vaultAgentFailsOnAMissingKey, "sops": sopsCommands,
		"the steps for a chart": vaultStepsForAChart,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, v)
		})
	}
}

func vaultCommands(t *testing.T, v vault) {
	values := awkwardValues()
	expect(t, v.run(t, "vault kv get -format=json kv/app"), envfile.Options{Select: "/data"}, values)
	envelope := v.run(t, "vault kv get -format=json secret/app")
	expectRefusal(t, envelope, "select: /data/data")
	expect(t, envelope, envfile.Options{Select: "/data/data"}, values)
	expect(t, envelope, envfile.Options{Select: "/data/metadata", Keys: []string{"version"}}, env{"version": "1"})
}

// vaultStepsForAChart runs the Vault commands of docs/secrets.md. An Agent with only the policy of that page's role then
// renders the template of that page's values.
func vaultStepsForAChart(t *testing.T, v vault) {
	const page = "docs/secrets.md"
	v.dir = t.TempDir()
	v.run(t, "vault auth enable kubernetes")
	steps := v.command("sh", "-ec", manual.Block(t, page, "2. Put those keys", "sh"))
	steps.Env = append(steps.Env, "PATH="+os.Getenv("PATH"))
	if out, err := steps.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}

	var values struct{ PodAnnotations map[string]string }
	must(t, yaml.Unmarshal([]byte(manual.Block(t, page, "3. Write", "yaml")), &values))
	role := values.PodAnnotations["vault.hashicorp.com/role"]
	policy := strings.Trim(v.run(t, "vault read -field=token_policies auth/kubernetes/role/"+role), "[]\n")
	v.write(t, "token", v.run(t, "vault token create -field=token -policy="+policy))
	files := v.render(t, env{"db.json": values.PodAnnotations["vault.hashicorp.com/agent-inject-template-db.json"]})
	expect(t, files["db.json"], envfile.Options{}, env{"username": "shop", "password": "change-me"})
}

func vaultAgent(t *testing.T, v vault) {
	v.run(t, "vault secrets enable pki")
	v.run(t, "vault write pki/root/generate/internal common_name=root.example key_type=ec ttl=24h")
	v.run(t, "vault write pki/roles/app allow_any_name=true key_type=ec ttl=1h")
	v.run(t, "vault kv put secret/small A=1")
	with := func(path, body string) string { return `{{ with secret ` + path + ` }}` + body + "{{ end }}\n" }
	const one, two = `"kv/app"`, `"secret/data/app"`
	files := v.render(t, env{
		"one":           with(one, `{{ .Data | toJSON }}`),
		"two":           with(two, `{{ .Data.data | toJSON }}`),
		"mixed-up":      with(one, `{{ .Data.data | toJSON }}`),
		"field":         with(two, `{{ .Data.data.ALL }}`),
		"pki":           with(`"pki/issue/app" "common_name=app.example"`, `{{ .Data | toJSON }}`),
		"quoted":        with(two, `ALL="{{ .Data.data.ALL }}"`),
		"missing":       with(two, `A={{ .Data.data.NONE }}`),
		"nil":           with(two, `A={{ printf "%v" .Data.data.NONE }}`),
		"nil-text":      with(two, `export A={{ printf "%s" .Data.data.NONE }}`),
		"missing-json":  with(two, `{"A": "{{ .Data.data.NONE }}"}`),
		"missing-field": with(two, `{{ .Data.data.NONE }}`),
		"single-quoted": with(two, `export A='{{ .Data.data.NONE }}'`),
		"in-a-url":      with(two, `A='pg://u:{{ .Data.data.NONE | urlquery }}@db'`),
		"in-xml":        with(two, `A='<pw>{{ .Data.data.NONE | html }}</pw>'`),
		"through-json":  with(two, `{"A": {{ printf "pg://u:%s@db" .Data.data.NONE | toJSON }}}`),
		"range":         with(`"secret/data/small"`, "{{ range $k, $v := .Data }}export {{ $k }}='{{ $v }}'\n{{ end }}"),
		"json-template": with(two, `{{ .Data | toJSON }}`), // the injector's agent-inject-default-template: json
	})
	values := awkwardValues()
	expect(t, files["one"], envfile.Options{}, values)
	expect(t, files["two"], envfile.Options{}, values)
	expect(t, files["field"], envfile.Options{Format: envfile.Value, Name: "ALL"}, env{"ALL": values["ALL"]})
	expectRefusal(t, files["mixed-up"], "write .Data | toJSON")
	expectRefusal(t, files["quoted"], "write the file as JSON")
	for _, name := range []string{"missing", "nil", "nil-text", "single-quoted", "in-a-url", "in-xml", "through-json"} {
		expectRefusal(t, files[name], "missing key")
	}
	expectRefusal(t, files["range"], "whole map")
	expectRefusal(t, files["json-template"], "set select: /data;")
	expect(t, files["json-template"], envfile.Options{Select: "/data"}, values)
	for format, name := range map[envfile.Format]string{envfile.JSON: "missing-json", envfile.Value: "missing-field"} {
		if _, err := parse(files[name], envfile.Options{Format: format, Name: "A"}); err == nil || !strings.Contains(err.Error(), "missing key") {
			t.Errorf("%s: got %v", name, err)
		}
	}
	expectRefusal(t, files["pki"], "nested: skip")
	for _, o := range []envfile.Options{{Nested: envfile.NestedSkip}, {Keys: []string{"certificate", "private_key"}}} {
		got, err := parse(files["pki"], o)
		must(t, err)
		_, err = tls.X509KeyPair([]byte(got["certificate"]), []byte(got["private_key"]))
		must(t, err)
	}
}

// The injector's error-on-missing-key-NAME becomes this setting of the Agent's template.
func vaultAgentFailsOnAMissingKey(t *testing.T, v vault) {
	const strict = "error_on_missing_key = true\n"
	v.dir = t.TempDir()
	v.write(t, "token", v.token)
	v.configureAgent(t, env{"right": `{{ with secret "secret/data/app" }}{{ .Data.data | toJSON }}{{ end }}`}, strict)
	v.run(t, "vault agent -config=agent.hcl")
	expect(t, require.Read(t, v.dir+"/right"), envfile.Options{}, awkwardValues())

	// Without the setting this template prints A='', which no reader could refuse.
	v.configureAgent(t, env{"wrong": `{{ with secret "secret/data/app" }}A='{{ with .Data.data.NONE }}{{ . }}{{ end }}'{{ end }}`}, strict)
	out, err := v.command("vault", "agent", "-config=agent.hcl").CombinedOutput()
	if _, missing := os.Stat(v.dir + "/wrong"); err == nil || missing == nil || !strings.Contains(string(out), "no entry for key") {
		t.Errorf("got %v: %s", err, tools.Tail(string(out)))
	}
}

// sops takes its key from Vault, so that the tests need to hold none.
func sopsCommands(t *testing.T, v vault) {
	v.run(t, "vault secrets enable transit")
	v.run(t, "vault write -f transit/keys/sops")
	encrypt := "sops encrypt --hc-vault-transit " + v.address + "/v1/transit/keys/sops "
	v.write(t, "encrypted.yaml", v.run(t, encrypt+"--output-type yaml values.json"))
	v.write(t, "flat.json", `{"A": "1", "B": "2"}`)
	for _, kind := range []string{"json", "yaml", "dotenv"} {
		encrypted := v.run(t, encrypt+"--output-type "+kind+" flat.json")
		expectRefusal(t, encrypted, "never decrypted; write the output of sops decrypt --output-type json")
		expect(t, encrypted, envfile.Options{Format: envfile.Value, Name: "A"}, env{"A": strings.TrimSuffix(encrypted, "\n")})
	}
	expect(t, v.run(t, "sops decrypt --output-type json encrypted.yaml"), envfile.Options{}, awkwardValues())
	expectRefusal(t, v.run(t, "sops decrypt --output-type dotenv encrypted.yaml"), "")

	v.write(t, "tree.yaml", "db:\n  PORT: 5432\n  PASSWORD: 'it''s $a #b'\nhosts: [a, b]\n")
	v.write(t, "encrypted-tree.yaml", v.run(t, encrypt+"tree.yaml"))
	expectRefusal(t, v.run(t, "sops decrypt encrypted-tree.yaml"), "have the tool write JSON")
	expect(t, v.run(t, "sops decrypt --output-type json encrypted-tree.yaml"), envfile.Options{Nested: envfile.NestedFlatten},
		env{"db__PORT": "5432", "db__PASSWORD": "it's $a #b", "hosts__0": "a", "hosts__1": "b"})
	expect(t, v.run(t, "sops decrypt --output-type json encrypted-tree.yaml"), envfile.Options{Select: "/db"}, env{"PORT": "5432", "PASSWORD": "it's $a #b"})
}
