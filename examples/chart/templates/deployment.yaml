apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  selector:
    matchLabels: {app: {{ .Release.Name }}}
  template:
    metadata:
      labels: {app: {{ .Release.Name }}}
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      initContainers:
        - name: wait-for-db
          command: [env]
          {{- include "shop.container" . | nindent 10 }}
      containers:
        - name: app
          command: [sh, -c, "env; trap exit TERM; sleep inf & wait"]
          {{- include "shop.container" . | nindent 10 }}
      {{- include "shop.pod" . | nindent 6 }}
