//! One type that deserializes all seven kinds of workload, and its conversion to a `Workload`.

use std::rc::Rc;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_with::{DefaultOnNull, serde_as};

use super::affinity::{Affinity, LabelSelector, PodAffinityTerm};
use super::metadata::Metadata;
use super::toleration::ValidToleration;
use crate::analysis::workloads::compute_class;
use crate::analysis::workloads::placement::{Placement, has_numeric_toleration};
use crate::analysis::workloads::workload::{PodSelector, Workload, WorkloadKind};
use crate::model::label::is_in_domain;
use crate::model::lenient;
use crate::model::name::NodeName;
use crate::model::string_map::StringMap;
use crate::model::text::Text;
use crate::model::toleration::Toleration;

/// A workload of any kind, or the pod template or job template inside one.
#[serde_as]
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct WireWorkload {
    #[serde_as(as = "DefaultOnNull")]
    metadata: Metadata,
    #[serde_as(as = "DefaultOnNull")]
    spec: Spec,
    #[serde_as(as = "DefaultOnNull")]
    status: Status,
}

/// The fields of a controller's spec, followed by those of a pod's.
#[serde_as]
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    replicas: Option<lenient::Scalar>,
    parallelism: Option<lenient::Scalar>,
    suspend: Option<lenient::Scalar>,
    selector: Option<LabelSelector>,
    template: Option<Box<WireWorkload>>,
    job_template: Option<Box<WireWorkload>>,

    #[serde(deserialize_with = "lenient::text")]
    node_name: Text,
    node_selector: StringMap,
    #[serde_as(as = "DefaultOnNull")]
    affinity: Affinity,
    #[serde_as(as = "DefaultOnNull")]
    tolerations: Vec<ValidToleration>,
    /// Only their `labelSelector` is used, which has the same form as in a pod affinity term.
    #[serde_as(as = "DefaultOnNull")]
    topology_spread_constraints: Vec<PodAffinityTerm>,
    #[serde_as(as = "DefaultOnNull")]
    runtime_class_name: Text,
    #[serde_as(as = "DefaultOnNull")]
    resource_claims: Vec<IgnoredAny>,
    #[serde_as(as = "DefaultOnNull")]
    containers: Vec<Container>,
    #[serde_as(as = "DefaultOnNull")]
    init_containers: Vec<Container>,
    #[serde_as(as = "DefaultOnNull")]
    os: PodOs,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PodOs {
    name: Option<Text>,
}

#[serde_as]
#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    #[serde_as(as = "DefaultOnNull")]
    phase: Text,
    #[serde_as(as = "DefaultOnNull")]
    conditions: Vec<Condition>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Condition {
    r#type: Text,
    #[serde(deserialize_with = "lenient::text")]
    status: Text,
}

#[serde_as]
#[derive(Default, Deserialize)]
#[serde(default)]
struct Container {
    #[serde_as(as = "DefaultOnNull")]
    resources: Resources,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Resources {
    limits: StringMap,
    requests: StringMap,
}

impl WireWorkload {
    /// `None` if there is nothing to check.
    pub fn into_workload(
        self,
        kind: &'static WorkloadKind,
        default_namespace: &Text,
    ) -> Option<Workload> {
        // Static pods do not go through the scheduler.
        if self.is_inactive(kind) || self.metadata.is_static_pod() {
            return None;
        }
        let Self {
            metadata,
            mut spec,
            status,
        } = self;
        let id = metadata.id(kind, default_namespace);
        let owner = metadata.controller(kind, &id.namespace);
        let is_hook = metadata.is_hook();
        let is_live = metadata.uid.is_some() || !status.phase.is_empty();
        let is_pod = kind.name == "Pod";
        let is_admitted = is_live && is_pod;
        let is_idle = spec.is_idle();

        if let Some(job) = spec.job_template.take() {
            spec = job.spec;
        }
        let selector = spec.selector.take().map(PodSelector::from);
        let (labels, pod_spec) = if is_pod {
            (metadata.labels, spec)
        } else {
            let template = spec.template?;
            (template.metadata.labels, template.spec)
        };
        let placement = pod_spec.placement(is_admitted);
        Some(Workload {
            id,
            kind,
            owner,
            selector,
            labels,
            is_bound: is_admitted && placement.node_name.is_some(),
            placement: Rc::new(placement),
            runtime_class: Some(pod_spec.runtime_class_name)
                .filter(|name| !is_admitted && !name.is_empty()),
            scheduling_terms: pod_spec
                .affinity
                .into_scheduling_terms(pod_spec.topology_spread_constraints),
            origin: None,
            is_live,
            is_hook,
            is_idle,
        })
    }

