//! The keys that platforms set, going by their names. A name is weaker evidence than a field
//! manager, so these tables decide only where the writer of a key is unknown.

use core::net::IpAddr;

use crate::model::glob::glob_matches;
use crate::model::key::Key;
use crate::model::label::{is_in_any_domain, is_in_domain};
use crate::model::node::Node;
use crate::model::reserved::{is_aks_node, is_locked_by_aks};

/// Domains whose keys come from the kubelet, a cloud or a well-known controller.
const SYSTEM_DOMAINS: &[&str] = &[
    // Kubernetes itself.
    "kubernetes.io",
    "k8s.io",
    "x-k8s.io",
    // Clouds and autoscalers.
    "google.com",
    "gke.io",
    "amazonaws.com",
    "aws.com",
    "k8s.aws",
    "bottlerocket.aws",
    "eksctl.io",
    "azure.com",
    "karpenter.sh",
    "digitalocean.com",
    "linode.com",
    "scaleway.com",
    "gardener.cloud",
    "garden.sapcloud.io",
    "ovh.net",
    "oraclecloud.com",
    "hetzner.cloud",
    "openstack.org",
    "alibabacloud.com",
    "aliyun.com",
    "ngpc.rxt.io",
    "vultr.com",
    "civo.com",
    "exoscale.net",
    "spotinst.io",
    "cast.ai",
    // Distributions.
    "openshift.io",
    "cattle.io",
    "k3s.io",
    "rke2.io",
    "k0sproject.io",
    "kurl.sh",
    "microk8s.io",
    "talos.dev",
    // Devices and networks.
    "nvidia.com",
    "amd.com",
    "cilium.io",
    "projectcalico.org",
    "kubevirt.io",
];

/// Labels without a domain that AKS sets.
const SYSTEM_LABELS: [&str; 3] = ["storageprofile", "storagetier", "accelerator"];

/// Labels, as glob patterns, that a platform sets and that people set elsewhere. They count only on a
/// node that also has a label in the platform's domain.
const PLAIN_LABELS: [(&str, &[&str]); 4] = [
    ("doks.digitalocean.com", &["region"]),
    (
        "ibm-cloud.kubernetes.io",
        &["arch", "privateVLAN", "publicVLAN"],
    ),
    ("openshift.io", &["node-role.kubernetes.io/worker"]),
    (
        "oraclecloud.com",
        &[
            "displayName",
            "hostname",
            "internal_addr",
            "last-migration-failure",
            "name",
            "node.info*",
        ],
    ),
];

/// Annotations in which a controller lists the labels that it has copied from the machine's
/// configuration. Cluster API separates them with commas, and Talos writes a JSON array.
const LABEL_LISTS: [&str; 2] = [
    "cluster.x-k8s.io/labels-from-machine",
    "talos.dev/owned-labels",
];

/// The topology labels of the CSI drivers that have no `csi` in their domain.
const CSI_LABELS: [&str; 4] = [
    "openebs.io/nodeid",
    "openebs.io/nodename",
    "topology.topolvm.io/node",
    "linbit.com/hostname",
];

/// A kubelet may not set its node's role, so AKS sets these after the node has registered.
const AKS_ROLE_LABELS: [&str; 2] = ["kubernetes.io/role", "node-role.kubernetes.io/agent"];

/// A device's taint is in its vendor's domain, but it is set by whoever set up the pool.
const DEVICE_TAINTS: [&str; 2] = ["nvidia.com/gpu", "amd.com/gpu"];

/// Taints that mark a node as starting up or shutting down, as glob patterns.
const TRANSIENT_TAINTS: [&str; 11] = [
    "startup-taint.cluster-autoscaler.kubernetes.io/*",
    "ignore-taint.cluster-autoscaler.kubernetes.io/*",
    "status-taint.cluster-autoscaler.kubernetes.io/*",
    "readiness.k8s.io/*",
    "*/agent-not-ready", // Cilium, and the EBS and EFS drivers
    "*/not-ready",
    "node.kubernetes.io/shutdown",
    "karpenter.sh/disruption",
    "cloud.google.com/impending-node-termination",
    "aws-node-termination-handler/*",
    "weave.works/kured-node-reboot",
];

