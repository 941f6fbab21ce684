//! Summarizes the state of all nodes at one moment, by pool and by policy.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use super::node_cache::{CachedNode, NodeCache};
use crate::model::decision::Decisions;
use crate::model::diagnostic::{Diagnostic, DiagnosticId};
use crate::model::finding_set::FindingSet;
use crate::model::name::{PolicyName, PoolName};
use crate::model::policy::Policy;
use crate::model::policy_set::PolicySet;
use crate::model::rule::{Rule, Severity};
use crate::plan::{Phase, hidden_label_warnings, no_match_findings};

#[derive(Default)]
pub struct ClusterSummary {
    /// How many nodes are in each pool and state. Nodes in no pool have the empty pool name.
    pub node_counts: BTreeMap<(PoolName, NodeState), i64>,
    pub policies: BTreeMap<PolicyName, PolicySummary>,
    pub findings: Vec<Diagnostic>,
    /// The findings of a node that belong to no single policy, such as a refused write. Each distinct
    /// set is stored once, however many nodes have it and however many policies match them.
    shared_findings: Vec<BTreeSet<DiagnosticId>>,
    /// The decisions that have been made and not yet published.
    pub proposals: Decisions,
}

/// The state of the nodes that one policy matches.
#[derive(Default)]
pub struct PolicySummary {
    pub matched: i64,
    pub drifted: i64,
    /// The nodes that have the newest revision in force, and have not drifted from it.
    pub updated: i64,
    pub phase: Phase,
    /// Paused nodes are not planned, so they are neither drifted nor known to be in sync.
    pub paused: i64,
    /// The indexes of its nodes' sets in the cluster summary's `shared_findings`.
    shared_findings: BTreeSet<usize>,
}

/// The `state` label of the `nodes` metric. A node is in the first state that applies to it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::EnumIter, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum NodeState {
    #[strum(serialize = "gated")]
    HasStartupTaint,
    Paused,
    Held,
    Failed,
    Drifted,
    #[strum(serialize = "in-line")]
    InSync,
    Unmatched,
}

impl NodeState {
    fn of(cached: &CachedNode, now: Instant) -> Self {
        let has_finding = |rule| cached.findings(now).any(|finding| finding.rule == rule);
        if cached.status.has_startup_taint {
            Self::HasStartupTaint
        } else if cached.node.is_paused() {
            Self::Paused
        } else if has_finding(Rule::Held) {
            Self::Held
        } else if cached.findings(now).any(is_failure) {
            Self::Failed
        } else if cached.status.drifted {
            Self::Drifted
        } else if cached.status.matched.is_empty() {
            Self::Unmatched
        } else {
            Self::InSync
        }
    }
}

/// Whether the finding means that a node cannot get one of its keys.
pub fn is_failure(finding: &Diagnostic) -> bool {
    match finding.rule {
        Rule::RenderFailed | Rule::WriteRefused | Rule::UnwritableKey => true,
        Rule::BadRecord => finding.severity == Severity::Error,
        _ => false,
    }
}

impl ClusterSummary {
    pub fn new(nodes: &NodeCache, policy_set: &PolicySet, now: Instant) -> Self {
        let mut summary = Self::default();
        let mut findings = FindingSet::default();
        let mut named_only_pools = BTreeSet::new();
        let mut shared_indexes = BTreeMap::new();
        for cached in nodes.iter() {
            let next_index = shared_indexes.len();
            let shared = shared_indexes.entry(shared_finding_ids(cached, now));
            summary.count_node(cached, *shared.or_insert(next_index), now);
            if cached.status.is_named_only {
                named_only_pools.extend(cached.status.pool.clone());
            }
            for finding in cached.findings(now) {
                findings.add_on_node(
                    &cached.node.name,
                    cached.status.pool.as_ref(),
                    finding.clone(),
                );
            }
        }
        summary.shared_findings = vec![BTreeSet::new(); shared_indexes.len()];
        for (ids, index) in shared_indexes {
            summary.shared_findings[index] = ids;
        }
        let pools = summary
            .node_counts
            .keys()
            .map(|(pool, _)| pool.clone())
            .filter(|pool| !pool.is_empty())
            .collect();
        let is_unmatched = |policy: &&Policy| {
            let counts = summary.policies.get(&policy.name);
            counts.is_none_or(|counts| counts.matched == 0)
        };
        let policies = policy_set.policies().iter().map(|policy| &**policy);
        let unmatched: Vec<&Policy> = policies.filter(is_unmatched).collect();
        findings.extend(no_match_findings(&unmatched, &pools, &named_only_pools));
        findings.extend(policy_set.findings());
        findings.extend(hidden_label_warnings(policy_set.policies()));
        summary.findings = findings.finish();
        summary
    }

    /// The findings on a policy's nodes that belong to no single policy.
    pub fn findings_shared_by(&self, policy: &PolicySummary) -> BTreeSet<&DiagnosticId> {
        let indexes = policy.shared_findings.iter();
        indexes
            .flat_map(|index| &self.shared_findings[*index])
            .collect()
    }

    fn count_node(&mut self, cached: &CachedNode, shared_index: usize, now: Instant) {
        let status = &cached.status;
        let pool = status.pool.clone().unwrap_or_else(|| PoolName::new(""));
        let state = NodeState::of(cached, now);
        *self.node_counts.entry((pool, state)).or_default() += 1;

        // A node also counts as drifted from a policy that has an error on it.
        let failed_policies = cached
            .findings(now)
            .filter(|finding| finding.severity == Severity::Error)
            .flat_map(|finding| &finding.subject.policy);
        let drifted_from: BTreeSet<&PolicyName> =
            status.drifted_from.iter().chain(failed_policies).collect();
        for &name in &drifted_from {
            self.policies.entry(name.clone()).or_default().drifted += 1;
        }

        for name in &status.matched {
            let policy = self.policies.entry(name.clone()).or_default();
            policy.matched += 1;
            if cached.node.is_paused() {
                policy.paused += 1;
            } else if !drifted_from.contains(name) && !status.behind.contains(name) {
                policy.updated += 1;
            }
            policy.shared_findings.insert(shared_index);
        }
    }
}

fn shared_finding_ids(cached: &CachedNode, now: Instant) -> BTreeSet<DiagnosticId> {
    cached
        .findings(now)
        .filter(|finding| finding.subject.policy.is_none() || finding.rule == Rule::Conflict)
        .map(Diagnostic::id)
        .collect()
}
