{{/* What counts as a guard, the check that a pod has it, and the mutation that adds it. */}}

{{- define "nri-envfile.guardPath" }}/proc/version/nri-envfile-required{{ end }}

{{/* CEL: the mount m is at the guard's path, even with extra slashes. */}}
{{- define "nri-envfile.isGuard" -}}
m.mountPath.contains('nri-envfile-required') && m.mountPath.matches('^/*proc/+version/+nri-envfile-required/*$')
{{- end }}

{{/* The CEL variable that says which volume a pod's guard needs. Include it after podVariables. */}}
{{- define "nri-envfile.guardVariables" -}}
# A blocked start fails a Job, and ends a container that is never restarted, so such pods get the gate. Other pods
# get a downwardAPI volume, which needs no driver. An emptyDir would block node drains and autoscalers.
- name: gated
  expression: >-
    {{- if include "nri-envfile.gate" . }}
    variables.pod.spec.restartPolicy != 'Always' || variables.injected.exists(c, c.?restartPolicy.orValue('') == 'Never')
    {{- else }}
    false
    {{- end }}
{{- end }}

{{/* The CEL variables that guardCheck needs. */}}
{{- define "nri-envfile.guardCheckVariables" -}}
{{ include "nri-envfile.guardVariables" . }}
- name: windows
  expression: {{ include "nri-envfile.isWindows" "variables.pod" }}
- name: huge
  expression: >-
    {{- include "nri-envfile.isHuge" "variables.pod" | nindent 4 }}
- name: unguarded
  expression: >-
    variables.huge || variables.windows ? [] : variables.injected.filter(c, !c.?volumeMounts.orValue([]).exists(m,
      {{ include "nri-envfile.isGuard" . }}))
{{- end }}

{{/*
The validations that fail for a pod which no guard can protect. Its argument is a prefix for their expressions:
either empty, or "CONDITION || " to skip them if that condition holds.
*/}}
{{- define "nri-envfile.unguardableChecks" -}}
- expression: {{ quote (printf "%s!variables.huge" .) }}
  message: >-
    nri-envfile cannot guard a pod with over {{ include "nri-envfile.maxItems" . }} containers, volumes, or mounts in a container;
    split the pod, or remove its envfile.nri annotations
- expression: {{ quote (printf "%svariables.huge || !variables.windows || size(variables.injected) == 0" .) }}
  message: nri-envfile does not run on Windows, so the pod would start without its variables; remove its envfile.nri annotations
{{- end }}

{{/*
The validation that fails for a container without a guard. The API server allows no line break in the message.
Its arguments are the chart's context, and a prefix as for unguardableChecks.
*/}}
{{- define "nri-envfile.guardCheck" -}}
- expression: {{ last . }}size(variables.unguarded) == 0
  messageExpression: >-
    'container ' + variables.unguarded[0].name + ' would start without its variables while nri-envfile is down; ' +
    'add {name: nri-envfile-guard, mountPath: {{ include "nri-envfile.guardPath" . }}} to its volumeMounts' +
    (variables.volumes.exists(v, v.name == 'nri-envfile-guard') ? '' :
      ', and {name: nri-envfile-guard, ' + (variables.gated ? 'csi: {driver: envfile.nri}' : 'downwardAPI: {}') + '} to volumes')
    {{- if include "nri-envfile.mutatingAPI" (first .) }} +
    '; if a webhook added the annotation, put envfile.nri: none into the pod, or set mutatingPolicy.everyPod in the chart'
    {{- else }} +
    (variables.unguarded[0].name in variables.served ? '; the Secret of its stand-in must exist too, filled with placeholders' : '')
    {{- end }}
{{- end }}

{{/* The CEL variables that guardPatch needs. */}}
{{- define "nri-envfile.guardPatchVariables" -}}
{{ include "nri-envfile.guardVariables" . }}
- name: gates
  expression: variables.volumes.filter(v, v.?csi.?driver.orValue('') == 'envfile.nri').map(v, v.name)
# For each container that lacks the guard, or the gate that it needs: the JSON path of its volumeMounts, whether that
# list exists, and where to mount. A guard that the pod's author wrote is kept, because it may be its volume's only mount.
# A container cannot have two mounts at one path, so the gate then gets another path that the plugin also removes.
- name: mountLists
  expression: >-
    {{- range $n, $list := list "initContainers" "containers" }}
    variables.{{ $list }}.transformList(i, c,
      {{ include "nri-envfile.isInjected" $list }} &&
      (!c.?volumeMounts.orValue([]).exists(m, {{ include "nri-envfile.isGuard" $ }}) ||
        variables.gated && !c.volumeMounts.exists(m, m.name in variables.gates)),
      {'path': dyn('/spec/{{ $list }}/' + string(i) + '/volumeMounts'), 'exists': dyn(has(c.volumeMounts)),
        'at': dyn(['{{ include "nri-envfile.guardPath" $ }}', '/proc/nri-envfile-required', '{{ include "nri-envfile.guardPath" $ }}/']
          .filter(at, !c.?volumeMounts.orValue([]).exists(m, m.mountPath == at))[0])}){{ if not $n }} +{{ end }}
    {{- end }}
# The pod may already use the name nri-envfile-guard for a volume of another kind, and a number is then added to it.
# If n names are taken, n + 1 candidates include a free one. The plugin recognizes a copied guard by these names.
- name: takenNames
  expression: >-
    variables.volumes.filter(v, v.name.startsWith('nri-envfile-guard') &&
      v.?csi.?driver.orValue('') != 'envfile.nri' && (variables.gated || !has(v.downwardAPI))).map(v, v.name)
- name: volumeName
  expression: >-
    (['nri-envfile-guard'] + variables.takenNames.transformList(i, taken, 'nri-envfile-guard-' + string(i + 1)))
      .filter(name, !(name in variables.takenNames))[0]
{{- end }}

{{- define "nri-envfile.guardPatch" -}}
size(variables.mountLists) == 0 ? [] :
(has(object.spec.volumes) ? [] : [JSONPatch{op: 'add', path: '/spec/volumes', value: []}]) +
(variables.volumes.exists(v, v.name == variables.volumeName) ? [] : [JSONPatch{op: 'add', path: '/spec/volumes/-', value: variables.gated ?
  {'name': dyn(variables.volumeName), 'csi': dyn({'driver': 'envfile.nri'})} :
  {'name': dyn(variables.volumeName), 'downwardAPI': dyn({})}}]) +
variables.mountLists.filter(mounts, !mounts.exists).map(mounts, JSONPatch{op: 'add', path: mounts.path, value: []}) +
variables.mountLists.map(mounts, JSONPatch{op: 'add', path: mounts.path + '/-',
  value: {'name': dyn(variables.volumeName), 'mountPath': mounts.at}})
{{- end }}
