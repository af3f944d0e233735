{{- $podAPI := .Values.podAPI.enabled }}
{{- $gate := .Values.gate.enabled }}
{{- $registry := printf "%s/plugins_registry" .Values.kubeletDir | clean | quote -}}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ include "nri-envfile.name" . }}
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "nri-envfile.labels" . | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "nri-envfile.selector" . | nindent 6 }}
  {{- $strategy := .Values.updateStrategy.type }}
  updateStrategy:
    type: {{ $strategy }}
    {{- if eq $strategy "RollingUpdate" }}
    {{- $surge := toString .Values.updateStrategy.rollingUpdate.maxSurge }}
    {{- $unavailable := toString .Values.updateStrategy.rollingUpdate.maxUnavailable }}
    {{- /* The API server requires exactly one of the two to be zero. Both default to zero, so that a user can set either alone. */}}
    {{- if regexMatch "^[0%]+$" (print $surge $unavailable) }}{{ $unavailable = 1 }}{{ end }}
    {{- /*
    A node whose plugin never becomes ready always counts as unavailable, and would block the upgrade of all other nodes. So the
    number of such nodes is added to maxUnavailable. A new version that fails on a healthy node still stops the upgrade.
    */}}
    {{- if regexMatch "^[1-9][0-9]*$" (toString $unavailable) }}
    {{- $installed := lookup "apps/v1" "DaemonSet" .Release.Namespace (include "nri-envfile.name" .) }}
    {{- $unavailable = add $unavailable (dig "status" "numberUnavailable" 0 $installed) }}
    {{- end }}
    rollingUpdate:
      maxSurge: {{ $surge }}
      maxUnavailable: {{ $unavailable }}
    {{- end }}
  template:
    metadata:
      labels:
        {{- merge (include "nri-envfile.labels" . | fromYaml) (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      {{- if $podAPI }}
      serviceAccountName: {{ include "nri-envfile.name" . }}
      # The API server fills in this old alias. Helm removes it later only if the chart has set it.
      serviceAccount: {{ include "nri-envfile.name" . }}
      {{- end }}
      automountServiceAccountToken: {{ $podAPI }}
      enableServiceLinks: false
      # The plugin needs this time only if a pod has passed the gate, and its containers have not all started.
      terminationGracePeriodSeconds: 120
      {{- range $field := list "priorityClassName" "nodeSelector" "tolerations" "affinity" "imagePullSecrets" }}
      {{- with index $.Values $field }}
      {{- dict $field . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      containers:
        - name: plugin
          {{- if .Values.image.digest }}
          image: "{{ .Values.image.repository }}@{{ .Values.image.digest }}"
          {{- else }}
          image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          {{- end }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - run
            - {{ printf "--nri-socket=%s" .Values.nriSocket | quote }}
            - {{ printf "--kubelet-dir=%s" .Values.kubeletDir | quote }}
            - "--index={{ .Values.index }}"
            - {{ join "," .Values.denyEnv | printf "--deny-env=%s" | quote }}
            - "--volume-types={{ join "," .Values.volumeTypes }}"
            - "--log-level={{ .Values.logLevel }}"
            - "--listen=:{{ .Values.port }}"
            {{- if .Values.csiDrivers }}
            - "--csi-drivers={{ join "," .Values.csiDrivers }}"
            {{- end }}
            {{- if $gate }}
            - --gate
            {{- end }}
            {{- if $podAPI }}
            - --node-name=$(NODE_NAME)
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
            {{- end }}
          ports:
            - name: http
              containerPort: {{ .Values.port }}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
          # While the plugin restarts, no container gets its variables. So this probe allows a minute of failures.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          {{- with .Values.resources }}
          resources:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          securityContext:
            runAsUser: 0
            runAsGroup: 0
            privileged: false
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              # To read any user's files, and to tell whether one is open for writing.
              add: [DAC_READ_SEARCH, LEASE]
            seccompProfile:
              type: RuntimeDefault
            seLinuxOptions:
              type: spc_t
          volumeMounts:
            # The directory is mounted, because the runtime creates a new socket when it restarts.
            - name: nri
              mountPath: {{ dir .Values.nriSocket | quote }}
              readOnly: true
            # Memory emptyDirs are mounted after the plugin has started, so mounts must propagate.
            - name: pods
              mountPath: {{ printf "%s/pods" .Values.kubeletDir | clean | quote }}
              mountPropagation: HostToContainer
              readOnly: true
            {{- if $gate }}
            # The gate's socket is all that the plugin writes.
            - name: registry
              mountPath: {{ $registry }}
            {{- end }}
      # With a wrong path the plugin still starts, and its log says what the right one is.
      volumes:
        - name: nri
          hostPath:
            path: {{ dir .Values.nriSocket | quote }}
            type: DirectoryOrCreate
        - name: pods
          hostPath:
            path: {{ printf "%s/pods" .Values.kubeletDir | clean | quote }}
            type: DirectoryOrCreate
        {{- if $gate }}
        - name: registry
          hostPath:
            path: {{ $registry }}
            type: DirectoryOrCreate
        {{- end }}
