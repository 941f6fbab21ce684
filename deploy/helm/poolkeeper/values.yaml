# How poolkeeper runs:
#   deployment: two replicas, whose elected leader reconciles every node.
#   daemonset:  an agent on each node reconciles that node, and one observer reports status.
#   job:        runs `poolkeeper apply` once, at each install and upgrade.
#   cronjob:    runs `poolkeeper drift` on a schedule, with read-only permissions.
mode: deployment

# A release's chart names the release's image. For a checkout, docs/install.md shows how to build one.
image:
  repository: poolkeeper
  # Defaults to the chart's appVersion.
  tag: ""
  # A digest such as sha256:…. If it is set, the tag is ignored.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# A map from each policy's name to its spec. The chart creates them as NodePoolPolicy resources.
# In the job and cronjob modes it mounts them as a file instead, and any NodePoolPolicy resources
# in the cluster are then ignored. In an overlay, null removes a policy or a part of one. For example:
#   gpu:
#     pools: [gpu]
#     labels: {workload: gpu}
policies: {}
# Annotations on the NodePoolPolicy resources themselves, such as argocd.argoproj.io/sync-wave.
policyAnnotations: {}

# Hold a policy edit that would leave a workload, a volume or a network resource without a node. The
# component that decides gets the right to list those objects in every namespace. See docs/guard.md.
guard: false
# Allow policies with a `rollout`. The leader or the observer gets the right to list pods and
# DaemonSets, without which every rollout halts. See docs/rollouts.md.
rollouts: false

# Treat the loaded policies as the complete set, and undo the changes of any other policy that is
# named in a node's record (its poolkeeper.io/managed annotation).
prune: false
# A label whose value is a node's pool. It is tried before the cloud providers' own pool labels.
poolLabel: ""
# An annotation whose value is a node's pool. It is tried after poolLabel. On Cluster API and OpenShift,
# naming the platform's own annotation makes `pools: ["*"]` match its pools.
poolAnnotation: ""
# The key of the startup taint, which keeps pods off a new node. poolkeeper removes it once the node
# is in sync with its policies. "" disables this.
gateTaint: startup-taint.cluster-autoscaler.kubernetes.io/poolkeeper
logFormat: text
logLevel: info

# The requests are based on the benchmark in docs/performance.md. There is no CPU limit, because
# throttling poolkeeper would delay new nodes.
resources:
  requests: {cpu: 10m, memory: 32Mi}
  limits: {memory: 256Mi}
agentResources:
  requests: {cpu: 5m, memory: 16Mi}
  limits: {memory: 128Mi}

deployment:
  replicas: 2
  # Only report status, Events and metrics. The pods get no permission to modify nodes.
  observe: false

daemonset:
  # Lets an agent start before the network plugin. It violates the `baseline` Pod Security level.
  hostNetwork: true
  # The port of the agent's /metrics, /healthz and /readyz. With hostNetwork, it must be free on
  # every node.
  port: 9746
  # The API server's direct address. Set it if the network plugin also routes Services, because the
  # `kubernetes` Service is then unreachable until the plugin starts.
  apiServer:
    host: ""
    port: 443
  # A node without an agent is never reconciled, and its startup taint is never removed.
  nodeSelector:
    kubernetes.io/os: linux
  # Fargate and virtual nodes are always excluded, because they run no DaemonSet pods.
  affinity: {}
  maxUnavailable: 10%

job:
  # With argocd.argoproj.io/hook or helm.sh/hook, the Job has the same name at every sync.
  annotations: {}

cronjob:
  schedule: "17 * * * *"
  annotations: {}

# For the job and cronjob modes: the report's format, what fails the Job, and findings to accept.
report:
  output: table
  failOn: [drift, error]
  allow: []

