# Generated from deploy/chart by 'make manifest'. Do not edit.
apiVersion: v1
kind: Namespace
metadata:
  name: nri-envfile
  # The plugin is not privileged, but no lower level admits a hostPath volume.
  labels:
    pod-security.kubernetes.io/enforce: privileged
    pod-security.kubernetes.io/audit: privileged
    pod-security.kubernetes.io/warn: privileged
---
# GKE admits a critical pod only where a quota covers its class. This one is too large to limit anything.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: nri-envfile
  namespace: nri-envfile
  labels:
    app.kubernetes.io/name: nri-envfile
    app.kubernetes.io/instance: nri-envfile
    app.kubernetes.io/version: "0.5.0"
spec:
  hard:
    pods: 1G
  scopeSelector:
    matchExpressions:
      - scopeName: PriorityClass
        operator: In
        values: [system-node-critical]
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: nri-envfile
  namespace: nri-envfile
  labels:
    app.kubernetes.io/name: nri-envfile
    app.kubernetes.io/instance: nri-envfile
    app.kubernetes.io/version: "0.5.0"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nri-envfile
  labels:
    app.kubernetes.io/name: nri-envfile
    app.kubernetes.io/instance: nri-envfile
    app.kubernetes.io/version: "0.5.0"
rules:
  # The token may act as the node that its pod runs on, and only to read Pods. The Node authorizer limits that to the node's own Pods.
  - apiGroups: [authentication.k8s.io]
    resources: [nodes]
    verbs: ["impersonate:associated-node"]
  - apiGroups: [""]
    resources: [pods]
    verbs: ["impersonate-on:associated-node:get", "impersonate-on:associated-node:list"]
  # An update keeps the event about a container's state from expiring.
  - apiGroups: [""]
    resources: [events]
    verbs: [create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: nri-envfile
  labels:
    app.kubernetes.io/name: nri-envfile
    app.kubernetes.io/instance: nri-envfile
    app.kubernetes.io/version: "0.5.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: nri-envfile
subjects:
  - kind: ServiceAccount
    name: nri-envfile
    namespace: nri-envfile
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: nri-envfile
  namespace: nri-envfile
  labels:
    app.kubernetes.io/name: nri-envfile
    app.kubernetes.io/instance: nri-envfile
    app.kubernetes.io/version: "0.5.0"
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: nri-envfile
      app.kubernetes.io/instance: nri-envfile
  updateStrategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 0
      maxUnavailable: 1
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: nri-envfile
        app.kubernetes.io/name: nri-envfile
        app.kubernetes.io/version: 0.5.0
    spec:
      serviceAccountName: nri-envfile
      # The API server fills in this old alias. Helm removes it later only if the chart has set it.
      serviceAccount: nri-envfile
      automountServiceAccountToken: true
      enableServiceLinks: false
      # The plugin needs this time only if a pod has passed the gate, and its containers have not all started.
      terminationGracePeriodSeconds: 120
      priorityClassName: system-node-critical
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
      - operator: Exists
      containers:
        - name: plugin
          image: "localhost/nri-envfile:0.5.0"
          imagePullPolicy: IfNotPresent
          args:
            - run
            - "--nri-socket=/var/run/nri/nri.sock"
            - "--kubelet-dir=/var/lib/kubelet"
            - "--index=90"
            - "--deny-env=NVIDIA_VISIBLE_DEVICES,AMD_VISIBLE_DEVICES"
            - "--volume-types=emptyDir"
            - "--log-level=info"
            - "--listen=:9797"
            - --gate
            - --node-name=$(NODE_NAME)
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
          ports:
            - name: http
              containerPort: 9797
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
          # While the plugin restarts, no container gets its variables. So this probe allows a minute of failures.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            limits:
              memory: 128Mi
            requests:
              cpu: 50m
              memory: 32Mi
          securityContext:
            runAsUser: 0
            runAsGroup: 0
            privileged: false
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              # To read any user's files, and to tell whether one is open for writing.
              add: [DAC_READ_SEARCH, LEASE]
            seccompProfile:
              type: RuntimeDefault
            seLinuxOptions:
              type: spc_t
          volumeMounts:
            # The directory is mounted, because the runtime creates a new socket when it restarts.
            - name: nri
              mountPath: "/var/run/nri"
              readOnly: true
            # Memory emptyDirs are mounted after the plugin has started, so mounts must propagate.
            - name: pods
              mountPath: "/var/lib/kubelet/pods"
              mountPropagation: HostToContainer
              readOnly: true
            # The gate's socket is all that the plugin writes.
            - name: registry
              mountPath: "/var/lib/kubelet/plugins_registry"
      # With a wrong path the plugin still starts, and its log says what the right one is.
      volumes:
        - name: nri
          hostPath:
            path: "/var/run/nri"
            type: DirectoryOrCreate
        - name: pods
          hostPath:
            path: "/var/lib/kubelet/pods"
            type: DirectoryOrCreate
        - name: registry
          hostPath:
            path: "/var/lib/kubelet/plugins_registry"
            type: DirectoryOrCreate
---
apiVersion: storage.k8s.io/v1
kind: CSIDriver
metadata:
  name: envfile.nri
  labels:
    app.kubernetes.io/name: nri-envfile
    app.kubernetes.io/instance: nri-envfile
    app.kubernetes.io/version: "0.5.0"
    # Without this label, OpenShift admits the gate only in privileged namespaces.
    security.openshift.io/csi-ephemeral-volume-profile: restricted
spec:
  attachRequired: false
  # The driver mounts nothing, so there is no directory to give to a group.
  fsGroupPolicy: None
  volumeLifecycleModes: [Ephemeral]
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata:
  name: nri-envfile-ephemeral-v1
  labels:
    app.kubernetes.io/name: nri-envfile
    app.kubernetes.io/instance: nri-envfile
    app.kubernetes.io/version: "0.5.0"
spec:
  failurePolicy: Ignore
  reinvocationPolicy: IfNeeded
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods/ephemeralcontainers], scope: "*"}
  matchConditions:
    # A pod with too many annotations to search counts as annotated. That costs little, since such requests are rare.
    - name: annotated
      expression: >-
        has(oldObject.metadata.annotations) && (size(oldObject.metadata.annotations) > 512 ||
          oldObject.metadata.annotations.exists(k, k == 'envfile.nri' || k.startsWith('envfile.nri/')))
  variables:
    # The API server drops any change that the request makes to the annotations.
    - name: annotations
      expression: oldObject.metadata.annotations
    - name: ephemeralContainers
      expression: object.spec.?ephemeralContainers.orValue([])
    # Only the new ephemeral containers, since the earlier ones cannot be changed.
    - name: allContainers
      expression: variables.ephemeralContainers.filter(c, !oldObject.spec.?ephemeralContainers.orValue([]).exists(old, old.name == c.name))
    - name: standIns
      expression: >-
        size(variables.annotations) > 512 ? [] : variables.annotations.filter(k,
          (k.startsWith('envfile.nri/secret.') && k.matches('^envfile[.]nri/secret([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)+$') &&
            !k.substring(19).matches('[.](optional|envfile[.]nri)$')) && variables.annotations[k].trim() != 'none').map(k, k.substring(19))
    - name: tooMuchToSearch
      expression: >-
        size(variables.standIns) > 32 || size(variables.allContainers) > 1024 ||
        variables.allContainers.map(c, size(c.?env.orValue([])) + size(c.?envFrom.orValue([]))).sum() > 2048
    # A reference names a stand-in as its author wrote it, or as an earlier pass of the mutating policy has renamed it.
    - name: standInNames
      expression: >-
        variables.standIns + variables.standIns.map(name, name + '.envfile.nri') + variables.standIns.map(name, name + '.optional.envfile.nri')
    # For each container: its name, the Secrets that it names, and whether it can use a stand-in, which it cannot if its own annotation is none.
    - name: secretUsers
      expression: >-
        variables.tooMuchToSearch ? [] : variables.allContainers.map(c, {'name': dyn(c.name),
          'secrets': dyn((c.?env.orValue([]).map(e, e.?valueFrom.?secretKeyRef.?name.orValue('')) + c.?envFrom.orValue([]).map(e, e.?secretRef.?name.orValue('')))),
          'mayBeServed': dyn(variables.annotations[?('envfile.nri/' + c.name)].orValue('').trim() != 'none')})
    - name: served
      expression: >-
        size(variables.standIns) == 0 ? [] :
        variables.secretUsers.filter(c, c.mayBeServed && c.secrets.exists(name, name in variables.standInNames)).map(c, c.name)
    - name: unguarded
      expression: >-
        variables.allContainers.filter(c, (c.name in variables.served || variables.annotations[?('envfile.nri/' + c.name)].orValue('none').trim() != 'none') &&
          !c.?volumeMounts.orValue([]).exists(m, m.mountPath.contains('nri-envfile-required') && m.mountPath.matches('^/*proc/+version/+nri-envfile-required/*$'))).map(c, c.name)
    - name: mountedVolumes
      expression: >-
        (oldObject.spec.?initContainers.orValue([]) + oldObject.spec.?containers.orValue([])).filter(c, has(c.volumeMounts)).map(c, c.volumeMounts[0].name)
    - name: renames
      expression: >-
        size(variables.served) == 0 ? [] : (
          variables.ephemeralContainers.transformList(i, c, c.name in variables.served && has(c.env),
            c.env.transformList(j, e, e.?valueFrom.?secretKeyRef.?name.orValue('') in variables.standIns,
              '/spec/ephemeralContainers/' + string(i) + '/env/' + string(j) + '/valueFrom/secretKeyRef ' + e.valueFrom.secretKeyRef.name +
              (e.valueFrom.secretKeyRef.?optional.orValue(false) ? '.optional.envfile.nri' : '.envfile.nri')).join(',')) +
          variables.ephemeralContainers.transformList(i, c, c.name in variables.served && has(c.envFrom),
            c.envFrom.transformList(j, e, e.?secretRef.?name.orValue('') in variables.standIns,
              '/spec/ephemeralContainers/' + string(i) + '/envFrom/' + string(j) + '/secretRef ' + e.secretRef.name +
              (e.secretRef.?optional.orValue(false) ? '.optional.envfile.nri' : '.envfile.nri')).join(',')) +
          ['']).join(',').split(',').filter(rename, rename != '').map(rename, rename.split(' '))
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          size(variables.mountedVolumes) == 0 ? [] :
          variables.ephemeralContainers.transformList(i, c, c.name in variables.unguarded && !has(c.volumeMounts),
            JSONPatch{op: 'add', path: '/spec/ephemeralContainers/' + string(i) + '/volumeMounts', value: []}) +
          variables.ephemeralContainers.transformList(i, c, c.name in variables.unguarded,
            JSONPatch{op: 'add', path: '/spec/ephemeralContainers/' + string(i) + '/volumeMounts/-',
              value: {'name': dyn(variables.mountedVolumes[0]), 'mountPath': dyn('/proc/version/nri-envfile-required')}}) +
          variables.renames.map(rename, JSONPatch{op: 'replace', path: rename[0] + '/name', value: rename[1]}) +
          variables.renames.map(rename, JSONPatch{op: 'add', path: rename[0] + '/optional', value: true})
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata:
  name: nri-envfile-guard-v1
  labels:
    app.kubernetes.io/name: nri-envfile
    app.kubernetes.io/instance: nri-envfile
    app.kubernetes.io/version: "0.5.0"
