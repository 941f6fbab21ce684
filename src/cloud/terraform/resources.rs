//! The Terraform resource types for pools and clusters, and what an update of each attribute does
//! to the nodes. Replacements need no table, because the plan itself shows them.

use crate::cloud::field::{self, Field};
use crate::cloud::providers::{aks, eks, gke};
use crate::model::verdict::Verdict;

/// Selects the rules that depend on an attribute's values.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ResourceKind {
    GkePool,
    GkeCluster,
    EksPool,
    EksCluster,
    /// A self-managed group of EKS nodes.
    AutoScalingGroup,
    AksPool,
    AksCluster,
}

pub struct ResourceType {
    pub name: &'static str,
    pub kind: ResourceKind,
    /// A JSON pointer to the attribute that holds the resource's name in the cloud.
    pub name_pointer: &'static str,
    /// A JSON pointer to the name or the ID of its cluster. `None` if a tag has the name.
    pub cluster_pointer: Option<&'static str>,
    pub cloud: &'static Cloud,
    /// The first block that has a row for an attribute decides its verdict.
    blocks: &'static [Block],
}

pub struct Cloud {
    pub pool_label: &'static str,
    /// Describes the edit that disables a pool's autoscaling.
    pub disable_autoscaling: &'static str,
}

/// The attributes under `prefix` in a resource are those under `table_prefix` in `fields`.
struct Block {
    prefix: &'static str,
    table_prefix: &'static str,
    fields: &'static [Field],
}

const fn block(prefix: &'static str, fields: &'static [Field]) -> Block {
    Block {
        prefix,
        table_prefix: "",
        fields,
    }
}

/// What a field table says about an attribute.
pub struct ListedEffect {
    pub verdict: Verdict,
    /// How much of the attribute's path the row names.
    pub path_length: usize,
    pub warning: Option<&'static str>,
}

/// An attribute that forces a replacement only in old releases of its provider.
pub struct UpdatableSince {
    pub resource_type: &'static str,
    pub attribute: &'static str,
    /// The first release that can update the attribute.
    pub release: &'static str,
}

const GKE: Cloud = Cloud {
    pool_label: gke::POOL_LABEL,
    disable_autoscaling: "remove its autoscaling block",
};
const EKS: Cloud = Cloud {
    pool_label: eks::POOL_LABEL,
    disable_autoscaling: "set its scaling_config.max_size to its current size",
};
const AKS: Cloud = Cloud {
    pool_label: aks::POOL_LABEL,
    disable_autoscaling: "set its auto_scaling_enabled to false",
};

pub const RESOURCE_TYPES: &[ResourceType] = &[
    ResourceType {
        name: "google_container_node_pool",
        kind: ResourceKind::GkePool,
        name_pointer: "/name",
        cluster_pointer: Some("/cluster"),
        cloud: &GKE,
        blocks: &[block("", gke::fields::POOL)],
    },
    ResourceType {
        name: "google_container_cluster",
        kind: ResourceKind::GkeCluster,
        name_pointer: "/name",
        cluster_pointer: Some("/name"),
        cloud: &GKE,
        blocks: &[
            block("", gke::fields::CLUSTER),
            block("node_pool.", gke::fields::POOL),
            Block {
                prefix: "node_config.",
                table_prefix: "node_config.",
                fields: gke::fields::POOL,
            },
        ],
    },
    ResourceType {
        name: "aws_eks_node_group",
        kind: ResourceKind::EksPool,
        name_pointer: "/node_group_name",
        cluster_pointer: Some("/cluster_name"),
        cloud: &EKS,
        blocks: &[block("", eks::fields::POOL)],
    },
    ResourceType {
        name: "aws_eks_cluster",
        kind: ResourceKind::EksCluster,
        name_pointer: "/name",
        cluster_pointer: Some("/name"),
        cloud: &EKS,
        blocks: &[block("", eks::fields::CLUSTER)],
    },
    ResourceType {
        name: "aws_autoscaling_group",
        kind: ResourceKind::AutoScalingGroup,
        name_pointer: "/name",
        cluster_pointer: None,
        cloud: &EKS,
        blocks: &[block("", eks::fields::AUTO_SCALING_GROUP)],
    },
    ResourceType {
        name: "azurerm_kubernetes_cluster_node_pool",
        kind: ResourceKind::AksPool,
        name_pointer: "/name",
        cluster_pointer: Some("/kubernetes_cluster_id"),
        cloud: &AKS,
        blocks: &[block("", aks::fields::POOL)],
    },
    ResourceType {
        name: "azurerm_kubernetes_cluster",
        kind: ResourceKind::AksCluster,
        name_pointer: "/name",
        cluster_pointer: Some("/name"),
        cloud: &AKS,
        blocks: &[
            block("", aks::fields::CLUSTER),
            block("default_node_pool.", aks::fields::DEFAULT_POOL),
            block("default_node_pool.", aks::fields::POOL),
        ],
    },
    ResourceType {
        name: "azurerm_kubernetes_automatic_cluster",
        kind: ResourceKind::AksCluster,
        name_pointer: "/name",
        cluster_pointer: Some("/name"),
        cloud: &AKS,
        blocks: &[],
    },
];

