# A whole file goes into an image that has no shell, and whose command stays as it is.
#   kubectl port-forward shell-less 8080, then open http://localhost:8080
apiVersion: v1
kind: Pod
metadata:
  name: shell-less
  annotations:
    envfile.nri/app: config/app.json
spec:
  initContainers:
    - name: writer
      image: busybox:1.37
      command: [sh, -ec]
      args:
        - |
          echo '{"WHOAMI_NAME": "from a file", "WHOAMI_PORT_NUMBER": 8080}' >/config/app.json
      volumeMounts:
        - {name: config, mountPath: /config}
      securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
  containers:
    - name: app
      image: traefik/whoami:v1.11
      volumeMounts:
        - {name: config, mountPath: /proc/version/nri-envfile-required}
      securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
  volumes:
    - name: config
      emptyDir: {medium: Memory} # keeps secrets off the node's disk
  securityContext:
    runAsNonRoot: true
    runAsUser: 1000
    seccompProfile: {type: RuntimeDefault}
