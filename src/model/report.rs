//! The report that `drift`, `apply`, `release`, `advise` and `check` return.

use std::collections::BTreeMap;

use super::change::Change;
use super::diagnostic::Diagnostic;
use super::name::{NodeName, PolicyName, PoolName};
use super::policy::{Policy, PolicyOrigin};
use super::revision::Revision;
use super::rule::{Rule, Severity};

#[derive(Debug)]
pub struct Report {
    pub kind: ReportKind,
    pub summary: Summary,
    /// The valid policies, sorted by name.
    pub policies: Vec<PolicyRevision>,
    /// Only nodes with changes, sorted by name.
    pub nodes: Vec<NodeChanges>,
    pub findings: Vec<Diagnostic>,
    /// How many nodes each pool has, and how many are in no pool.
    pub pool_sizes: BTreeMap<Option<PoolName>, usize>,
}

/// What the changes in a report mean.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ReportKind {
    /// The nodes have drifted, and `apply_command` would make the changes.
    Drift { apply_command: String },
    /// The command would have made the changes without `--dry-run`.
    DryRun,
    /// The changes have been made.
    Applied,
    /// Only the findings matter, because the command does not look for drift.
    FindingsOnly,
}

/// Counts of nodes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Summary {
    pub nodes: usize,
    /// Matched by at least one policy.
    pub matched: usize,
    /// With changes to make.
    pub drifted: usize,
    /// With a finding that is an error.
    pub failed: usize,
    /// Left out by a filter, and so in none of the other counts.
    pub excluded: usize,
}

/// A policy's newest revision, and how far it has been let through.
#[derive(Debug)]
pub struct PolicyRevision {
    pub name: PolicyName,
    pub revision: Revision,
    /// The name of its phase. `None` if the command does not look at that.
    pub state: Option<&'static str>,
    /// `None` if it is unknown.
    pub stable_revision: Option<Revision>,
    /// `None` if it was not read from a file.
    pub origin: Option<PolicyOrigin>,
}

impl PolicyRevision {
    pub fn of(policy: &Policy) -> Self {
        Self {
            name: policy.name.clone(),
            revision: policy.revision.clone(),
            state: None,
            stable_revision: None,
            origin: policy.origin.clone(),
        }
    }

    /// Whether it is held, halted, pending or rolling out.
    pub fn is_unfinished(&self) -> bool {
        self.state.is_some() && self.stable_revision.as_ref() != Some(&self.revision)
    }
}

#[derive(Debug)]
pub struct NodeChanges {
    pub name: NodeName,
    pub pool: Option<PoolName>,
    pub changes: Vec<Change>,
}

impl Report {
    /// A report with no changes, whose counts are all zero.
    pub fn from_findings(mut findings: Vec<Diagnostic>) -> Self {
        findings.sort_by(Diagnostic::display_order);
        Self {
            kind: ReportKind::FindingsOnly,
            summary: Summary::default(),
            policies: Vec::new(),
            nodes: Vec::new(),
            findings,
            pool_sizes: BTreeMap::new(),
        }
    }

    /// Whether some node still has changes to make, now that the command has run.
    pub fn drift_remains(&self) -> bool {
        match self.kind {
            ReportKind::Drift { .. } => self.summary.drifted > 0 || self.has_waiting_edits(),
            ReportKind::DryRun => self.summary.drifted > 0,
            ReportKind::Applied => self
                .findings
                .iter()
                .any(|finding| finding.rule == Rule::WriteRefused),
            ReportKind::FindingsOnly => false,
        }
    }

    /// Whether a revision has yet to reach some nodes, or a prune is held.
    fn has_waiting_edits(&self) -> bool {
        let is_hold = |finding: &Diagnostic| {
            finding.rule == Rule::Impact && finding.severity == Severity::Error
        };
        self.policies.iter().any(PolicyRevision::is_unfinished) || self.findings.iter().any(is_hold)
    }
}
