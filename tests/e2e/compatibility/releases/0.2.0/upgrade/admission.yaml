apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata:
  name: poolkeeper
  labels:
    app.kubernetes.io/name: poolkeeper
spec:
  matchConstraints:
    resourceRules:
    - apiGroups:
      - ""
      apiVersions:
      - v1
      operations:
      - CREATE
      resources:
      - nodes
  matchConditions:
  - name: not-paused
    expression: object.metadata.?annotations[?'poolkeeper.io/paused'].orValue('') != 'true'
  failurePolicy: Ignore
  reinvocationPolicy: Never
  variables:
  - name: labels
    expression: object.metadata.?labels.orValue({})
  - name: annotations
    expression: object.metadata.?annotations.orValue({})
  - name: present
    expression: |-
      {
        'labels': dyn(variables.labels),
        'annotations': dyn(variables.annotations),
        'taints': dyn(object.spec.?taints.orValue([]).map(taint, taint.key + ':' + taint.effect))
      }
  - name: reservedPools
    expression: |-
      [
        string(variables.labels[?'cloud.google.com/gke-nodepool'].orValue('')),
        string(variables.labels[?'eks.amazonaws.com/nodegroup'].orValue('')),
        string(variables.labels[?'alpha.eksctl.io/nodegroup-name'].orValue('')),
        string(variables.labels[?'kubernetes.azure.com/agentpool'].orValue('')),
        string(variables.labels[?'karpenter.sh/nodepool'].orValue('')),
        string(variables.labels[?'kops.k8s.io/instancegroup'].orValue('')),
        string(variables.labels[?'doks.digitalocean.com/node-pool'].orValue('')),
        string(variables.labels[?'lke.linode.com/pool-id'].orValue('')),
        string(variables.labels[?'k8s.scaleway.com/pool'].orValue('')),
        string(variables.labels[?'worker.gardener.cloud/pool'].orValue('')),
        string(variables.labels[?'agentpool'].orValue('')),
        string(variables.labels[?'nodepool'].orValue('')),
      ].filter(name, name != '')
  - name: otherPools
    expression: |-
      [
        string(variables.labels[?'oke.oraclecloud.com/pool.name'].orValue('')),
        string(variables.labels[?'alibabacloud.com/nodepool-id'].orValue('')),
        string(variables.labels[?'nodepool.ngpc.rxt.io/name'].orValue('')),
        [string(variables.annotations[?'oci.oraclecloud.com/node-pool-id'].orValue(''))].map(id, id.find('[^.]*$')).map(name, name.matches('^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$') ? name : '')[0],
        [string(variables.annotations[?'cluster.x-k8s.io/owner-name'].orValue(''))].map(name, string(variables.annotations[?'cluster.x-k8s.io/owner-kind'].orValue('')) != 'MachineSet' ? name : name.matches('-[bcdfghjklmnpqrstvwxz2456789]{5,16}$') ? name.substring(0, name.lastIndexOf('-')) : name.matches('^.{58}[bcdfghjklmnpqrstvwxz2456789]{5}$') ? name.substring(0, 58) : name).map(name, name.matches('^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$') ? name : '')[0],
        [string(variables.annotations[?'machine.openshift.io/machine'].orValue(''))].map(path, path.find('[^/]*$')).map(name, name.matches('-[bcdfghjklmnpqrstvwxz2456789]{5,16}$') ? name.substring(0, name.lastIndexOf('-')) : name.matches('^.{58}[bcdfghjklmnpqrstvwxz2456789]{5}$') ? name.substring(0, 58) : '').map(name, name.matches('^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$') ? name : '')[0],
      ].filter(name, name != '')
  - name: pool
    expression: (variables.reservedPools + variables.otherPools + [''])[0]
  - name: scopes1
    expression: |-
      [
        variables.pool.matches('^(gpu|gpu-.*)$') ? 'gpu' : '',
        variables.pool in ['web'] ? 'web' : '',
        variables.pool in ['web'] ? 'web-conflict' : '',
        true ? 'default' : '',
      ]
  - name: matched
    expression: "(variables.scopes1).transformMapEntry(i, name, name != '', {name: true})"
  - name: claims1
    expression: |-
      [
        ['gpu', 'labels', 'example.com/capacity', 'set', 'accelerated', '{"policy":"gpu","priority":5,"set":"accelerated"}'],
        ['default', 'labels', 'example.com/capacity', 'set', 'on-demand', '{"policy":"default","priority":-1,"set":"on-demand"}'],
        ['gpu', 'labels', 'example.com/driver', 'set', 'pending', '{"policy":"gpu","priority":5,"once":true,"set":"pending"}'],
        ['web', 'labels', 'tier', 'set', 'front', '{"policy":"web","set":"front"}'],
        ['web-conflict', 'labels', 'tier', 'set', 'back', '{"policy":"web-conflict","set":"back"}'],
        ['gpu', 'labels', 'workload', 'set', 'gpu', '{"policy":"gpu","priority":5,"set":"gpu"}'],
        ['gpu', 'annotations', 'example.com/installed', 'set', 'never', '{"policy":"gpu","priority":5,"once":true,"set":"never"}'],
        ['gpu', 'annotations', 'example.com/owner', 'set', 'ml "platform" <\u00e9>', '{"policy":"gpu","priority":5,"set":"ml \\"platform\\" <\u00e9>"}'],
        ['gpu', 'taints', 'dedicated:NoExecute', 'set', 'gpu', '{"policy":"gpu","priority":5,"set":"gpu"}'],
        ['gpu', 'taints', 'dedicated:NoSchedule', 'set', 'gpu', '{"policy":"gpu","priority":5,"set":"gpu"}'],
        ['gpu', 'taints', 'example.com/driver-missing:NoSchedule', 'set', '', '{"policy":"gpu","priority":5,"once":true,"set":""}'],
        ['web', 'taints', 'web:PreferNoSchedule', 'set', '', '{"policy":"web","set":""}'],
      ].filter(row, row[0] in variables.matched)
  - name: claims
    expression: variables.claims1
  - name: winners
    expression: |-
      // The first claim on each key wins.
      variables.claims.transformList(i, row,
        i == 0 || variables.claims[i - 1][2] != row[2] || variables.claims[i - 1][1] != row[1], i)
  - name: recorded
    expression: |-
      // Keys that the node already has are left to the daemon.
      // An absent key is recorded only if another policy also claims it.
      variables.winners.transformList(n, i,
        !(variables.claims[i][2] in variables.present[variables.claims[i][1]]) &&
        (variables.claims[i][3] == 'set' || variables.claims[i][3] == 'absent' &&
          (n + 1 < size(variables.winners) ? variables.winners[n + 1] : size(variables.claims)) > i + 1),
        variables.claims[i])
  - name: keys
    expression: |-
      variables.recorded.map(row,
        {'section': row[1], 'name': row[2], 'action': row[3], 'value': row[4], 'entry': row[5]})
  - name: added
    expression: variables.keys.filter(key, key.action == 'set')
  - name: labelsEntries
    expression: |-
      variables.keys.map(key, key.section == 'labels',
        '"' + key.name + '":' + key.entry).join(',')
  - name: annotationsEntries
    expression: |-
      variables.keys.map(key, key.section == 'annotations',
        '"' + key.name + '":' + key.entry).join(',')
  - name: taintsEntries
    expression: |-
      variables.keys.map(key, key.section == 'taints',
        '"' + key.name + '":' + key.entry).join(',')
  - name: record
    expression: |-
      '{"version":1' +
      (variables.labelsEntries == '' ? '' : ',"labels":{' + variables.labelsEntries + '}') +
      (variables.annotationsEntries == '' ? '' : ',"annotations":{' + variables.annotationsEntries + '}') +
      (variables.taintsEntries == '' ? '' : ',"taints":{' + variables.taintsEntries + '}') +
      '}'
  - name: machineIDs
    expression: |-
      [object.?status.?nodeInfo.?systemUUID.orValue(''), object.?status.?nodeInfo.?machineID.orValue('')]
        .map(id, id.matches('^[0-9A-Za-z._-]{1,64}$') ? id.lowerAscii() : '').join('/')
  - name: machine
    expression: |-
      variables.machineIDs != '/' && variables.record.contains(',"once":true,') ?
        variables.machineIDs : ''
  - name: writes
    expression: |-
      // Annotations over the size limit would keep the node from joining.
      size(variables.keys) > 0 && size(bytes(
        variables.annotations.map(name, name != 'poolkeeper.io/managed',
          name + variables.annotations[name]).join() +
        variables.added.map(key, key.section == 'annotations', key.name + key.value).join() +
        (variables.machine == '' ? '' : 'poolkeeper.io/machine' + variables.machine) +
        'poolkeeper.io/managed' + variables.record)) <= 262144
  mutations:
  - patchType: JSONPatch
    jsonPatch:
      expression: |-
        ('poolkeeper.io/managed' in variables.annotations ?
          [JSONPatch{op: 'remove', path: '/metadata/annotations/poolkeeper.io~1managed'}] : []) +
        (!variables.writes ? [] :
          (has(object.metadata.labels) ? [] :
            [JSONPatch{op: 'add', path: '/metadata/labels', value: {}}]) +
          (has(object.metadata.annotations) ? [] :
            [JSONPatch{op: 'add', path: '/metadata/annotations', value: {}}]) +
          (has(object.spec.taints) ? [] : [JSONPatch{op: 'add', path: '/spec/taints', value: []}]) +
          variables.added.map(key, key.section == 'taints' ?
            JSONPatch{op: 'add', path: '/spec/taints/-', value: Object.spec.taints{
              key: key.name.split(':')[0], value: key.value, effect: key.name.split(':')[1]}} :
            JSONPatch{op: 'add', path: '/metadata/' + key.section + '/' + jsonpatch.escapeKey(key.name),
              value: key.value}) +
          (variables.machine == '' ? [] :
            [JSONPatch{op: 'add', path: '/metadata/annotations/poolkeeper.io~1machine', value: variables.machine}]) +
          [JSONPatch{op: 'add', path: '/metadata/annotations/poolkeeper.io~1managed', value: variables.record}])
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: poolkeeper
  labels:
    app.kubernetes.io/name: poolkeeper
spec:
  policyName: poolkeeper
