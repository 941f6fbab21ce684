//! The parts of a pod that determine whether a taint would evict it.

use serde::Deserialize;
use serde_with::{DefaultOnNull, serde_as};

use super::name::NodeName;
use super::string_map::StringMap;
use super::taint::Taint;
use super::text::Text;
use super::toleration::{self, Toleration};
use super::well_known::MIRROR_POD_ANNOTATION;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(from = "WirePod")]
pub struct Pod {
    /// `namespace/name`.
    pub name: String,
    pub uid: Text,
    pub resource_version: Text,
    /// The node that it is bound to.
    pub node: Option<NodeName>,
    pub tolerations: Vec<Toleration>,
    pub is_daemon_set_pod: bool,
    /// Whether it is a mirror pod. Evicting one does not stop the kubelet's static pod.
    pub is_static: bool,
    /// Whether it has succeeded, has failed or is terminating.
    pub is_finished: bool,
}

impl Pod {
    pub fn is_evicted_by(&self, taint: &Taint) -> bool {
        !self.is_finished && !self.can_stay_with(taint)
    }

    /// Whether the pod could keep running on a node with this `NoExecute` taint.
    pub fn can_stay_with(&self, taint: &Taint) -> bool {
        self.is_static || toleration::tolerates_indefinitely(&self.tolerations, taint)
    }
}

/// A pod as the API server sends it.
#[derive(Default, Deserialize)]
#[serde(default)]
struct WirePod {
    metadata: WireMetadata,
    spec: WireSpec,
    status: WireStatus,
}

#[serde_as]
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WireMetadata {
    name: Text,
    namespace: Text,
    uid: Text,
    resource_version: Text,
    annotations: StringMap,
    deletion_timestamp: Option<Text>,
    #[serde_as(as = "DefaultOnNull")]
    owner_references: Vec<WireOwner>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WireOwner {
    kind: Text,
    controller: Option<bool>,
}

#[serde_as]
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WireSpec {
    node_name: Option<Text>,
    #[serde_as(as = "DefaultOnNull")]
    tolerations: Vec<Toleration>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WireStatus {
    phase: Text,
}

impl From<WirePod> for Pod {
    fn from(pod: WirePod) -> Self {
        let metadata = pod.metadata;
        let is_daemon_set_pod = metadata
            .owner_references
            .iter()
            .any(|owner| &*owner.kind == "DaemonSet" && owner.controller == Some(true));
        let mirror_annotation = metadata.annotations.get(MIRROR_POD_ANNOTATION);
        let is_terminating = metadata.deletion_timestamp.is_some();
        Self {
            name: format!("{}/{}", metadata.namespace, metadata.name),
            uid: metadata.uid,
            resource_version: metadata.resource_version,
            node: pod.spec.node_name.map(NodeName::new),
            tolerations: pod.spec.tolerations,
            is_daemon_set_pod,
            is_static: mirror_annotation.is_some(),
            is_finished: is_terminating || matches!(&*pod.status.phase, "Succeeded" | "Failed"),
        }
    }
}
