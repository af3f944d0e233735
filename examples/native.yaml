# Moving to or from the native fileKeyRef: the same lines go under the container or into the annotation.
# The container "native" needs the EnvFiles feature gate.
#   kubectl logs native -c native; kubectl logs native -c plugin
apiVersion: v1
kind: Pod
metadata:
  name: native
  annotations:
    # format: kubernetes accepts only what a kubelet of 1.35 or later does, so you can move back.
    envfile.nri/plugin: |
      env:
      - name: REGION
        valueFrom:
          fileKeyRef: {volumeName: config, path: app.env, key: REGION, format: kubernetes}
spec:
  restartPolicy: OnFailure
  initContainers:
    - name: writer
      image: busybox:1.37
      command: [sh, -ec]
      args:
        - echo "REGION='north'" >/config/app.env
      volumeMounts:
        - {name: config, mountPath: /config}
      securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
  containers:
    - name: native # A kubelet of 1.34 keeps the quotes as a part of the value.
      image: busybox:1.37
      command: [env]
      env:
        - name: REGION
          valueFrom:
            fileKeyRef: {volumeName: config, path: app.env, key: REGION}
      securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
    - name: plugin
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
