{{/*
Two policies that only warn. The first checks pods. But if a controller creates the pod, the warning goes to the controller,
where nobody reads it. So the second checks the pod templates of workloads, and warns the person who applies them.
*/}}

{{- define "nri-envfile.warningVariables" -}}
{{ include "nri-envfile.guardCheckVariables" . }}
{{ include "nri-envfile.standInCheckVariables" . }}
- name: nearMisses
  expression: >-
    size(variables.annotations) > {{ include "nri-envfile.maxKeys" . }} ? [] :
    variables.annotations.filter(k, {{ include "nri-envfile.looksLikeKey" . }} && !({{ include "nri-envfile.isKey" . }}))
{{- end }}

{{- define "nri-envfile.warnings" -}}
- expression: size(variables.nearMisses) == 0
  messageExpression: >-
    'nri-envfile ignores the annotation ' + variables.nearMisses[0] + '; write envfile.nri/<container name>, or envfile.nri for all containers'
- expression: size(variables.unusedStandIns) == 0
  messageExpression: >-
    'no container takes variables from the Secret ' + variables.unusedStandIns[0] + ', so nri-envfile ignores its stand-in; ' +
    'correct the name, unless the annotation is for other pods'
{{- end }}

{{- if .Values.validatingPolicy.enabled }}
{{- $looksLikeKey := include "nri-envfile.looksLikeKey" . }}
{{ include "nri-envfile.policy" (list . "unguarded") }}
spec:
  failurePolicy: Ignore
  {{- include "nri-envfile.matchPods" (list "CREATE") | nindent 2 }}
    - name: annotated
      expression: >-
        {{- include "nri-envfile.hasKey" (dict "pod" "object" "test" $looksLikeKey) | nindent 8 }}
  variables:
    {{- include "nri-envfile.podVariables" "object" | nindent 4 }}
    {{- include "nri-envfile.warningVariables" . | nindent 4 }}
  validations:
    {{- if not .Values.validatingPolicy.requireGuard }}
    {{- include "nri-envfile.guardCheck" (list . "") | nindent 4 }}
    {{- include "nri-envfile.unguardableChecks" "" | nindent 4 }}
    {{- end }}
    {{- include "nri-envfile.warnings" . | nindent 4 }}
---
{{ include "nri-envfile.binding" (list . "unguarded" (list "Warn")) }}
---
{{- /* Only a CronJob has a jobTemplate, and dyn keeps the API server's type check from reporting that. */}}
{{- $template := "dyn(object).spec.?jobTemplate.spec.orValue(dyn(object).spec).template" }}
{{- $outerAnnotations := printf "[dyn(object), dyn(object).spec.?jobTemplate.orValue({})].map(o, o.?metadata.?annotations.orValue({})).filter(a, size(a) <= %s)" (include "nri-envfile.maxKeys" .) }}
{{ include "nri-envfile.policy" (list . "workloads") }}
spec:
  failurePolicy: Ignore
  matchConstraints:
    {{- include "nri-envfile.matchDefaults" . | nindent 4 }}
    resourceRules:
      - {apiGroups: [apps], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [deployments, statefulsets, daemonsets], scope: "*"}
      - {apiGroups: [batch], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [jobs, cronjobs], scope: "*"}
  matchConditions:
    - name: annotated
      expression: >-
        [{{ $template }}].exists(pod, has(pod.metadata) &&
        {{- include "nri-envfile.hasKey" (dict "pod" "pod" "test" $looksLikeKey) | nindent 8 }}) ||
        {{ $outerAnnotations }}
          .exists(a, a.exists(k, {{ $looksLikeKey }}))
  variables:
    {{- include "nri-envfile.podVariables" $template | nindent 4 }}
    {{- include "nri-envfile.warningVariables" . | nindent 4 }}
    # Many charts put the same annotations on the workload and on its pods, which is harmless.
    - name: misplacedKeys
      expression: >-
        {{ $outerAnnotations }}
          .map(a, a.filter(k, {{ $looksLikeKey }} && !(k in variables.annotations))).filter(keys, size(keys) > 0)
    # An annotation with the value none is probably for a container that a webhook will add.
    - name: strayKeys
      expression: >-
        variables.huge || size(variables.annotations) > {{ include "nri-envfile.maxKeys" . }} ? [] :
        variables.annotations.filter(k, k.startsWith('envfile.nri/') && variables.annotations[k].trim() != 'none' &&
          !{{ include "nri-envfile.isStandInKey" . | indent 10 | trim }} &&
          !{{ include "nri-envfile.isEphemeralKey" . }} && !variables.allContainers.exists(c, k == 'envfile.nri/' + c.name))
  validations:
    {{- if not (include "nri-envfile.mutatingAPI" .) }}
    {{- include "nri-envfile.guardCheck" (list . "") | nindent 4 }}
    {{- end }}
    {{- include "nri-envfile.unguardableChecks" "" | nindent 4 }}
    {{- include "nri-envfile.warnings" . | nindent 4 }}
    {{- include "nri-envfile.standInChecks" "" | nindent 4 }}
    - expression: size(variables.strayKeys) == 0
      messageExpression: >-
        variables.strayKeys[0] + ' names no container of the pod template, so its pods will be refused unless a webhook adds that container; correct the name'
    - expression: size(variables.misplacedKeys) == 0
      messageExpression: >-
        'nri-envfile ignores the annotation ' + variables.misplacedKeys[0][0] + ' on a ' + request.kind.kind + '; move it to the metadata of the pod template'
---
{{ include "nri-envfile.binding" (list . "workloads" (list "Warn")) }}
{{- end }}
