{{- if include "nri-envfile.mutatingAPI" . }}
{{- $name := include "nri-envfile.mutatingName" (list . "guard") }}
{{ include "nri-envfile.mutatingPolicy" (list . $name) }}
spec:
  # An error here must not refuse a valid pod. The validating policies notice a missing guard.
  failurePolicy: Ignore
  # A webhook may add an annotated container later. The API server then runs the policy again, if it matched the first time.
  reinvocationPolicy: IfNeeded
  {{- include "nri-envfile.matchPods" (list "CREATE") | nindent 2 }}
    # One condition, since the API server evaluates each even after one has failed.
    - name: can-be-guarded
      expression: >-
        {{- if not $.Values.mutatingPolicy.everyPod }}
        {{- include "nri-envfile.hasKey" (dict "pod" "object" "test" (include "nri-envfile.isKey" $)) | nindent 8 }} &&
        {{- end }}
        !{{ include "nri-envfile.isWindows" "object" }} &&
        !{{ include "nri-envfile.isHuge" "object" | indent 8 | trim }}
  variables:
    {{- include "nri-envfile.podVariables" "object" | nindent 4 }}
    {{- include "nri-envfile.guardPatchVariables" $ | nindent 4 }}
    {{- include "nri-envfile.renameVariables" (list "initContainers" "containers") | nindent 4 }}
    {{- include "nri-envfile.requiredVariables" $ | nindent 4 }}
  # JSON patches, because an apply configuration fails on a valid pod that repeats a name in env.
  # There are two, so that an error in the second leaves the guard in place. A reference is never renamed without the guard.
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          ({{ include "nri-envfile.guardPatch" $ | indent 10 | trim }}) +
          {{- include "nri-envfile.renamePatch" $ | nindent 10 }}
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          ({{ include "nri-envfile.requiredPatch" $ | indent 10 | trim }}) +
          {{- include "nri-envfile.noStandInPatch" $ | nindent 10 }}
---
{{ include "nri-envfile.mutatingBinding" (list . $name) }}
{{- end }}
