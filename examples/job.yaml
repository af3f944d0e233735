# A Job whose variables come from a directory. Each file holds one value, so nothing needs quoting.
# Its pod waits until the node's plugin is ready, so the Job needs no retries.
#   kubectl logs job/migrate
apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
spec:
  backoffLimit: 0
  activeDeadlineSeconds: 900 # If its file is refused, the pod waits, and only this makes the Job fail.
  template:
    metadata:
      annotations:
        envfile.nri/app: config/db
    spec:
      restartPolicy: Never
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
            - {name: nri-envfile-guard, mountPath: /proc/version/nri-envfile-required}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
      volumes:
        - name: config
          emptyDir: {}
        # The gate: the pod waits until the plugin can mount this volume. On Kubernetes 1.36
        # or later, the volume and its mount are added for you.
        - name: nri-envfile-guard
          csi: {driver: envfile.nri}
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        seccompProfile: {type: RuntimeDefault}
