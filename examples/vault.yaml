# Every key of a Vault secret. It needs Vault Agent's injector, which adds the volume vault-secrets
# and the init container that writes to it, and a role "app" that may read secret/data/app.
#   kubectl logs vault -c app
apiVersion: v1
kind: Pod
metadata:
  name: vault
  annotations:
    vault.hashicorp.com/agent-inject: "true"
    vault.hashicorp.com/agent-pre-populate-only: "true"
    vault.hashicorp.com/role: app
    vault.hashicorp.com/agent-inject-secret-app.json: secret/data/app
    # toJSON escapes every value. A template of NAME="value" lines does not.
    # For version 1 of the KV engine, write .Data | toJSON.
    vault.hashicorp.com/agent-inject-template-app.json: |
      {{ with secret "secret/data/app" }}{{ .Data.data | toJSON }}{{ end }}
    # Fails the init container if the secret lacks a key. app.json is the name from agent-inject-secret-app.json.
    vault.hashicorp.com/error-on-missing-key-app.json: "true"
    envfile.nri/app: vault-secrets/app.json
spec:
  restartPolicy: OnFailure
  containers:
    - name: app
      image: busybox:1.37
      command: [env]
      volumeMounts:
        - {name: guard, mountPath: /proc/version/nri-envfile-required}
      securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
  volumes:
    - name: guard
      downwardAPI: {}
  securityContext:
    runAsNonRoot: true
    runAsUser: 1000
    seccompProfile: {type: RuntimeDefault}
