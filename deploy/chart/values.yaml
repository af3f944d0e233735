image:
  # The default is the image of `make image`, which must be loaded on each node.
  # After `make push`, name your registry's repository here.
  repository: localhost/nri-envfile
  # If empty, the chart's appVersion.
  tag: ""
  # If set, as in sha256:..., it is used in place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# The kubelet's --root-dir. If it is wrong, the plugin does not become ready, and its log gives the right value.
kubeletDir: /var/lib/kubelet
# The runtime's NRI socket.
nriSocket: /var/run/nri/nri.sock
# Two digits: the plugin's place in the order of NRI plugins.
index: "90"
# Globs of the names that no file may set. These two make a runtime grant devices.
denyEnv: [NVIDIA_VISIBLE_DEVICES, AMD_VISIBLE_DEVICES]
# The types of volume that the plugin may read. You can add secret, configMap, projected and downwardAPI.
volumeTypes: [emptyDir]
# Drivers whose inline CSI volumes may be read, such as secrets-store.csi.k8s.io.
csiDrivers: []
# debug, info, warn or error.
logLevel: info
# For /healthz, /readyz and /metrics, on the pod's own address.
port: 9797

# Access to the API server, to read the node's Pods and to send events. If it is off, the plugin has no token.
# See docs/security.md for what needs it.
podAPI:
  enabled: true
  # Which Pods the token can read: "node" or "cluster". If empty, it is node on Kubernetes 1.36
  # or later, and cluster on older versions. Changing it does not restart the plugins.
  scope: ""

# The gate is the CSI driver envfile.nri. A pod with one of its volumes stays Pending until the plugin is ready.
# Read docs/upgrading.md before you turn it off in a cluster that has used it.
gate:
  enabled: true

# A Deployment that restarts a workload when its files have changed, if its pods have
# onChange: restart. It needs podAPI.enabled. See docs/rotation.md.
restarter:
  enabled: false
  # The shortest time between two restarts of one workload.
  minInterval: 2m
  # The namespaces in which it may restart workloads. If empty, all.
  namespaces: []

# The memory comes from the figures in docs/performance.md. The plugin needs little CPU, but
# the request makes sure that it gets some on a busy node. Do not set a CPU limit: every
# new container on the node would wait for a throttled plugin.
resources:
  requests:
    cpu: 50m
    memory: 32Mi
  limits:
    memory: 128Mi
priorityClassName: system-node-critical
# By default an upgrade stops the old plugin first, so it needs no spare capacity, and new
# annotated pods wait briefly. With maxSurge: 1 the new plugin is ready before the old one
# stops, but on a full node it preempts another pod.
# If both values are 0, the chart uses maxUnavailable: 1. If maxUnavailable is a number, the
# chart adds one for each node that has no ready plugin.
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

# Adds the guard to each container that gets variables. The guard is a mount that blocks the
# container while the plugin is down: see docs/guard.md. This needs MutatingAdmissionPolicy,
# which is on by default from Kubernetes 1.36. On a cluster without it, nothing is installed.
mutatingPolicy:
  enabled: true
  # v1 or v1beta1. If empty, it is v1 on Kubernetes 1.36 or later, and v1beta1 on an older
  # cluster that serves it. `helm template` cannot detect the second case.
  apiVersion: ""
  # Also adds the gate, if the pod's restartPolicy is not Always or a container's is Never.
  # Turn it off while some nodes run a plugin without the gate, or if one of your policies
  # forbids csi volumes. Changing it does not restart the plugins.
  addGate: true
  # Also adds the guard to pods that get their envfile.nri annotations only from a webhook.
  # This makes every pod of the cluster slower to admit.
  everyPod: false

# Checks annotations when a pod is created, and warns when a workload is applied.
validatingPolicy:
  enabled: true
  # To try the checks without rejecting any pod, use [Warn], [Audit] or both.
  actions: [Deny]
  # Applies those actions to a pod that lacks the guard. If it is off, such a pod gets only
  # a warning, and can start without its variables.
  requireGuard: true

# These two need the Prometheus Operator's resource types.
podMonitor:
  enabled: false
  interval: 30s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}
