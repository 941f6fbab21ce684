//! The daemon's cache of nodes and their reconcile state. Entries are kept small, because
//! thousands of them stay in memory for as long as it runs.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use super::freshness::Ticket;
use super::repairs;
use crate::analysis::at_risk;
use crate::model::diagnostic::Diagnostic;
use crate::model::name::{NodeName, PolicyName, PoolName};
use crate::model::node::Node;
use crate::model::policy_set::PolicySet;
use crate::model::text::Interner;
use crate::plan::Plan;
use crate::reconcile::NodeTask;

/// The time from the start of one list of nodes to the next. Versions are compared only within an
/// epoch, because they go backwards when etcd is restored.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Epoch(u32);

#[derive(Default)]
pub struct CachedNode {
    pub node: Arc<Node>,
    /// When `node` was last seen.
    epoch: Epoch,
    pub status: NodeStatus,
    pub task: NodeTask,
    /// The request in flight, if there is one.
    pub request: Option<SentRequest>,
    pub drift: Option<Drift>,
    pub confirmation: Option<Box<Confirmation>>,
}

/// What was known about a node when a request for it was sent.
#[derive(Clone, Copy)]
pub struct SentRequest {
    pub epoch: Epoch,
    pub version: Option<u64>,
}

impl SentRequest {
    /// Whether the response shows an older node than was known, which only a restore of etcd explains.
    pub fn is_newer_than(self, response: &Node) -> bool {
        response.version.is_some() && response.version < self.version
    }
}

/// When and how a node was first found to need a write.
#[derive(Clone, Copy)]
pub struct Drift {
    pub since: Instant,
    pub trigger: Trigger,
}

/// What prompted a plan.
#[derive(Clone, Copy, PartialEq)]
pub enum Trigger {
    NodeJoined,
    NodeChanged,
    PolicyEdit,
    /// Nothing is known to have changed, as at startup.
    Resync,
}

/// The confirmation of the policies that a node's startup taint is waiting for.
pub struct Confirmation {
    pub ticket: Ticket,
    pub overdue_at: Instant,
}

/// A summary of a node's latest plan.
#[derive(Default, PartialEq)]
pub struct NodeStatus {
    pub pool: Option<PoolName>,
    /// Whether it is in a pool that a bare `*` does not match.
    pub is_named_only: bool,
    pub matched: Box<[PolicyName]>,
    /// The policies whose newest revision is not in force on the node.
    pub behind: Box<[PolicyName]>,
    pub drifted: bool,
    pub has_startup_taint: bool,
    /// The policies that have a change to make.
    pub drifted_from: Box<[PolicyName]>,
    pub findings: Box<[Diagnostic]>,
}

impl NodeStatus {
    pub fn new(plan: &Plan, has_startup_taint: bool, extra_finding: Option<Diagnostic>) -> Self {
        let mut drifted_from: Vec<PolicyName> = plan
            .outstanding()
            .filter_map(|change| change.policy.clone())
            .collect();
        drifted_from.sort();
        drifted_from.dedup();
        Self {
            pool: plan.pool_name().cloned(),
            is_named_only: plan.named_only_pool().is_some(),
            matched: plan.matched.clone().into(),
            behind: plan.behind.clone().into(),
            drifted: plan.outstanding().next().is_some(),
            has_startup_taint,
            drifted_from: drifted_from.into(),
            findings: plan.findings.iter().cloned().chain(extra_finding).collect(),
        }
    }
}

impl CachedNode {
    pub fn findings(&self, now: Instant) -> impl Iterator<Item = &Diagnostic> {
        self.status.findings.iter().chain(self.task.findings(now))
    }
}

/// What storing a node has changed.
#[derive(Clone, Copy, PartialEq)]
pub enum Update {
    Added,
    /// It differs in a way that can change its plan.
    Changed,
    Unchanged,
}

#[derive(Default)]
pub struct NodeCache {
    nodes: BTreeMap<NodeName, Box<CachedNode>>,
    epoch: Epoch,
    interner: Interner,
}

impl NodeCache {
    pub fn get(&self, name: &NodeName) -> Option<&CachedNode> {
        self.nodes.get(name).map(|cached| &**cached)
    }

    pub fn get_mut(&mut self, name: &NodeName) -> Option<&mut CachedNode> {
        self.nodes.get_mut(name).map(|cached| &mut **cached)
    }

    pub fn iter(&self) -> impl Iterator<Item = &CachedNode> {
        self.nodes.values().map(|cached| &**cached)
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut CachedNode> {
        self.nodes.values_mut().map(|cached| &mut **cached)
    }

    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    pub fn is_empty(&self) -> bool {
        self.nodes.is_empty()
    }

    pub fn epoch(&self) -> Epoch {
        self.epoch
    }

    /// Whether the cache has a newer version of this node. The response to a write can arrive
    /// before older watch events, which must then be ignored.
    pub fn is_outdated(&self, node: &Node) -> bool {
        let cached = self
            .get(&node.name)
            .filter(|cached| cached.epoch == self.epoch);
        match (cached.and_then(|cached| cached.node.version), node.version) {
            (Some(cached_version), Some(version)) => version < cached_version,
            _ => false,
        }
    }

    /// Stores the node. The caller must first remove another node with the same name.
    pub fn update(
        &mut self,
        mut node: Node,
        policy_set: Option<&PolicySet>,
        now: Instant,
    ) -> Update {
        let mut update = Update::Changed;
        let cached = self.nodes.entry(node.name.clone()).or_insert_with(|| {
            update = Update::Added;
            Box::default()
        });
        cached.epoch = self.epoch;
        if update != Update::Added && cached.node.has_same_plan_inputs(&node) {
            Arc::make_mut(&mut cached.node).version = node.version;
            return Update::Unchanged;
        }
        if !cached.task.is_contested(now) {
            drop_unneeded_managers(&mut node, policy_set);
        }
        node.intern(&mut self.interner);
        cached.node = Arc::new(node);
        update
    }

    pub fn remove(&mut self, name: &NodeName) -> Option<Box<CachedNode>> {
        self.nodes.remove(name)
    }

    /// A relist updates nodes in place, so that it needs no second copy of the cache.
    pub fn begin_list(&mut self) {
        self.epoch.0 = self.epoch.0.wrapping_add(1);
    }

    /// The nodes that the list did not return, and that have therefore been deleted.
    pub fn unlisted(&self) -> Vec<Arc<Node>> {
        self.iter()
            .filter(|cached| cached.epoch != self.epoch)
            .map(|cached| cached.node.clone())
            .collect()
    }
}

/// Saves memory. The managers of drifted keys are kept so that the repair can name them. Manual ones
/// are kept for the keys at risk, with any other that shares a key and so would set it on a replacement.
/// Most nodes have none of these.
fn drop_unneeded_managers(node: &mut Node, policy_set: Option<&PolicySet>) {
    let mut keys = repairs::drifted_keys(node, policy_set);
    if let Some(managers) = &mut node.field_managers {
        for manager in managers
            .iter()
            .filter(|manager| at_risk::is_manual(manager))
        {
            keys.extend_from_slice(&manager.keys);
        }
        managers.retain(|manager| {
            at_risk::is_manual(manager) || keys.iter().any(|key| manager.owns(key))
        });
        managers.shrink_to_fit();
    }
}
