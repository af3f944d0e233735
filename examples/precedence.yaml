# One annotation covers the whole pod, and the file behaves as a Secret in envFrom would.
#   kubectl logs precedence -c app
apiVersion: v1
kind: Pod
metadata:
  name: precedence
  annotations:
    envfile.nri: config/app.env # every container in spec.containers
    envfile.nri/proxy: none # but not this one
spec:
  restartPolicy: OnFailure
  initContainers:
    - name: writer
      image: busybox:1.37
      command: [sh, -ec]
      args:
        - |
          printf '%s\n' DB_HOST=db.example LOG_LEVEL=info PATH=/opt/shop/bin:/bin >/config/app.env
      volumeMounts:
        - {name: config, mountPath: /config}
      securityContext: &restricted {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
  containers:
    - name: app # The file's PATH overrides the image's.
      image: busybox:1.37
      command: [env]
      env:
        - {name: LOG_LEVEL, value: debug} # overrides the file
        - {name: DB_URL, value: "pg://$(DB_HOST)/shop"} # uses the file's DB_HOST
      volumeMounts:
        - {name: config, mountPath: /proc/version/nri-envfile-required}
      securityContext: *restricted
    - name: worker
      image: busybox:1.37
      command: [env]
      volumeMounts:
        - {name: config, mountPath: /proc/version/nri-envfile-required}
      securityContext: *restricted
    - name: proxy
      image: busybox:1.37
      command: [sh, -c, 'echo "DB_HOST is ${DB_HOST-unset}"']
      securityContext: *restricted
  volumes:
    - name: config
      emptyDir: {}
  securityContext:
    runAsNonRoot: true
    runAsUser: 1000
    seccompProfile: {type: RuntimeDefault}
