{{- if and .Values.validatingPolicy.enabled (semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version) }}
{{- $name := include "nri-envfile.name" . }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}-annotations
  labels:
    {{- include "nri-envfile.labels" . | nindent 4 }}
spec:
  # The plugin enforces the rules; this only tells of a mistake early, and must never refuse a valid pod.
  failurePolicy: Ignore
  {{- include "nri-envfile.match" (list "CREATE" "UPDATE") | nindent 2 }}
  variables:
    {{- include "nri-envfile.podVariables" . | nindent 4 }}
    - name: now
      expression: "has(object.metadata.annotations) ? object.metadata.annotations : {}"
    - name: before
      expression: "oldObject != null && has(oldObject.metadata.annotations) ? oldObject.metadata.annotations : {}"
    - name: keys
      expression: "variables.now.filter(k, {{ include "nri-envfile.isKey" . }})"
    - name: strayKeys
      expression: >-
        variables.keys.filter(k, !k.matches('^envfile[.]nri/debug[-a-z0-9]*$') &&
          !variables.containers.exists(c, k == 'envfile.nri/' + c.name) &&
          !variables.initContainers.exists(c, k == 'envfile.nri/' + c.name))
    # The short form starts with VOLUME/, and the long form never does.
    - name: shortItems
      expression: >-
        variables.keys.map(k, variables.now[k].trim()).filter(a, a.matches('^[-a-z0-9]+/')).join(',').split(',')
    # CEL has no YAML parser. But in a text made only of these tokens (plain characters, quotes around one
    # word, and comments) no string can hide a field, or pass for one. Any other text is left to the plugin.
    - name: simpleLongForms
      expression: >-
        variables.keys.map(k, variables.now[k].trim()).filter(a, size(a) <= 8192 && !a.matches('^[-a-z0-9]+/') &&
          a.matches(r'''^([-\w./,:\[\]{} \n]|"[-\w./]*"|'[-\w./]*'|(^|[ \n])#[ -~]*(\n *#[ -~]*)*(\n|$))*$'''))
    # Comments are matched too, so that the search passes over them. Only in JSON may a colon lack its blank.
    - name: longFields
      expression: >-
        variables.simpleLongForms.map(a, a.findAll(r'''#.*|volumeName["']?: +["']?[-a-z0-9]+''' +
          (a.startsWith('{') ? r'|[{,]\s*"volumeName":"[-a-z0-9]+' : '')).filter(f, !f.startsWith('#')).join('\t')).join('\t').split('\t')
    - name: badVolumes
      expression: >-
        (variables.shortItems.map(i, i.trim().split('/')[0]) + variables.longFields.map(f, f.find('[-a-z0-9]+$'))).filter(name,
          name != '' && !(has(object.spec.volumes) && object.spec.volumes.exists(v, v.name == name &&
            ({{ range $i, $type := .Values.volumeTypes }}{{ if $i }} || {{ end }}has(v.{{ $type }}){{ end }}))))
  validations:
    - expression: request.operation != 'CREATE' || size(variables.strayKeys) == 0
      messageExpression: >-
        variables.strayKeys[0] + ' names no container of the pod; write envfile.nri/<container name>, and start the name of an ephemeral container with debug'
    - expression: request.operation != 'CREATE' || size(variables.badVolumes) == 0
      message: "an envfile.nri annotation names a volume that is missing, or is not of type {{ join " or " .Values.volumeTypes }}"
      messageExpression: >-
        'an envfile.nri annotation names the volume ' + variables.badVolumes[0] + ', which is missing, or is not of type {{ join " or " .Values.volumeTypes }}'
    - expression: >-
        request.operation != 'UPDATE' ||
        variables.keys.all(k, k in variables.before && variables.before[k] == variables.now[k]) &&
        variables.before.all(k, k in variables.now || !({{ include "nri-envfile.isKey" . }}))
      message: the runtime keeps the envfile.nri annotations that the pod started with; edit its template, or create a new pod
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}-unguarded
  labels:
    {{- include "nri-envfile.labels" . | nindent 4 }}
spec:
  failurePolicy: Ignore
  {{- include "nri-envfile.match" (list "CREATE") | nindent 2 }}
  variables:
    {{- include "nri-envfile.podVariables" . | nindent 4 }}
    - name: unguarded
      expression: >-
        (variables.initContainers + variables.containers).filter(c, {{ include "nri-envfile.needsGuard" . }}).map(c, c.name)
  validations:
    - expression: size(variables.unguarded) == 0
      messageExpression: >-
        'container ' + variables.unguarded[0] + ' would start without its variables while nri-envfile is down; mount any volume at /proc/nri-envfile-required'
{{- range $policy, $actions := dict "annotations" .Values.validatingPolicy.actions "unguarded" (list "Warn") }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}-{{ $policy }}
  labels:
    {{- include "nri-envfile.labels" $ | nindent 4 }}
spec:
  policyName: {{ $name }}-{{ $policy }}
  validationActions: {{ toJson $actions }}
{{- end }}
{{- end }}
