# A sidecar keeps a token fresh. The app gets the current one each time that it starts.
# To restart the app when the token changes, see rotation.yaml.
#   kubectl logs sidecar -c app
apiVersion: v1
kind: Pod
metadata:
  name: sidecar
  annotations:
    envfile.nri/app: config/token.env
spec:
  initContainers:
    - name: refresher
      image: busybox:1.37
      restartPolicy: Always
      command: [sh, -ec]
      args:
        - |
          trap exit TERM
          while :; do
            # A half-written file can look valid, so write under another name and then rename.
            echo "TOKEN=issued-at-$(date +%s)" >/config/.token.env
            mv /config/.token.env /config/token.env
            sleep 60 & wait
          done
      startupProbe: # delays the app until the file exists
        exec:
          command: [test, -s, /config/token.env]
        periodSeconds: 1
        failureThreshold: 60
      volumeMounts:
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
    - name: config
      emptyDir: {}
  securityContext:
    runAsNonRoot: true
    runAsUser: 1000
    seccompProfile: {type: RuntimeDefault}