/// Taken from the providers' changelogs and release tags.
pub const UPDATABLE_SINCE: &[UpdatableSince] = &[
    UpdatableSince {
        resource_type: "google_container_node_pool",
        attribute: "node_config.labels",
        release: "google 4.48.0",
    },
    UpdatableSince {
        resource_type: "google_container_node_pool",
        attribute: "node_config.taint",
        release: "google 5.4.0",
    },
    UpdatableSince {
        resource_type: "google_container_node_pool",
        attribute: "node_config.machine_type",
        release: "google 5.10.0",
    },
    UpdatableSince {
        resource_type: "google_container_node_pool",
        attribute: "node_config.disk_type",
        release: "google 5.10.0",
    },
    UpdatableSince {
        resource_type: "google_container_node_pool",
        attribute: "node_config.disk_size_gb",
        release: "google 5.10.0",
    },
    UpdatableSince {
        resource_type: "google_container_cluster",
        attribute: "node_config.labels",
        release: "google 6.10.0",
    },
    UpdatableSince {
        resource_type: "azurerm_kubernetes_cluster",
        attribute: "default_node_pool.node_labels",
        release: "azurerm 3.6.0",
    },
    UpdatableSince {
        resource_type: "azurerm_kubernetes_cluster_node_pool",
        attribute: "node_labels",
        release: "azurerm 3.6.0",
    },
    UpdatableSince {
        resource_type: "azurerm_kubernetes_cluster_node_pool",
        attribute: "node_taints",
        release: "azurerm 3.90.0",
    },
];

impl ResourceType {
    pub fn is_cluster(&self) -> bool {
        matches!(
            self.kind,
            ResourceKind::GkeCluster | ResourceKind::EksCluster | ResourceKind::AksCluster
        )
    }

    pub fn noun(&self) -> &'static str {
        if self.is_cluster() { "cluster" } else { "pool" }
    }

    pub fn listed_effect(&self, path: &str) -> ListedEffect {
        for block in self.blocks {
            let Some(relative_path) = path.strip_prefix(block.prefix) else {
                continue;
            };
            let table_path = format!("{}{relative_path}", block.table_prefix);
            if let Some((row, name)) = field::find_attribute(block.fields, &table_path) {
                let known = row.terraform_verdict();
                return ListedEffect {
                    verdict: known.map_or(Verdict::Unknown, |known| known.verdict),
                    path_length: path.len() - (table_path.len() - name.len()),
                    // The warning of an API field is about the command that changes it.
                    warning: row.warning.filter(|_| row.api.is_none()),
                };
            }
        }
        ListedEffect {
            verdict: Verdict::Unknown,
            path_length: path.len(),
            warning: None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const DOCS: &str = include_str!("../../../docs/terraform.md");

    /// The rows of the first table after `heading`.
    fn documented(heading: &str) -> Vec<&'static str> {
        let lines = DOCS.lines().skip_while(|line| *line != heading);
        let table = lines.skip_while(|line| !line.starts_with('|'));
        table
            .take_while(|line| line.starts_with('|'))
            .skip(2)
            .collect()
    }

    #[test]
    fn the_docs_list_the_old_providers() {
        let expected: Vec<String> = UPDATABLE_SINCE
            .iter()
            .map(|entry| {
                let UpdatableSince {
                    resource_type,
                    attribute,
                    release,
                } = entry;
                format!("| `{resource_type}` | `{attribute}` | {release} |")
            })
            .collect();
        assert_eq!(documented("## Old providers"), expected);
    }
}
