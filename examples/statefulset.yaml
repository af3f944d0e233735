# Each replica gets settings of its own, worked out from its ordinal.
#   kubectl logs broker-1
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: broker
spec:
  replicas: 2
  podManagementPolicy: Parallel
  serviceName: broker
  selector:
    matchLabels: {app: broker}
  template:
    metadata:
      labels: {app: broker}
      annotations: # They belong in the pod template, not on the StatefulSet.
        envfile.nri/app: config/replica.env
    spec:
      initContainers:
        - name: writer
          image: busybox:1.37
          command: [sh, -ec]
          args:
            - |
              ordinal=${HOSTNAME##*-}
              if [ "$ordinal" = 0 ]; then role=leader; else role=follower; fi
              printf 'BROKER_ID=%s\nROLE=%s\n' "$ordinal" "$role" >/config/replica.env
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
