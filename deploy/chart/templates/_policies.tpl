{{/*
What the admission policies share. They see every pod of the cluster, so two costs matter:
- The API server converts each new pod once for every policy on pods, even if the policy's conditions then do not match.
  So there are only three such policies: one that mutates, one that rejects, and one that warns.
- The time for a CEL loop grows with the square of its length. So a loop runs over at most maxKeys annotations, or
  maxItems other items.
The validating policies must keep to the CEL of Kubernetes 1.30.
*/}}
{{- define "nri-envfile.maxKeys" }}512{{ end }}
{{- define "nri-envfile.maxItems" }}1024{{ end }}

{{/* The start of a validating policy, up to its spec. Takes the chart's context and the end of the policy's name. */}}
{{- define "nri-envfile.policy" -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ include "nri-envfile.name" (first .) }}-{{ last . }}
  labels:
    {{- include "nri-envfile.labels" (first .) | nindent 4 }}
{{- end }}

{{/* The binding of a validating policy. Takes the chart's context, the end of the policy's name, and the actions. */}}
{{- define "nri-envfile.binding" -}}
{{- $name := printf "%s-%s" (include "nri-envfile.name" (first .)) (index . 1) -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "nri-envfile.labels" (first .) | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: {{ toJson (last .) }}
{{- end }}

{{/*
The name of a mutating policy and of its binding. Takes the chart's context and the policy's own part of the name.

It ends in the API version. If only an object's apiVersion changes, Helm 4.0.0 to 4.1.0 see a new object and an
old one, so they update it and then delete it: https://github.com/helm/helm/issues/31656
*/}}
{{- define "nri-envfile.mutatingName" -}}
{{ include "nri-envfile.name" (first .) }}-{{ last . }}-{{ include "nri-envfile.mutatingAPI" (first .) | base }}
{{- end }}

{{/* The start of a mutating policy, up to its spec. Takes the chart's context and the name. */}}
{{- define "nri-envfile.mutatingPolicy" -}}
apiVersion: {{ include "nri-envfile.mutatingAPI" (first .) }}
kind: MutatingAdmissionPolicy
metadata:
  name: {{ last . }}
  labels:
    {{- include "nri-envfile.labels" (first .) | nindent 4 }}
{{- end }}

{{/* The binding of a mutating policy. Takes the same. */}}
{{- define "nri-envfile.mutatingBinding" -}}
apiVersion: {{ include "nri-envfile.mutatingAPI" (first .) }}
kind: MutatingAdmissionPolicyBinding
metadata:
  name: {{ last . }}
  labels:
    {{- include "nri-envfile.labels" (first .) | nindent 4 }}
spec:
  policyName: {{ last . }}
{{- end }}

{{/*
The API server fills in these fields of matchConstraints, and each rule's scope. It treats matchConstraints as one
value, so a tool such as Argo CD would always report a difference if the chart left them out.
*/}}
{{- define "nri-envfile.matchDefaults" -}}
matchPolicy: Equivalent
namespaceSelector: {}
objectSelector: {}
{{- end }}

{{/* Matches the given operations on pods, and starts the list of conditions. A mirror pod only reports a static pod. */}}
{{- define "nri-envfile.matchPods" -}}
matchConstraints:
  {{- include "nri-envfile.matchDefaults" . | nindent 2 }}
  resourceRules:
    - {apiGroups: [""], apiVersions: [v1], operations: {{ toJson . }}, resources: [pods], scope: "*"}
matchConditions:
  - name: not-a-mirror-pod
    expression: "!has(object.metadata.annotations) || !('kubernetes.io/config.mirror' in object.metadata.annotations)"
{{- end }}

{{/* CEL: the annotation key k is the plugin's. */}}
{{- define "nri-envfile.isKey" -}}
k == 'envfile.nri' || k.startsWith('envfile.nri/')
{{- end }}

{{/* CEL: the key k may name an ephemeral container, which is not in the pod yet. */}}
{{- define "nri-envfile.isEphemeralKey" -}}
k.matches('^envfile[.]nri/debug[-a-z0-9]*$')
{{- end }}

{{/* CEL: the key k is the plugin's, or a misspelling of it. One pattern finds both, so that other pods pay for one search. */}}
{{- define "nri-envfile.looksLikeKey" -}}
k.matches('(?i)^(env[-_.]?files?[-_.]?nri|nri[-_.]?env[-_.]?files?)([-_./]|$)')
{{- end }}

{{/* CEL: the init containers and containers of the given pod. */}}
{{- define "nri-envfile.allContainers" -}}
({{ . }}.spec.?initContainers.orValue([]) + {{ . }}.spec.?containers.orValue([]))
{{- end }}

{{/*
CEL: .pod has an annotation key k that passes .test. If the pod has too many annotations to loop over, this looks up
only the keys that could apply to it: envfile.nri, and the key for each of its containers and Secrets. If it also has too many
containers, this searches all annotations as one string.
*/}}
{{- define "nri-envfile.hasKey" -}}
{{- $annotations := printf "%s.metadata.annotations" .pod }}
{{- $containers := include "nri-envfile.allContainers" .pod -}}
has({{ $annotations }}) && (
  size({{ $annotations }}) <= {{ include "nri-envfile.maxKeys" . }} ? {{ $annotations }}.exists(k, {{ .test }}) :
  size{{ $containers }} > {{ include "nri-envfile.maxItems" . }} ? '%s'.format([{{ $annotations }}]).contains('"envfile.nri') :
  'envfile.nri' in {{ $annotations }} ||
  {{ $containers }}.exists(c, ('envfile.nri/' + c.name) in {{ $annotations }}) ||
  {{- include "nri-envfile.namesStandIn" (dict "containers" $containers "annotations" $annotations) | nindent 2 }})
{{- end }}

{{/* CEL: the given pod has too many containers, volumes or mounts to loop over. */}}
{{- define "nri-envfile.isHuge" -}}
{{- $max := include "nri-envfile.maxItems" . }}
{{- $containers := include "nri-envfile.allContainers" . -}}
(size{{ $containers }} > {{ $max }} || size({{ . }}.spec.?volumes.orValue([])) > {{ $max }} ||
  {{ $containers }}.exists(c, size(c.?volumeMounts.orValue([])) > {{ $max }}))
{{- end }}

{{/* CEL: the given pod is for Windows, where neither the plugin nor the guard works. */}}
{{- define "nri-envfile.isWindows" -}}
({{ . }}.spec.?os.?name.orValue('') == 'windows' || {{ . }}.spec.?nodeSelector[?'kubernetes.io/os'].orValue('') == 'windows')
{{- end }}

{{/*
CEL: the container c of the given list gets variables, from a stand-in or from an annotation. The pod-wide annotation applies
if c is in spec.containers, has no annotation of its own, and was not added by a webhook.
*/}}
{{- define "nri-envfile.isInjected" -}}
(c.name in variables.served || variables.annotations[?('envfile.nri/' + c.name)].orValue(
{{- if eq . "containers" }}variables.hasPodKey && {{ include "nri-envfile.isAuthors" . }} ? '' : {{ end }}'none').trim() != 'none')
{{- end }}

{{/* CEL: no webhook added the container c, as far as managedFields show. */}}
{{- define "nri-envfile.isAuthors" -}}
(size(variables.managedContainers) == 0 || variables.managedContainers.exists(keys, ('k:{"name":"' + c.name + '"}') in keys))
{{- end }}

{{/* CEL variables for the parts of the given pod, which may be absent. The API server evaluates only those that are used. */}}
{{- define "nri-envfile.podVariables" -}}
- name: pod
  expression: {{ . }}
- name: annotations
  expression: variables.pod.?metadata.?annotations.orValue({})
{{- range list "initContainers" "containers" "volumes" }}
- name: {{ . }}
  expression: variables.pod.spec.?{{ . }}.orValue([])
{{- end }}
- name: hasPodKey
  expression: variables.annotations[?'envfile.nri'].orValue('none').trim() != 'none'
# The API server fills in managedFields before admission, so they list only the containers of the request. The plugin
# uses them too. A new pod has one entry, and a template has none.
- name: managedContainers
  expression: >-
    [dyn(variables.pod).?metadata.?managedFields.orValue([])].map(all, size(all) > 32 ? [] :
      all.map(entry, entry.?fieldsV1[?'f:spec'][?'f:containers'].orValue({})).filter(keys, size(keys) > 0))[0]
- name: allContainers
  expression: variables.initContainers + variables.containers
{{ include "nri-envfile.standInVariables" . }}
- name: injected
  expression: >-
    variables.initContainers.filter(c, {{ include "nri-envfile.isInjected" "initContainers" }}) +
    variables.containers.filter(c, {{ include "nri-envfile.isInjected" "containers" }})
{{- end }}
