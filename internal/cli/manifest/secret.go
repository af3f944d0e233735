package manifest

import (
	"encoding/base64"

	"github.com/nri-envfile/nri-envfile/internal/rules/spec"
)

// A Secret describes a Secret in a manifest. It keeps none of the Secret's values.
type Secret struct {
	Namespace, Name string
	HasPlaceholder  bool // a value is the placeholder: the dummy text that a file's value is meant to replace
}

// readSecret ignores malformed fields and returns no error, since an error could quote a value.
func readSecret(fields object) (secret Secret) {
	metadata, _ := fields["metadata"].(object)
	secret.Namespace, _ = metadata["namespace"].(string)
	secret.Name, _ = metadata["name"].(string)
	for _, field := range []string{"data", "stringData"} {
		values, _ := fields[field].(object)
		for _, value := range values {
			text, _ := value.(string)
			if field == "data" {
				decoded, _ := base64.StdEncoding.DecodeString(text)
				text = string(decoded)
			}
			secret.HasPlaceholder = secret.HasPlaceholder || spec.IsPlaceholder(text)
		}
	}
	return secret
}
