//! An object's `metadata`, and the controller that it names.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_with::{DefaultOnNull, serde_as};

use crate::analysis::well_known::MIRROR_POD_ANNOTATION;
use crate::analysis::workloads::workload::{WorkloadId, WorkloadKind, group_of};
use crate::model::lenient;
use crate::model::string_map::StringMap;
use crate::model::text::Text;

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

    /// The object's controller. For a Deployment's pod this is the Deployment, because a dump may
    /// lack the ReplicaSet between them.
    pub fn controller(&self, kind: &WorkloadKind, namespace: &Text) -> Option<WorkloadId> {
        let id = |kind: &str, name: &str| WorkloadId {
            kind: kind.into(),
            namespace: namespace.clone(),
            name: name.into(),
        };
        let Some(owner) = self.owner_references.iter().find(|owner| owner.controller) else {
            let deployment = self.deployment_name(kind, &self.name)?;
            return Some(id("Deployment", deployment));
        };
        let Some(owner_kind) = WorkloadKind::of(&owner.api_version, &owner.kind) else {
            let qualified_kind = format!("{}.{}", owner.kind, group_of(&owner.api_version));
            return Some(id(qualified_kind.trim_end_matches('.'), &owner.name));
        };
        match self.deployment_name(owner_kind, &owner.name) {
            Some(deployment) => Some(id("Deployment", deployment)),
            None => Some(id(owner_kind.name, &owner.name)),
        }
    }

    /// The Deployment that a ReplicaSet belongs to, going by the ReplicaSet's name, which is
    /// `DEPLOYMENT-HASH`. `None` for any other kind.
    fn deployment_name<'a>(&self, kind: &WorkloadKind, name: &'a str) -> Option<&'a str> {
        if kind.name != "ReplicaSet" {
            return None;
        }
        let hash = self.labels.get("pod-template-hash")?;
        name.strip_suffix(&**hash)?.strip_suffix('-')
    }
}
