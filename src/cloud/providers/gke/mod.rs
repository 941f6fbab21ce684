//! GKE node pools, from gcloud's output, the GKE API or the annotations on nodes.

mod annotations;
mod api_call;
mod client;
mod cluster_path;
mod commands;
mod enums;
mod errors;
pub(in crate::cloud) mod fields;
mod flags;
mod gcloud;
mod host;
pub(super) mod info;
mod pool;
mod replacement;
mod verdicts;

pub use self::annotations::definitions_from_annotations;
pub use self::client::Client;
pub use self::cluster_path::ClusterPath;
pub use self::info::POOL_LABEL;
use self::pool::is_autoscaled;
pub(in crate::cloud) use self::pool::{parse_cluster_pools, parse_cluster_ref, parse_pool};
use self::replacement::GkeReplacement;
use crate::cloud::definition::Definition;
use crate::cloud::fields::{items, text};
use crate::cloud::provider::{
    KeyLimit, PoolReplacement, Provider, Refusal, VerdictOverride, non_empty_labels,
};
use crate::cloud::shell::CommandLine;
use crate::cloud::tools::Tools;
use crate::cloud::values::{count, integer, is_true, is_zero_value};
use crate::model::effect::Effect;
use crate::model::key::Key;
use crate::model::migration::PoolSize;
use crate::model::node_template::NodeTemplate;
use crate::model::taint::Taint;
use crate::model::text::Text;
use crate::model::well_known::{ARCH_LABEL, OS_LABEL};

const ARM_MACHINE_FAMILIES: [&str; 4] = ["t2a", "c4a", "n4a", "a4x"];

/// The machine types of these families come with GPUs, even if a definition lists no accelerator.
const GPU_MACHINE_FAMILIES: [&str; 6] = ["a2", "a3", "a4", "a4x", "g2", "g4"];

const MAX_TOTAL_LABEL_CHARS: usize = 1024;
const LABELS_TOO_LONG: KeyLimit = KeyLimit {
    id: "total-label-length",
    description: "a pool's labels can have at most 1,024 characters in total",
};

pub(super) struct Gke;

impl Provider for Gke {
    fn built_in_keys(&self, pool: &Definition) -> NodeTemplate {
        if pool.is_partial {
            annotations::built_in_keys(pool)
        } else {
            built_in_keys_from_config(pool)
        }
    }

    fn scales_from_zero(&self, pool: &Definition) -> bool {
        is_autoscaled(pool)
            && integer(pool.get("autoscaling.minNodeCount")) == 0
            && integer(pool.get("autoscaling.totalMinNodeCount")) == 0
    }

    fn size(&self, pool: &Definition) -> PoolSize {
        let zones: Vec<Text> = items(pool.get("locations"))
            .map(|zone| text(zone).into())
            .collect();
        let max_per_zone = count(pool.get("autoscaling.maxNodeCount"));
        let in_all_zones = max_per_zone.map(|max| max.saturating_mul(zones.len().max(1) as u64));
        let autoscales = is_autoscaled(pool);
        PoolSize {
            autoscales,
            max_nodes: count(pool.get("autoscaling.totalMaxNodeCount"))
                .or(in_all_zones)
                .filter(|_| autoscales),
            max_per_zone: max_per_zone.filter(|_| autoscales),
            zones,
        }
    }

    fn drop_replaced_fields(
        &self,
        _current: &Definition,
        desired: &mut Definition,
        requested: &[&str],
    ) {
        verdicts::drop_replaced_fields(desired, requested);
    }

    fn refusals(&self, _current: &Definition, desired: &Definition) -> Vec<Refusal> {
        verdicts::refusals(desired)
    }

    fn verdict_override(
        &self,
        current: &Definition,
        desired: &Definition,
        field: &str,
    ) -> Option<VerdictOverride> {
        verdicts::verdict_override(current, desired, field)
    }

    fn violated_limit(
        &self,
        _pool: &Definition,
        keys: &NodeTemplate,
        key: &Key,
    ) -> Option<KeyLimit> {
        if key.is_taint() {
            return None;
        }
        let pairs: Vec<String> = keys
            .labels
            .iter()
            .map(|(key, value)| format!("{key}={value}"))
            .collect();
        (pairs.join(",").len() > MAX_TOTAL_LABEL_CHARS).then_some(LABELS_TOO_LONG)
    }

    fn update_commands(
        &self,
        current: &Definition,
        desired: &Definition,
        field: &str,
        _tools: &Tools,
    ) -> Option<Vec<CommandLine>> {
        commands::update(current, desired, field)
    }

    fn replacement(&self) -> Option<&dyn PoolReplacement> {
        Some(&GkeReplacement)
    }
}

fn built_in_keys_from_config(pool: &Definition) -> NodeTemplate {
    let machine_type = text(&pool.get_or_default("config.machineType"));
    let machine_family = machine_type.split('-').next().unwrap_or_default();
    let image_type = pool.text("config.imageType").to_lowercase();
    let accelerator = text(&pool.get("config.accelerators")[0]["acceleratorType"]);
    let is_arm = ARM_MACHINE_FAMILIES.contains(&machine_family);
    let is_windows = image_type.starts_with("windows");
    let os = if is_windows { "windows" } else { "linux" };
    let arch = if is_arm { "arm64" } else { "amd64" };

    let mut labels = vec![
        (OS_LABEL, os),
        (ARCH_LABEL, arch),
        ("node.kubernetes.io/instance-type", &machine_type),
    ];
    let mut taints = Vec::new();
    let no_schedule = |key: &str, value: &str| Taint::new(key, value, Effect::NoSchedule);
    if is_true(pool.get("config.spot")) {
        labels.push(("cloud.google.com/gke-spot", "true"));
    }
    if is_true(pool.get("config.preemptible")) {
        labels.push(("cloud.google.com/gke-preemptible", "true"));
    }
    if !accelerator.is_empty() {
        labels.push(("cloud.google.com/gke-accelerator", &accelerator));
    }
    if !accelerator.is_empty() || GPU_MACHINE_FAMILIES.contains(&machine_family) {
        taints.push(no_schedule("nvidia.com/gpu", "present"));
    }
    if machine_family.starts_with("ct") {
        taints.push(no_schedule("google.com/tpu", "present"));
    }
    if is_true(pool.get("queuedProvisioning.enabled")) {
        taints.push(no_schedule("cloud.google.com/gke-queued", "true"));
    }
    let arm_taint = pool.text("config.taintConfig.architectureTaintBehavior");
    if is_arm && !arm_taint.eq_ignore_ascii_case("NONE") {
        taints.push(no_schedule(ARCH_LABEL, "arm64"));
    }
    if !is_zero_value(pool.get("config.sandboxConfig")) {
        labels.push(("sandbox.gke.io/runtime", "gvisor"));
        taints.push(no_schedule("sandbox.gke.io/runtime", "gvisor"));
    }
    if is_windows {
        taints.push(no_schedule("node.kubernetes.io/os", "windows"));
    }
    NodeTemplate {
        labels: non_empty_labels(&labels),
        taints,
    }
}
