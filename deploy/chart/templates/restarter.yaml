{{- if include "nri-envfile.restarter" . }}
{{- $name := include "nri-envfile.restarterName" . }}
{{- $namespaces := .Values.restarter.namespaces }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "nri-envfile.restarterLabels" . | nindent 4 }}
spec:
  # It stores nothing and two may overlap, so it needs no leader election.
  replicas: 1
  selector:
    matchLabels:
      {{- include "nri-envfile.restarterSelector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "nri-envfile.restarterLabels" . | nindent 8 }}
    spec:
      serviceAccountName: {{ $name }}
      enableServiceLinks: false
      {{- range $field := list "nodeSelector" "imagePullSecrets" }}
      {{- with index $.Values $field }}
      {{- dict $field . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      containers:
        - name: restarter
          {{- if .Values.image.digest }}
          image: "{{ .Values.image.repository }}@{{ .Values.image.digest }}"
          {{- else }}
          image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          {{- end }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [/usr/bin/nri-envfile-restarter]
          args:
            - "--min-interval={{ .Values.restarter.minInterval }}"
            - "--log-level={{ .Values.logLevel }}"
            {{- with $namespaces }}
            - "--namespaces={{ join "," . }}"
            {{- end }}
          resources:
            requests:
              cpu: 10m
              memory: 32Mi
            limits:
              memory: 128Mi
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            runAsGroup: 65532
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
            seccompProfile:
              type: RuntimeDefault
{{- end }}
