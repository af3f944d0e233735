# An init container writes a file, and the app prints its environment.
#   kubectl logs basic
apiVersion: v1
kind: Pod
metadata:
  name: basic
  annotations:
    envfile.nri/app: config/app.env # VOLUME/PATH
spec:
  restartPolicy: OnFailure
  initContainers:
    - name: writer
      image: busybox:1.37
      command: [sh, -ec]
      args:
        - |
          cat >/config/app.env <<'EOF'
          DB_HOST=db.example
          DB_PASSWORD='tin$Kettle9'
          EOF
      volumeMounts:
        - {name: config, mountPath: /config}
      securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
  containers:
    - name: app
      image: busybox:1.37
      command: [env]
      volumeMounts:
        # The guard: this mount makes the start fail, unless the plugin has removed it and set the variables.
        # On Kubernetes 1.36 or later you can leave it out, because it is added for you.
        - {name: config, mountPath: /proc/version/nri-envfile-required}
      securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
  volumes:
    - name: config
      emptyDir: {}
  securityContext:
    runAsNonRoot: true
    runAsUser: 1000
    seccompProfile: {type: RuntimeDefault}
