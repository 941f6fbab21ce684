//! Deserializes a pod from its API form.

use std::rc::Rc;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_with::{DefaultOnNull, serde_as};

use super::node_status::{Condition, is_ready};
use super::pod::{AffinityTerm, HOST_PORT, Namespaces, Pod, PodRole, PodSpec, Unmodelled};
use crate::analysis::resources::{InitContainer, Resources};
use crate::analysis::workloads::placement::Placement;
use crate::analysis::workloads::wire::{LabelSelector, NodeSelector};
use crate::analysis::workloads::workload::{PodSelector, WorkloadId};
use crate::model::lenient;
use crate::model::name::NodeName;
use crate::model::string_map::StringMap;
use crate::model::text::Text;
use crate::model::toleration::Toleration;
use crate::model::well_known::MIRROR_POD_ANNOTATION;

/// The Job controller removes this one as soon as it has counted the pod.
const JOB_FINALIZER: &str = "batch.kubernetes.io/job-tracking";
/// GKE's `optimize-utilization` profile gives every pod the last one, which prefers fuller nodes.
const STANDARD_SCHEDULERS: [&str; 3] = [
    "",
    "default-scheduler",
    "gke.io/optimize-utilization-scheduler",
];
/// Each annotation, with the values that allow an eviction all the same.
const DO_NOT_EVICT: [(&str, &[&str]); 3] = [
    ("karpenter.sh/do-not-disrupt", &["false"]),
    ("karpenter.sh/do-not-evict", &["false"]),
    (
        "cluster-autoscaler.kubernetes.io/safe-to-evict",
        &["true", "on-completion"],
    ),
];

#[serde_as]
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct WirePod {
    metadata: Metadata,
    spec: Spec,
    #[serde_as(as = "DefaultOnNull")]
    status: Status,
}

impl WirePod {
    /// Whether it comes from a cluster, and is not a manifest.
    pub(super) fn is_live(&self) -> bool {
        !self.status.phase.is_empty()
    }

    pub(super) fn has_finished(&self) -> bool {
        matches!(&*self.status.phase, "Succeeded" | "Failed")
    }

    pub(super) fn namespace(&self) -> &Text {
        &self.metadata.namespace
    }

    /// The first one that can keep it from being deleted.
    pub(super) fn finalizer(&self) -> Option<&Text> {
        let mut finalizers = self.metadata.finalizers.iter();
        finalizers.find(|name| &***name != JOB_FINALIZER)
    }

    /// `share` returns the stored copy of a spec.
    pub(super) fn into_pod(self, share: impl FnOnce(PodSpec) -> Rc<PodSpec>) -> Pod {
        let finalizer = self.finalizer().cloned();
        let Self {
            metadata,
            mut spec,
            status,
        } = self;
        let role = metadata.role();
        let claims = spec
            .volumes
            .iter()
            .filter_map(|volume| volume.persistent_volume_claim.as_ref());
        let claims = claims.map(|claim| claim.claim_name.clone()).collect();
        let unmodelled = spec.unmodelled();
        let topology_keys = spec.topology_keys();
        let anti_affinity = std::mem::take(&mut spec.affinity.pod_anti_affinity.required);
        let shared = PodSpec {
            controller: metadata.controller(),
            role,
            placement: spec.placement(role),
            requests: spec.requests(),
            topology_keys,
            anti_affinity: anti_affinity
                .into_iter()
                .filter_map(|term| term.resolve(&metadata.namespace))
                .collect(),
            unmodelled,
            has_scheduling_gates: !spec.scheduling_gates.is_empty(),
            has_empty_dir: spec.volumes.iter().any(|volume| volume.empty_dir.is_some()),
            writes_host_path: spec.writes_host_path(),
            runs_to_completion: matches!(&*spec.restart_policy, "Never" | "OnFailure"),
            do_not_evict: metadata.do_not_evict(),
            finalizer,
            namespace: metadata.namespace,
        };
        Pod {
            name: metadata.name,
            node: Some(NodeName::new(spec.node_name)).filter(|name| !name.is_empty()),
            labels: metadata.labels,
            claims,
            created: metadata.creation_timestamp.parse().ok(),
            has_started: &*status.phase != "Pending",
            is_ready: is_ready(&status.conditions),
            is_terminating: metadata.deletion_timestamp.is_some(),
            spec: share(shared),
        }
    }
}

