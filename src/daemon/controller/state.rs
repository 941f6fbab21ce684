//! The controller's state, and what the control loop can ask about it.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use fastrand::Rng;

use super::decider::Decider;
use super::missing::{FormerPools, node_not_found};
use super::protocol::{Config, Effect};
use super::prune::Pruner;
use crate::daemon::error::agent_cannot_stage;
use crate::daemon::freshness::Freshness;
use crate::daemon::node_cache::{NodeCache, Trigger};
use crate::daemon::source::ActivePolicies;
use crate::daemon::summary::ClusterSummary;
use crate::model::name::NodeName;
use crate::model::node::Node;
use crate::plan::{Phase, Planner};
use crate::reconcile::Scheduler;

/// A summary visits every node, so a cluster that keeps changing gets one less often the larger it is.
const NODES_SUMMARIZED_PER_SECOND: usize = 1000;
const MAX_SECONDS_BETWEEN_REPORTS: usize = 10;

pub struct Controller {
    pub(super) config: Config,
    pub(super) rng: Rng,
    pub(super) effects: Vec<Effect>,

    /// `None` until all the policies have been read. Nothing is planned before that.
    pub(super) policies: Option<Arc<ActivePolicies>>,
    pub(super) planner: Option<Planner>,
    pub(super) freshness: Freshness,
    pub(super) pruner: Pruner,
    pub(super) decider: Decider,
    /// Whether something has changed that may have opened or closed one of the decider's cases.
    pub(super) has_new_cases: bool,

    pub(super) nodes: NodeCache,
    pub(super) former_pools: FormerPools,
    pub(super) scheduler: Scheduler,
    /// Nodes that have not been planned since the planner was replaced, and why it was.
    pub(super) unplanned: Vec<NodeName>,
    pub(super) replan_trigger: Trigger,
    /// Nodes whose startup taint waits for the policies to be confirmed.
    pub(super) awaiting_confirmation: BTreeSet<NodeName>,
    /// Nodes with a taint that waits for pods to leave.
    pub(super) held: BTreeSet<NodeName>,
    pub(super) pod_watch: PodWatch,

    pub(super) is_leader: bool,
    pub(super) is_stopping: bool,
    /// While stopping, when to give up on rollbacks and audits. `None` once that time has passed.
    pub(super) stop_deadline: Option<Instant>,
    /// Whether the first list of nodes has finished.
    pub(super) has_listed: bool,
    /// Whether a webhook has ever been seen to drop or change one of our taints.
    pub(super) taints_get_altered: bool,
    /// Whether the last summary is out of date, or will be with time alone.
    pub(super) needs_report: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum PodWatch {
    Off,
    /// It has been asked for, but has not opened or has failed.
    Down,
    Open,
}

impl Controller {
    pub fn new(config: Config) -> Self {
        Self {
            rng: Rng::with_seed(config.seed),
            effects: Vec::new(),
            policies: None,
            planner: None,
            freshness: Freshness::new(config.policies_come_from_cluster),
            pruner: Pruner::new(&config),
            decider: Decider::new(&config),
            has_new_cases: false,
            nodes: NodeCache::default(),
            former_pools: FormerPools::default(),
            scheduler: Scheduler::new(config.concurrency),
            unplanned: Vec::new(),
            replan_trigger: Trigger::Resync,
            awaiting_confirmation: BTreeSet::new(),
            held: BTreeSet::new(),
            pod_watch: PodWatch::Off,
            is_leader: false,
            is_stopping: false,
            stop_deadline: None,
            has_listed: false,
            taints_get_altered: false,
            needs_report: false,
            config,
        }
    }

    /// When to send [`Input::Wakeup`](super::Input::Wakeup), unless another input comes first.
    pub fn next_wakeup(&self, now: Instant) -> Option<Instant> {
        if self.is_stopping {
            let deadline = self
                .stop_deadline
                .filter(|_| self.has_unfinished_writes())?;
            return Some(
                self.scheduler
                    .next_wakeup(now)
                    .map_or(deadline, |time| time.min(deadline)),
            );
        }
        if !self.unplanned.is_empty() {
            return Some(now);
        }
        [
            self.scheduler.next_wakeup(now),
            self.freshness.next_wakeup(),
            self.pruner.next_wakeup(),
            self.decider.next_wakeup().filter(|_| self.can_assess()),
        ]
        .into_iter()
        .flatten()
        .min()
    }

    /// Whether it has been told to stop, and has finished or given up on every write.
    pub fn has_stopped(&self) -> bool {
        self.is_stopping && self.scheduler.is_idle() && !self.has_unfinished_writes()
    }

    fn has_unfinished_writes(&self) -> bool {
        self.nodes
            .iter()
            .any(|cached| cached.task.has_unfinished_write())
    }

    /// Whether every node's status reflects the current policies.
    pub fn is_fully_planned(&self) -> bool {
        self.has_listed && self.planner.is_some() && self.unplanned.is_empty()
    }

    pub fn is_current(&self) -> bool {
        self.freshness.is_current()
    }

    pub fn is_leader(&self) -> bool {
        self.is_leader
    }

    /// The decisions about revisions, including those that have not been published.
    #[cfg(test)]
    pub fn latest_decisions(&self) -> crate::model::decision::Decisions {
        let policies = self.policies.as_ref();
        policies
            .map(|policies| self.decider.latest(policies))
            .unwrap_or_default()
    }

    pub fn cached_nodes(&self) -> Vec<&Node> {
        self.nodes.iter().map(|cached| &*cached.node).collect()
    }

    pub fn needs_report(&self) -> bool {
        self.needs_report
    }

    /// How long to wait after one summary before the next. A decision is published with a summary, and
    /// never waits.
    pub fn seconds_between_reports(&self) -> usize {
        if !self.decider.proposals().is_empty() {
            return 0;
        }
        (self.nodes.len() / NODES_SUMMARIZED_PER_SECOND).min(MAX_SECONDS_BETWEEN_REPORTS)
    }

    /// The state of all nodes, with the policies that it refers to. `None` while some are unplanned.
    pub fn summarize(&mut self, now: Instant) -> Option<(ClusterSummary, Arc<ActivePolicies>)> {
        let policies = self.policies.clone().filter(|_| self.is_fully_planned())?;
        let mut summary = ClusterSummary::new(&self.nodes, &policies.set, now);
        if let Some(name) = &self.config.node
            && self.nodes.is_empty()
        {
            summary.findings.push(node_not_found(name));
        }
        summary.findings.extend(self.decider.findings().cloned());
        summary.proposals = self.decider.proposals();
        let cannot_stage = self.config.node.is_some() && !self.config.policies_come_from_cluster;
        for transition in self
            .planner
            .iter()
            .flat_map(|planner| planner.transitions.iter())
        {
            let policy = summary
                .policies
                .entry(transition.name().clone())
                .or_default();
            policy.phase = Phase::of(transition);
            if cannot_stage {
                summary
                    .findings
                    .push(agent_cannot_stage(&transition.newest));
            }
        }
        self.needs_report = self
            .nodes
            .iter()
            .any(|cached| cached.task.has_expiring_findings(now));
        Some((summary, policies))
    }
}
