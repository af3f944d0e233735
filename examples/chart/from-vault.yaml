# Values that feed this chart from Vault, with no Secret. They need Vault Agent's injector, and a role "shop"
# that may read the keys username and password of secret/data/shop. Before Kubernetes 1.36, also see without-policy.yaml.
#   helm install shop examples/chart -f examples/chart/from-vault.yaml
#   kubectl logs deployment/shop -c app
existingSecret: shop-db   # No such Secret exists.

podAnnotations: &from-vault
  envfile.nri/secret.shop-db: vault-secrets/db.json
  vault.hashicorp.com/agent-inject: "true"
  vault.hashicorp.com/role: shop
  vault.hashicorp.com/agent-inject-secret-db.json: secret/data/shop
  vault.hashicorp.com/agent-inject-template-db.json: |
    {{ with secret "secret/data/shop" }}{{ .Data.data | toJSON }}{{ end }}
  vault.hashicorp.com/error-on-missing-key-db.json: "true"
  # The chart's init container reads the Secret too, so Vault's must run before it.
  vault.hashicorp.com/agent-init-first: "true"
  # Leaves out Vault's sidecar, which would keep the Job from finishing.
  vault.hashicorp.com/agent-pre-populate-only: "true"

migrations:
  podAnnotations: *from-vault
