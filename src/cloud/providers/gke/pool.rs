//! Parses GKE node pools from the output of gcloud or the API, and reads their settings.

use serde_json::Value;

use super::enums;
use super::info::INFO;
use crate::cloud::definition::{ClusterRef, Definition, resource_name};
use crate::cloud::fields::{items, text};
use crate::cloud::values::{is_true, is_zero_value};
use crate::model::diagnostic::Diagnostic;

pub const PER_ZONE_BOUNDS: &[&str] = &["autoscaling.minNodeCount", "autoscaling.maxNodeCount"];
pub const TOTAL_BOUNDS: &[&str] = &[
    "autoscaling.totalMinNodeCount",
    "autoscaling.totalMaxNodeCount",
];

/// `path` is a `selfLink`, or a resource name such as `projects/P/locations/L/clusters/C`.
pub fn parse_cluster_ref(path: &str) -> ClusterRef {
    ClusterRef {
        account: resource_name(path, &["projects"]),
        location: resource_name(path, &["locations", "zones"]),
        name: resource_name(path, &["clusters"]),
    }
}

pub fn parse_pool(pool: &Value) -> Result<Definition, Diagnostic> {
    let mut fields = pool.clone();
    enums::replace_numbers_with_names(&mut fields);
    let cluster = parse_cluster_ref(&text(&pool["selfLink"]));
    Definition::new(&INFO, &pool["name"], cluster, fields)
}

/// An Autopilot cluster counts as having no pools, because GKE manages them and no command can
/// change them.
pub fn parse_cluster_pools(
    cluster: &Value,
    cluster_ref: &ClusterRef,
) -> Result<Vec<Definition>, Diagnostic> {
    if is_true(&cluster["autopilot"]["enabled"]) {
        return Ok(Vec::new());
    }
    let control_plane_version = cluster["currentMasterVersion"].as_str();
    let mut pools = Vec::new();
    for pool in items(&cluster["nodePools"]) {
        pools.push(Definition {
            cluster: cluster_ref.clone(),
            control_plane_version: control_plane_version.map(String::from),
            ..parse_pool(pool)?
        });
    }
    Ok(pools)
}

pub fn is_autoscaled(pool: &Definition) -> bool {
    is_true(pool.get("autoscaling.enabled"))
}

pub fn has_any(pool: &Definition, fields: &[&str]) -> bool {
    fields.iter().any(|field| !is_zero_value(pool.get(field)))
}

/// GKE adds some labels and taints to a pool itself, and rejects them in a request.
pub fn without_gke_keys(pool: &Definition) -> Definition {
    const SANDBOX: &str = "sandbox.gke.io/";
    let mut request = pool.clone();
    for (field, prefix) in [
        ("config.resourceLabels", "goog-"),
        ("config.labels", SANDBOX),
    ] {
        if let Some(mut labels) = pool.get(field).as_object().cloned() {
            labels.retain(|key, _| !key.starts_with(prefix));
            request.set(field, labels);
        }
    }
    if !pool.get("config.taints").is_null() {
        let mut taints = pool.taints_in("config.taints");
        taints.retain(|taint| !taint.key.starts_with(SANDBOX));
        request.set_taints("config.taints", &taints);
    }
    request
}
