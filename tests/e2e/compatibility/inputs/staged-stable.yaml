# The stable revisions that staged-edit.yaml replaces, and a policy that names its node.
---
apiVersion: poolkeeper.io/v1alpha1
kind: NodePoolPolicy
metadata: {name: staged}
spec:
  pools: [staged]
  labels: {tier: old}
---
apiVersion: poolkeeper.io/v1alpha1
kind: NodePoolPolicy
metadata: {name: guarded}
spec:
  pools: [guarded]
  labels: {disk: ssd}
---
apiVersion: poolkeeper.io/v1alpha1
kind: NodePoolPolicy
metadata: {name: named, annotations: {poolkeeper.io/has-names: "true"}}
spec:
  names: [named-1]
  once: {labels: {driver: pending}}
