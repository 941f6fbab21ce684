//! The phase of a migration, and what it is waiting for.

use std::collections::{BTreeMap, HashMap, HashSet};

use k8s_openapi::jiff::Timestamp;

use super::pod::Pod;
use super::pools::{Member, Pools};
use crate::analysis::workloads::placement::{IfUnknown, Placement};
use crate::analysis::workloads::workload::WorkloadId;
use crate::model::migration::Phase;
use crate::model::name::NodeName;
use crate::model::text::Text;
use crate::model::well_known::CORDON_TAINT;

pub struct Progress {
    pub phase: Phase,
    pub blue: BlueProgress,
    /// `None` if no green pool was named.
    pub green: Option<GreenProgress>,
    /// The pods, as `namespace/name`, that may have come from blue and are not ready yet.
    pub unready_pods: Vec<String>,
}

pub struct BlueProgress {
    pub nodes: usize,
    pub cordoned: usize,
    /// The pods that a drain removes, as `namespace/name`. `None` if pods could not be read.
    pub pods: Option<Vec<String>>,
    /// Not counting the volumes of pods that stay until the end.
    pub attached_volumes: usize,
    pub is_defined: bool,
    pub autoscales: bool,
}

pub struct GreenProgress {
    pub nodes: usize,
    /// The nodes that are not up yet, by the first thing that each waits for.
    pub starting: BTreeMap<Startup, Vec<NodeName>>,
    pub autoscales: bool,
    /// Whether the findings take it to be a copy of blue.
    pub is_assumed: bool,
}

/// Why a node is not up yet.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Startup {
    NotReady,
    /// All of green is, as after a rollback.
    Cordoned,
    Drifted,
    Taint(Text),
    /// This DaemonSet has no ready pod on it.
    DaemonSet(WorkloadId),
}

impl Progress {
    pub(super) fn of(pools: &Pools<'_>) -> Self {
        let blue = BlueProgress::of(pools);
        let green = GreenProgress::of(pools);
        let unready_pods = unready_pods(pools);
        let is_empty = blue.pods.as_ref().is_some_and(Vec::is_empty) && blue.attached_volumes == 0;
        let phase = if pools.is_green_missing() {
            Phase::NoGreen
        } else if green
            .as_ref()
            .is_some_and(|green| !green.starting.is_empty())
        {
            Phase::GreenStarting
        } else if blue.nodes == 0 && !blue.is_defined {
            Phase::Done
        } else if blue.cordoned < blue.nodes {
            Phase::ReadyToDrain
        } else if blue.nodes == 0 && blue.autoscales {
            // An empty pool that autoscales can still be given pods.
            Phase::Draining
        } else if blue.nodes == 0 || (is_empty && unready_pods.is_empty()) {
            Phase::SafeToDelete
        } else {
            Phase::Draining
        };
        Self {
            phase,
            blue,
            green,
            unready_pods,
        }
    }
}

impl BlueProgress {
    fn of(pools: &Pools<'_>) -> Self {
        let inputs = pools.inputs;
        let mut pods: Vec<String> = pools.pods_to_evict().map(Pod::qualified_name).collect();
        pods.sort();
        Self {
            nodes: pools.blue.len(),
            cordoned: pools
                .blue
                .iter()
                .filter(|member| member.node.cordoned)
                .count(),
            pods: inputs.objects.has_all_pods.then_some(pods),
            attached_volumes: pools
                .blue
                .iter()
                .map(|member| volumes_to_detach(pools, member))
                .sum(),
            is_defined: inputs.sizes.contains_key(inputs.blue),
            autoscales: inputs.autoscales(inputs.blue),
        }
    }
}

fn volumes_to_detach(pools: &Pools<'_>, member: &Member<'_>) -> usize {
    let staying = member.pods.iter().filter(|pod| !pod.is_regular());
    let volumes = staying.flat_map(|pod| pools.inputs.objects.storage.volumes_of(pod));
    let kept: HashSet<&Text> = volumes
        .filter_map(|volume| volume.attachment.as_ref())
        .collect();
    let attached = member.status.attached_volumes.iter();
    attached.filter(|name| !kept.contains(name)).count()
}

