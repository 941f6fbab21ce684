//! A workload of any kind, reduced to the fields that the checks use.

use std::collections::BTreeMap;
use std::fmt;
use std::rc::Rc;

use super::placement::{Placement, Requirement};
use crate::model::selector::{Selector, Term};
use crate::model::string_map::StringMap;
use crate::model::text::Text;

/// Names the controller's selector in `Origin::lines`.
pub const SELECTOR_FIELD: &str = "selector";
/// Names the pods' labels in `Origin::lines`.
pub const LABELS_FIELD: &str = "labels";

#[derive(Debug, PartialEq)]
pub struct WorkloadKind {
    pub name: &'static str,
    pub api_version: &'static str,
    pub plural: &'static str,
    /// The path to the pod template, with a trailing dot. It is empty for a pod.
    pub template: &'static str,
}

pub static WORKLOAD_KINDS: [WorkloadKind; 7] = [
    WorkloadKind::new("Deployment", "apps/v1", "deployments"),
    WorkloadKind::new("StatefulSet", "apps/v1", "statefulsets"),
    WorkloadKind::new("DaemonSet", "apps/v1", "daemonsets"),
    WorkloadKind::new("ReplicaSet", "apps/v1", "replicasets"),
    WorkloadKind {
        template: "spec.jobTemplate.spec.template.",
        ..WorkloadKind::new("CronJob", "batch/v1", "cronjobs")
    },
    WorkloadKind::new("Job", "batch/v1", "jobs"),
    WorkloadKind {
        template: "",
        ..WorkloadKind::new("Pod", "v1", "pods")
    },
];

/// The API group of an `apiVersion`. The core group is the empty string.
pub fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

impl WorkloadKind {
    const fn new(name: &'static str, api_version: &'static str, plural: &'static str) -> Self {
        Self {
            name,
            api_version,
            plural,
            template: "spec.template.",
        }
    }

    /// Finds a built-in kind. The API group must match too, because other groups reuse these
    /// names, as Volcano's Job and OpenKruise's DaemonSet do.
    pub fn of(api_version: &str, name: &str) -> Option<&'static Self> {
        let group = match group_of(api_version) {
            "extensions" => "apps",
            group => group,
        };
        WORKLOAD_KINDS
            .iter()
            .find(|kind| kind.name == name && group_of(kind.api_version) == group)
    }

    pub fn selector_path(&self) -> String {
        format!("{}selector", self.template.trim_end_matches("template."))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct WorkloadId {
    /// Includes the API group, as in `Rollout.argoproj.io`, unless it is one of `WORKLOAD_KINDS`.
    pub kind: Text,
    pub namespace: Text,
    pub name: Text,
}

impl WorkloadId {
    /// The controller that an owner reference names, on an object with these labels. A ReplicaSet
    /// gives way to its Deployment, because a dump may lack the ReplicaSet.
    pub fn of_controller(
        api_version: &str,
        kind: &str,
        name: &str,
        namespace: &Text,
        labels: &StringMap,
    ) -> Self {
        let id = |kind: &str, name: &str| Self {
            kind: kind.into(),
            namespace: namespace.clone(),
            name: name.into(),
        };
        let Some(built_in) = WorkloadKind::of(api_version, kind) else {
            let qualified_kind = format!("{kind}.{}", group_of(api_version));
            return id(qualified_kind.trim_end_matches('.'), name);
        };
        match deployment_name(built_in, name, labels) {
            Some(deployment) => id("Deployment", deployment),
            None => id(built_in.name, name),
        }
    }
}

/// The Deployment that a ReplicaSet belongs to, going by the ReplicaSet's name, which is
/// `DEPLOYMENT-HASH`. `None` for any other kind.
pub fn deployment_name<'a>(
    kind: &WorkloadKind,
    name: &'a str,
    labels: &StringMap,
) -> Option<&'a str> {
    if kind.name != "ReplicaSet" {
        return None;
    }
    let hash = labels.get("pod-template-hash")?;
    name.strip_suffix(&**hash)?.strip_suffix('-')
}