spec:
  # An error here must not refuse a valid pod. The validating policies notice a missing guard.
  failurePolicy: Ignore
  # A webhook may add an annotated container later. The API server then runs the policy again, if it matched the first time.
  reinvocationPolicy: IfNeeded
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: ["CREATE"], resources: [pods], scope: "*"}
  matchConditions:
    - name: not-a-mirror-pod
      expression: "!has(object.metadata.annotations) || !('kubernetes.io/config.mirror' in object.metadata.annotations)"
    # One condition, since the API server evaluates each even after one has failed.
    - name: can-be-guarded
      expression: >-
        has(object.metadata.annotations) && (
          size(object.metadata.annotations) <= 512 ? object.metadata.annotations.exists(k, k == 'envfile.nri' || k.startsWith('envfile.nri/')) :
          size(object.spec.?initContainers.orValue([]) + object.spec.?containers.orValue([])) > 1024 ? '%s'.format([object.metadata.annotations]).contains('"envfile.nri') :
          'envfile.nri' in object.metadata.annotations ||
          (object.spec.?initContainers.orValue([]) + object.spec.?containers.orValue([])).exists(c, ('envfile.nri/' + c.name) in object.metadata.annotations) ||
          ((object.spec.?initContainers.orValue([]) + object.spec.?containers.orValue([])).map(c, size(c.?env.orValue([])) + size(c.?envFrom.orValue([]))).sum() <= 2048 && (object.spec.?initContainers.orValue([]) + object.spec.?containers.orValue([])).exists(c,
            (c.?env.orValue([]).map(e, e.?valueFrom.?secretKeyRef.?name.orValue('')) + c.?envFrom.orValue([]).map(e, e.?secretRef.?name.orValue(''))).exists(name, ('envfile.nri/secret.' + name) in object.metadata.annotations)))) &&
        !(object.spec.?os.?name.orValue('') == 'windows' || object.spec.?nodeSelector[?'kubernetes.io/os'].orValue('') == 'windows') &&
        !(size(object.spec.?initContainers.orValue([]) + object.spec.?containers.orValue([])) > 1024 || size(object.spec.?volumes.orValue([])) > 1024 ||
          (object.spec.?initContainers.orValue([]) + object.spec.?containers.orValue([])).exists(c, size(c.?volumeMounts.orValue([])) > 1024))
  variables:
    - name: pod
      expression: object
    - name: annotations
      expression: variables.pod.?metadata.?annotations.orValue({})
    - name: initContainers
      expression: variables.pod.spec.?initContainers.orValue([])
    - name: containers
      expression: variables.pod.spec.?containers.orValue([])
    - name: volumes
      expression: variables.pod.spec.?volumes.orValue([])
    - name: hasPodKey
      expression: variables.annotations[?'envfile.nri'].orValue('none').trim() != 'none'
    # The API server fills in managedFields before admission, so they list only the containers of the request. The plugin
    # uses them too. A new pod has one entry, and a template has none.
    - name: managedContainers
      expression: >-
        [dyn(variables.pod).?metadata.?managedFields.orValue([])].map(all, size(all) > 32 ? [] :
          all.map(entry, entry.?fieldsV1[?'f:spec'][?'f:containers'].orValue({})).filter(keys, size(keys) > 0))[0]
    - name: allContainers
      expression: variables.initContainers + variables.containers
    - name: standIns
      expression: >-
        size(variables.annotations) > 512 ? [] : variables.annotations.filter(k,
          (k.startsWith('envfile.nri/secret.') && k.matches('^envfile[.]nri/secret([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)+$') &&
            !k.substring(19).matches('[.](optional|envfile[.]nri)$')) && variables.annotations[k].trim() != 'none').map(k, k.substring(19))
    - name: tooMuchToSearch
      expression: >-
        size(variables.standIns) > 32 || size(variables.allContainers) > 1024 ||
        variables.allContainers.map(c, size(c.?env.orValue([])) + size(c.?envFrom.orValue([]))).sum() > 2048
    # A reference names a stand-in as its author wrote it, or as an earlier pass of the mutating policy has renamed it.
    - name: standInNames
      expression: >-
        variables.standIns + variables.standIns.map(name, name + '.envfile.nri') + variables.standIns.map(name, name + '.optional.envfile.nri')
    # For each container: its name, the Secrets that it names, and whether it can use a stand-in, which it cannot if its own annotation is none.
    - name: secretUsers
      expression: >-
        variables.tooMuchToSearch ? [] : variables.allContainers.map(c, {'name': dyn(c.name),
          'secrets': dyn((c.?env.orValue([]).map(e, e.?valueFrom.?secretKeyRef.?name.orValue('')) + c.?envFrom.orValue([]).map(e, e.?secretRef.?name.orValue('')))),
          'mayBeServed': dyn(variables.annotations[?('envfile.nri/' + c.name)].orValue('').trim() != 'none')})
    - name: served
      expression: >-
        size(variables.standIns) == 0 ? [] :
        variables.secretUsers.filter(c, c.mayBeServed && c.secrets.exists(name, name in variables.standInNames)).map(c, c.name)
    - name: injected
      expression: >-
        variables.initContainers.filter(c, (c.name in variables.served || variables.annotations[?('envfile.nri/' + c.name)].orValue('none').trim() != 'none')) +
        variables.containers.filter(c, (c.name in variables.served || variables.annotations[?('envfile.nri/' + c.name)].orValue(variables.hasPodKey && (size(variables.managedContainers) == 0 || variables.managedContainers.exists(keys, ('k:{"name":"' + c.name + '"}') in keys)) ? '' : 'none').trim() != 'none'))
    # A blocked start fails a Job, and ends a container that is never restarted, so such pods get the gate. Other pods
    # get a downwardAPI volume, which needs no driver. An emptyDir would block node drains and autoscalers.
    - name: gated
      expression: >-
        variables.pod.spec.restartPolicy != 'Always' || variables.injected.exists(c, c.?restartPolicy.orValue('') == 'Never')
    - name: gates
      expression: variables.volumes.filter(v, v.?csi.?driver.orValue('') == 'envfile.nri').map(v, v.name)
    # For each container that lacks the guard, or the gate that it needs: the JSON path of its volumeMounts, whether that
    # list exists, and where to mount. A guard that the pod's author wrote is kept, because it may be its volume's only mount.
    # A container cannot have two mounts at one path, so the gate then gets another path that the plugin also removes.
    - name: mountLists
      expression: >-
        variables.initContainers.transformList(i, c,
          (c.name in variables.served || variables.annotations[?('envfile.nri/' + c.name)].orValue('none').trim() != 'none') &&
          (!c.?volumeMounts.orValue([]).exists(m, m.mountPath.contains('nri-envfile-required') && m.mountPath.matches('^/*proc/+version/+nri-envfile-required/*$')) ||
            variables.gated && !c.volumeMounts.exists(m, m.name in variables.gates)),
          {'path': dyn('/spec/initContainers/' + string(i) + '/volumeMounts'), 'exists': dyn(has(c.volumeMounts)),
            'at': dyn(['/proc/version/nri-envfile-required', '/proc/nri-envfile-required', '/proc/version/nri-envfile-required/']
              .filter(at, !c.?volumeMounts.orValue([]).exists(m, m.mountPath == at))[0])}) +
        variables.containers.transformList(i, c,
          (c.name in variables.served || variables.annotations[?('envfile.nri/' + c.name)].orValue(variables.hasPodKey && (size(variables.managedContainers) == 0 || variables.managedContainers.exists(keys, ('k:{"name":"' + c.name + '"}') in keys)) ? '' : 'none').trim() != 'none') &&
          (!c.?volumeMounts.orValue([]).exists(m, m.mountPath.contains('nri-envfile-required') && m.mountPath.matches('^/*proc/+version/+nri-envfile-required/*$')) ||
            variables.gated && !c.volumeMounts.exists(m, m.name in variables.gates)),
          {'path': dyn('/spec/containers/' + string(i) + '/volumeMounts'), 'exists': dyn(has(c.volumeMounts)),
            'at': dyn(['/proc/version/nri-envfile-required', '/proc/nri-envfile-required', '/proc/version/nri-envfile-required/']
              .filter(at, !c.?volumeMounts.orValue([]).exists(m, m.mountPath == at))[0])})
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
    - name: renames
      expression: >-
        size(variables.served) == 0 ? [] : (
          variables.initContainers.transformList(i, c, c.name in variables.served && has(c.env),
            c.env.transformList(j, e, e.?valueFrom.?secretKeyRef.?name.orValue('') in variables.standIns,
              '/spec/initContainers/' + string(i) + '/env/' + string(j) + '/valueFrom/secretKeyRef ' + e.valueFrom.secretKeyRef.name +
              (e.valueFrom.secretKeyRef.?optional.orValue(false) ? '.optional.envfile.nri' : '.envfile.nri')).join(',')) +
          variables.initContainers.transformList(i, c, c.name in variables.served && has(c.envFrom),
            c.envFrom.transformList(j, e, e.?secretRef.?name.orValue('') in variables.standIns,
              '/spec/initContainers/' + string(i) + '/envFrom/' + string(j) + '/secretRef ' + e.secretRef.name +
              (e.secretRef.?optional.orValue(false) ? '.optional.envfile.nri' : '.envfile.nri')).join(',')) +
          variables.containers.transformList(i, c, c.name in variables.served && has(c.env),
            c.env.transformList(j, e, e.?valueFrom.?secretKeyRef.?name.orValue('') in variables.standIns,
              '/spec/containers/' + string(i) + '/env/' + string(j) + '/valueFrom/secretKeyRef ' + e.valueFrom.secretKeyRef.name +
              (e.valueFrom.secretKeyRef.?optional.orValue(false) ? '.optional.envfile.nri' : '.envfile.nri')).join(',')) +
          variables.containers.transformList(i, c, c.name in variables.served && has(c.envFrom),
            c.envFrom.transformList(j, e, e.?secretRef.?name.orValue('') in variables.standIns,
              '/spec/containers/' + string(i) + '/envFrom/' + string(j) + '/secretRef ' + e.secretRef.name +
              (e.secretRef.?optional.orValue(false) ? '.optional.envfile.nri' : '.envfile.nri')).join(',')) +
          ['']).join(',').split(',').filter(rename, rename != '').map(rename, rename.split(' '))
    - name: podWideKey
      expression: "'required-plugins.noderesource.dev/pod' in variables.annotations ? 'required-plugins.noderesource.dev/pod' : 'required-plugins.noderesource.dev'"
    - name: podWideList
      expression: variables.annotations[?variables.podWideKey].orValue('')
    # The request that adds an ephemeral container cannot change annotations, so each must be listed now, by its key.
    - name: ephemeralNames
      expression: >-
        size(variables.annotations) > 512 ? [] :
        variables.annotations.filter(k, k.startsWith('envfile.nri/debug') && variables.annotations[k].trim() != 'none').map(k, k.split('/')[1])
    # A key may have only 63 characters after its slash, so a container with a long name makes the whole pod wait.
    - name: listKeys
      expression: >-
        (variables.injected.map(c, string(c.name)) + variables.ephemeralNames)
          .map(name, size('container.' + name) <= 63 ? 'required-plugins.noderesource.dev/container.' + name : variables.podWideKey)
    # A copy of the pod-wide list ends in a comment, so that it can be copied again after a webhook has changed that list.
    - name: oldLists
      expression: >-
        variables.listKeys.map(key, key != variables.podWideKey && variables.annotations[?key].orValue(' # by policy').endsWith(' # by policy') ?
          {'key': string(key), 'text': string(variables.podWideList), 'mark': ' # by policy'} :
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
  # JSON patches, because an apply configuration fails on a valid pod that repeats a name in env.
  # There are two, so that an error in the second leaves the guard in place. A reference is never renamed without the guard.
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          (size(variables.mountLists) == 0 ? [] :
          (has(object.spec.volumes) ? [] : [JSONPatch{op: 'add', path: '/spec/volumes', value: []}]) +
          (variables.volumes.exists(v, v.name == variables.volumeName) ? [] : [JSONPatch{op: 'add', path: '/spec/volumes/-', value: variables.gated ?
            {'name': dyn(variables.volumeName), 'csi': dyn({'driver': 'envfile.nri'})} :
            {'name': dyn(variables.volumeName), 'downwardAPI': dyn({})}}]) +
          variables.mountLists.filter(mounts, !mounts.exists).map(mounts, JSONPatch{op: 'add', path: mounts.path, value: []}) +
          variables.mountLists.map(mounts, JSONPatch{op: 'add', path: mounts.path + '/-',
            value: {'name': dyn(variables.volumeName), 'mountPath': mounts.at}})) +
          variables.renames.map(rename, JSONPatch{op: 'replace', path: rename[0] + '/name', value: rename[1]}) +
          variables.renames.map(rename, JSONPatch{op: 'add', path: rename[0] + '/optional', value: true})
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          (size(variables.changedLists) == 0 || !variables.listsFit ? [] :
          variables.changedLists.map(new, JSONPatch{op: 'add', path: '/metadata/annotations/' + jsonpatch.escapeKey(new.key), value: new.text + new.mark})) +
          (size(variables.served) == 0 || !variables.listsFit ? [] :
            [variables.allContainers.filter(c, !(c.name in variables.served)).map(c, string(c.name)).join(',')].filter(names, size(names) <= 1024)
              .map(names, JSONPatch{op: 'add', path: '/metadata/annotations/status.envfile.nri~1no-stand-in', value: names}))
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: nri-envfile-ephemeral-v1
  labels:
    app.kubernetes.io/name: nri-envfile
    app.kubernetes.io/instance: nri-envfile
    app.kubernetes.io/version: "0.5.0"
spec:
  policyName: nri-envfile-ephemeral-v1
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: nri-envfile-guard-v1
  labels:
    app.kubernetes.io/name: nri-envfile
    app.kubernetes.io/instance: nri-envfile
    app.kubernetes.io/version: "0.5.0"
spec:
  policyName: nri-envfile-guard-v1
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: nri-envfile-ephemeral
  labels:
    app.kubernetes.io/name: nri-envfile
    app.kubernetes.io/instance: nri-envfile
    app.kubernetes.io/version: "0.5.0"
spec:
  failurePolicy: Ignore
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods/ephemeralcontainers], scope: "*"}
  matchConditions:
    # A pod with too many annotations to search counts as annotated. That costs little, since such requests are rare.
    - name: annotated
      expression: >-
        has(oldObject.metadata.annotations) && (size(oldObject.metadata.annotations) > 512 ||
          oldObject.metadata.annotations.exists(k, k == 'envfile.nri' || k.startsWith('envfile.nri/')))
  variables:
    # The API server drops any change that the request makes to the annotations.
    - name: annotations
      expression: oldObject.metadata.annotations
    - name: ephemeralContainers
      expression: object.spec.?ephemeralContainers.orValue([])
    # Only the new ephemeral containers, since the earlier ones cannot be changed.
    - name: allContainers
      expression: variables.ephemeralContainers.filter(c, !oldObject.spec.?ephemeralContainers.orValue([]).exists(old, old.name == c.name))
    - name: standIns
      expression: >-
        size(variables.annotations) > 512 ? [] : variables.annotations.filter(k,
          (k.startsWith('envfile.nri/secret.') && k.matches('^envfile[.]nri/secret([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)+$') &&
            !k.substring(19).matches('[.](optional|envfile[.]nri)$')) && variables.annotations[k].trim() != 'none').map(k, k.substring(19))
    - name: tooMuchToSearch
      expression: >-
        size(variables.standIns) > 32 || size(variables.allContainers) > 1024 ||
        variables.allContainers.map(c, size(c.?env.orValue([])) + size(c.?envFrom.orValue([]))).sum() > 2048
    # A reference names a stand-in as its author wrote it, or as an earlier pass of the mutating policy has renamed it.
    - name: standInNames
      expression: >-
        variables.standIns + variables.standIns.map(name, name + '.envfile.nri') + variables.standIns.map(name, name + '.optional.envfile.nri')
    # For each container: its name, the Secrets that it names, and whether it can use a stand-in, which it cannot if its own annotation is none.
    - name: secretUsers
      expression: >-
        variables.tooMuchToSearch ? [] : variables.allContainers.map(c, {'name': dyn(c.name),
          'secrets': dyn((c.?env.orValue([]).map(e, e.?valueFrom.?secretKeyRef.?name.orValue('')) + c.?envFrom.orValue([]).map(e, e.?secretRef.?name.orValue('')))),
          'mayBeServed': dyn(variables.annotations[?('envfile.nri/' + c.name)].orValue('').trim() != 'none')})
    - name: served
      expression: >-
        size(variables.standIns) == 0 ? [] :
        variables.secretUsers.filter(c, c.mayBeServed && c.secrets.exists(name, name in variables.standInNames)).map(c, c.name)
    - name: unguarded
      expression: >-
        variables.allContainers.filter(c, (c.name in variables.served || variables.annotations[?('envfile.nri/' + c.name)].orValue('none').trim() != 'none') &&
          !c.?volumeMounts.orValue([]).exists(m, m.mountPath.contains('nri-envfile-required') && m.mountPath.matches('^/*proc/+version/+nri-envfile-required/*$'))).map(c, c.name)
    - name: mountedVolumes
      expression: >-
        (oldObject.spec.?initContainers.orValue([]) + oldObject.spec.?containers.orValue([])).filter(c, has(c.volumeMounts)).map(c, c.volumeMounts[0].name)
  validations:
    - expression: size(variables.unguarded) == 0
      messageExpression: >-
        'container ' + variables.unguarded[0] + ' would start without its variables while nri-envfile is down; ' +
        (size(variables.mountedVolumes) == 0 ? 'the pod mounts no volume, so it can have neither a file nor the guard' :
        'give kubectl debug --custom a file that holds {"volumeMounts": [{"name": "' + variables.mountedVolumes[0] +
        '", "mountPath": "/proc/version/nri-envfile-required"}]}')
