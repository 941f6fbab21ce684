//! Karpenter NodePools. A NodePool's definition is the `template`, `replicas` and `limits` of its
//! `spec`.

mod requirements;

use serde_json::{Value, json};

use crate::cloud::definition::{ClusterRef, Definition};
use crate::cloud::field::{Evidence, field};
use crate::cloud::fields::{self, entries, items};
use crate::cloud::provider::{PoolReplacement, Provider};
use crate::cloud::provider_info::{ProviderInfo, ProviderName};
use crate::cloud::shell::CommandLine;
use crate::cloud::tools::Tools;
use crate::model::diagnostic::Diagnostic;
use crate::model::label_range::LabelRanges;
use crate::model::migration::PoolSize;
use crate::model::node_template::NodeTemplate;
use crate::model::verdict::Verdict;
use crate::model::well_known::KARPENTER_POOL_LABEL;

const LABELS: &str = "spec.template.metadata.labels";
const TAINTS: &str = "spec.template.spec.taints";
const STARTUP_TAINTS: &str = "spec.template.spec.startupTaints";
const REQUIREMENTS: &str = "spec.template.spec.requirements";

const DRIFT_PAGE: Evidence = Evidence::new("Karpenter's page on disruption, under Drift");

pub(super) static INFO: ProviderInfo = ProviderInfo {
    name: ProviderName::Karpenter,
    schema: None,
    pool_label: KARPENTER_POOL_LABEL,
    labels_field: LABELS,
    taints_field: TAINTS,
    startup_taints_field: Some(STARTUP_TAINTS),
    version_field: None,
    running_version_field: None,
    locks_listed_keys: false,
    taint_to_json: |taint| json!(taint),
    reserved_domains: &["karpenter.sh", "karpenter.k8s.aws"],
    possibly_reserved_domains: &["node-role.kubernetes.io"],
    accepted_labels: &[],
    differs_in_copies: &[],
    fields: &[
        field(LABELS, Verdict::Roll, DRIFT_PAGE),
        field(TAINTS, Verdict::Roll, DRIFT_PAGE),
        field(STARTUP_TAINTS, Verdict::Roll, DRIFT_PAGE),
    ],
};

pub fn parse_pool(node_pool: &Value) -> Result<Definition, Diagnostic> {
    let name = &node_pool["metadata"]["name"];
    let spec = &node_pool["spec"];
    let fields = json!({"spec": {"template": spec["template"], "replicas": spec["replicas"], "limits": spec["limits"]}});
    Definition::new(&INFO, name, ClusterRef::default(), fields)
}

/// Empty for a pool of any other provider.
pub fn label_ranges(pool: &Definition) -> LabelRanges {
    requirements::label_ranges(pool.get(REQUIREMENTS))
}

/// `None` unless the pool is a static NodePool.
pub fn static_replicas(pool: &Definition) -> Option<u64> {
    pool.text("spec.replicas").parse().ok()
}

pub(super) struct Karpenter;

impl Provider for Karpenter {
    fn built_in_keys(&self, pool: &Definition) -> NodeTemplate {
        let labels = items(pool.get(REQUIREMENTS)).filter_map(requirements::required_label);
        NodeTemplate {
            labels: labels.collect(),
            taints: Vec::new(),
        }
    }

    /// Karpenter predicts new nodes from the template, however many nodes the pool has. A static
    /// pool creates no node for a pending pod.
    fn scales_from_zero(&self, pool: &Definition) -> bool {
        static_replicas(pool).is_none()
    }

    fn size(&self, pool: &Definition) -> PoolSize {
        let cpu_limit = pool.text("spec.limits.cpu");
        PoolSize {
            autoscales: static_replicas(pool).is_none() && cpu_limit != "0",
            ..PoolSize::default()
        }
    }

    /// One patch makes all the changes, so that the nodes are replaced only once.
    fn update_commands(
        &self,
        current: &Definition,
        desired: &Definition,
        _field: &str,
        tools: &Tools,
    ) -> Option<Vec<CommandLine>> {
        let mut patch = json!({});
        for field in [LABELS, TAINTS, STARTUP_TAINTS] {
            if !current.differs(desired, field) {
                continue;
            }
            let mut value = desired.get(field).clone();
            for (key, _) in entries(current.get(field)) {
                // A merge patch removes an entry by setting it to null.
                if value.get(key).is_none() {
                    value[key] = Value::Null;
                }
            }
            fields::set(&mut patch, field, value);
        }
        let command = tools
            .kubectl("patch nodepools.karpenter.sh")
            .arg(&current.name)
            .raw("--type=merge")
            .flag("--patch", &patch.to_string());
        Some(vec![command])
    }

    fn replacement(&self) -> Option<&dyn PoolReplacement> {
        None
    }
}
