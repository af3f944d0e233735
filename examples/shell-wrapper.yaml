# Moving from a shell wrapper: "before" sources the file, and "after" gets the same from the plugin.
#   kubectl logs wrapper -c before; kubectl logs wrapper -c after
apiVersion: v1
kind: Pod
metadata:
  name: wrapper
  annotations:
    # format: shell reads the quoting as the shell did. A file that uses $NAME or $(command) is refused.
    # The wrapper let the file win over the pod's env. Without precedence: file, the pod's env wins.
    envfile.nri/after: |
      precedence: file
      envFrom:
      - fileRef: {volumeName: config, path: env.sh, format: shell}
spec:
  restartPolicy: OnFailure
  initContainers:
    - name: writer
      image: busybox:1.37
      command: [sh, -ec]
      args:
        - |
          cat >/config/env.sh <<'EOF'
          export GREETING=good\ 'morning, '"weaver's guild"; export LOG_LEVEL=debug
          EOF
      volumeMounts:
        - {name: config, mountPath: /config}
      securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
  containers:
    - name: before
      image: busybox:1.37
      command: [sh, -ec, ". /config/env.sh; exec env"]
      env: [{name: LOG_LEVEL, value: info}]
      volumeMounts:
        - {name: config, mountPath: /config}
      securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
    - name: after
      image: busybox:1.37
      command: [env]
      env: [{name: LOG_LEVEL, value: info}]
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