---
# The policy named annotations checks the gate's mounts in a new pod. This one checks those of an ephemeral container.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: nri-envfile-gate
  labels:
    app.kubernetes.io/name: nri-envfile
    app.kubernetes.io/instance: nri-envfile
    app.kubernetes.io/version: "0.5.0"
spec:
  failurePolicy: Ignore
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods/ephemeralcontainers], scope: "*"}
  matchConditions:
    - name: gated
      expression: >-
        has(object.spec.volumes) && size(object.spec.volumes) <= 1024 &&
        object.spec.volumes.exists(v, has(v.csi) && v.csi.driver == 'envfile.nri') &&
        !(size(object.spec.?initContainers.orValue([]) + object.spec.?containers.orValue([])) > 1024 || size(object.spec.?volumes.orValue([])) > 1024 ||
          (object.spec.?initContainers.orValue([]) + object.spec.?containers.orValue([])).exists(c, size(c.?volumeMounts.orValue([])) > 1024))
  variables:
    - name: gates
      expression: object.spec.?volumes.orValue([]).filter(v, has(v.csi) && v.csi.driver == 'envfile.nri').map(v, v.name)
    - name: readOnlyVolumes
      expression: object.spec.?volumes.orValue([]).filter(v, v.?csi.?readOnly.orValue(false)).map(v, v.name)
  validations:
    - expression: >-
        size(variables.gates) == 0 ||
        object.spec.?ephemeralContainers.orValue([]).all(c, c.?volumeMounts.orValue([]).all(m, !(m.name in variables.gates) ||
          !has(m.subPath) && !has(m.subPathExpr) &&
          (m.name in variables.readOnlyVolumes || m.mountPath.matches('^/*proc/+(version/+)?nri-envfile-required/*$'))))
      message: >-
        a volume of the driver envfile.nri holds no files; mount it only at /proc/version/nri-envfile-required, with no subPath;
        if a tool such as Argo Workflows copies the mount to another path, write csi: {driver: envfile.nri, readOnly: true}
