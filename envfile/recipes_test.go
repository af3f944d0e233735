package envfile_test

import (
	"testing"

	"github.com/nri-envfile/nri-envfile/envfile"
)

// The recipes of docs/recipes.md whose tools need an account. The samples are model-written.
func TestRecipes(t *testing.T) {
	const outputs = `{"db_url":{"sensitive":true,"type":"string","value":"pg://db"},"zones":{"type":["list","string"],"value":["a"]}}`
	checkReadings(t, []reading{
		// AWS Secrets Manager, where a secret of plain text must not be read as NAME=value.
		{options: options{Format: envfile.JSON}, input: "{\"user\":\"otter\"}\n", want: env{"user": "otter"}},
		{options: options{Format: envfile.JSON}, input: "SECRET=1\n", says: "format: value"},
		// Parameter Store
		{
			options: options{Select: "/Parameters"}, want: env{"/shop/db-host": "db"},
			input: `{"Parameters":[{"Name":"/shop/db-host","Type":"SecureString","Value":"db","Version":3}]}`,
		},
		// Key Vault
		{options: options{Keys: []string{"value"}}, input: `{"attributes":{"enabled":true},"kid":null,"name":"db","value":"reed"}`, want: env{"value": "reed"}},
		// Terraform
		{options: options{Select: "/db_url", Keys: []string{"value"}}, input: outputs, want: env{"value": "pg://db"}},
		{options: options{Select: "/zones", Keys: []string{"value"}, Nested: envfile.NestedJSON}, input: outputs, want: env{"value": `["a"]`}},
		{options: options{Select: "/app/value"}, input: `{"app":{"type":["map","string"],"value":{"A":"1"}}}`, want: env{"A": "1"}},
	})
}
