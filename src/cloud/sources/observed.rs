//! The sources of pool definitions that the cluster itself has: GKE's annotations on nodes, and
//! Karpenter's NodePools.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::cloud::definition::Definition;
use crate::cloud::providers::{gke, karpenter};
use crate::model::diagnostic::Diagnostic;
use crate::model::glob::glob_matches;
use crate::model::name::PoolName;
use crate::model::node::Node;
use crate::model::policy_set::PolicySet;
use crate::model::pool::PoolKeys;
use crate::model::well_known::KARPENTER_POOL_LABEL;

/// What the nodes show of their pools.
#[derive(Clone)]
pub struct ObservedPools {
    /// The partial definitions in GKE's annotations.
    pub annotated: Vec<Definition>,
    pub has_karpenter_nodes: bool,
    names: BTreeSet<PoolName>,
}

impl ObservedPools {
    pub fn of(nodes: &[&Node], pool_keys: &PoolKeys) -> Self {
        let mut names = BTreeSet::new();
        let mut has_karpenter_nodes = false;
        for node in nodes {
            names.extend(pool_keys.pool_of_node(node).map(|pool| pool.name));
            has_karpenter_nodes |= node.labels.get(KARPENTER_POOL_LABEL).is_some();
        }
        Self {
            annotated: gke::definitions_from_annotations(nodes.iter().copied()),
            has_karpenter_nodes,
            names,
        }
    }

    /// False if no node is Karpenter's and every pool that a policy names has nodes, which saves a
    /// request.
    pub fn may_use_karpenter(&self, policy_set: &PolicySet) -> bool {
        let policies = policy_set.policies().iter();
        let mut patterns = policies.flat_map(|policy| policy.scope.pools.iter().flatten());
        self.has_karpenter_nodes
            || patterns.any(|pattern| !self.names.iter().any(|pool| glob_matches(pattern, pool)))
    }

    fn annotated_fields(&self) -> impl Iterator<Item = (&PoolName, &Value)> {
        self.annotated.iter().map(|pool| (&pool.name, &pool.fields))
    }
}

impl PartialEq for ObservedPools {
    fn eq(&self, other: &Self) -> bool {
        self.names == other.names
            && self.has_karpenter_nodes == other.has_karpenter_nodes
            && self.annotated_fields().eq(other.annotated_fields())
    }
}

/// Parses the NodePools that were listed in the cluster.
pub fn parse_node_pools(objects: &[Value]) -> Result<Vec<Definition>, Diagnostic> {
    objects
        .iter()
        .map(|object| karpenter::parse_pool(object).map_err(|error| error.in_file("the cluster")))
        .collect()
}