---
# Helm prints no notes when it uninstalls, but it does print the API server's warnings.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: nri-envfile-uninstall
  labels:
    app.kubernetes.io/name: nri-envfile
    app.kubernetes.io/instance: nri-envfile
    app.kubernetes.io/version: "0.5.0"
spec:
  failurePolicy: Ignore
  matchConstraints:
    matchPolicy: Equivalent
    objectSelector: {}
    namespaceSelector:
      matchLabels:
        kubernetes.io/metadata.name: "nri-envfile"
    resourceRules:
      - {apiGroups: [apps], apiVersions: [v1], operations: [DELETE], resources: [daemonsets], resourceNames: [nri-envfile], scope: "*"}
  validations:
    - expression: "false"
      message: >-
        without nri-envfile, an annotated workload's new pods start without their variables unless it has a guard of its own,
        guarded containers cannot restart, and pods with the gate cannot start or finish being deleted;
        nri-envfile status -A lists them, and docs/upgrading.md has the steps
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: nri-envfile-annotations
  labels:
    app.kubernetes.io/name: nri-envfile
    app.kubernetes.io/instance: nri-envfile
    app.kubernetes.io/version: "0.5.0"
spec:
  # This policy only reports a mistake early, so an error in it must never refuse a valid pod.
  failurePolicy: Ignore
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: ["CREATE","UPDATE"], resources: [pods], scope: "*"}
  matchConditions:
    - name: not-a-mirror-pod
      expression: "!has(object.metadata.annotations) || !('kubernetes.io/config.mirror' in object.metadata.annotations)"
    - name: uses-the-plugin
      expression: >-
        (has(object.metadata.annotations) && (
          size(object.metadata.annotations) <= 512 ? object.metadata.annotations.exists(k, k == 'envfile.nri' || k.startsWith('envfile.nri/')) :
          size(object.spec.?initContainers.orValue([]) + object.spec.?containers.orValue([])) > 1024 ? '%s'.format([object.metadata.annotations]).contains('"envfile.nri') :
          'envfile.nri' in object.metadata.annotations ||
          (object.spec.?initContainers.orValue([]) + object.spec.?containers.orValue([])).exists(c, ('envfile.nri/' + c.name) in object.metadata.annotations) ||
          ((object.spec.?initContainers.orValue([]) + object.spec.?containers.orValue([])).map(c, size(c.?env.orValue([])) + size(c.?envFrom.orValue([]))).sum() <= 2048 && (object.spec.?initContainers.orValue([]) + object.spec.?containers.orValue([])).exists(c,
            (c.?env.orValue([]).map(e, e.?valueFrom.?secretKeyRef.?name.orValue('')) + c.?envFrom.orValue([]).map(e, e.?secretRef.?name.orValue(''))).exists(name, ('envfile.nri/secret.' + name) in object.metadata.annotations)))) ||
        oldObject != null &&
        has(oldObject.metadata.annotations) && (
          size(oldObject.metadata.annotations) <= 512 ? oldObject.metadata.annotations.exists(k, k == 'envfile.nri' || k.startsWith('envfile.nri/')) :
          size(oldObject.spec.?initContainers.orValue([]) + oldObject.spec.?containers.orValue([])) > 1024 ? '%s'.format([oldObject.metadata.annotations]).contains('"envfile.nri') :
          'envfile.nri' in oldObject.metadata.annotations ||
          (oldObject.spec.?initContainers.orValue([]) + oldObject.spec.?containers.orValue([])).exists(c, ('envfile.nri/' + c.name) in oldObject.metadata.annotations) ||
          ((oldObject.spec.?initContainers.orValue([]) + oldObject.spec.?containers.orValue([])).map(c, size(c.?env.orValue([])) + size(c.?envFrom.orValue([]))).sum() <= 2048 && (oldObject.spec.?initContainers.orValue([]) + oldObject.spec.?containers.orValue([])).exists(c,
            (c.?env.orValue([]).map(e, e.?valueFrom.?secretKeyRef.?name.orValue('')) + c.?envFrom.orValue([]).map(e, e.?secretRef.?name.orValue(''))).exists(name, ('envfile.nri/secret.' + name) in oldObject.metadata.annotations))))) ||
        oldObject == null && has(object.spec.volumes) && size(object.spec.volumes) <= 1024 &&
        object.spec.volumes.exists(v, has(v.csi) && v.csi.driver == 'envfile.nri') &&
        !(size(object.spec.?initContainers.orValue([]) + object.spec.?containers.orValue([])) > 1024 || size(object.spec.?volumes.orValue([])) > 1024 ||
          (object.spec.?initContainers.orValue([]) + object.spec.?containers.orValue([])).exists(c, size(c.?volumeMounts.orValue([])) > 1024))
  variables:
    - name: pod
      expression: object
    - name: annotations
      expression: variables.pod.?metadata.?annotations.orValue({})
    - name: initContainers
      expression: variables.pod.spec.?initContainers.orValue([])
    - name: containers
      expression: variables.pod.spec.?containers.orValue([])
    - name: volumes
      expression: variables.pod.spec.?volumes.orValue([])
    - name: hasPodKey
      expression: variables.annotations[?'envfile.nri'].orValue('none').trim() != 'none'
    # The API server fills in managedFields before admission, so they list only the containers of the request. The plugin
    # uses them too. A new pod has one entry, and a template has none.
    - name: managedContainers
      expression: >-
        [dyn(variables.pod).?metadata.?managedFields.orValue([])].map(all, size(all) > 32 ? [] :
          all.map(entry, entry.?fieldsV1[?'f:spec'][?'f:containers'].orValue({})).filter(keys, size(keys) > 0))[0]
    - name: allContainers
      expression: variables.initContainers + variables.containers
    - name: standIns
      expression: >-
        size(variables.annotations) > 512 ? [] : variables.annotations.filter(k,
          (k.startsWith('envfile.nri/secret.') && k.matches('^envfile[.]nri/secret([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)+$') &&
            !k.substring(19).matches('[.](optional|envfile[.]nri)$')) && variables.annotations[k].trim() != 'none').map(k, k.substring(19))
    - name: tooMuchToSearch
      expression: >-
        size(variables.standIns) > 32 || size(variables.allContainers) > 1024 ||
        variables.allContainers.map(c, size(c.?env.orValue([])) + size(c.?envFrom.orValue([]))).sum() > 2048
    # A reference names a stand-in as its author wrote it, or as an earlier pass of the mutating policy has renamed it.
    - name: standInNames
      expression: >-
        variables.standIns + variables.standIns.map(name, name + '.envfile.nri') + variables.standIns.map(name, name + '.optional.envfile.nri')
    # For each container: its name, the Secrets that it names, and whether it can use a stand-in, which it cannot if its own annotation is none.
    - name: secretUsers
      expression: >-
        variables.tooMuchToSearch ? [] : variables.allContainers.map(c, {'name': dyn(c.name),
          'secrets': dyn((c.?env.orValue([]).map(e, e.?valueFrom.?secretKeyRef.?name.orValue('')) + c.?envFrom.orValue([]).map(e, e.?secretRef.?name.orValue('')))),
          'mayBeServed': dyn(variables.annotations[?('envfile.nri/' + c.name)].orValue('').trim() != 'none')})
    - name: served
      expression: >-
        size(variables.standIns) == 0 ? [] :
        variables.secretUsers.filter(c, c.mayBeServed && c.secrets.exists(name, name in variables.standInNames)).map(c, c.name)
    - name: injected
      expression: >-
        variables.initContainers.filter(c, (c.name in variables.served || variables.annotations[?('envfile.nri/' + c.name)].orValue('none').trim() != 'none')) +
        variables.containers.filter(c, (c.name in variables.served || variables.annotations[?('envfile.nri/' + c.name)].orValue(variables.hasPodKey && (size(variables.managedContainers) == 0 || variables.managedContainers.exists(keys, ('k:{"name":"' + c.name + '"}') in keys)) ? '' : 'none').trim() != 'none'))
    # A blocked start fails a Job, and ends a container that is never restarted, so such pods get the gate. Other pods
    # get a downwardAPI volume, which needs no driver. An emptyDir would block node drains and autoscalers.
    - name: gated
      expression: >-
        variables.pod.spec.restartPolicy != 'Always' || variables.injected.exists(c, c.?restartPolicy.orValue('') == 'Never')
    - name: windows
      expression: (variables.pod.spec.?os.?name.orValue('') == 'windows' || variables.pod.spec.?nodeSelector[?'kubernetes.io/os'].orValue('') == 'windows')
    - name: huge
      expression: >-
        (size(variables.pod.spec.?initContainers.orValue([]) + variables.pod.spec.?containers.orValue([])) > 1024 || size(variables.pod.spec.?volumes.orValue([])) > 1024 ||
          (variables.pod.spec.?initContainers.orValue([]) + variables.pod.spec.?containers.orValue([])).exists(c, size(c.?volumeMounts.orValue([])) > 1024))
    - name: unguarded
      expression: >-
        variables.huge || variables.windows ? [] : variables.injected.filter(c, !c.?volumeMounts.orValue([]).exists(m,
          m.mountPath.contains('nri-envfile-required') && m.mountPath.matches('^/*proc/+version/+nri-envfile-required/*$')))
    - name: unusedStandIns
      expression: >-
        variables.tooMuchToSearch ? [] : variables.standIns.filter(name, !variables.secretUsers.exists(c, c.mayBeServed &&
          (name in c.secrets || (name + '.envfile.nri') in c.secrets || (name + '.optional.envfile.nri') in c.secrets)))
    - name: secretVolumes
      expression: >-
        size(variables.standIns) == 0 || variables.huge || variables.tooMuchToSearch ? [] : variables.volumes.filter(v,
          v.?secret.?secretName.orValue('') in variables.standIns || v.?csi.?nodePublishSecretRef.?name.orValue('') in variables.standIns ||
          v.?projected.?sources.orValue([]).exists(source, source.?secret.?name.orValue('') in variables.standIns))
    - name: gates
      expression: object.spec.?volumes.orValue([]).filter(v, has(v.csi) && v.csi.driver == 'envfile.nri').map(v, v.name)
    - name: readOnlyVolumes
      expression: object.spec.?volumes.orValue([]).filter(v, v.?csi.?readOnly.orValue(false)).map(v, v.name)
    # The kubelet skips a renamed reference. If its stand-in is missing, the container would start without those variables.
    - name: unserved
      expression: >-
        variables.secretUsers.filter(c, c.secrets.exists(name, name.endsWith('.envfile.nri') && !(c.mayBeServed && name in variables.standInNames)))
    - name: oldAnnotations
      expression: oldObject.metadata.?annotations.orValue({})
    - name: usableKeys
      expression: >-
        ['envfile.nri'] + variables.allContainers.map(c, 'envfile.nri/' + c.name)
    - name: keys
      expression: >-
        variables.huge ? [] :
        size(variables.annotations) <= 512 ? variables.annotations.filter(k, k == 'envfile.nri' || k.startsWith('envfile.nri/')) :
        variables.usableKeys.filter(k, k in variables.annotations)
    - name: oldKeys
      expression: >-
        variables.huge ? [] :
        size(variables.oldAnnotations) <= 512 ? variables.oldAnnotations.filter(k, k == 'envfile.nri' || k.startsWith('envfile.nri/')) :
        variables.usableKeys.filter(k, k in variables.oldAnnotations)
    - name: strayKeys
      expression: >-
        variables.keys.filter(k, !(k in variables.usableKeys) && !k.matches('^envfile[.]nri/debug[-a-z0-9]*$') &&
          !(k.startsWith('envfile.nri/secret.') && k.matches('^envfile[.]nri/secret([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)+$') &&
            !k.substring(19).matches('[.](optional|envfile[.]nri)$')))
    # The values that the plugin will read. It does not read a stand-in that no container names, or the pod's key if
    # each container has its own.
    - name: values
      expression: >-
        variables.keys.filter(k, k != 'envfile.nri' || variables.containers.exists(c, !(('envfile.nri/' + c.name) in variables.annotations)))
          .filter(k, !k.startsWith('envfile.nri/secret.') || !(k.substring(19) in variables.unusedStandIns))
          .map(k, string(variables.annotations[k]))
    # The short form starts with VOLUME/, and the long form never does.
    - name: shortItems
      expression: >-
        variables.values.filter(a, a.trim().matches('^[-a-z0-9]+/')).join(',').split(',', 1024).map(item, item.trim().split('/')[0])
    # A long form is read only if it consists of plain characters, quoted single words and comments. In such a text, what
    # looks like a field is one. The comments are then dropped.
    - name: longForms
      expression: >-
        variables.values.filter(a, size(a) <= 8192 && !a.trim().matches('^[-a-z0-9]+/') &&
          a.matches(r'''^([-\w./,:\[\]{} \n]|"[-\w./]*"|'[-\w./]*'|(^|[ \n])#[ -~]*(\n *#[ -~]*)*(\n|$))*$''')
        ).map(a, a.findAll('#.*|[^#]+', 128).filter(part, !part.startsWith('#')).join(''))
    # The volumeName fields. YAML needs a space after the colon, and JSON does not.
    - name: volumeFields
      expression: >-
        variables.longForms.map(a, a.findAll(r'''volumeName["']?: +["']?[-a-z0-9]+''' +
          (a.startsWith('{') ? r'|[{,]\s*"volumeName":"[-a-z0-9]+' : '')).join('\t'))
    # The strings of envFrom: [...]. Outside braces, only the start of a line shows that envFrom is a field.
    - name: flowItems
      expression: >-
        variables.longForms.map(a, a.find((a.trim().startsWith('{') ? '' : '(?m)^') + r'''envFrom["']?:\s*\[([^\]{}]|\{([^{}]|\{[^{}]*\})*\})*''')
          .findAll(r'''\{([^{}]|\{[^{}]*\})*\}|[\[,]\s*["']?[-a-z0-9]+/''', 128).filter(item, item.endsWith('/')).join('\t'))
    # The strings of a block under envFrom. A dash that is indented more than the first is skipped: it may be part of a string.
    - name: blockItems
      expression: >-
        variables.longForms.filter(a, !a.trim().startsWith('{')).map(a, a.find(r'(?m)^envFrom:\s*\n *- ([^{}\n]|\{([^{}\n]|\{[^{}\n]*\})*\}|\n+[- ])*'))
          .filter(block, block != '').map(block, block.findAll(block.find(r'\n *- ') + r''' *["']?[-a-z0-9]+/''').join('\t'))
    - name: namedVolumes
      expression: >-
        variables.shortItems + (variables.volumeFields + variables.flowItems + variables.blockItems).join('\t').split('\t', 1024)
          .map(found, found.find('[-a-z0-9]+/?$').split('/')[0])
    - name: allowedVolumes
      expression: >-
        variables.volumes.filter(v, has(v.emptyDir) || has(v.csi) && v.csi.driver in []).map(v, v.name)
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
    - expression: >-
        request.operation != 'CREATE' || (size(variables.annotations) <= 512 ? size(variables.standIns) == 0 || !variables.tooMuchToSearch :
        variables.huge || !(variables.allContainers.map(c, size(c.?env.orValue([])) + size(c.?envFrom.orValue([]))).sum() <= 2048 && variables.allContainers.exists(c,
          (c.?env.orValue([]).map(e, e.?valueFrom.?secretKeyRef.?name.orValue('')) + c.?envFrom.orValue([]).map(e, e.?secretRef.?name.orValue(''))).exists(name, ('envfile.nri/secret.' + name) in variables.annotations))))
      message: >-
        nri-envfile allows a pod with a stand-in at most 32 stand-ins, 512 annotations,
        and 2048 items of env and envFrom in all its containers; remove what it does not use, or use envFrom in place of many keys
    - expression: request.operation != 'CREATE' || size(variables.secretVolumes) == 0
      messageExpression: >-
        'the volume ' + variables.secretVolumes[0].name + ' names a Secret that has a stand-in, and nri-envfile stands in only for variables; ' +
        'have the chart use variables, with a switch such as auth.usePasswordFiles=false, or give the volume a Secret of another name'
    - expression: >-
        request.operation != 'CREATE' || size(variables.standIns) == 0 || !variables.pod.spec.?imagePullSecrets.orValue([]).exists(secret, secret.?name.orValue('') in variables.standIns)
      message: >-
        imagePullSecrets names a Secret that has a stand-in, and nri-envfile stands in only for variables; give imagePullSecrets a Secret of another name
    - expression: request.operation != 'CREATE' || size(variables.unserved) == 0
      messageExpression: >-
        'a reference of the container ' + variables.unserved[0].name + ' was renamed for a stand-in, but the pod lacks that annotation or ' +
        'sets the annotation of the container to none; restore the annotation, or undo the renaming: remove the suffix from the name, and the optional: true that came with it'
    - expression: request.operation != 'CREATE' || size(variables.badVolumes) == 0
      message: "an envfile.nri annotation names a volume that is missing, or is not of type emptyDir"
      messageExpression: >-
        'an envfile.nri annotation names the volume ' + variables.badVolumes[0] + ', which is missing, or is not of type emptyDir'
    - expression: >-
        request.operation != 'UPDATE' ||
        (variables.keys + variables.oldKeys).all(k, variables.annotations[?k] == variables.oldAnnotations[?k])
      message: the runtime keeps the envfile.nri annotations that the pod started with; edit its template, or create a new pod
    - expression: >-
        request.operation != 'CREATE' || variables.huge || size(variables.gates) == 0 ||
        object.spec.?initContainers.orValue([]).all(c, c.?volumeMounts.orValue([]).all(m, !(m.name in variables.gates) ||
          !has(m.subPath) && !has(m.subPathExpr) &&
          (m.name in variables.readOnlyVolumes || m.mountPath.matches('^/*proc/+(version/+)?nri-envfile-required/*$'))))
      message: >-
        a volume of the driver envfile.nri holds no files; mount it only at /proc/version/nri-envfile-required, with no subPath;
        if a tool such as Argo Workflows copies the mount to another path, write csi: {driver: envfile.nri, readOnly: true}
    - expression: >-
        request.operation != 'CREATE' || variables.huge || size(variables.gates) == 0 ||
        object.spec.?containers.orValue([]).all(c, c.?volumeMounts.orValue([]).all(m, !(m.name in variables.gates) ||
          !has(m.subPath) && !has(m.subPathExpr) &&
          (m.name in variables.readOnlyVolumes || m.mountPath.matches('^/*proc/+(version/+)?nri-envfile-required/*$'))))
      message: >-
        a volume of the driver envfile.nri holds no files; mount it only at /proc/version/nri-envfile-required, with no subPath;
        if a tool such as Argo Workflows copies the mount to another path, write csi: {driver: envfile.nri, readOnly: true}
    - expression: request.operation != 'CREATE' || size(variables.unguarded) == 0
      messageExpression: >-
        'container ' + variables.unguarded[0].name + ' would start without its variables while nri-envfile is down; ' +
        'add {name: nri-envfile-guard, mountPath: /proc/version/nri-envfile-required} to its volumeMounts' +
        (variables.volumes.exists(v, v.name == 'nri-envfile-guard') ? '' :
          ', and {name: nri-envfile-guard, ' + (variables.gated ? 'csi: {driver: envfile.nri}' : 'downwardAPI: {}') + '} to volumes') +
        '; if a webhook added the annotation, put envfile.nri: none into the pod, or set mutatingPolicy.everyPod in the chart'
    - expression: "request.operation != 'CREATE' || !variables.huge"
      message: >-
        nri-envfile cannot guard a pod with over 1024 containers, volumes, or mounts in a container;
        split the pod, or remove its envfile.nri annotations
    - expression: "request.operation != 'CREATE' || variables.huge || !variables.windows || size(variables.injected) == 0"
      message: nri-envfile does not run on Windows, so the pod would start without its variables; remove its envfile.nri annotations
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: nri-envfile-unguarded
  labels:
    app.kubernetes.io/name: nri-envfile
    app.kubernetes.io/instance: nri-envfile
    app.kubernetes.io/version: "0.5.0"
