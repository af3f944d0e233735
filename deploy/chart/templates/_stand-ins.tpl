{{/* Files that stand in for Secrets: which containers name them, the checks, and the mutation that renames the references. */}}

{{- /* Package spec has these limits too. */}}
{{- define "nri-envfile.maxStandIns" }}32{{ end }}
{{- define "nri-envfile.maxEnvItems" }}2048{{ end }}

{{/* CEL: the key k is a stand-in's. A name that ends in .optional or .envfile.nri is left out, since it would be ambiguous once renamed. */}}
{{- define "nri-envfile.isStandInKey" -}}
(k.startsWith('envfile.nri/secret.') && k.matches('^envfile[.]nri/secret([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)+$') &&
  !k.substring(19).matches('[.](optional|envfile[.]nri)$'))
{{- end }}

{{/* CEL: the number of items in the env and envFrom of the given containers. */}}
{{- define "nri-envfile.envItems" -}}
{{ . }}.map(c, size(c.?env.orValue([])) + size(c.?envFrom.orValue([]))).sum()
{{- end }}

{{/* CEL: the name of the Secret in each item of the container c's env and envFrom, or '' for an item that names none. */}}
{{- define "nri-envfile.secretNames" -}}
(c.?env.orValue([]).map(e, e.?valueFrom.?secretKeyRef.?name.orValue('')) + c.?envFrom.orValue([]).map(e, e.?secretRef.?name.orValue('')))
{{- end }}

{{/* CEL: one of the .containers names a Secret that has a key in the .annotations, which are too many to loop over. */}}
{{- define "nri-envfile.namesStandIn" -}}
({{ include "nri-envfile.envItems" .containers }} <= {{ include "nri-envfile.maxEnvItems" . }} && {{ .containers }}.exists(c,
  {{ include "nri-envfile.secretNames" . }}.exists(name, ('envfile.nri/secret.' + name) in {{ .annotations }})))
{{- end }}

{{/* CEL variables for a pod's stand-ins. Include them after the variables annotations and allContainers. */}}
{{- define "nri-envfile.standInVariables" -}}
- name: standIns
  expression: >-
    size(variables.annotations) > {{ include "nri-envfile.maxKeys" . }} ? [] : variables.annotations.filter(k,
      {{- include "nri-envfile.isStandInKey" . | nindent 6 }} && variables.annotations[k].trim() != 'none').map(k, k.substring(19))
- name: tooMuchToSearch
  expression: >-
    size(variables.standIns) > {{ include "nri-envfile.maxStandIns" . }} || size(variables.allContainers) > {{ include "nri-envfile.maxItems" . }} ||
    {{ include "nri-envfile.envItems" "variables.allContainers" }} > {{ include "nri-envfile.maxEnvItems" . }}
# A reference names a stand-in as its author wrote it, or as an earlier pass of the mutating policy has renamed it.
- name: standInNames
  expression: >-
    variables.standIns + variables.standIns.map(name, name + '.envfile.nri') + variables.standIns.map(name, name + '.optional.envfile.nri')
# For each container: its name, the Secrets that it names, and whether it can use a stand-in, which it cannot if its own annotation is none.
- name: secretUsers
  expression: >-
    variables.tooMuchToSearch ? [] : variables.allContainers.map(c, {'name': dyn(c.name),
      'secrets': dyn({{ include "nri-envfile.secretNames" . }}),
      'mayBeServed': dyn(variables.annotations[?('envfile.nri/' + c.name)].orValue('').trim() != 'none')})
- name: served
  expression: >-
    size(variables.standIns) == 0 ? [] :
    variables.secretUsers.filter(c, c.mayBeServed && c.secrets.exists(name, name in variables.standInNames)).map(c, c.name)
{{- end }}

{{/* The CEL variables that the checks below need, after the podVariables. */}}
{{- define "nri-envfile.standInCheckVariables" -}}
- name: unusedStandIns
  expression: >-
    variables.tooMuchToSearch ? [] : variables.standIns.filter(name, !variables.secretUsers.exists(c, c.mayBeServed &&
      (name in c.secrets || (name + '.envfile.nri') in c.secrets || (name + '.optional.envfile.nri') in c.secrets)))
