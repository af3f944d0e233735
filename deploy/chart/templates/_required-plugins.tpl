{{/*
The mutation that makes injected containers wait for the plugin, where NRI's validator is on. The validator reads one
YAML list for a container, from the first annotation that exists: the key ending in /container.NAME, the one ending in
/pod, or the key with no slash. So each injected container gets a key of its own, which holds the plugin's name and the
list that applied to it before. Other containers do not wait.
*/}}

{{- define "nri-envfile.requiredVariables" -}}
{{- $key := "required-plugins.noderesource.dev" }}
{{- $mark := " # by policy" -}}
- name: podWideKey
  expression: "'{{ $key }}/pod' in variables.annotations ? '{{ $key }}/pod' : '{{ $key }}'"
- name: podWideList
  expression: variables.annotations[?variables.podWideKey].orValue('')
# The request that adds an ephemeral container cannot change annotations, so each must be listed now, by its key.
- name: ephemeralNames
  expression: >-
    size(variables.annotations) > {{ include "nri-envfile.maxKeys" . }} ? [] :
    variables.annotations.filter(k, k.startsWith('envfile.nri/debug') && variables.annotations[k].trim() != 'none').map(k, k.split('/')[1])
# A key may have only 63 characters after its slash, so a container with a long name makes the whole pod wait.
- name: listKeys
  expression: >-
    (variables.injected.map(c, string(c.name)) + variables.ephemeralNames)
      .map(name, size('container.' + name) <= 63 ? '{{ $key }}/container.' + name : variables.podWideKey)
# A copy of the pod-wide list ends in a comment, so that it can be copied again after a webhook has changed that list.
- name: oldLists
  expression: >-
    variables.listKeys.map(key, key != variables.podWideKey && variables.annotations[?key].orValue('{{ $mark }}').endsWith('{{ $mark }}') ?
      {'key': string(key), 'text': string(variables.podWideList), 'mark': '{{ $mark }}'} :
      {'key': string(key), 'text': string(variables.annotations[?key].orValue('')), 'mark': ''})
# CEL has no YAML parser, so the name is put before the list's first item, after any leading whitespace and comments.
# A text that does not start as a list is left unchanged.
- name: newLists
  expression: >-
    variables.oldLists.map(old, {'key': old.key, 'mark': old.mark, 'text':
      [old.text.find(r'^(\s|#.*|---\s)*')].map(lead, [old.text.substring(size(lead))].map(rest,
        rest.trim() in ['', 'null', '~'] ? '["envfile"]' :
        rest.matches(r'''(?m)^[^#\n]*[\[,\s"']envfile([\],\s"']|$)''') ? old.text :
        rest.startsWith('[') ? lead + '["envfile", ' + rest.substring(1) :
        rest.matches(r'^-\s') ? lead + '- envfile\n' + lead.find(' *$') + rest : old.text)[0])[0]})
- name: changedLists
  expression: >-
    variables.newLists.filter(new, !(variables.annotations[?new.key].orValue(variables.podWideList) in [new.text, new.text + new.mark]))
# A pod may have 256 KiB of annotations, and some room is left for others to add theirs. Formatting the map
# gives its size, slightly too high, without a loop.
- name: listsFit
  expression: size(bytes('%s%s'.format([variables.annotations, variables.changedLists]))) <= 240 * 1024
{{- end }}

{{- define "nri-envfile.requiredPatch" -}}
size(variables.changedLists) == 0 || !variables.listsFit ? [] :
variables.changedLists.map(new, JSONPatch{op: 'add', path: '/metadata/annotations/' + jsonpatch.escapeKey(new.key), value: new.text + new.mark})
{{- end }}