impl fmt::Display for WorkloadId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.namespace.is_empty() {
            write!(f, "{} {}", self.kind, self.name)
        } else {
            write!(f, "{} {}/{}", self.kind, self.namespace, self.name)
        }
    }
}

/// A controller's selector as it is written. It is not normalized, because the API server treats
/// an equivalent selector in another form as a change.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PodSelector {
    pub labels: StringMap,
    pub expressions: Vec<Term>,
}

impl PodSelector {
    pub fn from_labels(labels: StringMap) -> Self {
        Self {
            labels,
            expressions: Vec::new(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.labels.is_empty() && self.expressions.is_empty()
    }

    /// `matchLabels` and `matchExpressions` as one list of terms.
    pub fn normalized(&self) -> Selector {
        let labels = self
            .labels
            .iter()
            .map(|(key, value)| Term::equals(key.clone(), value.clone()));
        Selector(labels.chain(self.expressions.iter().cloned()).collect())
    }

    pub fn requirements(&self) -> Vec<Requirement> {
        let terms = self.normalized().0;
        terms.into_iter().map(Requirement::Label).collect()
    }
}

/// A term of preferred node affinity, of pod affinity or of pod anti-affinity, or the selector of
/// a topology spread constraint. Required node affinity is in `Placement`.
#[derive(Debug)]
pub struct SchedulingTerm {
    /// Its path in the pod spec.
    pub field: String,
    /// These are ANDed.
    pub requirements: Vec<Requirement>,
    /// Set for a term of pod anti-affinity.
    pub anti_affinity: Option<AntiAffinityTerm>,
}

/// The fields of a pod anti-affinity term other than its `labelSelector`.
#[derive(Debug)]
pub struct AntiAffinityTerm {
    pub topology_key: Text,
    pub namespaces: Vec<Text>,
    pub namespace_selector: Option<Selector>,
}

/// The file that a workload was read from.
pub struct Origin {
    pub file: Text,
    /// The line of each field that a finding can point at: a path in the pod spec, or `SELECTOR_FIELD`
    /// or `LABELS_FIELD`.
    pub lines: BTreeMap<String, u32>,
    /// Whether a cluster would store it as written, unchanged by kustomize or by defaulting.
    pub is_deployed_as_written: bool,
}

pub struct Workload {
    pub id: WorkloadId,
    pub kind: &'static WorkloadKind,
    /// Its controller.
    pub owner: Option<WorkloadId>,
    pub selector: Option<PodSelector>,
    /// Its pods' labels.
    pub labels: StringMap,
    pub placement: Rc<Placement>,
    /// The RuntimeClass whose `scheduling` admission has yet to add to `placement`.
    pub runtime_class: Option<Text>,
    pub scheduling_terms: Vec<SchedulingTerm>,
    /// `None` if it was read from the cluster.
    pub origin: Option<Origin>,
    /// Whether it exists in a cluster. It may have been read from there or from a dump.
    pub is_live: bool,
    /// Whether it is a pod that has been assigned to a node.
    pub is_bound: bool,
    /// Whether it is a Helm or Argo CD hook. A hook runs briefly, and by convention it has the
    /// labels of its release.
    pub is_hook: bool,
    /// Whether it is scaled to zero or suspended.
    pub is_idle: bool,
}

impl Workload {
    pub fn is_pod(&self) -> bool {
        self.kind.name == "Pod"
    }

    /// The object that findings name, which is the one that the user would edit: a pod's
    /// controller if it has one, and otherwise the workload itself.
    pub fn reported_id(&self) -> &WorkloadId {
        match &self.owner {
            Some(owner) if self.is_pod() => owner,
            _ => &self.id,
        }
    }

    /// Whether it is a DaemonSet or the pod of one, in any API group.
    pub fn is_daemon_set(&self) -> bool {
        self.reported_id().kind.split('.').next() == Some("DaemonSet")
    }

    /// Whether its name, namespace and selector are the ones that a cluster has or will get.
    pub fn is_deployed_as_written(&self) -> bool {
        self.origin
            .as_ref()
            .is_none_or(|origin| origin.is_deployed_as_written)
    }
}
