# A Job whose values come from a directory, a file for each, which needs no quoting at all.
#   kubectl logs job/migrate
apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
spec:
  template:
    metadata:
      annotations:
        envfile.nri/app: config/db
    spec:
      # With Never, a start that the guard blocks would fail the pod.
      restartPolicy: OnFailure
      initContainers:
        - name: writer
          image: busybox:1.37
          command: [sh, -ec]
          args:
            - |
              mkdir -p /config/db
              echo migrator >/config/db/PGUSER
              printf '%s\n' "it's #1" >/config/db/PGPASSWORD
          volumeMounts:
            - {name: config, mountPath: /config}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
      containers:
        - name: app
          image: busybox:1.37
          command: [env]
          volumeMounts:
            - {name: config, mountPath: /proc/nri-envfile-required}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
      volumes:
        - name: config
          emptyDir: {}
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        seccompProfile: {type: RuntimeDefault}
