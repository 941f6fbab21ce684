//! The labels, annotations and taints that mean something to Kubernetes or to its autoscalers.

pub const HOSTNAME_LABEL: &str = "kubernetes.io/hostname";
pub const OS_LABEL: &str = "kubernetes.io/os";
pub const ARCH_LABEL: &str = "kubernetes.io/arch";
pub const ZONE_LABEL: &str = "topology.kubernetes.io/zone";
pub const KARPENTER_POOL_LABEL: &str = "karpenter.sh/nodepool";
/// Cloud controllers, ingress controllers and MetalLB send no traffic to a node with this label.
pub const EXCLUDE_FROM_BALANCERS: &str = "node.kubernetes.io/exclude-from-external-load-balancers";

pub const MIRROR_POD_ANNOTATION: &str = "kubernetes.io/config.mirror";

pub const CORDON_TAINT: &str = "node.kubernetes.io/unschedulable";
/// The taints by which an autoscaler marks a node that it is removing.
pub const REMOVAL_TAINTS: [&str; 2] = ["ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted"];