#[serde_as]
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    #[serde(deserialize_with = "lenient::text")]
    name: Text,
    #[serde(deserialize_with = "lenient::text")]
    namespace: Text,
    labels: StringMap,
    annotations: StringMap,
    #[serde(deserialize_with = "lenient::text")]
    creation_timestamp: Text,
    deletion_timestamp: Option<IgnoredAny>,
    #[serde(deserialize_with = "lenient::texts")]
    finalizers: Vec<Text>,
    #[serde_as(as = "DefaultOnNull")]
    owner_references: Vec<Owner>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Owner {
    api_version: Text,
    kind: Text,
    #[serde(deserialize_with = "lenient::text")]
    name: Text,
    controller: Option<bool>,
}

impl Metadata {
    fn owner(&self) -> Option<&Owner> {
        self.owner_references
            .iter()
            .find(|owner| owner.controller == Some(true))
    }

    fn role(&self) -> PodRole {
        if self.annotations.get(MIRROR_POD_ANNOTATION).is_some() {
            PodRole::Static
        } else if self
            .owner()
            .is_some_and(|owner| &*owner.kind == "DaemonSet")
        {
            PodRole::Daemon
        } else {
            PodRole::Regular
        }
    }

    fn controller(&self) -> Option<WorkloadId> {
        let owner = self.owner()?;
        Some(WorkloadId::of_controller(
            &owner.api_version,
            &owner.kind,
            &owner.name,
            &self.namespace,
            &self.labels,
        ))
    }

    fn do_not_evict(&self) -> Option<&'static str> {
        DO_NOT_EVICT.iter().find_map(|(name, allowing)| {
            let value = self.annotations.get(name)?;
            (!allowing.contains(&&**value)).then_some(*name)
        })
    }
}

#[serde_as]
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    #[serde(deserialize_with = "lenient::text")]
    node_name: Text,
    node_selector: StringMap,
    affinity: Affinity,
    tolerations: Vec<Toleration>,
    topology_spread_constraints: Vec<SpreadConstraint>,
    scheduler_name: Text,
    scheduling_gates: Vec<IgnoredAny>,
    resource_claims: Vec<IgnoredAny>,
    restart_policy: Text,
    #[serde_as(as = "DefaultOnNull")]
    containers: Vec<Container>,
    init_containers: Vec<Container>,
    overhead: Resources,
    resources: Requirements,
    volumes: Vec<Volume>,
}

impl Spec {
    /// On a bound pod, `nodeName` records where the pod runs, so it is left out.
    fn placement(&self, role: PodRole) -> Placement {
        // A DaemonSet replaces each pod's affinity with the name of its node.
        let required = self.affinity.node_affinity.required.as_ref();
        let required = required.filter(|_| role == PodRole::Regular);
        Placement {
            node_selector: PodSelector::from_labels(self.node_selector.clone()).requirements(),
            affinity: required.map(NodeSelector::terms),
            tolerations: self.tolerations.clone(),
            ..Placement::default()
        }
    }

    fn requests(&self) -> Resources {
        let mut requests = Resources::of_pod(
            self.containers
                .iter()
                .map(|container| &container.resources.requests),
            self.init_containers.iter().map(|container| InitContainer {
                requests: &container.resources.requests,
                is_sidecar: container.is_sidecar(),
            }),
            &self.resources.requests,
            &self.overhead,
        );
        let sidecars = self
            .init_containers
            .iter()
            .filter(|container| container.is_sidecar());
        let ports = self
            .containers
            .iter()
            .chain(sidecars)
            .flat_map(|container| &container.ports);
        for port in ports.filter(|port| port.host_port != 0) {
            let protocol = port.protocol.as_deref().unwrap_or("TCP");
            let name = format!("{HOST_PORT}{}/{protocol}", port.host_port);
            requests.raise_to(&Resources::one(name));
        }
        requests
    }

    fn hard_spread(&self) -> impl Iterator<Item = &SpreadConstraint> {
        let constraints = self.topology_spread_constraints.iter();
        constraints.filter(|constraint| &*constraint.when_unsatisfiable != "ScheduleAnyway")
    }

