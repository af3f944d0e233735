{{- /*
The right to patch a workload is the right to run anything in its namespace. So the policy that limits the restarter is
in the same file as its role, under the same condition, and validatingPolicy's values do not apply to it.
*/}}
{{- if include "nri-envfile.restarter" . }}
{{- $name := include "nri-envfile.restarterName" . }}
{{- $labels := include "nri-envfile.restarterLabels" . }}
{{- $restartedAt := "kubectl.kubernetes.io/restartedAt" }}
{{- $generation := "deprecated.daemonset.template.generation" }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  labels:
    {{- $labels | nindent 4 }}
{{- /* A Role in each of the namespaces, or else one ClusterRole. */}}
{{- range $namespace := .Values.restarter.namespaces | default (list "") }}
{{- $kind := ternary "ClusterRole" "Role" (empty $namespace) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ $name }}
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- $labels | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [events]
    verbs: [list, watch, create]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get]
  - apiGroups: [apps]
    resources: [replicasets]
    verbs: [get]
  - apiGroups: [apps]
    resources: [deployments, statefulsets, daemonsets]
    verbs: [get, patch]
  - apiGroups: [argoproj.io]
    resources: [rollouts]
    verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ $name }}
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- $labels | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ $name }}
subjects:
  - kind: ServiceAccount
    name: {{ $name }}
    namespace: {{ $.Release.Namespace }}
{{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels:
    {{- $labels | nindent 4 }}
spec:
  # Only the restarter's own requests match the condition, so a failure blocks nobody else.
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - apiGroups: [apps]
        apiVersions: ["*"]
        operations: ["*"]
        resources: [deployments, deployments/*, statefulsets, statefulsets/*, daemonsets, daemonsets/*]
        scope: "*"
      - apiGroups: [argoproj.io]
        apiVersions: ["*"]
        operations: ["*"]
        resources: [rollouts, rollouts/*]
        scope: "*"
  matchConditions:
    - name: by-the-restarter
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:{{ $name }}'
  variables:
    {{- range $age, $object := dict "new" "object" "old" "oldObject" }}
    - name: {{ $age }}Object
      expression: dyn({{ $object }})
    - name: {{ $age }}Annotations
      expression: variables.{{ $age }}Object.metadata.?annotations.orValue({})
    - name: {{ $age }}PodAnnotations
      expression: variables.{{ $age }}Object.spec.template.metadata.?annotations.orValue({})
    {{- end }}
  validations:
    - expression: request.operation == 'UPDATE' && request.?subResource.orValue('') == ''
      message: the restarter may only update a workload itself
    {{- /*
    Each level on the way to the annotation is compared key by key, so a field that Kubernetes adds later is covered.
    The API server itself changes generation, managedFields and a DaemonSet's annotation, and resets the status.
    */}}
    {{- range $path, $except := dict
      "Object.metadata" (list "annotations" "generation" "managedFields")
      "Annotations" (list $generation)
      "Object.spec" (list "template")
      "Object.spec.template" (list "metadata")
      "Object.spec.template.metadata" (list "annotations")
      "PodAnnotations" (list $restartedAt) }}
    - expression: >-
        {{- include "nri-envfile.sameExcept" (dict "new" (print "variables.new" $path) "old" (print "variables.old" $path) "except" $except) | nindent 8 }}
      message: the restarter may change nothing but the pod template's annotation {{ $restartedAt }}
    {{- end }}
    - expression: >-
        request.kind.kind == 'DaemonSet' ||
        variables.newAnnotations[?'{{ $generation }}'] == variables.oldAnnotations[?'{{ $generation }}']
      message: the restarter may change nothing but the pod template's annotation {{ $restartedAt }}
    - expression: variables.newPodAnnotations[?'{{ $restartedAt }}'].orValue('').matches('^[-0-9]{10}T[:.0-9]{8,18}Z$')
      message: the restarter must set {{ $restartedAt }} to a time
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels:
    {{- $labels | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end }}
