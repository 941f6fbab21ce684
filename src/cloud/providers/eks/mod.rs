//! EKS managed node groups.

mod arn;
mod client;
mod commands;
mod credentials;
pub(in crate::cloud) mod fields;
pub(super) mod info;
mod pool;
mod replacement;
mod reqsign_context;
mod verdicts;

pub use self::arn::ClusterArn;
pub use self::client::Client;
pub use self::info::POOL_LABEL;
pub use self::pool::parse_pool;
use self::pool::{ScalingConfig, has_custom_ami};
use self::replacement::EksReplacement;
use crate::cloud::definition::Definition;
use crate::cloud::fields::{items, text};
use crate::cloud::provider::{
    KeyLimit, PoolReplacement, Provider, Refusal, VerdictOverride, non_empty_labels,
};
use crate::cloud::shell::CommandLine;
use crate::cloud::tools::Tools;
use crate::cloud::values::count;
use crate::model::key::Key;
use crate::model::migration::PoolSize;
use crate::model::node_template::NodeTemplate;
use crate::model::well_known::{ARCH_LABEL, OS_LABEL};

const MAX_KEY_CHARS: usize = 63;
const MAX_TAINTS: usize = 50;

const KEY_TOO_LONG: KeyLimit = KeyLimit {
    id: "key-length",
    description: "a key can have at most 63 characters, including its prefix",
};
const TOO_MANY_TAINTS: KeyLimit = KeyLimit {
    id: "taint-count",
    description: "a node group can have at most 50 taints",
};
const LABEL_NEEDS_VALUE: KeyLimit = KeyLimit {
    id: "empty-value",
    description: "a label must have a value",
};

pub(super) struct Eks;

impl Provider for Eks {
    fn built_in_keys(&self, pool: &Definition) -> NodeTemplate {
        let ami_type = pool.text("amiType");
        let os = if has_custom_ami(pool) {
            ""
        } else if ami_type.starts_with("WINDOWS") {
            "windows"
        } else {
            "linux"
        };
        let arch = if ami_type.contains("ARM_64") {
            "arm64"
        } else if ami_type.contains("x86_64") {
            "amd64"
        } else {
            ""
        };
        let instance_types: Vec<String> = items(pool.get("instanceTypes")).map(text).collect();
        let instance_type = match instance_types.as_slice() {
            [only] => only.as_str(),
            _ => "",
        };
        let capacity_type = text(&pool.get_or_default("capacityType"));
        NodeTemplate {
            labels: non_empty_labels(&[
                (OS_LABEL, os),
                (ARCH_LABEL, arch),
                ("node.kubernetes.io/instance-type", instance_type),
                ("eks.amazonaws.com/capacityType", &capacity_type),
            ]),
            taints: Vec::new(),
        }
    }

    fn scales_from_zero(&self, pool: &Definition) -> bool {
        let scaling = ScalingConfig::of(pool);
        scaling.min_size == 0 && scaling.max_size > 0
    }

    fn size(&self, pool: &Definition) -> PoolSize {
        let scaling = ScalingConfig::of(pool);
        // Turning autoscaling off leaves an empty group with bounds of 0 and 1, because EKS needs a
        // maximum of at least 1.
        let autoscales = scaling.max_size > scaling.min_size.max(1);
        PoolSize {
            autoscales,
            max_nodes: count(pool.get("scalingConfig.maxSize")).filter(|_| autoscales),
            ..PoolSize::default()
        }
    }

    fn drop_replaced_fields(
        &self,
        current: &Definition,
        desired: &mut Definition,
        requested: &[&str],
    ) {
        verdicts::drop_replaced_fields(current, desired, requested);
    }

    fn refusals(&self, current: &Definition, desired: &Definition) -> Vec<Refusal> {
        verdicts::refusals(current, desired)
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
        if key.name().len() > MAX_KEY_CHARS {
            Some(KEY_TOO_LONG)
        } else if key.is_taint() {
            (keys.taints.len() > MAX_TAINTS).then_some(TOO_MANY_TAINTS)
        } else {
            keys.get(key)?.is_empty().then_some(LABEL_NEEDS_VALUE)
        }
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
        Some(&EksReplacement)
    }
}
