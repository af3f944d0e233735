apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .Release.Name }}-migrations
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
spec:
  template:
    metadata:
      annotations: {{ toJson .Values.migrations.podAnnotations }}
    spec:
      restartPolicy: OnFailure
      containers:
        - name: migrate
          command: [env]
          {{- include "shop.container" . | nindent 10 }}
      {{- include "shop.pod" . | nindent 6 }}
