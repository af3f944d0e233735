{{- with $api := include "nri-envfile.mutatingAPI" . }}
apiVersion: {{ $api }}
kind: MutatingAdmissionPolicy
metadata:
  name: {{ include "nri-envfile.name" $ }}-guard
  labels:
    {{- include "nri-envfile.labels" $ | nindent 4 }}
spec:
  failurePolicy: Fail
  # A webhook may add an annotated container later.
  reinvocationPolicy: IfNeeded
  {{- include "nri-envfile.match" (list "CREATE") | nindent 2 }}
  variables:
    {{- include "nri-envfile.podVariables" $ | nindent 4 }}
    - name: unguarded
      expression: >-
        (variables.initContainers + variables.containers).exists(c, {{ include "nri-envfile.needsGuard" $ }})
  # JSON patches, because an apply configuration fails on a valid pod that repeats a name in env.
  mutations:
    # The guard's volume is not an emptyDir, which would hold up drains and autoscalers.
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          !variables.unguarded || has(object.spec.volumes) && object.spec.volumes.exists(v, v.name == 'nri-envfile-guard') ? [] :
          (has(object.spec.volumes) ? [] : [JSONPatch{op: 'add', path: '/spec/volumes', value: []}]) +
          [JSONPatch{op: 'add', path: '/spec/volumes/-', value: {'name': dyn('nri-envfile-guard'), 'downwardAPI': dyn({})}}]
    {{- range $list := list "initContainers" "containers" }}
    {{- $mounts := printf "'/spec/%s/' + string(variables.%s.map(d, d.name).indexOf(c.name)) + '/volumeMounts'" $list $list }}
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          variables.{{ $list }}.filter(c, {{ include "nri-envfile.needsGuard" $ }} && !has(c.volumeMounts)).map(c,
            JSONPatch{op: 'add', path: {{ $mounts }}, value: []}) +
          variables.{{ $list }}.filter(c, {{ include "nri-envfile.needsGuard" $ }}).map(c,
            JSONPatch{op: 'add', path: {{ $mounts }} + '/-',
              value: {'name': 'nri-envfile-guard', 'mountPath': '/proc/nri-envfile-required'}})
    {{- end }}
    # Where NRI's validator is on, this makes containers wait for the plugin in place of failing.
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          object.metadata.annotations.exists(k, k.startsWith('required-plugins.noderesource.dev')) ||
          !(variables.initContainers + variables.containers).exists(c, ('envfile.nri/' + c.name) in object.metadata.annotations) ? [] :
          [JSONPatch{op: 'add', path: '/metadata/annotations/required-plugins.noderesource.dev', value: '["envfile"]'}]
---
apiVersion: {{ $api }}
kind: MutatingAdmissionPolicyBinding
metadata:
  name: {{ include "nri-envfile.name" $ }}-guard
  labels:
    {{- include "nri-envfile.labels" $ | nindent 4 }}
spec:
  policyName: {{ include "nri-envfile.name" $ }}-guard
{{- end }}