impl GreenProgress {
    fn of(pools: &Pools<'_>) -> Option<Self> {
        let name = pools.inputs.green?;
        let daemon_sets = pools.inputs.objects.dependents.daemon_sets();
        let mut starting: BTreeMap<Startup, Vec<NodeName>> = BTreeMap::new();
        let is_closed = pools.green().all(|member| member.node.cordoned);
        for member in pools.green() {
            let has_ready_pod = |id: &WorkloadId| {
                let mut ready = member
                    .pods
                    .iter()
                    .filter(|pod| pod.is_ready && !pod.is_terminating);
                ready.any(|pod| pod.spec.controller.as_ref() == Some(id))
            };
            let lacking = daemon_sets.iter().find(|(id, filter)| {
                pools.inputs.objects.has_all_pods
                    && filter.accepts(&member.info)
                    && !has_ready_pod(id)
            });
            let mut drift = pools
                .inputs
                .drift
                .get(&member.node.name)
                .into_iter()
                .flatten();
            let startup = if !member.status.is_ready {
                Startup::NotReady
            } else if is_closed {
                Startup::Cordoned
            } else if drift.any(|change| !change.removes_startup_taint()) {
                Startup::Drifted
            } else if let Some(taint) = member.transient_taint() {
                Startup::Taint(taint.key.clone())
            } else if let Some((id, _)) = lacking {
                Startup::DaemonSet((*id).clone())
            } else {
                continue;
            };
            starting
                .entry(startup)
                .or_default()
                .push(member.node.name.clone());
        }
        Some(Self {
            nodes: pools.green().count(),
            starting,
            autoscales: pools.inputs.autoscales(name),
            is_assumed: pools.is_green_assumed(),
        })
    }
}

/// Kubernetes does not record which pod replaces an evicted one, so every newer pod that could
/// run on blue or green counts.
fn unready_pods(pools: &Pools<'_>) -> Vec<String> {
    let cordoned = pools.blue.iter().filter(|member| member.node.cordoned);
    // `None` sorts first, so one cordon at an unknown time makes every pod count.
    let Some(first_cordon) = cordoned.map(cordon_time).min() else {
        return Vec::new();
    };
    let blue_nodes: HashSet<&NodeName> =
        pools.blue.iter().map(|member| &member.node.name).collect();
    let mut is_suited: HashMap<&Placement, bool> = HashMap::new();
    let mut unready = Vec::new();
    for pod in &pools.inputs.objects.pods {
        let is_older = pod.created.is_some() && pod.created < first_cordon;
        let is_on_blue = pod
            .node
            .as_ref()
            .is_some_and(|node| blue_nodes.contains(node));
        if pod.is_ready || pod.is_terminating || !pod.is_regular() || is_older || is_on_blue {
            continue;
        }
        let placement = &pod.spec.placement;
        let is_suited = is_suited.entry(placement).or_insert_with(|| {
            let green = pools.remaining().filter(|node| pools.is_green(node));
            green
                .chain(pools.blue_infos())
                .any(|node| placement.can_run_on(node, IfUnknown::Match))
        });
        if *is_suited {
            unready.push(pod.qualified_name());
        }
    }
    unready.sort();
    unready
}

/// Either time can be later than the cordon, so the earlier one is taken.
fn cordon_time(member: &Member<'_>) -> Option<Timestamp> {
    let taint = member
        .node
        .taints
        .iter()
        .find(|taint| &*taint.key == CORDON_TAINT);
    let tainted = taint.and_then(|taint| taint.time_added.as_ref()?.as_ref()?.parse().ok());
    tainted
        .into_iter()
        .chain(member.status.cordon_written)
        .min()
}
