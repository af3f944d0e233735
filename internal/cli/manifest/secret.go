package manifest

import (
	"encoding/base64"

	"github.com/nri-envfile/nri-envfile/internal/rules/spec"
)

// A Secret is what may be kept of a Secret in a manifest, which is none of its values.
type Secret struct {
	Namespace, Name string
	HasPlaceholder  bool
}

// readSecret cannot fail, since an error could quote a value.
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