spec:
  failurePolicy: Ignore
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: ["CREATE"], resources: [pods], scope: "*"}
  matchConditions:
    - name: not-a-mirror-pod
      expression: "!has(object.metadata.annotations) || !('kubernetes.io/config.mirror' in object.metadata.annotations)"
    - name: annotated
      expression: >-
        has(object.metadata.annotations) && (
          size(object.metadata.annotations) <= 512 ? object.metadata.annotations.exists(k, k.matches('(?i)^(env[-_.]?files?[-_.]?nri|nri[-_.]?env[-_.]?files?)([-_./]|$)')) :
          size(object.spec.?initContainers.orValue([]) + object.spec.?containers.orValue([])) > 1024 ? '%s'.format([object.metadata.annotations]).contains('"envfile.nri') :
          'envfile.nri' in object.metadata.annotations ||
          (object.spec.?initContainers.orValue([]) + object.spec.?containers.orValue([])).exists(c, ('envfile.nri/' + c.name) in object.metadata.annotations) ||
          ((object.spec.?initContainers.orValue([]) + object.spec.?containers.orValue([])).map(c, size(c.?env.orValue([])) + size(c.?envFrom.orValue([]))).sum() <= 2048 && (object.spec.?initContainers.orValue([]) + object.spec.?containers.orValue([])).exists(c,
            (c.?env.orValue([]).map(e, e.?valueFrom.?secretKeyRef.?name.orValue('')) + c.?envFrom.orValue([]).map(e, e.?secretRef.?name.orValue(''))).exists(name, ('envfile.nri/secret.' + name) in object.metadata.annotations))))
  variables:
    - name: pod
      expression: object
    - name: annotations
      expression: variables.pod.?metadata.?annotations.orValue({})
    - name: initContainers
      expression: variables.pod.spec.?initContainers.orValue([])
    - name: containers
      expression: variables.pod.spec.?containers.orValue([])
    - name: volumes
      expression: variables.pod.spec.?volumes.orValue([])
    - name: hasPodKey
      expression: variables.annotations[?'envfile.nri'].orValue('none').trim() != 'none'
    # The API server fills in managedFields before admission, so they list only the containers of the request. The plugin
    # uses them too. A new pod has one entry, and a template has none.
    - name: managedContainers
      expression: >-
        [dyn(variables.pod).?metadata.?managedFields.orValue([])].map(all, size(all) > 32 ? [] :
          all.map(entry, entry.?fieldsV1[?'f:spec'][?'f:containers'].orValue({})).filter(keys, size(keys) > 0))[0]
    - name: allContainers
      expression: variables.initContainers + variables.containers
    - name: standIns
      expression: >-
        size(variables.annotations) > 512 ? [] : variables.annotations.filter(k,
          (k.startsWith('envfile.nri/secret.') && k.matches('^envfile[.]nri/secret([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)+$') &&
            !k.substring(19).matches('[.](optional|envfile[.]nri)$')) && variables.annotations[k].trim() != 'none').map(k, k.substring(19))
    - name: tooMuchToSearch
      expression: >-
        size(variables.standIns) > 32 || size(variables.allContainers) > 1024 ||
        variables.allContainers.map(c, size(c.?env.orValue([])) + size(c.?envFrom.orValue([]))).sum() > 2048
    # A reference names a stand-in as its author wrote it, or as an earlier pass of the mutating policy has renamed it.
    - name: standInNames
      expression: >-
        variables.standIns + variables.standIns.map(name, name + '.envfile.nri') + variables.standIns.map(name, name + '.optional.envfile.nri')
    # For each container: its name, the Secrets that it names, and whether it can use a stand-in, which it cannot if its own annotation is none.
    - name: secretUsers
      expression: >-
        variables.tooMuchToSearch ? [] : variables.allContainers.map(c, {'name': dyn(c.name),
          'secrets': dyn((c.?env.orValue([]).map(e, e.?valueFrom.?secretKeyRef.?name.orValue('')) + c.?envFrom.orValue([]).map(e, e.?secretRef.?name.orValue('')))),
          'mayBeServed': dyn(variables.annotations[?('envfile.nri/' + c.name)].orValue('').trim() != 'none')})
    - name: served
      expression: >-
        size(variables.standIns) == 0 ? [] :
        variables.secretUsers.filter(c, c.mayBeServed && c.secrets.exists(name, name in variables.standInNames)).map(c, c.name)
    - name: injected
      expression: >-
        variables.initContainers.filter(c, (c.name in variables.served || variables.annotations[?('envfile.nri/' + c.name)].orValue('none').trim() != 'none')) +
        variables.containers.filter(c, (c.name in variables.served || variables.annotations[?('envfile.nri/' + c.name)].orValue(variables.hasPodKey && (size(variables.managedContainers) == 0 || variables.managedContainers.exists(keys, ('k:{"name":"' + c.name + '"}') in keys)) ? '' : 'none').trim() != 'none'))
    # A blocked start fails a Job, and ends a container that is never restarted, so such pods get the gate. Other pods
    # get a downwardAPI volume, which needs no driver. An emptyDir would block node drains and autoscalers.
    - name: gated
      expression: >-
        variables.pod.spec.restartPolicy != 'Always' || variables.injected.exists(c, c.?restartPolicy.orValue('') == 'Never')
    - name: windows
      expression: (variables.pod.spec.?os.?name.orValue('') == 'windows' || variables.pod.spec.?nodeSelector[?'kubernetes.io/os'].orValue('') == 'windows')
    - name: huge
      expression: >-
        (size(variables.pod.spec.?initContainers.orValue([]) + variables.pod.spec.?containers.orValue([])) > 1024 || size(variables.pod.spec.?volumes.orValue([])) > 1024 ||
          (variables.pod.spec.?initContainers.orValue([]) + variables.pod.spec.?containers.orValue([])).exists(c, size(c.?volumeMounts.orValue([])) > 1024))
    - name: unguarded
      expression: >-
        variables.huge || variables.windows ? [] : variables.injected.filter(c, !c.?volumeMounts.orValue([]).exists(m,
          m.mountPath.contains('nri-envfile-required') && m.mountPath.matches('^/*proc/+version/+nri-envfile-required/*$')))
    - name: unusedStandIns
      expression: >-
        variables.tooMuchToSearch ? [] : variables.standIns.filter(name, !variables.secretUsers.exists(c, c.mayBeServed &&
          (name in c.secrets || (name + '.envfile.nri') in c.secrets || (name + '.optional.envfile.nri') in c.secrets)))
    - name: secretVolumes
      expression: >-
        size(variables.standIns) == 0 || variables.huge || variables.tooMuchToSearch ? [] : variables.volumes.filter(v,
          v.?secret.?secretName.orValue('') in variables.standIns || v.?csi.?nodePublishSecretRef.?name.orValue('') in variables.standIns ||
          v.?projected.?sources.orValue([]).exists(source, source.?secret.?name.orValue('') in variables.standIns))
    - name: nearMisses
      expression: >-
        size(variables.annotations) > 512 ? [] :
        variables.annotations.filter(k, k.matches('(?i)^(env[-_.]?files?[-_.]?nri|nri[-_.]?env[-_.]?files?)([-_./]|$)') && !(k == 'envfile.nri' || k.startsWith('envfile.nri/')))
  validations:
    - expression: size(variables.nearMisses) == 0
      messageExpression: >-
        'nri-envfile ignores the annotation ' + variables.nearMisses[0] + '; write envfile.nri/<container name>, or envfile.nri for all containers'
    - expression: size(variables.unusedStandIns) == 0
      messageExpression: >-
        'no container takes variables from the Secret ' + variables.unusedStandIns[0] + ', so nri-envfile ignores its stand-in; ' +
        'correct the name, unless the annotation is for other pods'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: nri-envfile-workloads
  labels:
    app.kubernetes.io/name: nri-envfile
    app.kubernetes.io/instance: nri-envfile
    app.kubernetes.io/version: "0.5.0"
