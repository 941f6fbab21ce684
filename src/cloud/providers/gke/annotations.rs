//! Builds partial definitions from the annotations in which GKE copies a pool's labels and taints
//! to each node. This needs no cloud credentials.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::info::INFO;
use crate::cloud::definition::{ClusterRef, Definition};
use crate::cloud::fields::{entries, text};
use crate::model::glob::glob_matches;
use crate::model::node::Node;
use crate::model::node_template::NodeTemplate;
use crate::model::well_known::{ARCH_LABEL, OS_LABEL};

/// The annotations also include these labels, which GKE adds and a command must leave out.
const BUILT_IN_LABELS: [&str; 8] = [
    "cloud.google.com/gke-*",
    "cloud.google.com/machine-family",
    "cloud.google.com/private-node",
    "*.gke.io/*",
    "kubernetes.io/*",
    "*.kubernetes.io/*",
    "*.k8s.io/*",
    "projectcalico.org/ds-ready",
];

/// A pool can have taints of its own under `kubernetes.io`, such as the startup taint, and a command
/// that left one out would remove it.
const BUILT_IN_TAINTS: [&str; 5] = [
    "cloud.google.com/gke-*",
    "*.gke.io/*",
    "kubernetes.io/arch",
    "node.kubernetes.io/*",
    "node.cloudprovider.kubernetes.io/*",
];

/// The kubelet sets these, so they are taken from the node's own labels.
const KUBELET_LABELS: [&str; 2] = [OS_LABEL, ARCH_LABEL];

/// The fields in which a partial definition stores the built-in keys. They are not API fields.
const BUILT_IN_LABELS_FIELD: &str = "builtInLabels";
const BUILT_IN_TAINTS_FIELD: &str = "builtInTaints";

/// Returns one definition for each pool, from the first of its nodes that has the annotations.
pub fn definitions_from_annotations<'a>(
    nodes: impl IntoIterator<Item = &'a Node>,
) -> Vec<Definition> {
    let mut pools = BTreeMap::new();
    for node in nodes {
        if let Some(name) = node.labels.get(INFO.pool_label)
            && !pools.contains_key(name)
            && let Some(definition) = definition_from_node(name, node)
        {
            pools.insert(name, definition);
        }
    }
    pools.into_values().collect()
}

fn definition_from_node(pool_name: &str, node: &Node) -> Option<Definition> {
    let annotated = NodeTemplate::from_gke_annotations(node)?;
    let cluster = ClusterRef {
        account: project_of(node),
        ..ClusterRef::default()
    };
    let mut pool = Definition::new(&INFO, &pool_name.into(), cluster, json!({})).ok()?;
    pool.is_partial = true;

    let kubelet_labels = node
        .labels
        .iter()
        .filter(|(key, _)| KUBELET_LABELS.contains(&key.as_ref()));
    let (built_in_labels, listed_labels): (Map<_, _>, Map<_, _>) = annotated
        .labels
        .iter()
        .chain(kubelet_labels)
        .map(|(key, value)| (key.to_string(), Value::from(value.to_string())))
        .partition(|(key, _)| matches_any(&BUILT_IN_LABELS, key));
    pool.set(BUILT_IN_LABELS_FIELD, built_in_labels);
    pool.set(INFO.labels_field, listed_labels);

    let (built_in_taints, listed_taints): (Vec<_>, Vec<_>) = annotated
        .taints
        .into_iter()
        .partition(|taint| matches_any(&BUILT_IN_TAINTS, &taint.key));
    pool.set_taints(BUILT_IN_TAINTS_FIELD, &built_in_taints);
    pool.set_taints(INFO.taints_field, &listed_taints);
    Some(pool)
}

/// A provider ID has the form `gce://PROJECT/ZONE/INSTANCE`.
fn project_of(node: &Node) -> Option<String> {
    let path = node.provider_id.as_ref()?.strip_prefix("gce://")?;
    path.split('/').next().map(String::from)
}

fn matches_any(patterns: &[&str], key: &str) -> bool {
    patterns.iter().any(|pattern| glob_matches(pattern, key))
}

/// The built-in keys of the node that a partial definition was made from.
pub fn built_in_keys(pool: &Definition) -> NodeTemplate {
    let labels = entries(pool.get(BUILT_IN_LABELS_FIELD))
        .map(|(key, value)| (key.as_str(), text(value)))
        .collect();
    let taints = pool.taints_in(BUILT_IN_TAINTS_FIELD);
    NodeTemplate { labels, taints }
}
