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
# The policy named annotations checks the gate's mounts in a new pod. This one checks those of an ephemeral container.
{{ include "nri-envfile.policy" (list . "gate") }}
spec:
  failurePolicy: Ignore
  matchConstraints:
    {{- include "nri-envfile.matchDefaults" . | nindent 4 }}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods/ephemeralcontainers], scope: "*"}
  matchConditions:
    - name: gated
      expression: >-
        {{- include "nri-envfile.hasGate" . | nindent 8 }}
  variables:
    {{- include "nri-envfile.gateVariables" . | nindent 4 }}
  validations:
    {{- include "nri-envfile.gateCheck" (list "ephemeralContainers" "") | nindent 4 }}
---
{{ include "nri-envfile.binding" (list . "gate" .Values.validatingPolicy.actions) }}
{{- end }}
{{- end }}