spec:
  failurePolicy: Ignore
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - {apiGroups: [apps], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [deployments, statefulsets, daemonsets], scope: "*"}
      - {apiGroups: [batch], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [jobs, cronjobs], scope: "*"}
  matchConditions:
    - name: annotated
      expression: >-
        [dyn(object).spec.?jobTemplate.spec.orValue(dyn(object).spec).template].exists(pod, has(pod.metadata) &&
        has(pod.metadata.annotations) && (
          size(pod.metadata.annotations) <= 512 ? pod.metadata.annotations.exists(k, k.matches('(?i)^(env[-_.]?files?[-_.]?nri|nri[-_.]?env[-_.]?files?)([-_./]|$)')) :
          size(pod.spec.?initContainers.orValue([]) + pod.spec.?containers.orValue([])) > 1024 ? '%s'.format([pod.metadata.annotations]).contains('"envfile.nri') :
          'envfile.nri' in pod.metadata.annotations ||
          (pod.spec.?initContainers.orValue([]) + pod.spec.?containers.orValue([])).exists(c, ('envfile.nri/' + c.name) in pod.metadata.annotations) ||
          ((pod.spec.?initContainers.orValue([]) + pod.spec.?containers.orValue([])).map(c, size(c.?env.orValue([])) + size(c.?envFrom.orValue([]))).sum() <= 2048 && (pod.spec.?initContainers.orValue([]) + pod.spec.?containers.orValue([])).exists(c,
            (c.?env.orValue([]).map(e, e.?valueFrom.?secretKeyRef.?name.orValue('')) + c.?envFrom.orValue([]).map(e, e.?secretRef.?name.orValue(''))).exists(name, ('envfile.nri/secret.' + name) in pod.metadata.annotations))))) ||
        [dyn(object), dyn(object).spec.?jobTemplate.orValue({})].map(o, o.?metadata.?annotations.orValue({})).filter(a, size(a) <= 512)
          .exists(a, a.exists(k, k.matches('(?i)^(env[-_.]?files?[-_.]?nri|nri[-_.]?env[-_.]?files?)([-_./]|$)')))
  variables:
    - name: pod
      expression: dyn(object).spec.?jobTemplate.spec.orValue(dyn(object).spec).template
    - name: annotations
      expression: variables.pod.?metadata.?annotations.orValue({})
    - name: initContainers
      expression: variables.pod.spec.?initContainers.orValue([])
    - name: containers
      expression: variables.pod.spec.?containers.orValue([])
    - name: volumes
      expression: variables.pod.spec.?volumes.orValue([])
    - name: hasPodKey
      expression: variables.annotations[?'envfile.nri'].orValue('none').trim() != 'none'
    # The API server fills in managedFields before admission, so they list only the containers of the request. The plugin
    # uses them too. A new pod has one entry, and a template has none.
    - name: managedContainers
      expression: >-
        [dyn(variables.pod).?metadata.?managedFields.orValue([])].map(all, size(all) > 32 ? [] :
          all.map(entry, entry.?fieldsV1[?'f:spec'][?'f:containers'].orValue({})).filter(keys, size(keys) > 0))[0]
    - name: allContainers
      expression: variables.initContainers + variables.containers
    - name: standIns
      expression: >-
        size(variables.annotations) > 512 ? [] : variables.annotations.filter(k,
          (k.startsWith('envfile.nri/secret.') && k.matches('^envfile[.]nri/secret([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)+$') &&
            !k.substring(19).matches('[.](optional|envfile[.]nri)$')) && variables.annotations[k].trim() != 'none').map(k, k.substring(19))
    - name: tooMuchToSearch
      expression: >-
        size(variables.standIns) > 32 || size(variables.allContainers) > 1024 ||
        variables.allContainers.map(c, size(c.?env.orValue([])) + size(c.?envFrom.orValue([]))).sum() > 2048
    # A reference names a stand-in as its author wrote it, or as an earlier pass of the mutating policy has renamed it.
    - name: standInNames
      expression: >-
        variables.standIns + variables.standIns.map(name, name + '.envfile.nri') + variables.standIns.map(name, name + '.optional.envfile.nri')
    # For each container: its name, the Secrets that it names, and whether it can use a stand-in, which it cannot if its own annotation is none.
    - name: secretUsers
      expression: >-
        variables.tooMuchToSearch ? [] : variables.allContainers.map(c, {'name': dyn(c.name),
          'secrets': dyn((c.?env.orValue([]).map(e, e.?valueFrom.?secretKeyRef.?name.orValue('')) + c.?envFrom.orValue([]).map(e, e.?secretRef.?name.orValue('')))),
          'mayBeServed': dyn(variables.annotations[?('envfile.nri/' + c.name)].orValue('').trim() != 'none')})
    - name: served
      expression: >-
        size(variables.standIns) == 0 ? [] :
        variables.secretUsers.filter(c, c.mayBeServed && c.secrets.exists(name, name in variables.standInNames)).map(c, c.name)
    - name: injected
      expression: >-
        variables.initContainers.filter(c, (c.name in variables.served || variables.annotations[?('envfile.nri/' + c.name)].orValue('none').trim() != 'none')) +
        variables.containers.filter(c, (c.name in variables.served || variables.annotations[?('envfile.nri/' + c.name)].orValue(variables.hasPodKey && (size(variables.managedContainers) == 0 || variables.managedContainers.exists(keys, ('k:{"name":"' + c.name + '"}') in keys)) ? '' : 'none').trim() != 'none'))
    # A blocked start fails a Job, and ends a container that is never restarted, so such pods get the gate. Other pods
    # get a downwardAPI volume, which needs no driver. An emptyDir would block node drains and autoscalers.
    - name: gated
      expression: >-
        variables.pod.spec.restartPolicy != 'Always' || variables.injected.exists(c, c.?restartPolicy.orValue('') == 'Never')
    - name: windows
      expression: (variables.pod.spec.?os.?name.orValue('') == 'windows' || variables.pod.spec.?nodeSelector[?'kubernetes.io/os'].orValue('') == 'windows')
    - name: huge
      expression: >-
        (size(variables.pod.spec.?initContainers.orValue([]) + variables.pod.spec.?containers.orValue([])) > 1024 || size(variables.pod.spec.?volumes.orValue([])) > 1024 ||
          (variables.pod.spec.?initContainers.orValue([]) + variables.pod.spec.?containers.orValue([])).exists(c, size(c.?volumeMounts.orValue([])) > 1024))
    - name: unguarded
      expression: >-
        variables.huge || variables.windows ? [] : variables.injected.filter(c, !c.?volumeMounts.orValue([]).exists(m,
          m.mountPath.contains('nri-envfile-required') && m.mountPath.matches('^/*proc/+version/+nri-envfile-required/*$')))
    - name: unusedStandIns
      expression: >-
        variables.tooMuchToSearch ? [] : variables.standIns.filter(name, !variables.secretUsers.exists(c, c.mayBeServed &&
          (name in c.secrets || (name + '.envfile.nri') in c.secrets || (name + '.optional.envfile.nri') in c.secrets)))
    - name: secretVolumes
      expression: >-
        size(variables.standIns) == 0 || variables.huge || variables.tooMuchToSearch ? [] : variables.volumes.filter(v,
          v.?secret.?secretName.orValue('') in variables.standIns || v.?csi.?nodePublishSecretRef.?name.orValue('') in variables.standIns ||
          v.?projected.?sources.orValue([]).exists(source, source.?secret.?name.orValue('') in variables.standIns))
    - name: nearMisses
      expression: >-
        size(variables.annotations) > 512 ? [] :
        variables.annotations.filter(k, k.matches('(?i)^(env[-_.]?files?[-_.]?nri|nri[-_.]?env[-_.]?files?)([-_./]|$)') && !(k == 'envfile.nri' || k.startsWith('envfile.nri/')))
    # Many charts put the same annotations on the workload and on its pods, which is harmless.
    - name: misplacedKeys
      expression: >-
        [dyn(object), dyn(object).spec.?jobTemplate.orValue({})].map(o, o.?metadata.?annotations.orValue({})).filter(a, size(a) <= 512)
          .map(a, a.filter(k, k.matches('(?i)^(env[-_.]?files?[-_.]?nri|nri[-_.]?env[-_.]?files?)([-_./]|$)') && !(k in variables.annotations))).filter(keys, size(keys) > 0)
    # An annotation with the value none is probably for a container that a webhook will add.
    - name: strayKeys
      expression: >-
        variables.huge || size(variables.annotations) > 512 ? [] :
        variables.annotations.filter(k, k.startsWith('envfile.nri/') && variables.annotations[k].trim() != 'none' &&
          !(k.startsWith('envfile.nri/secret.') && k.matches('^envfile[.]nri/secret([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)+$') &&
            !k.substring(19).matches('[.](optional|envfile[.]nri)$')) &&
          !k.matches('^envfile[.]nri/debug[-a-z0-9]*$') && !variables.allContainers.exists(c, k == 'envfile.nri/' + c.name))
  validations:
    - expression: "!variables.huge"
      message: >-
        nri-envfile cannot guard a pod with over 1024 containers, volumes, or mounts in a container;
        split the pod, or remove its envfile.nri annotations
    - expression: "variables.huge || !variables.windows || size(variables.injected) == 0"
      message: nri-envfile does not run on Windows, so the pod would start without its variables; remove its envfile.nri annotations
    - expression: size(variables.nearMisses) == 0
      messageExpression: >-
        'nri-envfile ignores the annotation ' + variables.nearMisses[0] + '; write envfile.nri/<container name>, or envfile.nri for all containers'
    - expression: size(variables.unusedStandIns) == 0
      messageExpression: >-
        'no container takes variables from the Secret ' + variables.unusedStandIns[0] + ', so nri-envfile ignores its stand-in; ' +
        'correct the name, unless the annotation is for other pods'
    - expression: >-
        (size(variables.annotations) <= 512 ? size(variables.standIns) == 0 || !variables.tooMuchToSearch :
        variables.huge || !(variables.allContainers.map(c, size(c.?env.orValue([])) + size(c.?envFrom.orValue([]))).sum() <= 2048 && variables.allContainers.exists(c,
          (c.?env.orValue([]).map(e, e.?valueFrom.?secretKeyRef.?name.orValue('')) + c.?envFrom.orValue([]).map(e, e.?secretRef.?name.orValue(''))).exists(name, ('envfile.nri/secret.' + name) in variables.annotations))))
      message: >-
        nri-envfile allows a pod with a stand-in at most 32 stand-ins, 512 annotations,
        and 2048 items of env and envFrom in all its containers; remove what it does not use, or use envFrom in place of many keys
    - expression: size(variables.secretVolumes) == 0
      messageExpression: >-
        'the volume ' + variables.secretVolumes[0].name + ' names a Secret that has a stand-in, and nri-envfile stands in only for variables; ' +
        'have the chart use variables, with a switch such as auth.usePasswordFiles=false, or give the volume a Secret of another name'
    - expression: >-
        size(variables.standIns) == 0 || !variables.pod.spec.?imagePullSecrets.orValue([]).exists(secret, secret.?name.orValue('') in variables.standIns)
      message: >-
        imagePullSecrets names a Secret that has a stand-in, and nri-envfile stands in only for variables; give imagePullSecrets a Secret of another name
    - expression: size(variables.strayKeys) == 0
      messageExpression: >-
        variables.strayKeys[0] + ' names no container of the pod template, so its pods will be refused unless a webhook adds that container; correct the name'
    - expression: size(variables.misplacedKeys) == 0
      messageExpression: >-
        'nri-envfile ignores the annotation ' + variables.misplacedKeys[0][0] + ' on a ' + request.kind.kind + '; move it to the metadata of the pod template'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: nri-envfile-ephemeral
  labels:
    app.kubernetes.io/name: nri-envfile
    app.kubernetes.io/instance: nri-envfile
    app.kubernetes.io/version: "0.5.0"
