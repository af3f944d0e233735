# One key of a file, under another name. The app does not get the rest.
#   kubectl logs one-key
apiVersion: v1
kind: Pod
metadata:
  name: one-key
  annotations:
    envfile.nri/app: |
      env:
      - name: DB_PASSWORD
        valueFrom:
          fileKeyRef: {volumeName: config, path: db.env, key: PASSWORD}
spec:
  restartPolicy: OnFailure
  initContainers:
    - name: writer
      image: busybox:1.37
      command: [sh, -ec, 'printf "PASSWORD=reed\nADMIN_PASSWORD=rush\n" >/config/db.env']
      volumeMounts:
        - {name: config, mountPath: /config}
      securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
  containers:
    - name: app
      image: busybox:1.37
      command: [env]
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
