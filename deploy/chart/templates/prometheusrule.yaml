{{- if .Values.prometheusRule.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "nri-envfile.name" . }}
  namespace: {{ .Release.Namespace }}
  labels:
    {{- merge (include "nri-envfile.labels" . | fromYaml) (.Values.prometheusRule.labels | default dict) | toYaml | nindent 4 }}
spec:
  groups:
    - name: nri-envfile
      rules:
        - alert: NriEnvfileDisconnected
          expr: max by (node) (nri_envfile_connected or up{job="nri-envfile"} * 0) == 0
          for: 2m
          labels: {severity: critical}
          annotations:
            summary: {{`No plugin is connected to the runtime of {{ $labels.node }}.`}}
        # A wait of a few minutes is normal. A longer wait blocks the upgrade.
        - alert: NriEnvfileRegistrationWaiting
          expr: max by (node) (nri_envfile_registration_waiting) == 1
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: {{`A new plugin on {{ $labels.node }} is waiting for a pod there to stop.`}}
        - alert: NriEnvfileGateUnregistered
          expr: max by (node) (nri_envfile_gate_registered) == 0
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: {{`The kubelet of {{ $labels.node }} has not registered the gate, so pods that use it can neither start nor terminate.`}}
        - alert: NriEnvfileMissedContainers
          expr: max by (node) (nri_envfile_missed_containers) > 0
          for: 2m
          labels: {severity: warning}
          annotations:
            summary: {{`Containers on {{ $labels.node }} lack their variables; nri-envfile status -A names them.`}}
        # A rollout fixes this within minutes, so the alert fires only if there is no rollout, or it is stuck.
        - alert: NriEnvfileOutdatedContainers
          expr: max by (node) (nri_envfile_outdated_containers) > 0
          for: 30m
          labels: {severity: warning}
          annotations:
            summary: {{`Containers on {{ $labels.node }} run with variables that their files no longer give; nri-envfile status -A names them.`}}
        - alert: NriEnvfileUnreadableContainers
          expr: max by (node) (nri_envfile_unreadable_containers) > 0
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: {{`Containers on {{ $labels.node }} would be refused at their next start; nri-envfile status -A says why.`}}
        # The kubelet keeps retrying a refused container, so one stuck pod can fire this.
        - alert: NriEnvfileErrorRate
          expr: >-
            sum by (node, reason) (rate(nri_envfile_injections_total{result="error"}[5m]))
            / on (node) group_left sum by (node) (rate(nri_envfile_injections_total[5m])) > 0.1
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: {{`Over a tenth of the injections on {{ $labels.node }} fail with {{ $labels.reason }}; nri-envfile status -A names the containers.`}}
{{- end }}