- name: secretVolumes
  expression: >-
    size(variables.standIns) == 0 || variables.huge || variables.tooMuchToSearch ? [] : variables.volumes.filter(v,
      v.?secret.?secretName.orValue('') in variables.standIns || v.?csi.?nodePublishSecretRef.?name.orValue('') in variables.standIns ||
      v.?projected.?sources.orValue([]).exists(source, source.?secret.?name.orValue('') in variables.standIns))
{{- end }}

{{/* The validations that fail for a pod whose stand-ins cannot work. Its argument is a prefix, as for unguardableChecks. */}}
{{- define "nri-envfile.standInChecks" -}}
- expression: >-
    {{ . }}(size(variables.annotations) <= {{ include "nri-envfile.maxKeys" . }} ? size(variables.standIns) == 0 || !variables.tooMuchToSearch :
    variables.huge || !{{ include "nri-envfile.namesStandIn" (dict "containers" "variables.allContainers" "annotations" "variables.annotations") | indent 4 | trim }})
  message: >-
    nri-envfile allows a pod with a stand-in at most {{ include "nri-envfile.maxStandIns" . }} stand-ins, {{ include "nri-envfile.maxKeys" . }} annotations,
    and {{ include "nri-envfile.maxEnvItems" . }} items of env and envFrom in all its containers; remove what it does not use, or use envFrom in place of many keys
- expression: {{ . }}size(variables.secretVolumes) == 0
  messageExpression: >-
    'the volume ' + variables.secretVolumes[0].name + ' names a Secret that has a stand-in, and nri-envfile stands in only for variables; ' +
    'have the chart use variables, with a switch such as auth.usePasswordFiles=false, or give the volume a Secret of another name'
- expression: >-
    {{ . }}size(variables.standIns) == 0 || !variables.pod.spec.?imagePullSecrets.orValue([]).exists(secret, secret.?name.orValue('') in variables.standIns)
  message: >-
    imagePullSecrets names a Secret that has a stand-in, and nri-envfile stands in only for variables; give imagePullSecrets a Secret of another name
{{- end }}

{{/*
The CEL variable for the renamePatch: the JSON path and the new name of each reference to a stand-in. It takes the names
of the lists of containers. The CEL of Kubernetes 1.34 cannot flatten a list of lists, so the lists are joined into one string, which is then split.
*/}}
{{- define "nri-envfile.renameVariables" -}}
- name: renames
  expression: >-
    size(variables.served) == 0 ? [] : (
    {{- range $list := . }}
    {{- range $field, $ref := dict "env" "valueFrom.secretKeyRef" "envFrom" "secretRef" }}
      variables.{{ $list }}.transformList(i, c, c.name in variables.served && has(c.{{ $field }}),
        c.{{ $field }}.transformList(j, e, e.?{{ replace "." ".?" $ref }}.?name.orValue('') in variables.standIns,
          '/spec/{{ $list }}/' + string(i) + '/{{ $field }}/' + string(j) + '/{{ replace "." "/" $ref }} ' + e.{{ $ref }}.name +
          (e.{{ $ref }}.?optional.orValue(false) ? '.optional.envfile.nri' : '.envfile.nri')).join(',')) +
    {{- end }}
    {{- end }}
      ['']).join(',').split(',').filter(rename, rename != '').map(rename, rename.split(' '))
{{- end }}

{{/*
The mutation that keeps the kubelet from waiting for a stand-in's Secret. It makes each reference optional, and renames it.
No Secret has the new name, and the plugin can tell the old name from it. It cannot replace a whole env in one patch, since
Kubernetes 1.37 fails on a patch whose value holds a part of the object.
*/}}
{{- define "nri-envfile.renamePatch" -}}
variables.renames.map(rename, JSONPatch{op: 'replace', path: rename[0] + '/name', value: rename[1]}) +
variables.renames.map(rename, JSONPatch{op: 'add', path: rename[0] + '/optional', value: true})
{{- end }}

{{/*
The mutation that lists the containers which name no stand-in, so that the plugin starts them without reading the Pod.
A list that is too long is left out, and those containers then wait for the Pod. Include this after requiredVariables.
*/}}
{{- define "nri-envfile.noStandInPatch" -}}
(size(variables.served) == 0 || !variables.listsFit ? [] :
  [variables.allContainers.filter(c, !(c.name in variables.served)).map(c, string(c.name)).join(',')].filter(names, size(names) <= 1024)
    .map(names, JSONPatch{op: 'add', path: '/metadata/annotations/status.envfile.nri~1no-stand-in', value: names}))
{{- end }}
