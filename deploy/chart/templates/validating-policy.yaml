{{- if .Values.validatingPolicy.enabled }}
{{- $isKey := include "nri-envfile.isKey" . }}
{{- $drivers := .Values.csiDrivers }}
{{- $allowed := join " or " .Values.volumeTypes }}
{{- if $drivers }}
{{- $allowed = printf "%s, or csi with the driver %s" $allowed (join " or " $drivers) }}
{{- end }}
{{ include "nri-envfile.policy" (list . "annotations") }}
spec:
  # This policy only reports a mistake early, so an error in it must never refuse a valid pod.
  failurePolicy: Ignore
  {{- include "nri-envfile.matchPods" (list "CREATE" "UPDATE") | nindent 2 }}
    - name: uses-the-plugin
      expression: >-
        ({{ include "nri-envfile.hasKey" (dict "pod" "object" "test" $isKey) | indent 8 | trim }} ||
        oldObject != null &&
        {{- include "nri-envfile.hasKey" (dict "pod" "oldObject" "test" $isKey) | nindent 8 }})
        {{- if .Values.gate.enabled }} ||
        oldObject == null && {{ include "nri-envfile.hasGate" . | indent 8 | trim }}
        {{- end }}
  variables:
    {{- include "nri-envfile.podVariables" "object" | nindent 4 }}
    {{- include "nri-envfile.guardCheckVariables" . | nindent 4 }}
    {{- include "nri-envfile.standInCheckVariables" . | nindent 4 }}
    {{- include "nri-envfile.gateVariables" . | nindent 4 }}
    # The kubelet skips a renamed reference. If its stand-in is missing, the container would start without those variables.
    - name: unserved
      expression: >-
        variables.secretUsers.filter(c, c.secrets.exists(name, name.endsWith('.envfile.nri') && !(c.mayBeServed && name in variables.standInNames)))
    - name: oldAnnotations
      expression: oldObject.metadata.?annotations.orValue({})
    - name: usableKeys
      expression: >-
        ['envfile.nri'] + variables.allContainers.map(c, 'envfile.nri/' + c.name)
    {{- range $keys, $annotations := dict "keys" "variables.annotations" "oldKeys" "variables.oldAnnotations" }}
    - name: {{ $keys }}
      expression: >-
        variables.huge ? [] :
        size({{ $annotations }}) <= {{ include "nri-envfile.maxKeys" $ }} ? {{ $annotations }}.filter(k, {{ $isKey }}) :
        variables.usableKeys.filter(k, k in {{ $annotations }})
    {{- end }}
    - name: strayKeys
      expression: >-
        variables.keys.filter(k, !(k in variables.usableKeys) && !{{ include "nri-envfile.isEphemeralKey" . }} &&
          !{{ include "nri-envfile.isStandInKey" . | indent 10 | trim }})
    # The values that the plugin will read. It does not read a stand-in that no container names, or the pod's key if
    # each container has its own.
    - name: values
      expression: >-
        variables.keys.filter(k, k != 'envfile.nri' || variables.containers.exists(c, !(('envfile.nri/' + c.name) in variables.annotations)))
          .filter(k, !k.startsWith('envfile.nri/secret.') || !(k.substring(19) in variables.unusedStandIns))
          .map(k, string(variables.annotations[k]))
    {{- include "nri-envfile.namedVolumeVariables" . | nindent 4 }}
    - name: allowedVolumes
      expression: >-
        variables.volumes.filter(v, {{ range .Values.volumeTypes }}has(v.{{ . }}) || {{ end }}has(v.csi) && v.csi.driver in {{ toJson $drivers }}).map(v, v.name)
    - name: badVolumes
      expression: variables.namedVolumes.filter(name, name != '' && !(name in variables.allowedVolumes))
    # Without managedFields, the pod-wide annotation would also apply to a container that a webhook added.
    - name: undecided
      expression: >-
        !variables.huge && variables.hasPodKey && size(variables.containers) > 1 && size(variables.managedContainers) == 0 ?
        variables.containers.filter(c, !(('envfile.nri/' + c.name) in variables.annotations)) : []
  validations:
    - expression: request.operation != 'CREATE' || size(variables.undecided) == 0
      messageExpression: >-
        'the pod has no managedFields that show which containers a webhook added, so envfile.nri cannot cover them; ' +
        'add the annotation envfile.nri/' + variables.undecided[0].name + ', with its files or the value none'
    - expression: request.operation != 'CREATE' || size(variables.strayKeys) == 0
      messageExpression: >-
        variables.strayKeys[0] + (variables.strayKeys[0].startsWith('envfile.nri/secret.') ?
        ' cannot stand in for a Secret; choose a name of lowercase letters, digits, dashes and dots that does not end in .optional or .envfile.nri' :
        ' names no container of the pod; write envfile.nri/<container name>, and start the name of an ephemeral container with debug; ' +
        'for a stand-in, write envfile.nri/secret.<Secret name>')
    {{- include "nri-envfile.standInChecks" "request.operation != 'CREATE' || " | nindent 4 }}
    - expression: request.operation != 'CREATE' || size(variables.unserved) == 0
      messageExpression: >-
        'a reference of the container ' + variables.unserved[0].name + ' was renamed for a stand-in, but the pod lacks that annotation or ' +
        'sets the annotation of the container to none; restore the annotation, or undo the renaming: remove the suffix from the name, and the optional: true that came with it'
    - expression: request.operation != 'CREATE' || size(variables.badVolumes) == 0
      message: "an envfile.nri annotation names a volume that is missing, or is not of type {{ $allowed }}"
      messageExpression: >-
        'an envfile.nri annotation names the volume ' + variables.badVolumes[0] + ', which is missing, or is not of type {{ $allowed }}'
    - expression: >-
        request.operation != 'UPDATE' ||
        (variables.keys + variables.oldKeys).all(k, variables.annotations[?k] == variables.oldAnnotations[?k])
      message: the runtime keeps the envfile.nri annotations that the pod started with; edit its template, or create a new pod
    {{- if .Values.gate.enabled }}
    {{- range list "initContainers" "containers" }}
    {{- include "nri-envfile.gateCheck" (list . "request.operation != 'CREATE' || variables.huge || ") | nindent 4 }}
    {{- end }}
    {{- end }}
    {{- if .Values.validatingPolicy.requireGuard }}
    {{- /* A running pod cannot get a guard, and must stay editable: its finalizers are removed by an update. */}}
    {{- $unlessCreated := "request.operation != 'CREATE' || " }}
    {{- include "nri-envfile.guardCheck" (list . $unlessCreated) | nindent 4 }}
    {{- include "nri-envfile.unguardableChecks" $unlessCreated | nindent 4 }}
    {{- end }}
---
{{ include "nri-envfile.binding" (list . "annotations" .Values.validatingPolicy.actions) }}
{{- end }}