/// `kubectl apply` keeps its own state in this annotation.
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// Whether the key's name shows that it comes from the kubelet, a cloud, a CSI driver or a
/// well-known controller.
pub fn is_system(key: &Key) -> bool {
    let name = &**key.name();
    if is_manual_by_convention(name) {
        return false;
    }
    SYSTEM_LABELS.contains(&name) || is_csi_label(name) || is_in_any_domain(name, SYSTEM_DOMAINS)
}

/// Like [`is_system`], but it also knows the labels that only this node's platform sets.
pub fn is_system_on(node: &Node, key: &Key) -> bool {
    let is_set_by_platform = |(domain, patterns): &(&str, &[&str])| {
        let mut patterns = patterns.iter();
        let mut labels = node.labels.iter();
        patterns.any(|pattern| glob_matches(pattern, key.name()))
            && labels.any(|(label, _)| is_in_domain(label, domain))
    };
    let Key::Label(name) = key else {
        return is_system(key);
    };
    is_system(key) || PLAIN_LABELS.iter().any(is_set_by_platform) || is_listed_on(node, name)
}

fn is_listed_on(node: &Node, label: &str) -> bool {
    LABEL_LISTS
        .iter()
        .filter_map(|name| node.annotations.get(name))
        .flat_map(|list| list.split([',', '"']))
        .any(|listed| listed == label)
}

/// Whether the key is no person's choice, even if the tool that wrote it is one that people use.
pub fn is_never_manual(node: &Node, key: &Key) -> bool {
    let name = &**key.name();
    let belongs_to_aks = is_locked_by_aks(key) || AKS_ROLE_LABELS.contains(&name);
    name == LAST_APPLIED
        || (key.is_taint() && is_transient_taint(name))
        || (belongs_to_aks && is_aks_node(node))
}

pub fn is_device_taint(key: &Key) -> bool {
    key.is_taint() && DEVICE_TAINTS.contains(&&**key.name())
}

pub fn is_transient_taint(name: &str) -> bool {
    let mut patterns = TRANSIENT_TAINTS.iter();
    patterns.any(|pattern| glob_matches(pattern, name))
}

/// Whether the label says where a machine is. Today's nodes of a pool may agree on it by chance.
pub fn is_topology_label(key: &Key) -> bool {
    let Key::Label(name) = key else { return false };
    name.starts_with("topology.") || name.starts_with("failure-domain.") || is_csi_label(name)
}

/// Whether it is an annotation with an IP address, such as those that tell a network plugin which of
/// its machine's addresses to use.
pub fn is_address_annotation(key: &Key, value: &str) -> bool {
    let address = value.split_once('/').map_or(value, |(address, _)| address);
    matches!(key, Key::Annotation(_)) && address.parse::<IpAddr>().is_ok()
}

/// The kubelet copies a CSI driver's topology to labels, which are usually in the driver's domain.
fn is_csi_label(name: &str) -> bool {
    let domain = name.split_once('/').map_or("", |(domain, _)| domain);
    CSI_LABELS.contains(&name) || domain.split(['.', '-']).any(|part| part == "csi")
}

/// These names are in a system domain, but a kubelet may not set them, so on a worker node they
/// were nearly always set by a person. The roles that cluster installers assign are the exception.
fn is_manual_by_convention(name: &str) -> bool {
    match name.strip_prefix("node-role.kubernetes.io/") {
        Some(role) => !matches!(
            role,
            "control-plane" | "controlplane" | "master" | "etcd" | "agent" | "node"
        ),
        None => name.starts_with("node-restriction.kubernetes.io/"),
    }
}
