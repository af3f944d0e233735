{{- define "nri-envfile.name" -}}
{{ ternary .Release.Name (printf "%s-nri-envfile" .Release.Name) (contains "nri-envfile" .Release.Name) | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "nri-envfile.selector" -}}
app.kubernetes.io/name: nri-envfile
app.kubernetes.io/instance: {{ .Release.Name }}
{{- end }}

{{- define "nri-envfile.labels" -}}
{{ include "nri-envfile.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{/* The newest version in which the cluster serves MutatingAdmissionPolicy, if it is wanted. */}}
{{- define "nri-envfile.mutatingAPI" -}}
{{- $served := "" }}
{{- range list "v1alpha1" "v1beta1" "v1" }}
{{- $version := printf "admissionregistration.k8s.io/%s" . }}
{{- if and $.Values.mutatingPolicy.enabled ($.Capabilities.APIVersions.Has (printf "%s/MutatingAdmissionPolicy" $version)) }}
{{- $served = $version }}
{{- end }}
{{- end }}
{{- $served }}
{{- end }}

{{/* Requests for pods with the given operations. A mirror pod only reflects a static pod. */}}
{{- define "nri-envfile.match" -}}
matchConstraints:
  resourceRules:
    - apiGroups: [""]
      apiVersions: [v1]
      operations: {{ toJson . }}
      resources: [pods]
matchConditions:
  - name: not-a-mirror-pod
    expression: "!has(object.metadata.annotations) || !('kubernetes.io/config.mirror' in object.metadata.annotations)"
  - name: annotated
    expression: >-
      has(object.metadata.annotations) && object.metadata.annotations.exists(k, {{ include "nri-envfile.isKey" . }})
      {{- if has "UPDATE" . }} ||
      oldObject != null && has(oldObject.metadata.annotations) && oldObject.metadata.annotations.exists(k, {{ include "nri-envfile.isKey" . }})
      {{- end }}
{{- end }}

{{/* CEL: the annotation key k is the plugin's. */}}
{{- define "nri-envfile.isKey" -}}
k == 'envfile.nri' || k.startsWith('envfile.nri/')
{{- end }}

{{/* CEL: the container c is annotated and has no guard. */}}
{{- define "nri-envfile.needsGuard" -}}
('envfile.nri/' + c.name) in object.metadata.annotations && !(has(c.volumeMounts) && c.volumeMounts.exists(m, m.mountPath.matches('^/*proc/+nri-envfile-required/*$')))
{{- end }}

{{/* CEL variables for the pod's lists, which may be absent. */}}
{{- define "nri-envfile.podVariables" -}}
- name: initContainers
  expression: "has(object.spec.initContainers) ? object.spec.initContainers : []"
- name: containers
  expression: "has(object.spec.containers) ? object.spec.containers : []"
{{- end }}
