{{/* Which features are on. Each template gives an empty string if its feature is off. */}}

{{/* The restarter is enabled. If it could never get an event, the installation fails. */}}
{{- define "nri-envfile.restarter" -}}
{{- if .Values.restarter.enabled }}
{{- if not .Values.podAPI.enabled }}
{{- fail "the restarter acts on the plugin's events, and with podAPI.enabled=false there are none; set podAPI.enabled=true" }}
{{- end -}}
true
{{- end }}
{{- end }}

{{/* The mutating policy may give pods the gate. */}}
{{- define "nri-envfile.gate" -}}
{{ if and .Values.gate.enabled .Values.mutatingPolicy.addGate }}true{{ end }}
{{- end }}

{{/* The cluster serves MutatingAdmissionPolicy and constrained impersonation by default. */}}
{{- define "nri-envfile.from136" -}}
{{ if semverCompare ">=1.36.0-0" .Capabilities.KubeVersion.Version }}true{{ end }}
{{- end }}

{{/* The plugin's token reads only its own node's Pods. */}}
{{- define "nri-envfile.nodeScope" -}}
{{- $scope := .Values.podAPI.scope -}}
{{ if or (eq $scope "node") (and (eq $scope "") (include "nri-envfile.from136" .)) }}true{{ end }}
{{- end }}

{{/*
The API version of the mutating policy: the one that the values name, or else the one that the cluster serves.
Kubernetes 1.32 and 1.33 can serve the kind, but reject a mutation that uses variables.
*/}}
{{- define "nri-envfile.mutatingAPI" -}}
{{- $version := .Values.mutatingPolicy.apiVersion }}
{{- if include "nri-envfile.from136" . }}
{{- $version = default "v1" $version }}
{{- else if and (semverCompare ">=1.34.0-0" .Capabilities.KubeVersion.Version) (.Capabilities.APIVersions.Has "admissionregistration.k8s.io/v1beta1/MutatingAdmissionPolicy") }}
{{- $version = default "v1beta1" $version }}
{{- end }}
{{- if and .Values.mutatingPolicy.enabled $version }}admissionregistration.k8s.io/{{ $version }}{{ end }}
{{- end }}
