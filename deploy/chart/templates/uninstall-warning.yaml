{{- if .Values.validatingPolicy.enabled }}
# Helm prints no notes when it uninstalls, but it does print the API server's warnings.
{{ include "nri-envfile.policy" (list . "uninstall") }}
spec:
  failurePolicy: Ignore
  matchConstraints:
    matchPolicy: Equivalent
    objectSelector: {}
    namespaceSelector:
      matchLabels:
        kubernetes.io/metadata.name: {{ .Release.Namespace | quote }}
    resourceRules:
      - {apiGroups: [apps], apiVersions: [v1], operations: [DELETE], resources: [daemonsets], resourceNames: [{{ include "nri-envfile.name" . }}], scope: "*"}
  validations:
    - expression: "false"
      message: >-
        without nri-envfile, an annotated workload's new pods start without their variables unless it has a guard of its own,
        guarded containers cannot restart, and pods with the gate cannot start or finish being deleted;
        nri-envfile status -A lists them, and docs/upgrading.md has the steps
---
{{ include "nri-envfile.binding" (list . "uninstall" (list "Warn")) }}
{{- end }}
