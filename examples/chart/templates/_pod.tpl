{{/* What each container has. */}}
{{- define "shop.container" -}}
image: {{ .Values.image }}
env:
  - name: DB_USER
    valueFrom:
      secretKeyRef: {name: {{ required "set existingSecret" .Values.existingSecret }}, key: username}
  - name: DB_PASSWORD
    valueFrom:
      secretKeyRef: {name: {{ .Values.existingSecret }}, key: password}
  - name: DB_URL
    value: postgres://$(DB_USER):$(DB_PASSWORD)@db/shop
volumeMounts: {{ toJson .Values.extraVolumeMounts }}
securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
{{- end }}

{{/* What each pod has. */}}
{{- define "shop.pod" -}}
volumes: {{ toJson .Values.extraVolumes }}
securityContext:
  runAsNonRoot: true
  runAsUser: 1000
  seccompProfile: {type: RuntimeDefault}
{{- end }}
