image:
  # The default is the image of `make image`, which must be loaded on each node.
  # After `make push`, name your registry's repository here.
  repository: localhost/nri-envfile
  # Empty for the chart's appVersion.
  tag: ""
  # sha256:... takes the place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# The kubelet's --root-dir. With a wrong one the plugin stays unready, and its log gives the right one.
kubeletDir: /var/lib/kubelet
# The runtime's NRI socket.
nriSocket: /var/run/nri/nri.sock
# Two digits: the plugin's place in the order of NRI plugins.
index: "90"
# Globs of the names that no file may set. These two make a runtime grant devices.
denyEnv: [NVIDIA_VISIBLE_DEVICES, AMD_VISIBLE_DEVICES]
# May also hold secret, configMap, projected and downwardAPI.
volumeTypes: [emptyDir]
# Drivers whose inline CSI volumes may be read, such as secrets-store.csi.k8s.io.
csiDrivers: []
# debug, info, warn or error.
logLevel: info
# For /healthz, /readyz and /metrics, on the pod's own address.
port: 9797

# Lets the plugin read its node's Pods and send events. When off, it has no token.
podAPI:
  enabled: true
  # Whose Pods the token can read: those of its node, or of the cluster. Empty for node
  # from Kubernetes 1.36, and cluster before. A change restarts no plugin.
  scope: ""

# Serves the CSI driver envfile.nri, whose volumes make a pod wait for the plugin.
# Read docs/upgrading.md before you turn it off in a cluster that has used it.
gate:
  enabled: true

# A Deployment that restarts a workload whose pods have onChange: restart, when their
# files have changed. It needs podAPI.enabled. See docs/rotation.md.
restarter:
  enabled: false
  # The shortest time between two restarts of one workload.
  minInterval: 2m
  # Where it may restart workloads. Empty for all namespaces.
  namespaces: []

# Memory is sized from the figures in docs/performance.md. An injection takes under
# a millisecond; the CPU request is for a share of a busy node. There is no CPU
# limit, as every container on the node would wait for a throttled plugin.
resources:
  requests:
    cpu: 50m
    memory: 32Mi
  limits:
    memory: 128Mi
priorityClassName: system-node-critical
# Without a surge an upgrade needs no room, and annotated pods wait while their node has
# no plugin; a maxUnavailable of 0 then counts as 1. With maxSurge: 1 the new plugin is
# ready before the old one stops, but on a full node it preempts another pod.
# If maxUnavailable is a number, Helm raises it by one for each node that has no ready plugin.
updateStrategy:
  type: RollingUpdate
  rollingUpdate:
    maxSurge: 0
    maxUnavailable: 0
nodeSelector:
  kubernetes.io/os: linux
tolerations:
  - operator: Exists
affinity: {}
podAnnotations: {}
podLabels: {}

# Adds the guard to annotated containers. It is left out where the cluster does
# not serve MutatingAdmissionPolicy.
mutatingPolicy:
  enabled: true
  # v1 or v1beta1. Empty for v1 from Kubernetes 1.36, and before that for v1beta1 if the
  # cluster serves it, which `helm template` cannot ask.
  apiVersion: ""
  # Uses the gate where the pod's restartPolicy is not Always, or a container's is Never.
  # Turn it off while some nodes do not serve the gate, or if a policy of yours refuses
  # csi volumes. A change restarts no plugin.
  addGate: true
  # Also guards pods that get their first annotation from a webhook. Every pod of the
  # cluster then passes through the policy: see docs/guard.md.
  everyPod: false

# Checks annotations when a pod is created, and warns when a workload is applied.
validatingPolicy:
  enabled: true
  # [Warn], [Audit] or both for a roll-out.
  actions: [Deny]
  # Applies those actions to a pod that could start without its variables. When off, such
  # a pod gets only a warning.
  requireGuard: true

# These two need the Prometheus Operator's resource types.
podMonitor:
  enabled: false
  interval: 30s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}
