{{/*
The guard for ephemeral containers. They are added through a subresource, which the other policies do not see, and
which can add no volume. So the guard names a volume that another container mounts. Any volume will do, since the
plugin removes the mount, and without the plugin it fails.
*/}}

{{/* What both policies match, and the start of their variables. */}}
{{- define "nri-envfile.matchEphemeral" -}}
matchConstraints:
  {{- include "nri-envfile.matchDefaults" . | nindent 2 }}
  resourceRules:
    - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods/ephemeralcontainers], scope: "*"}
matchConditions:
  # A pod with too many annotations to search counts as annotated. That costs little, since such requests are rare.
  - name: annotated
    expression: >-
      has(oldObject.metadata.annotations) && (size(oldObject.metadata.annotations) > {{ include "nri-envfile.maxKeys" . }} ||
        oldObject.metadata.annotations.exists(k, {{ include "nri-envfile.isKey" . }}))
variables:
  # The API server drops any change that the request makes to the annotations.
  - name: annotations
    expression: oldObject.metadata.annotations
  - name: ephemeralContainers
    expression: object.spec.?ephemeralContainers.orValue([])
  # Only the new ephemeral containers, since the earlier ones cannot be changed.
  - name: allContainers
    expression: variables.ephemeralContainers.filter(c, !oldObject.spec.?ephemeralContainers.orValue([]).exists(old, old.name == c.name))
  {{- include "nri-envfile.standInVariables" . | nindent 2 }}
  - name: unguarded
    expression: >-
      variables.allContainers.filter(c, {{ include "nri-envfile.isInjected" "ephemeralContainers" }} &&
        !c.?volumeMounts.orValue([]).exists(m, {{ include "nri-envfile.isGuard" . }})).map(c, c.name)
  - name: mountedVolumes
    expression: >-
      {{ include "nri-envfile.allContainers" "oldObject" }}.filter(c, has(c.volumeMounts)).map(c, c.volumeMounts[0].name)
{{- end }}

{{- if include "nri-envfile.mutatingAPI" . }}
{{- $name := include "nri-envfile.mutatingName" (list $ "ephemeral") }}
{{ include "nri-envfile.mutatingPolicy" (list $ $name) }}
spec:
  failurePolicy: Ignore
  reinvocationPolicy: IfNeeded
  {{- include "nri-envfile.matchEphemeral" $ | nindent 2 }}
    {{- include "nri-envfile.renameVariables" (list "ephemeralContainers") | nindent 4 }}
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          size(variables.mountedVolumes) == 0 ? [] :
          variables.ephemeralContainers.transformList(i, c, c.name in variables.unguarded && !has(c.volumeMounts),
            JSONPatch{op: 'add', path: '/spec/ephemeralContainers/' + string(i) + '/volumeMounts', value: []}) +
          variables.ephemeralContainers.transformList(i, c, c.name in variables.unguarded,
            JSONPatch{op: 'add', path: '/spec/ephemeralContainers/' + string(i) + '/volumeMounts/-',
              value: {'name': dyn(variables.mountedVolumes[0]), 'mountPath': dyn('{{ include "nri-envfile.guardPath" $ }}')}}) +
          {{- include "nri-envfile.renamePatch" $ | nindent 10 }}
---
{{ include "nri-envfile.mutatingBinding" (list $ $name) }}
{{- end }}

{{- if .Values.validatingPolicy.enabled }}
---
{{ include "nri-envfile.policy" (list . "ephemeral") }}
spec:
  failurePolicy: Ignore
  {{- include "nri-envfile.matchEphemeral" . | nindent 2 }}
  validations:
    - expression: size(variables.unguarded) == 0
      messageExpression: >-
        'container ' + variables.unguarded[0] + ' would start without its variables while nri-envfile is down; ' +
        (size(variables.mountedVolumes) == 0 ? 'the pod mounts no volume, so it can have neither a file nor the guard' :
        'give kubectl debug --custom a file that holds {"volumeMounts": [{"name": "' + variables.mountedVolumes[0] +
        '", "mountPath": "{{ include "nri-envfile.guardPath" . }}"}]}')
---
{{ include "nri-envfile.binding" (list . "ephemeral" (ternary .Values.validatingPolicy.actions (list "Warn") .Values.validatingPolicy.requireGuard)) }}
{{- end }}