# Where to read the pool definitions, which poolkeeper needs to warn about blue/green replacements.
# In the job mode, only the guard reads them.
cloud:
  # A GKE cluster, as projects/P/locations/L/clusters/C. Grant roles/container.clusterViewer through
  # Workload Identity.
  gke: ""
  gkeEndpoint: ""
  gkeAnonymous: false
  # An EKS cluster, as arn:aws:eks:REGION:ACCOUNT:cluster/NAME. Allow eks:ListNodegroups and
  # eks:DescribeNodegroup through EKS Pod Identity or IRSA.
  eks: ""
  eksEndpoint: ""
  # An AKS cluster, as the ID that `az aks show --query id` prints. Assign the Reader role on it
  # through Workload Identity.
  aks: ""
  aksEndpoint: ""
  aksAnonymous: false
  # The contents of a definitions file: --set-file cloud.definitions=pools.json
  definitions: ""
  # Which cluster to use, if the definitions file covers several.
  cluster: ""
  # How often the definitions are reloaded, such as 10m. "" means 5m.
  definitionsInterval: ""

serviceAccount:
  # These are not set on the agents' ServiceAccount. To give the pod a cloud identity:
  #   iam.gke.io/gcp-service-account: NAME@PROJECT.iam.gserviceaccount.com
  #   eks.amazonaws.com/role-arn: arn:aws:iam::ACCOUNT:role/NAME
  #   azure.workload.identity/client-id: CLIENT_ID
  # The last also gives the pod the label that Azure requires. EKS Pod Identity needs no annotation.
  annotations: {}

rbac:
  # Pods are read to see what a NoExecute taint would evict. Without this permission such a taint is
  # held (not added), unless its policy sets allowEviction. `guard` and `rollouts` need it too.
  listPods: true

# docs/security.md describes what each of these prevents.
admissionPolicies:
  confineAgents: true
  confineFields: true
  protectAnnotations: true

# Where /metrics, /healthz and /readyz are served. An empty host means every IPv4 and IPv6 address.
listen:
  host: ""
  port: 8080

monitoring:
  # podMonitor and prometheusRule need the Prometheus Operator's CRDs.
  podMonitor:
    enabled: false
    # Also scrape the agents, which count their own node writes. This adds a target for each node.
    agents: false
    labels: {}
  prometheusRule:
    enabled: false
    labels: {}
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard:
    enabled: false
    labels:
      grafana_dashboard: "1"

# Scheduling for all pods except the agents. Setting `affinity` replaces the default, which prefers
# ordinary nodes and spreads the replicas across nodes.
nodeSelector:
  kubernetes.io/os: linux
affinity: {}
# Setting `tolerations` replaces this list. To add to it, set `extraTolerations`.
tolerations:
  - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 60}
  - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 300}
  # Otherwise poolkeeper's own pod would hold back a policy's NoExecute taint, or be evicted by it.
  # Kubernetes uses the first toleration that matches, so a pod is still evicted from a dead node.
  - {operator: Exists, effect: NoExecute}
  # The usual taint of a pool for system pods.
  - {key: CriticalAddonsOnly, operator: Exists}
  # The chart replaces this entry with tolerations for `gateTaint` and for the taints in `policies`.
  - {key: poolkeeper.io/own-taints}
# For the taints of policies that are not in `policies`, and for those of a pool that you select.
extraTolerations: []

# With "", the deployment and daemonset modes create their own PriorityClass, with the highest value
# that is allowed outside the system classes.
priorityClassName: ""

# No user is named, because OpenShift assigns its own. Elsewhere the image's user, 65532, applies.
podSecurityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

# Annotations on every object that the chart creates, except the CRD. Pods get podAnnotations.
commonAnnotations: {}
podLabels: {}
podAnnotations: {}
# Added to every container. Each setting in config/poolkeeper.toml is also a POOLKEEPER_* variable.
extraArgs: []
extraEnv: []

# Defaults to the release's name, with -poolkeeper appended unless it already contains "poolkeeper".
fullnameOverride: ""
