{{- if .Values.podMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "nri-envfile.name" . }}
  namespace: {{ .Release.Namespace }}
  labels:
    {{- merge (include "nri-envfile.labels" . | fromYaml) (.Values.podMonitor.labels | default dict) | toYaml | nindent 4 }}
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      {{- include "nri-envfile.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - port: http
      interval: {{ .Values.podMonitor.interval }}
      relabelings:
        - sourceLabels: [__meta_kubernetes_pod_node_name]
          targetLabel: node
{{- end }}
