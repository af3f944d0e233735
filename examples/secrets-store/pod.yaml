# Every object of class.yaml becomes a variable, with no Secret and no init container. It needs the
# Secrets Store CSI driver, a provider, and the chart value csiDrivers={secrets-store.csi.k8s.io}.
#   kubectl apply -f examples/secrets-store/
#   kubectl logs secrets-store
apiVersion: v1
kind: Pod
metadata:
  name: secrets-store
  annotations:
    envfile.nri/app: |
      envFrom:
        - fileRef: {volumeName: secrets, path: .}
          uppercase: true # db-user becomes DB_USER
spec:
  containers:
    - name: app
      image: busybox:1.37
      command: [sh, -c, 'trap exit TERM; env; sleep 86400 & wait']
      volumeMounts:
        # The guard. The kubelet sets up only volumes that a container mounts, and this mount counts.
        # The plugin removes it, so the app never sees the files.
        - {name: secrets, mountPath: /proc/version/nri-envfile-required}
      securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
  volumes:
    - name: secrets
      csi:
        driver: secrets-store.csi.k8s.io
        readOnly: true
        volumeAttributes: {secretProviderClass: shop}
  securityContext:
    runAsNonRoot: true
    runAsUser: 1000
    seccompProfile: {type: RuntimeDefault}
