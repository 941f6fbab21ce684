apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodepoolpolicies.poolkeeper.io
spec:
  group: poolkeeper.io
  scope: Cluster
  names:
    kind: NodePoolPolicy
    plural: nodepoolpolicies
    singular: nodepoolpolicy
    shortNames:
    - npp
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Pools
      type: string
      jsonPath: .spec.pools
    - name: Matched
      type: integer
      jsonPath: .status.matchedNodes
    - name: Drifted
      type: integer
      jsonPath: .status.driftedNodes
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Reason
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
    - name: Updated
      type: integer
      jsonPath: .status.updatedNodes
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        type: object
        description: Labels, annotations and taints that stay with a node pool.
        required:
        - spec
        properties:
          spec:
            type: object
            properties:
              pools:
                type: array
                items:
                  type: string
                  pattern: ^[A-Za-z0-9*]([-A-Za-z0-9_.*]{0,61}[A-Za-z0-9*])?$
                description: Pool names. `*` matches any run of characters.
                minItems: 1
              names:
                type: array
                items:
                  type: string
                  pattern: ^[a-z0-9*]([-a-z0-9.*]*[a-z0-9*])?$
                  maxLength: 253
                description: >-
                  Node names, ANDed with `pools` and `selector`. `*` matches any run of
                  characters.
                minItems: 1
              selector:
                type: object
                properties:
                  matchLabels:
                    type: object
                    additionalProperties:
                      type: string
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                    description: Labels that a node must have.
                    maxProperties: 512
                    x-kubernetes-validations:
                    - rule: >-
                        self.all(key,
                        key.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                      message: a label key is a name of up to 63 characters, with an optional DNS prefix
                  matchExpressions:
                    type: array
                    items:
                      type: object
                      properties:
                        key:
                          type: string
                          pattern: >-
                            ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                          maxLength: 317
                        operator:
                          type: string
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                        values:
                          description: Required for In and NotIn, and not allowed for Exists and DoesNotExist.
                          type: array
                          items:
                            type: string
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                      required:
                      - key
                      - operator
                      x-kubernetes-validations:
                      - rule: >-
                          (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) >
                          0)
                        message: In and NotIn need values; Exists and DoesNotExist take none
                    description: Expressions that must all match.
                    maxItems: 512
                description: A label selector, ANDed with `pools` and `names`. `{}` means every node.
              labels:
                type: object
                additionalProperties:
                  type: string
                  pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$|[{][{%]
                description: Labels to keep on the nodes. A value may be a template.
                maxProperties: 512
                x-kubernetes-validations:
                - rule: >-
                    self.all(key,
                    key.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                  message: a label key is a name of up to 63 characters, with an optional DNS prefix
                - rule: >-
                    self.all(key, !(key in
                    ["kubernetes.io/hostname","kubernetes.io/os","kubernetes.io/arch","beta.kubernetes.io/hostname","beta.kubernetes.io/os","beta.kubernetes.io/arch","cloud.google.com/gke-nodepool","eks.amazonaws.com/nodegroup","alpha.eksctl.io/nodegroup-name","kubernetes.azure.com/agentpool","karpenter.sh/nodepool","kops.k8s.io/instancegroup","doks.digitalocean.com/node-pool","lke.linode.com/pool-id","k8s.scaleway.com/pool","worker.gardener.cloud/pool","agentpool","nodepool"]) && !key.startsWith('poolkeeper.io/'))
                  message: "the key is reserved: it belongs to Kubernetes, a provider, an autoscaler or poolkeeper"
              annotations:
                type: object
                additionalProperties:
                  type: string
                description: Annotations to keep on the nodes. A value may be a template.
                maxProperties: 512
                x-kubernetes-validations:
                - rule: >-
                    self.all(key,
                    key.matches('^([A-Za-z0-9]([-A-Za-z0-9]*[A-Za-z0-9])?([.][A-Za-z0-9]([-A-Za-z0-9]*[A-Za-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                  message: an annotation key is a name of up to 63 characters, with an optional DNS prefix
                - rule: self.all(key, !key.startsWith('poolkeeper.io/'))
                  message: "the key is reserved: it belongs to Kubernetes, a provider, an autoscaler or poolkeeper"
              taints:
                type: array
                items:
                  type: object
                  properties:
                    key:
                      type: string
                      pattern: >-
                        ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                      maxLength: 317
                      x-kubernetes-validations:
                      - rule: "!(self in [\"node.kubernetes.io/not-ready\",\"node.kubernetes.io/unreachable\",\"node.kubernetes.io/unschedulable\",\"node.kubernetes.io/memory-pressure\",\"node.kubernetes.io/disk-pressure\",\"node.kubernetes.io/pid-pressure\",\"node.kubernetes.io/network-unavailable\",\"node.kubernetes.io/out-of-service\",\"ToBeDeletedByClusterAutoscaler\",\"DeletionCandidateOfClusterAutoscaler\",\"karpenter.sh/disrupted\",\"karpenter.sh/unregistered\",\"node.cluster.x-k8s.io/uninitialized\",\"startup-taint.cluster-autoscaler.kubernetes.io/poolkeeper\"]) && !self.startsWith('poolkeeper.io/') && !self.startsWith('node.cloudprovider.kubernetes.io/')"
                        message: "the key is reserved: it belongs to Kubernetes, a provider, an autoscaler or poolkeeper"
                    value:
                      type: string
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$|[{][{%]
                    effect:
                      type: string
                      enum:
                      - NoSchedule
                      - PreferNoSchedule
                      - NoExecute
                  required:
                  - key
                  - effect
                description: Taints to keep on the nodes. A value may be a template.
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - key
                - effect
                maxItems: 512
              once:
                type: object
                properties:
                  labels:
                    type: object
                    additionalProperties:
                      type: string
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$|[{][{%]
                    maxProperties: 512
                    x-kubernetes-validations:
                    - rule: >-
                        self.all(key,
                        key.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                      message: a label key is a name of up to 63 characters, with an optional DNS prefix
                    - rule: >-
                        self.all(key, !(key in
                        ["kubernetes.io/hostname","kubernetes.io/os","kubernetes.io/arch","beta.kubernetes.io/hostname","beta.kubernetes.io/os","beta.kubernetes.io/arch","cloud.google.com/gke-nodepool","eks.amazonaws.com/nodegroup","alpha.eksctl.io/nodegroup-name","kubernetes.azure.com/agentpool","karpenter.sh/nodepool","kops.k8s.io/instancegroup","doks.digitalocean.com/node-pool","lke.linode.com/pool-id","k8s.scaleway.com/pool","worker.gardener.cloud/pool","agentpool","nodepool"]) && !key.startsWith('poolkeeper.io/'))
                      message: "the key is reserved: it belongs to Kubernetes, a provider, an autoscaler or poolkeeper"
                  annotations:
                    type: object
                    additionalProperties:
                      type: string
                    maxProperties: 512
                    x-kubernetes-validations:
                    - rule: >-
                        self.all(key,
                        key.matches('^([A-Za-z0-9]([-A-Za-z0-9]*[A-Za-z0-9])?([.][A-Za-z0-9]([-A-Za-z0-9]*[A-Za-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                      message: an annotation key is a name of up to 63 characters, with an optional DNS prefix
                    - rule: self.all(key, !key.startsWith('poolkeeper.io/'))
                      message: "the key is reserved: it belongs to Kubernetes, a provider, an autoscaler or poolkeeper"
                  taints:
                    type: array
                    items:
                      type: object
                      properties:
                        key:
                          type: string
                          pattern: >-
                            ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                          maxLength: 317
                          x-kubernetes-validations:
                          - rule: "!(self in [\"node.kubernetes.io/not-ready\",\"node.kubernetes.io/unreachable\",\"node.kubernetes.io/unschedulable\",\"node.kubernetes.io/memory-pressure\",\"node.kubernetes.io/disk-pressure\",\"node.kubernetes.io/pid-pressure\",\"node.kubernetes.io/network-unavailable\",\"node.kubernetes.io/out-of-service\",\"ToBeDeletedByClusterAutoscaler\",\"DeletionCandidateOfClusterAutoscaler\",\"karpenter.sh/disrupted\",\"karpenter.sh/unregistered\",\"node.cluster.x-k8s.io/uninitialized\",\"startup-taint.cluster-autoscaler.kubernetes.io/poolkeeper\"]) && !self.startsWith('poolkeeper.io/') && !self.startsWith('node.cloudprovider.kubernetes.io/')"
                            message: "the key is reserved: it belongs to Kubernetes, a provider, an autoscaler or poolkeeper"
                        value:
                          type: string
                          pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$|[{][{%]
                        effect:
                          type: string
                          enum:
                          - NoSchedule
                          - PreferNoSchedule
                          - NoExecute
                      required:
                      - key
                      - effect
                    x-kubernetes-list-type: map
                    x-kubernetes-list-map-keys:
                    - key
                    - effect
                    maxItems: 512
                description: Initial values, which are set once. Others may then change or remove them.
              absent:
                type: object
                properties:
                  labels:
                    type: array
                    items:
                      type: string
                      pattern: >-
                        ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                      maxLength: 317
                      x-kubernetes-validations:
                      - rule: "!(self in [\"kubernetes.io/hostname\",\"kubernetes.io/os\",\"kubernetes.io/arch\",\"beta.kubernetes.io/hostname\",\"beta.kubernetes.io/os\",\"beta.kubernetes.io/arch\",\"cloud.google.com/gke-nodepool\",\"eks.amazonaws.com/nodegroup\",\"alpha.eksctl.io/nodegroup-name\",\"kubernetes.azure.com/agentpool\",\"karpenter.sh/nodepool\",\"kops.k8s.io/instancegroup\",\"doks.digitalocean.com/node-pool\",\"lke.linode.com/pool-id\",\"k8s.scaleway.com/pool\",\"worker.gardener.cloud/pool\",\"agentpool\",\"nodepool\"]) && !self.startsWith('poolkeeper.io/')"
                        message: "the key is reserved: it belongs to Kubernetes, a provider, an autoscaler or poolkeeper"
                    maxItems: 512
                    x-kubernetes-list-type: set
                  annotations:
                    type: array
                    items:
                      type: string
                      pattern: >-
                        ^([A-Za-z0-9]([-A-Za-z0-9]*[A-Za-z0-9])?([.][A-Za-z0-9]([-A-Za-z0-9]*[A-Za-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                      maxLength: 317
                      x-kubernetes-validations:
                      - rule: "!self.startsWith('poolkeeper.io/')"
                        message: "the key is reserved: it belongs to Kubernetes, a provider, an autoscaler or poolkeeper"
                    maxItems: 512
                    x-kubernetes-list-type: set
                  taints:
                    type: array
                    items:
                      type: object
                      properties:
                        key:
                          type: string
                          pattern: >-
                            ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                          maxLength: 317
                          x-kubernetes-validations:
                          - rule: "!(self in [\"node.kubernetes.io/not-ready\",\"node.kubernetes.io/unreachable\",\"node.kubernetes.io/unschedulable\",\"node.kubernetes.io/memory-pressure\",\"node.kubernetes.io/disk-pressure\",\"node.kubernetes.io/pid-pressure\",\"node.kubernetes.io/network-unavailable\",\"node.kubernetes.io/out-of-service\",\"ToBeDeletedByClusterAutoscaler\",\"DeletionCandidateOfClusterAutoscaler\",\"karpenter.sh/disrupted\",\"karpenter.sh/unregistered\",\"node.cluster.x-k8s.io/uninitialized\",\"startup-taint.cluster-autoscaler.kubernetes.io/poolkeeper\"]) && !self.startsWith('poolkeeper.io/') && !self.startsWith('node.cloudprovider.kubernetes.io/')"
                            message: "the key is reserved: it belongs to Kubernetes, a provider, an autoscaler or poolkeeper"
                        effect:
                          description: If omitted, taints with this key and any effect are removed.
                          type: string
                          enum:
                          - NoSchedule
                          - PreferNoSchedule
                          - NoExecute
                      required:
                      - key
                    maxItems: 512
                description: Keys to keep off the nodes, whoever set them.
              priority:
                type: integer
                format: int32
                description: If two policies name the same key, the higher priority wins. 0 by default.
                minimum: -2147483648
                maximum: 2147483647
              allowEviction:
                type: boolean
                description: Add NoExecute taints even if that evicts running pods.
              suspend:
                type: boolean
                description: Freeze this policy's keys as they are.
              cloud:
                type: object
                properties:
                  gke:
                    type: object
                    description: Fields of a GKE NodePool.
                    x-kubernetes-preserve-unknown-fields: true
                  eks:
                    type: object
                    description: Fields of an EKS managed node group.
                    x-kubernetes-preserve-unknown-fields: true
                  aks:
                    type: object
                    description: Fields of an AKS agent pool.
                    x-kubernetes-preserve-unknown-fields: true
                description: >-
                  Desired fields of the pool's cloud-side definition, named as in the provider's
                  API.
              rollout:
                type: object
                properties:
                  steps:
                    type: array
                    items:
                      anyOf:
                      - type: integer
                      - type: string
                      x-kubernetes-int-or-string: true
                      minimum: 1
                      maximum: 999999
                      pattern: ^0*([1-9][0-9]{0,5}|([1-9][0-9]?|100)%)$
                    description: |-
                      How many nodes have the new revision after each step, as a count or a percentage of the nodes
                      that it changes. All the others follow after the last step.
                    maxItems: 20
                    x-kubernetes-validations:
                    - rule: "[self.map(step, !(type(step) == string && step.endsWith('%')), int(step))].all(list, [1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19].all(i, i >= size(list) || list[i - 1] < list[i])) && [self.map(step, type(step) == string && step.endsWith('%'), int(step.substring(0, size(step) - 1)))].all(list, [1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19].all(i, i >= size(list) || list[i - 1] < list[i]) && (size(list) == 0 || list[size(list) - 1] < 100 || string(self[size(self) - 1]).endsWith('%')))"
                      message: "the steps do not grow: each is the total number of nodes on the new revision, so list them in increasing order"
                  soak:
                    type: string
                    description: The wait after each step. 5m by default.
                    pattern: ^([0-9]{1,6}(h|m|s|ms))+$
                  limit:
                    anyOf:
                    - type: integer
                    - type: string
                    x-kubernetes-int-or-string: true
                    description: Go no further than this count or percentage, until it is raised or removed.
                    minimum: 0
                    maximum: 999999
                    pattern: ^0*([0-9]{1,6}|([0-9]{1,2}|100)%)$
                description: Bring each new revision to the nodes in steps, and halt if pods or nodes suffer.
              approved:
                type: string
                description: A revision to let through although the guard holds it or its rollout has halted.
            description: The labels, annotations and taints that the nodes of a pool should have.
            x-kubernetes-validations:
            - rule: has(self.pools) || has(self.selector) || has(self.names)
              message: "a policy needs pools, names or a selector; selector: {} means every node"
            - rule: "!has(self.once) || !has(self.once.labels) || !has(self.labels) || self.once.labels.all(key, !(key in self.labels))"
              message: a key is in both `labels` and `once.labels`
            - rule: "!has(self.absent) || !has(self.absent.labels) || !has(self.labels) || self.absent.labels.all(key, !(key in self.labels))"
              message: a key is in both `labels` and `absent.labels`
            - rule: "!has(self.absent) || !has(self.absent.labels) || !has(self.once) || !has(self.once.labels) || self.absent.labels.all(key, !(key in self.once.labels))"
              message: a key is in both `once.labels` and `absent.labels`
            - rule: "!has(self.once) || !has(self.once.annotations) || !has(self.annotations) || self.once.annotations.all(key, !(key in self.annotations))"
              message: a key is in both `annotations` and `once.annotations`
            - rule: "!has(self.absent) || !has(self.absent.annotations) || !has(self.annotations) || self.absent.annotations.all(key, !(key in self.annotations))"
              message: a key is in both `annotations` and `absent.annotations`
            - rule: "!has(self.absent) || !has(self.absent.annotations) || !has(self.once) || !has(self.once.annotations) || self.absent.annotations.all(key, !(key in self.once.annotations))"
              message: a key is in both `once.annotations` and `absent.annotations`
          status:
            type: object
            properties:
              observedGeneration:
                type: integer
                format: int64
                description: The generation of the policy that this status describes.
              matchedNodes:
                type: integer
                format: int64
                description: How many nodes the policy matches.
              driftedNodes:
                type: integer
                format: int64
                description: How many nodes have labels, annotations or taints that differ from the policy.
              updatedNodes:
                type: integer
                format: int64
                description: How many of the matched nodes have the newest revision.
              revision:
                type: string
                description: A hash of the fields of the spec that decide what nodes get.
              stableRevision:
                type: string
                description: The revision that is in force wherever the newest has not been let through.
              decision:
                type: object
                properties:
                  serial:
                    type: integer
                    format: int64
                    description: Goes up with each change, so that two leaders cannot overwrite each other.
                  guarded:
                    type: boolean
                    description: Whether an edit has to pass the guard before it reaches any node.
                  stable:
                    type: object
                    properties:
                      revision:
                        type: string
                      spec:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: The fields of the policy's spec that decide what nodes get.
                    description: >-
                      What is in force wherever no other revision has been let through. Absent if it
                      is unknown.
                  previousRevision:
                    type: string
                    description: >-
                      The revision that was stable before. Going back to it skips the steps of a
                      rollout.
                  heldRevision:
                    type: string
                    description: The revision that the guard is holding.
                  rollout:
                    type: object
                    properties:
                      target:
                        type: object
                        properties:
                          revision:
                            type: string
                          spec:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            description: The fields of the policy's spec that decide what nodes get.
                        description: What is being rolled out.
                      startedAt:
                        type: string
                      position:
                        type: string
                        description: |-
                          A node has had its turn if the first 16 hexadecimal digits of the SHA-256 of its name are at
                          most this.
                      step:
                        type: integer
                        format: int64
                        description: >-
                          The current step, counted from 1. The step after the last in the spec covers
                          all nodes.
                      stepStartedAt:
                        type: string
                      stepAppliedAt:
                        type: string
                        description: When every node of the step had the revision. The soak counts from here.
                      atLimit:
                        type: boolean
                        description: Whether the limit has cut the step short.
                      halted:
                        type: boolean
                      recoveredAt:
                        type: string
                        description: When the cause of the halt was first seen to be gone.
                    description: The staged rollout that is under way.
                description: |-
                  Which revision is in force on which nodes. The leader or the observer writes it, and every other
                  poolkeeper process obeys it.
              conditions:
                type: array
                items:
                  type: object
                  properties:
                    type:
                      type: string
                    status:
                      type: string
                    reason:
                      type: string
                    message:
                      type: string
                    observedGeneration:
                      type: integer
                      format: int64
                    lastTransitionTime:
                      type: string
                description: |-
                  Ready is True when the policy is in sync, is suspended, or is only being observed. InSync is
                  True only when every matched node has what the policy asks for.
              findings:
                type: array
                items:
                  type: object
                  properties:
                    code:
                      type: string
                    severity:
                      type: string
                    message:
                      type: string
                    fix:
                      type: string
                    pool:
                      type: string
                    key:
                      type: string
                    verdict:
                      type: string
                    revision:
                      type: string
                    nodes:
                      description: The first few affected nodes.
                      type: array
                      items:
                        type: string
                description: The most severe findings, at most 20.
            description: The observed state of the nodes that this policy matches.
            default:
              observedGeneration: -1
