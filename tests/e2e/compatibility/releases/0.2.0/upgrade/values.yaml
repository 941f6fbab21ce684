# Helm values that set nearly everything that can be set together.
mode: deployment
fullnameOverride: keeper
image: {repository: registry.example.com/poolkeeper, tag: v1, digest: "", pullPolicy: Always}
imagePullSecrets: [{name: registry}]
policies:
  gpu:
    pools: [gpu, "gpu-*"]
    selector:
      matchLabels: {kubernetes.io/os: linux}
      matchExpressions: [{key: topology.kubernetes.io/zone, operator: Exists}]
    labels: {workload: gpu, example.com/pool: "{{ pool }}"}
    annotations: {example.com/owner: ml}
    taints: [{key: dedicated, value: gpu, effect: NoSchedule}]
    once: {labels: {example.com/driver: pending}}
    absent: {labels: [legacy-gpu], taints: [{key: old-gpu}]}
    priority: 5
    allowEviction: true
    suspend: false
    cloud: {gke: {config: {spot: true}}}
    names: ["gpu-*"]
    rollout: {steps: [1, "50%"], soak: 1m, limit: "50%"}
    approved: r3f9a1c2
policyAnnotations: {example.com/owner: ml}
commonAnnotations: {example.com/team: platform}
guard: true
rollouts: true
prune: false
poolAnnotation: example.com/group
poolLabel: example.com/group
gateTaint: example.com/starting
logFormat: json
logLevel: debug
resources: {requests: {cpu: 20m, memory: 64Mi}, limits: {memory: 512Mi}}
agentResources: {requests: {cpu: 10m, memory: 32Mi}, limits: {memory: 64Mi}}
deployment: {replicas: 3, observe: false}
daemonset:
  hostNetwork: false
  port: 9747
  apiServer: {host: api.example.com, port: 6443}
  nodeSelector: {example.com/agent: "true"}
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms: [{matchExpressions: [{key: virtual, operator: DoesNotExist}]}]
  maxUnavailable: 2
job: {annotations: {example.com/run: once}}
cronjob: {schedule: "*/30 * * * *", annotations: {example.com/run: often}}
report: {output: json, failOn: [drift, warning], allow: [no-match, "at-risk:gpu", "definition-change:live/gpu"]}
cloud:
  definitions: '{"apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": {"name": "gpu"}}'
  cluster: live
  gke: projects/p/locations/l/clusters/c
  eks: arn:aws:eks:eu-north-1:123456789012:cluster/c
  aks: /subscriptions/s/resourceGroups/g/providers/Microsoft.ContainerService/managedClusters/c
  definitionsInterval: 10m
serviceAccount:
  annotations: {iam.gke.io/gcp-service-account: keeper@example.iam.gserviceaccount.com}
rbac: {listPods: true}
admissionPolicies: {confineAgents: true, confineFields: true, protectAnnotations: true}
listen: {host: 0.0.0.0, port: 9090}
monitoring:
  podMonitor: {enabled: true, agents: true, labels: {release: prometheus}}
  prometheusRule: {enabled: true, labels: {release: prometheus}}
  dashboard: {enabled: true, labels: {grafana_dashboard: "1"}}
nodeSelector: {example.com/system: "true"}
affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms: [{matchExpressions: [{key: spot, operator: DoesNotExist}]}]
tolerations: [{key: system, operator: Exists}]
extraTolerations: [{key: spot, operator: Exists}]
priorityClassName: platform
podSecurityContext: {runAsUser: 1000, runAsGroup: 1000}
securityContext: {readOnlyRootFilesystem: true}
podLabels: {team: platform}
podAnnotations: {example.com/owner: platform}
extraArgs: [--concurrency=4]
extraEnv: [{name: POOLKEEPER_REQUEST_TIMEOUT, value: 20s}]
