//! An object's `metadata`, and the controller that it names.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_with::{DefaultOnNull, serde_as};

use crate::analysis::workloads::workload::{WorkloadId, WorkloadKind, deployment_name};
use crate::model::lenient;
use crate::model::string_map::StringMap;
use crate::model::text::Text;
use crate::model::well_known::MIRROR_POD_ANNOTATION;

const HOOK_ANNOTATIONS: [&str; 2] = ["helm.sh/hook", "argocd.argoproj.io/hook"];

#[serde_as]
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    #[serde(deserialize_with = "lenient::text")]
    name: Text,
    #[serde_as(as = "DefaultOnNull")]
    generate_name: Text,
    #[serde(deserialize_with = "lenient::text")]
    namespace: Text,
    pub uid: Option<IgnoredAny>,
    pub labels: StringMap,
    #[serde_as(as = "DefaultOnNull")]
    annotations: BTreeMap<String, IgnoredAny>,
    pub deletion_timestamp: Option<IgnoredAny>,
    #[serde_as(as = "DefaultOnNull")]
    owner_references: Vec<OwnerReference>,
}

#[serde_as]
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct OwnerReference {
    api_version: Text,
    kind: Text,
    #[serde(deserialize_with = "lenient::text")]
    name: Text,
    #[serde_as(as = "DefaultOnNull")]
    controller: bool,
}

impl Metadata {
    /// An object that has only a `generateName` is named after it, as in `migrate-*`.
    pub fn id(&self, kind: &WorkloadKind, default_namespace: &Text) -> WorkloadId {
        let namespace = if self.namespace.is_empty() {
            default_namespace
        } else {
            &self.namespace
        };
        let name = if self.name.is_empty() {
            format!("{}*", self.generate_name).into()
        } else {
            self.name.clone()
        };
        WorkloadId {
            kind: kind.name.into(),
            namespace: namespace.clone(),
            name,
        }
    }

    pub fn is_hook(&self) -> bool {
        HOOK_ANNOTATIONS
            .iter()
            .any(|annotation| self.annotations.contains_key(*annotation))
    }

    pub fn is_static_pod(&self) -> bool {
        self.annotations.contains_key(MIRROR_POD_ANNOTATION)
    }

    pub fn has_owner(&self) -> bool {
        !self.owner_references.is_empty()
    }

    /// The object's controller. For a Deployment's pod this is the Deployment.
    pub fn controller(&self, kind: &WorkloadKind, namespace: &Text) -> Option<WorkloadId> {
        let Some(owner) = self.owner_references.iter().find(|owner| owner.controller) else {
            let deployment = deployment_name(kind, &self.name, &self.labels)?;
            return Some(WorkloadId {
                kind: "Deployment".into(),
                namespace: namespace.clone(),
                name: deployment.into(),
            });
        };
        Some(WorkloadId::of_controller(
            &owner.api_version,
            &owner.kind,
            &owner.name,
            namespace,
            &self.labels,
        ))
    }
}
