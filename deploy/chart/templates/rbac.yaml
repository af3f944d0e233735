{{- if .Values.podAPI.enabled }}
{{- $name := include "nri-envfile.name" . }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "nri-envfile.labels" . | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels:
    {{- include "nri-envfile.labels" . | nindent 4 }}
rules:
  {{- if include "nri-envfile.nodeScope" . }}
  # The token may act as the node that its pod runs on, and only to read Pods. The Node authorizer limits that to the node's own Pods.
  - apiGroups: [authentication.k8s.io]
    resources: [nodes]
    verbs: ["impersonate:associated-node"]
  - apiGroups: [""]
    resources: [pods]
    verbs: ["impersonate-on:associated-node:get", "impersonate-on:associated-node:list"]
  {{- else }}
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list]
  {{- end }}
  # An update keeps the event about a container's state from expiring.
  - apiGroups: [""]
    resources: [events]
    verbs: [create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "nri-envfile.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $name }}
subjects:
  - kind: ServiceAccount
    name: {{ $name }}
    namespace: {{ .Release.Namespace }}
{{- end }}
