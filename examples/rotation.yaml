# When a secret is rotated, the Deployment restarts, and its new pods have the new value. The restart needs
# the chart value restarter.enabled=true. Without it, the pods only get the event EnvOutdated.
#   kubectl patch secret rotation --patch '{"stringData": {"password": "second"}}'
#   kubectl get pods --selector app=rotation --watch   # new pods come within about two minutes
#   kubectl logs deployment/rotation
apiVersion: v1
kind: Secret
metadata:
  name: rotation
stringData:
  password: first
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: rotation
spec:
  replicas: 2
  selector:
    matchLabels: {app: rotation}
  template:
    metadata:
      labels: {app: rotation}
      annotations:
        envfile.nri/app: |
          envFrom: [config/db]
          onChange: restart
    spec:
      initContainers:
        # This sidecar imitates one such as Vault Agent, and the Secret imitates Vault.
        # Writing the same value again restarts nothing.
        - name: agent
          image: busybox:1.37
          restartPolicy: Always
          command: [sh, -ec]
          args:
            - |
              trap exit TERM
              mkdir -p /config/db
              while :; do
                cat /store/password >/config/new
                mv /config/new /config/db/DB_PASSWORD
                sleep 5 & wait
              done
          startupProbe: # delays the app until the file exists
            exec:
              command: [test, -s, /config/db/DB_PASSWORD]
            periodSeconds: 1
            failureThreshold: 60
          volumeMounts:
            - {name: store, mountPath: /store}
            - {name: config, mountPath: /config}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
      containers:
        - name: app
          image: busybox:1.37
          command: [sh, -c, "env; trap exit TERM; sleep inf & wait"]
          volumeMounts:
            - {name: config, mountPath: /proc/version/nri-envfile-required}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
      volumes:
        - name: store
          secret: {secretName: rotation}
        - name: config
          emptyDir: {medium: Memory}
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        seccompProfile: {type: RuntimeDefault}
