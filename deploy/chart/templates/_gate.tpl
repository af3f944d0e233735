{{/*
The check of where the gate is mounted.

The plugin removes a mount of the gate only at the two paths in gateCheck's pattern. Any other mount gives the container
a plain directory of the kubelet, and a file in it would keep the pod from being deleted. So such a mount is allowed only
if the volume is read-only. A subPath is never allowed, because the kubelet itself would create it in that directory.
*/}}

{{/* CEL: the pod has a volume of the gate's driver, and is small enough to check. */}}
{{- define "nri-envfile.hasGate" -}}
has(object.spec.volumes) && size(object.spec.volumes) <= {{ include "nri-envfile.maxItems" . }} &&
object.spec.volumes.exists(v, has(v.csi) && v.csi.driver == 'envfile.nri') &&
!{{ include "nri-envfile.isHuge" "object" }}
{{- end }}

{{/* The CEL variables that gateCheck needs. */}}
{{- define "nri-envfile.gateVariables" -}}
- name: gates
  expression: object.spec.?volumes.orValue([]).filter(v, has(v.csi) && v.csi.driver == 'envfile.nri').map(v, v.name)
- name: readOnlyVolumes
  expression: object.spec.?volumes.orValue([]).filter(v, v.?csi.?readOnly.orValue(false)).map(v, v.name)
{{- end }}

{{/* The validation for one list of containers. Its arguments are the list's name, and a prefix as for unguardableChecks. */}}
{{- define "nri-envfile.gateCheck" -}}
- expression: >-
    {{ last . }}size(variables.gates) == 0 ||
    object.spec.?{{ first . }}.orValue([]).all(c, c.?volumeMounts.orValue([]).all(m, !(m.name in variables.gates) ||
      !has(m.subPath) && !has(m.subPathExpr) &&
      (m.name in variables.readOnlyVolumes || m.mountPath.matches('^/*proc/+(version/+)?nri-envfile-required/*$'))))
  message: >-
    a volume of the driver envfile.nri holds no files; mount it only at /proc/version/nri-envfile-required, with no subPath;
    if a tool such as Argo Workflows copies the mount to another path, write csi: {driver: envfile.nri, readOnly: true}
{{- end }}
