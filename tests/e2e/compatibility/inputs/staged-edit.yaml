# An edit that stops at its limit, and one that the guard holds for staged-workload.yaml.
---
apiVersion: poolkeeper.io/v1alpha1
kind: NodePoolPolicy
metadata: {name: staged}
spec:
  pools: [staged]
  labels: {tier: new}
  rollout: {steps: [1, "100%"], soak: 2s, limit: 1}
---
apiVersion: poolkeeper.io/v1alpha1
kind: NodePoolPolicy
metadata: {name: guarded}
spec:
  pools: [guarded]
  labels: {disk: nvme}
