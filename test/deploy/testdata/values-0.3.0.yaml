image:
  repository: localhost/nri-envfile
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

kubeletDir: /var/lib/kubelet
nriSocket: /var/run/nri/nri.sock
index: "90"
denyEnv: [NVIDIA_VISIBLE_DEVICES, AMD_VISIBLE_DEVICES]
volumeTypes: [emptyDir]
csiDrivers: []
logLevel: info
port: 9797

podAPI:
  enabled: true

gate:
  enabled: true

restarter:
  enabled: false
  minInterval: 2m
  namespaces: []

resources:
  requests:
    cpu: 50m
    memory: 32Mi
  limits:
    memory: 128Mi
priorityClassName: system-node-critical
updateStrategy:
  type: RollingUpdate
  rollingUpdate:
    maxSurge: 1
    maxUnavailable: 0
nodeSelector:
  kubernetes.io/os: linux
tolerations:
  - operator: Exists
affinity: {}
podAnnotations: {}
podLabels: {}

mutatingPolicy:
  enabled: true
  apiVersion: ""
  addGate: true
  gvisorClasses: [gvisor, runsc]
  everyPod: false

validatingPolicy:
  enabled: true
  actions: [Deny]
  requireGuard: false

podMonitor:
  enabled: false
  interval: 30s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}
