//! A pod, reduced to what decides whether it can leave its node and land on another.

use std::rc::Rc;

use k8s_openapi::jiff::Timestamp;

use crate::analysis::resources::Resources;
use crate::analysis::workloads::placement::Placement;
use crate::analysis::workloads::workload::WorkloadId;
use crate::model::diagnostic::Diagnostic;
use crate::model::name::NodeName;
use crate::model::selector::Term;
use crate::model::string_map::StringMap;
use crate::model::text::Text;

/// The start of the name of the resource that stands for a host port.
pub const HOST_PORT: &str = "host port ";

pub struct Pod {
    pub name: Text,
    /// `None` until it is scheduled.
    pub node: Option<NodeName>,
    pub labels: StringMap,
    /// The names of its PersistentVolumeClaims.
    pub claims: Vec<Text>,
    pub created: Option<Timestamp>,
    /// Whether its phase is past `Pending`.
    pub has_started: bool,
    pub is_ready: bool,
    pub is_terminating: bool,
    pub spec: Rc<PodSpec>,
}

/// What the pods of one controller usually have in common, so that it is stored once.
#[derive(PartialEq, Eq, Hash)]
pub struct PodSpec {
    pub namespace: Text,
    /// For a ReplicaSet's pod this is its Deployment, if it has one.
    pub controller: Option<WorkloadId>,
    pub role: PodRole,
    pub placement: Placement,
    /// Each host port counts as a resource, of which a node has one.
    pub requests: Resources,
    /// The labels that a node needs for the pod's required affinity and topology spread.
    pub topology_keys: Vec<Text>,
    pub anti_affinity: Vec<AffinityTerm>,
    pub unmodelled: Vec<Unmodelled>,
    pub has_scheduling_gates: bool,
    pub has_empty_dir: bool,
    pub writes_host_path: bool,
    pub runs_to_completion: bool,
    /// The annotation by which it asks not to be evicted.
    pub do_not_evict: Option<&'static str>,
    pub finalizer: Option<Text>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum PodRole {
    /// A drain evicts it.
    Regular,
    Daemon,
    Static,
}

/// A constraint that the scheduler enforces, and that is not simulated.
#[derive(Clone, Copy, PartialEq, Eq, Hash, strum::Display)]
pub enum Unmodelled {
    PodAffinity,
    AntiAffinity,
    TopologySpread,
    ResourceClaim,
    Scheduler,
    NewVolume,
    SharedVolume,
}

/// A term of required pod anti-affinity.
#[derive(PartialEq, Eq, Hash)]
pub struct AffinityTerm {
    pub selector: Vec<Term>,
    pub topology_key: Text,
    pub namespaces: Namespaces,
}

#[derive(PartialEq, Eq, Hash)]
pub enum Namespaces {
    Listed(Vec<Text>),
    All,
    /// They are selected by their labels, which are not read.
    Unknown,
}

impl AffinityTerm {
    /// Unknown namespaces are taken to include the pod's.
    pub fn may_match(&self, pod: &Pod) -> bool {
        let is_in_namespace = match &self.namespaces {
            Namespaces::Listed(names) => names.contains(&pod.spec.namespace),
            Namespaces::All | Namespaces::Unknown => true,
        };
        is_in_namespace && pod.matches(&self.selector)
    }
}

impl Pod {
    pub fn matches(&self, selector: &[Term]) -> bool {
        selector.iter().all(|term| term.matches(&self.labels))
    }

    pub fn is_regular(&self) -> bool {
        self.spec.role == PodRole::Regular
    }

    /// A ReplicaSet replaces a pod as soon as it starts terminating.
    pub fn is_already_replaced(&self) -> bool {
        let controller = self.spec.controller.as_ref();
        self.is_terminating
            && controller.is_some_and(|owner| matches!(&*owner.kind, "Deployment" | "ReplicaSet"))
    }

    pub fn qualified_name(&self) -> String {
        format!("{}/{}", self.spec.namespace, self.name)
    }

    /// The object that its owner would edit: its controller, or else the pod itself.
    pub fn workload(&self) -> WorkloadId {
        self.spec.controller.clone().unwrap_or_else(|| WorkloadId {
            kind: "Pod".into(),
            namespace: self.spec.namespace.clone(),
            name: self.name.clone(),
        })
    }

    /// Makes the finding one about this pod's workload, which names the pod.
    pub fn named_in(&self, finding: Diagnostic) -> Diagnostic {
        let finding = finding.for_object(self.workload());
        match self.spec.controller {
            Some(_) => finding.with_pods([self.qualified_name()]),
            None => finding,
        }
    }
}