    /// Whether it will run no more pods.
    fn is_inactive(&self, kind: &WorkloadKind) -> bool {
        let is_finished_pod = matches!(&*self.status.phase, "Succeeded" | "Failed");
        let is_finished_job = kind.name == "Job"
            && self.status.conditions.iter().any(|condition| {
                matches!(&*condition.r#type, "Complete" | "Failed")
                    && condition.status.eq_ignore_ascii_case("True")
            });
        let replicas = self.spec.replicas.as_ref();
        let is_old_replica_set = kind.name == "ReplicaSet"
            && self.metadata.has_owner()
            && replicas.is_some_and(|replicas| &*replicas.0 == "0");
        self.metadata.deletion_timestamp.is_some()
            || is_finished_pod
            || is_finished_job
            || is_old_replica_set
    }
}

impl Spec {
    fn is_idle(&self) -> bool {
        let is = |field: &Option<lenient::Scalar>, value: &str| {
            field
                .as_ref()
                .is_some_and(|own| own.0.eq_ignore_ascii_case(value))
        };
        is(&self.replicas, "0") || is(&self.parallelism, "0") || is(&self.suspend, "true")
    }

    /// `is_admitted` is true for a live pod, which already has whatever admission plugins add.
    fn placement(&self, is_admitted: bool) -> Placement {
        let mut tolerations: Vec<Toleration> = self
            .tolerations
            .iter()
            .map(|ValidToleration(toleration)| toleration.clone())
            .collect();
        let has_numeric_toleration = has_numeric_toleration(&tolerations);
        let awaits_runtime_class = !is_admitted && !self.runtime_class_name.is_empty();
        if !is_admitted {
            // The ExtendedResourceToleration admission plugin will add these.
            tolerations.extend(self.extended_resources().map(|name| Toleration {
                key: name.clone(),
                operator: "Exists".into(),
                effect: "NoSchedule".into(),
                ..Toleration::default()
            }));
        }
        let needs_device =
            self.extended_resources().next().is_some() || !self.resource_claims.is_empty();
        let mut placement = Placement {
            node_name: Some(NodeName::new(self.node_name.clone())).filter(|name| !name.is_empty()),
            node_selector: PodSelector::from_labels(self.node_selector.clone()).requirements(),
            affinity: self.affinity.required_node_terms(),
            tolerations,
            is_incomplete: has_numeric_toleration || awaits_runtime_class,
            has_other_constraints: needs_device || self.affinity.has_required_pod_affinity(),
            os: self.os.name.clone(),
        };
        if !is_admitted {
            let added = compute_class::tolerations(&placement);
            placement.tolerations.extend(added);
        }
        placement
    }

    /// The extended resources that the containers request, such as `nvidia.com/gpu`.
    fn extended_resources(&self) -> impl Iterator<Item = &Text> {
        self.containers
            .iter()
            .chain(&self.init_containers)
            .map(|container| &container.resources)
            .flat_map(|resources| resources.limits.iter().chain(resources.requests.iter()))
            .filter(|(name, amount)| {
                name.contains('/') && !is_in_domain(name, "kubernetes.io") && &***amount != "0"
            })
            .map(|(name, _)| name)
    }
}
