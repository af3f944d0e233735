{{- if .Values.gate.enabled }}
apiVersion: storage.k8s.io/v1
kind: CSIDriver
metadata:
  name: envfile.nri
  labels:
    {{- include "nri-envfile.labels" . | nindent 4 }}
    # Without this label, OpenShift admits the gate only in privileged namespaces.
    security.openshift.io/csi-ephemeral-volume-profile: restricted
spec:
  attachRequired: false
  # The driver mounts nothing, so there is no directory to give to a group.
  fsGroupPolicy: None
  volumeLifecycleModes: [Ephemeral]
{{- if .Values.validatingPolicy.enabled }}
---
# The plugin removes a mount of the gate only at the two paths in this policy's pattern. Any other mount gives the container
# a plain directory of the kubelet, and a file in it would keep the pod from being deleted. So such a mount is allowed only
# if the volume is read-only. A subPath is never allowed, because the kubelet itself would create it in that directory.
{{ include "nri-envfile.policy" (list . "gate") }}
spec:
  failurePolicy: Ignore
  matchConstraints:
    {{- include "nri-envfile.matchDefaults" . | nindent 4 }}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods], scope: "*"}
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods/ephemeralcontainers], scope: "*"}
  matchConditions:
    - name: gated
      expression: >-
        has(object.spec.volumes) && size(object.spec.volumes) <= {{ include "nri-envfile.maxItems" . }} &&
        object.spec.volumes.exists(v, has(v.csi) && v.csi.driver == 'envfile.nri') &&
        !{{ include "nri-envfile.isHuge" "object" | indent 8 | trim }}
  variables:
    - name: gates
      expression: object.spec.volumes.filter(v, has(v.csi) && v.csi.driver == 'envfile.nri').map(v, v.name)
    - name: readOnlyVolumes
      expression: object.spec.volumes.filter(v, v.?csi.?readOnly.orValue(false)).map(v, v.name)
  validations:
    {{- range list "initContainers" "containers" "ephemeralContainers" }}
    - expression: >-
        object.spec.?{{ . }}.orValue([]).all(c, c.?volumeMounts.orValue([]).all(m, !(m.name in variables.gates) ||
          !has(m.subPath) && !has(m.subPathExpr) &&
          (m.name in variables.readOnlyVolumes || m.mountPath.matches('^/*proc/+(version/+)?nri-envfile-required/*$'))))
      message: >-
        a volume of the driver envfile.nri holds no files; mount it only at /proc/version/nri-envfile-required, with no subPath;
        if a tool such as Argo Workflows copies the mount to another path, write csi: {driver: envfile.nri, readOnly: true}
    {{- end }}
---
{{ include "nri-envfile.binding" (list . "gate" .Values.validatingPolicy.actions) }}
{{- end }}
{{- end }}
