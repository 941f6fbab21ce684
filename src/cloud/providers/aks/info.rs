//! How AKS names its pools, labels and taints.

use super::fields;
use crate::cloud::provider_info::{ProviderInfo, ProviderName};
use crate::model::cloud;

/// The version that the table of AKS fields describes. Pools are read and written with the same
/// one, because an older version would drop the fields that it lacks.
pub const API_VERSION: &str = "2026-09-01";

pub const POOL_LABEL: &str = "kubernetes.azure.com/agentpool";

/// The domain of the labels and taints that AKS itself sets.
pub const AKS_DOMAIN: &str = "kubernetes.azure.com";

pub static INFO: ProviderInfo = ProviderInfo {
    name: ProviderName::Aks,
    schema: Some(cloud::AKS),
    pool_label: POOL_LABEL,
    labels_field: "nodeLabels",
    taints_field: "nodeTaints",
    startup_taints_field: None,
    version_field: Some("orchestratorVersion"),
    running_version_field: Some("currentOrchestratorVersion"),
    locks_listed_keys: true,
    taint_to_json: |taint| taint.to_string().into(),
    reserved_domains: &["kubernetes.io", AKS_DOMAIN],
    possibly_reserved_domains: &["k8s.io"],
    accepted_labels: &[],
    differs_in_copies: &["orchestratorVersion"],
    fields: fields::POOL,
};
