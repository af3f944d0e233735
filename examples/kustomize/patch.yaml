# Kustomize merges the lists by name, so the chart's own containers, mounts and volumes stay.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
spec:
  template:
    metadata:
      annotations:
        envfile.nri/app: env-files/app.env
    spec:
      initContainers:
        - name: writer
          image: busybox:1.37
          command: [sh, -ec, 'echo DB_PASSWORD=from-the-file >/env-files/app.env']
          volumeMounts:
            - {name: env-files, mountPath: /env-files}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
      containers:
        - name: app
          # The guard. Without it, the app would start with the Secret's value while the plugin is down.
          volumeMounts:
            - {name: nri-envfile-guard, mountPath: /proc/version/nri-envfile-required}
      volumes:
        - name: env-files
          emptyDir: {}
        - name: nri-envfile-guard
          downwardAPI: {} # In a Job, write csi: {driver: envfile.nri} instead.
