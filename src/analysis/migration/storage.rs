//! Claims, their volumes, and the nodes that each volume can attach to.

use std::collections::HashMap;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_with::{DefaultOnNull, serde_as};

use super::pod::Pod;
use crate::analysis::workloads::placement::{NodeInfo, Placement, Requirement};
use crate::analysis::workloads::wire::NodeSelector;
use crate::model::lenient;
use crate::model::selector::{Operator, Term};
use crate::model::string_map::StringMap;
use crate::model::text::Text;
use crate::model::well_known::ZONE_LABEL;

const LEGACY_ZONE_LABEL: &str = "failure-domain.beta.kubernetes.io/zone";

#[derive(Default)]
pub struct Storage {
    /// The volume of each claim, by namespace and name. It is empty until the claim is bound.
    claims: HashMap<(Text, Text), Text>,
    volumes: HashMap<Text, Volume>,
    /// The CSI drivers that are registered on each node.
    drivers: HashMap<Text, Vec<Driver>>,
}

pub struct Volume {
    pub name: Text,
    pub placement: Placement,
    pub driver: Option<Text>,
    /// Its name among a node's attached volumes.
    pub attachment: Option<Text>,
    /// Whether only one node at a time can use it.
    pub attaches_once: bool,
    /// Whether its data is on the disk of the node that uses it.
    pub is_on_node: bool,
    /// Whether its claim was deleted, and its data was kept.
    pub is_retained: bool,
}

pub enum Claim<'a> {
    Bound(&'a Volume),
    Unbound,
    /// The claim or its volume was not among the objects that were read.
    Missing,
}

impl Storage {
    pub fn add_claim(&mut self, claim: WireStorage) {
        let key = (claim.metadata.namespace, claim.metadata.name);
        self.claims.insert(key, claim.spec.volume_name);
    }

    pub fn add_csi_node(&mut self, node: WireStorage) {
        self.drivers.insert(node.metadata.name, node.spec.drivers);
    }

    pub fn add_volume(
        &mut self,
        WireStorage {
            metadata,
            spec,
            status,
        }: WireStorage,
    ) {
        let mut placement = Placement {
            affinity: spec
                .node_affinity
                .required
                .as_ref()
                .map(NodeSelector::terms),
            ..Placement::default()
        };
        // The scheduler also obeys the zone labels that older provisioners put on a volume.
        let labels = &metadata.labels;
        if let Some(zones) = labels.get(ZONE_LABEL).or(labels.get(LEGACY_ZONE_LABEL)) {
            placement.node_selector.push(Requirement::Label(Term {
                key: ZONE_LABEL.into(),
                operator: Operator::In,
                values: zones.split("__").map(Text::from).collect(),
            }));
        }
        let attachment =
            |csi: &Csi| format!("kubernetes.io/csi/{}^{}", csi.driver, csi.volume_handle).into();
        let volume = Volume {
            name: metadata.name.clone(),
            placement,
            attachment: spec.csi.as_ref().map(attachment),
            driver: spec.csi.map(|csi| csi.driver),
            attaches_once: matches!(&spec.access_modes[..], [mode] if &**mode == "ReadWriteOnce"),
            is_on_node: spec.host_path.is_some() || spec.local.is_some(),
            is_retained: &*status.phase == "Released"
                && &*spec.persistent_volume_reclaim_policy == "Retain",
        };
        self.volumes.insert(metadata.name, volume);
    }

    pub fn volumes(&self) -> impl Iterator<Item = &Volume> {
        self.volumes.values()
    }

    pub fn claims_of<'a>(&'a self, pod: &'a Pod) -> impl Iterator<Item = Claim<'a>> {
        pod.claims.iter().map(|name| {
            match self.claims.get(&(pod.spec.namespace.clone(), name.clone())) {
                Some(volume) if volume.is_empty() => Claim::Unbound,
                Some(volume) => self
                    .volumes
                    .get(volume)
                    .map_or(Claim::Missing, Claim::Bound),
                None => Claim::Missing,
            }
        })
    }

    pub fn volumes_of<'a>(&'a self, pod: &'a Pod) -> impl Iterator<Item = &'a Volume> {
        self.claims_of(pod).filter_map(|claim| match claim {
            Claim::Bound(volume) => Some(volume),
            Claim::Unbound | Claim::Missing => None,
        })
    }

    /// `None` if the node's drivers are unknown.
    pub fn has_driver(&self, node: &NodeInfo, driver: &str) -> Option<bool> {
        let drivers = self.drivers.get(node.name.as_deref()?)?;
        Some(drivers.iter().any(|registered| *registered.name == *driver))
    }

    /// How many of the driver's volumes the node can attach. `None` if there is no known limit.
    pub fn attach_limit(&self, node: &str, driver: &str) -> Option<u32> {
        let mut drivers = self.drivers.get(node)?.iter();
        drivers
            .find(|registered| *registered.name == *driver)?
            .allocatable
            .count
    }
}

/// A PersistentVolumeClaim, a PersistentVolume or a CSINode.
#[serde_as]
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct WireStorage {
    metadata: Metadata,
    spec: Spec,
    #[serde_as(as = "DefaultOnNull")]
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    phase: Text,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metadata {
    #[serde(deserialize_with = "lenient::text")]
    name: Text,
    #[serde(deserialize_with = "lenient::text")]
    namespace: Text,
    labels: StringMap,
}

#[serde_as]
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    #[serde(deserialize_with = "lenient::text")]
    volume_name: Text,
    node_affinity: NodeAffinity,
    #[serde(deserialize_with = "lenient::texts")]
    access_modes: Vec<Text>,
    persistent_volume_reclaim_policy: Text,
    host_path: Option<IgnoredAny>,
    local: Option<IgnoredAny>,
    csi: Option<Csi>,
    #[serde_as(as = "DefaultOnNull")]
    drivers: Vec<Driver>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct NodeAffinity {
    required: Option<NodeSelector>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Csi {
    driver: Text,
    #[serde(deserialize_with = "lenient::text")]
    volume_handle: Text,
}

#[derive(Deserialize)]
struct Driver {
    name: Text,
    #[serde(default)]
    allocatable: AttachLimit,
}

#[derive(Default, Deserialize)]
struct AttachLimit {
    count: Option<u32>,
}