spec:
  policyName: nri-envfile-ephemeral
  validationActions: ["Deny"]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: nri-envfile-gate
  labels:
    app.kubernetes.io/name: nri-envfile
    app.kubernetes.io/instance: nri-envfile
    app.kubernetes.io/version: "0.5.0"
spec:
  policyName: nri-envfile-gate
  validationActions: ["Deny"]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: nri-envfile-uninstall
  labels:
    app.kubernetes.io/name: nri-envfile
    app.kubernetes.io/instance: nri-envfile
    app.kubernetes.io/version: "0.5.0"
spec:
  policyName: nri-envfile-uninstall
  validationActions: ["Warn"]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: nri-envfile-annotations
  labels:
    app.kubernetes.io/name: nri-envfile
    app.kubernetes.io/instance: nri-envfile
    app.kubernetes.io/version: "0.5.0"
spec:
  policyName: nri-envfile-annotations
  validationActions: ["Deny"]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: nri-envfile-unguarded
  labels:
    app.kubernetes.io/name: nri-envfile
    app.kubernetes.io/instance: nri-envfile
    app.kubernetes.io/version: "0.5.0"
spec:
  policyName: nri-envfile-unguarded
  validationActions: ["Warn"]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: nri-envfile-workloads
  labels:
    app.kubernetes.io/name: nri-envfile
    app.kubernetes.io/instance: nri-envfile
    app.kubernetes.io/version: "0.5.0"
spec:
  policyName: nri-envfile-workloads
  validationActions: ["Warn"]
