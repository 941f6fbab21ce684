//! The nodes on which a failure would halt a rollout at this moment.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use super::before::History;
use super::objects::PendingPod;
use super::window::{Window, later_by};
use crate::analysis::workloads::placement::{IfUnknown, NodeInfo, Placement};
use crate::model::decision::Rollout;
use crate::model::effect::Effect;
use crate::model::name::NodeName;
use crate::model::node::Node;
use crate::model::reserved::Conventions;
use crate::model::rollout::RolloutSettings;
use crate::model::well_known::REMOVAL_TAINTS;
use crate::plan::{Census, Planner, Transition};

/// A node that joined during the rollout, and was younger than this at its write, was still starting.
const STARTUP_TIME: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Soak {
    pub nodes: Vec<SoakingNode>,
}

pub struct SoakingNode {
    pub name: NodeName,
    pub(super) window: Window,
    pub(super) before: NodeInfo,
    pub(super) after: NodeInfo,
}

impl Soak {
    /// It has no nodes unless the transition's newest revision is rolling out.
    pub fn new(
        planner: &Planner,
        transition: &Transition,
        census: &Census,
        now: Timestamp,
    ) -> Self {
        let (Some(rollout), Some(settings)) =
            (transition.rollout_of_newest(), &transition.newest.rollout)
        else {
            return Self::default();
        };
        let history = History::new(planner, transition, census);
        let is_parked = is_parked(rollout, settings, census);
        let mut nodes = Vec::new();
        for changed in census.nodes() {
            let node = &*changed.node;
            if !changed.is_stamped || is_leaving(node) {
                continue;
            }
            let Some(window) = Window::of(rollout, settings.soak, node.last_synced, now) else {
                continue;
            };
            // A parked rollout is checked again when its limit is raised, so nothing is missed.
            if was_starting(node, rollout, &window) || (is_parked && window.is_long_over(now)) {
                continue;
            }
            nodes.push(SoakingNode {
                name: node.name.clone(),
                window,
                before: node_info(&history.before(node), &planner.conventions),
                after: node_info(node, &planner.conventions),
            });
        }
        Self { nodes }
    }

    /// Whether the pod may turn out to be a cause on some node.
    pub fn concerns(&self, pod: &PendingPod) -> bool {
        self.nodes.iter().any(|node| node.is_awaited_by(pod))
    }
}

impl SoakingNode {
    pub(super) fn accepted(&self, placement: &Placement) -> bool {
        placement.can_run_on(&self.before, IfUnknown::NoMatch)
    }

    /// Whether the node accepted such a pod before the write, and does not now.
    pub(super) fn has_shut_out(&self, placement: &Placement) -> bool {
        self.accepted(placement) && !placement.can_run_on(&self.after, IfUnknown::Match)
    }

    /// Whether the pod began to wait in the window, and is either a DaemonSet's pod for this node or
    /// one that the write has shut out.
    pub(super) fn is_awaited_by(&self, pod: &PendingPod) -> bool {
        if pod.health.daemon_set.is_some() {
            return self.accepted(&pod.placement);
        }
        let since = pod.health.unschedulable_since;
        since.is_some_and(|time| self.window.contains(time)) && self.has_shut_out(&pod.placement)
    }
}

/// Whether the rollout cannot go on until its limit is raised.
fn is_parked(rollout: &Rollout, settings: &RolloutSettings, census: &Census) -> bool {
    let total = census.nodes().len();
    let allowed = settings.limit.map_or(total, |limit| limit.of(total));
    rollout.at_limit && allowed < total && allowed <= census.reached_by(rollout).len()
}

fn is_leaving(node: &Node) -> bool {
    let mut taints = node.taints.iter();
    node.cordoned || taints.any(|taint| REMOVAL_TAINTS.contains(&&*taint.key))
}

fn was_starting(node: &Node, rollout: &Rollout, window: &Window) -> bool {
    node.created.is_some_and(|created| {
        created > rollout.started_at && later_by(created, STARTUP_TIME) > window.start
    })
}

/// Taints that no policy can set come and go with the node's state, so they are left out.
fn node_info(node: &Node, conventions: &Conventions) -> NodeInfo {
    let mut taints = node.taints.clone();
    taints.retain(|taint| {
        taint.effect != Effect::PreferNoSchedule
            && conventions.reserved_by(&taint.identity()).is_none()
    });
    NodeInfo {
        name: Some(node.name.clone()),
        labels: node.labels.clone(),
        taints,
        ..NodeInfo::default()
    }
}
