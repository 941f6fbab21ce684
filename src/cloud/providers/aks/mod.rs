//! AKS agent pools.

mod api_call;
mod client;
mod commands;
mod credentials;
pub(in crate::cloud) mod fields;
mod flags;
pub(super) mod info;
mod pool;
mod replacement;
mod resource_id;
mod verdicts;

pub use self::client::Client;
use self::info::AKS_DOMAIN;
pub use self::info::POOL_LABEL;
use self::pool::{is_autoscaled, is_spot, is_system};
pub use self::pool::{parse_cluster_ref, parse_pool};
use self::replacement::AksReplacement;
pub use self::resource_id::ClusterId;
use crate::cloud::definition::Definition;
use crate::cloud::fields::text;
use crate::cloud::provider::{
    KeyLimit, PoolReplacement, Provider, Refusal, VerdictOverride, non_empty_labels,
};
use crate::cloud::shell::CommandLine;
use crate::cloud::tools::Tools;
use crate::cloud::values::{count, integer};
use crate::model::effect::Effect;
use crate::model::key::Key;
use crate::model::label::is_in_domain;
use crate::model::migration::PoolSize;
use crate::model::node_template::NodeTemplate;
use crate::model::taint::Taint;
use crate::model::well_known::OS_LABEL;

/// The key of the label and of the taint that AKS puts on spot nodes.
const SPOT_KEY: &str = "kubernetes.azure.com/scalesetpriority";

const RESERVED_TAINT_DOMAIN: KeyLimit = KeyLimit {
    id: "reserved-taint-domain",
    description: "the domain kubernetes.azure.com is reserved",
};
const TAINT_NEEDS_VALUE: KeyLimit = KeyLimit {
    id: "empty-value",
    description: "az requires a taint to have a value",
};
const SYSTEM_POOL_TAINT: KeyLimit = KeyLimit {
    id: "system-pool-taint",
    description: verdicts::SYSTEM_POOL_TAINTS,
};

pub(super) struct Aks;

impl Provider for Aks {
    fn built_in_keys(&self, pool: &Definition) -> NodeTemplate {
        let os = text(&pool.get_or_default("osType")).to_lowercase();
        let mode = pool.text("mode").to_lowercase();
        let mut labels = non_empty_labels(&[
            ("agentpool", &pool.name),
            (OS_LABEL, &os),
            ("node.kubernetes.io/instance-type", &pool.text("vmSize")),
            ("kubernetes.azure.com/mode", &mode),
        ]);
        let mut taints = pool.taints_in("nodeInitializationTaints");
        if is_spot(pool) {
            labels.put(&SPOT_KEY.into(), Some("spot".into()));
            taints.push(Taint::new(SPOT_KEY, "spot", Effect::NoSchedule));
        }
        NodeTemplate { labels, taints }
    }

    fn scales_from_zero(&self, pool: &Definition) -> bool {
        is_autoscaled(pool) && integer(pool.get("minCount")) == 0
    }

    fn size(&self, pool: &Definition) -> PoolSize {
        let autoscales = is_autoscaled(pool);
        PoolSize {
            autoscales,
            max_nodes: count(pool.get("maxCount")).filter(|_| autoscales),
            ..PoolSize::default()
        }
    }

    /// Each SKU belongs to one type of operating system.
    fn drop_replaced_fields(
        &self,
        current: &Definition,
        desired: &mut Definition,
        requested: &[&str],
    ) {
        if current.differs(desired, "osType") && !requested.contains(&"osSku") {
            desired.unset("osSku");
        }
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
        pool: &Definition,
        keys: &NodeTemplate,
        key: &Key,
    ) -> Option<KeyLimit> {
        match key {
            Key::Taint(name, _) if is_in_domain(name, AKS_DOMAIN) => Some(RESERVED_TAINT_DOMAIN),
            Key::Taint(..) if keys.get(key)?.is_empty() => Some(TAINT_NEEDS_VALUE),
            Key::Taint(name, effect)
                if is_system(pool)
                    && !verdicts::suits_system_pool(&Taint::new(name.clone(), "", *effect)) =>
            {
                Some(SYSTEM_POOL_TAINT)
            }
            _ => None,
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
        Some(&AksReplacement)
    }
}