    fn topology_keys(&self) -> Vec<Text> {
        let terms = self.affinity.pod_affinity.required.iter();
        let of_spread = self
            .hard_spread()
            .map(|constraint| constraint.topology_key.clone());
        terms
            .map(|term| term.topology_key.clone())
            .chain(of_spread)
            .collect()
    }

    fn unmodelled(&self) -> Vec<Unmodelled> {
        let has_ephemeral_volume = self.volumes.iter().any(|volume| volume.ephemeral.is_some());
        let constraints = [
            (
                Unmodelled::PodAffinity,
                !self.affinity.pod_affinity.required.is_empty(),
            ),
            (
                Unmodelled::TopologySpread,
                self.hard_spread().next().is_some(),
            ),
            (Unmodelled::ResourceClaim, !self.resource_claims.is_empty()),
            (
                Unmodelled::Scheduler,
                !STANDARD_SCHEDULERS.contains(&&*self.scheduler_name),
            ),
            (Unmodelled::NewVolume, has_ephemeral_volume),
        ];
        let present = constraints
            .into_iter()
            .filter(|(_, is_present)| *is_present);
        present.map(|(constraint, _)| constraint).collect()
    }

    fn writes_host_path(&self) -> bool {
        let containers = self.containers.iter().chain(&self.init_containers);
        let mounts = containers.flat_map(|container| &container.volume_mounts);
        mounts.filter(|mount| !mount.read_only).any(|mount| {
            let volume = self.volumes.iter().find(|volume| volume.name == mount.name);
            let path = volume.and_then(|volume| volume.host_path.as_ref());
            path.is_some_and(|path| !matches!(&*path.r#type, "Socket" | "CharDevice"))
        })
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Affinity {
    node_affinity: Required<Option<NodeSelector>>,
    pod_affinity: Required<Vec<PodAffinityTerm>>,
    pod_anti_affinity: Required<Vec<PodAffinityTerm>>,
}

#[derive(Default, Deserialize)]
struct Required<T: Default> {
    #[serde(default, rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    required: T,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PodAffinityTerm {
    label_selector: Option<LabelSelector>,
    topology_key: Text,
    #[serde(deserialize_with = "lenient::texts")]
    namespaces: Vec<Text>,
    namespace_selector: Option<LabelSelector>,
}

impl PodAffinityTerm {
    /// `None` if it has no selector, and so matches no pod.
    fn resolve(self, own_namespace: &Text) -> Option<AffinityTerm> {
        let namespaces = match self.namespace_selector.map(PodSelector::from) {
            Some(selector) if selector.is_empty() => Namespaces::All,
            Some(_) => Namespaces::Unknown,
            None if self.namespaces.is_empty() => Namespaces::Listed(vec![own_namespace.clone()]),
            None => Namespaces::Listed(self.namespaces),
        };
        Some(AffinityTerm {
            selector: PodSelector::from(self.label_selector?).normalized().0,
            topology_key: self.topology_key,
            namespaces,
        })
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct SpreadConstraint {
    topology_key: Text,
    when_unsatisfiable: Text,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Container {
    restart_policy: Option<Text>,
    resources: Requirements,
    ports: Vec<Port>,
    volume_mounts: Vec<Mount>,
}

impl Container {
    fn is_sidecar(&self) -> bool {
        self.restart_policy.as_deref() == Some("Always")
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Requirements {
    requests: Resources,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Port {
    host_port: u16,
    protocol: Option<Text>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Mount {
    #[serde(deserialize_with = "lenient::text")]
    name: Text,
    read_only: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Volume {
    #[serde(deserialize_with = "lenient::text")]
    name: Text,
    empty_dir: Option<IgnoredAny>,
    ephemeral: Option<IgnoredAny>,
    host_path: Option<HostPath>,
    persistent_volume_claim: Option<ClaimReference>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct HostPath {
    r#type: Text,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ClaimReference {
    #[serde(deserialize_with = "lenient::text")]
    claim_name: Text,
}

#[serde_as]
#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    phase: Text,
    #[serde_as(as = "DefaultOnNull")]
    conditions: Vec<Condition>,
}
