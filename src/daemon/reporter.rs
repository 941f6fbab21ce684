//! Publishes what the controller has done, and each cluster summary. Metrics and policy status show
//! the whole state, whereas the log and Events get only the findings that are new.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use tokio::sync::watch;
use tracing::{debug, error, info, warn};

use super::controller::{Cause, Occurrence};
use super::events::EventRecorder;
use super::metrics::Metrics;
use super::milestones::Milestones;
use super::notices::{NoticeSender, Notices};
use super::repairs::describe_overwritten;
use super::source::ActivePolicies;
use super::status::StatusWriter;
use super::summary::ClusterSummary;
use crate::model::change::Change;
use crate::model::diagnostic::{Diagnostic, DiagnosticId};
use crate::model::message::{escape_control, join_truncated};
use crate::model::name::PolicyName;
use crate::model::node::Node;
use crate::model::revision::Revision;
use crate::model::rule::{Rule, Severity};
use crate::model::text::Text;

const MAX_NODES_LOGGED: usize = 5;
const MAX_CHANGES_LOGGED: usize = 20;
const MAX_POLICIES_LOGGED: usize = 20;

pub struct Reporter {
    metrics: Arc<Metrics>,
    events: EventRecorder,
    status_writer: Option<StatusWriter>,
    notices: watch::Receiver<Notices>,
    /// Keeps the channel open even if every background task has dropped its sender.
    _notice_sender: NoticeSender,
    /// False for an agent, which sees only its own node.
    sees_all_nodes: bool,
    /// The `report_id` of each finding in the previous summary.
    reported: BTreeSet<DiagnosticId>,
    milestones: Milestones,
}

impl Reporter {
    pub fn new(
        metrics: Arc<Metrics>,
        events: EventRecorder,
        status_writer: Option<StatusWriter>,
        notices: NoticeSender,
        sees_all_nodes: bool,
    ) -> Self {
        Self {
            metrics,
            events,
            status_writer,
            notices: notices.subscribe(),
            _notice_sender: notices,
            sees_all_nodes,
            reported: BTreeSet::new(),
            milestones: Milestones::default(),
        }
    }

    /// Whether a background task has published findings since the last report.
    pub fn is_due(&self) -> bool {
        self.notices.has_changed().unwrap_or(false)
    }

    pub fn set_connected(&self, connected: bool) {
        self.metrics.set_connected(connected);
    }

    pub fn occurrence(&self, occurrence: Occurrence) {
        match occurrence {
            Occurrence::Synced {
                node,
                pool,
                changes,
                revisions,
            } => self.synced(&node, pool.as_deref(), &changes, &revisions),
            Occurrence::WriteFinished(result) => self.metrics.count_write(result),
            Occurrence::Converged(time) => self.metrics.observe_convergence(time),
            Occurrence::StartupTaintRestored(node) => {
                warn!(%node, "the startup taint was put back, because a webhook dropped or changed one of the node's taints");
            }
            Occurrence::KeysLost { node, pool, lost } => {
                self.events.keys_lost(&node, pool.as_deref(), &lost)
            }
            Occurrence::LetThrough {
                policy,
                revision,
                warnings,
            } => {
                for warning in &warnings {
                    log(warning);
                    self.events.finding(warning, None);
                }
                if let Some(revision) = revision {
                    info!(%policy, %revision, "the revision is now stable");
                }
            }
            Occurrence::Pruning(policies) => {
                info!(policies = %join_truncated(&policies, MAX_POLICIES_LOGGED), "pruning");
            }
        }
    }

    fn synced(
        &self,
        node: &Node,
        pool: Option<&str>,
        changes: &[(Change, Cause)],
        revisions: &BTreeMap<PolicyName, Revision>,
    ) {
        if changes.is_empty() {
            debug!(node = %node.name, "record updated");
            return;
        }
        let causes: BTreeSet<&Cause> = changes.iter().map(|(_, cause)| cause).collect();
        let cause = join_truncated(&causes, causes.len());
        let repairs = changes.iter().filter(|(_, cause)| *cause == Cause::Drift);
        let overwritten = repairs.filter_map(|(change, _)| describe_overwritten(node, change));
        let overwritten = join_truncated(overwritten, MAX_CHANGES_LOGGED);
        let overwritten = escape_control(&overwritten);
        let overwritten = (!overwritten.is_empty()).then_some(&*overwritten);
        let revisions = revisions
            .iter()
            .map(|(policy, revision)| format!("{policy}={revision}"));
        let revisions = join_truncated(revisions, MAX_POLICIES_LOGGED);
        let revision = (!revisions.is_empty()).then_some(&*revisions);
        let changes = join_truncated(changes.iter().map(|(change, _)| change), MAX_CHANGES_LOGGED);
        let changes = escape_control(&changes);
        info!(node = %node.name, pool, cause, revision, %changes, overwritten, "node synced");
        if causes.contains(&Cause::Drift) {
            self.events.repaired(node, &changes, overwritten);
        } else {
            self.events.reconciled(node, &changes);
        }
    }

    pub fn report(
        &mut self,
        mut summary: ClusterSummary,
        policies: &ActivePolicies,
        is_leader: bool,
    ) {
        let notices = self.notices.borrow_and_update();
        summary
            .findings
            .extend(notices.findings.values().flatten().cloned());
        drop(notices);

        if !self.sees_all_nodes {
            summary
                .findings
                .retain(|finding| finding.rule != Rule::NoMatch);
        }
        summary.findings.sort_by(Diagnostic::display_order);
        self.metrics.update(&summary, &policies.set, is_leader);
        let milestones = self.milestones.update(&summary, &policies.set);
        match &self.status_writer {
            Some(writer) if is_leader => writer.update(&summary, policies),
            Some(writer) => writer.clear(),
            None => {}
        }
        if !is_leader {
            // The leader reports the rest, but only this process knows what its own writes evicted.
            summary
                .findings
                .retain(|finding| finding.rule == Rule::Displaced);
        }
        for milestone in milestones
            .iter()
            .filter(|_| is_leader && self.sees_all_nodes)
        {
            info!(policy = %milestone.policy, revision = %milestone.revision, "{}", milestone.message());
            self.events.milestone(milestone, policies);
        }
        for finding in &summary.findings {
            if !self.reported.contains(&report_id(finding)) {
                log(finding);
                self.events
                    .finding(finding, self.sees_all_nodes.then_some(policies));
            }
        }
        self.reported = summary.findings.iter().map(report_id).collect();
    }
}

/// The identity by which a finding is reported only once. A taint that pods hold back is reported
/// once for its policy and key, although a template can give it another value on each new node.
fn report_id(finding: &Diagnostic) -> DiagnosticId {
    let mut id = finding.id();
    if finding.rule == Rule::Held && !finding.affected.pods.is_empty() {
        id.subject.cause = Text::default();
    }
    id
}

fn log(finding: &Diagnostic) {
    let code = finding.rule.id();
    let policy = finding.subject.policy.as_deref();
    let revision = finding.subject.revision.as_deref();
    let pool = finding.pool().map(|pool| &**pool);
    let verdict = finding.verdict.map(|verdict| verdict.name());
    let affected = &finding.affected.nodes;
    let nodes = (!affected.is_empty()).then(|| join_truncated(affected, MAX_NODES_LOGGED));
    let message = escape_control(&finding.message);
    let fix = &*escape_control(&finding.fix);
    match finding.severity {
        Severity::Error => error!(
            code,
            policy, revision, pool, verdict, nodes, fix, "{message}"
        ),
        Severity::Warning => warn!(
            code,
            policy, revision, pool, verdict, nodes, fix, "{message}"
        ),
        Severity::Info => info!(
            code,
            policy, revision, pool, verdict, nodes, fix, "{message}"
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn held(policy: &str, key: &str, cause: &str) -> Diagnostic {
        Diagnostic::new(Rule::Held, "held", "drain the node")
            .for_policy(&policy.parse::<PolicyName>().unwrap())
            .for_named_key(key)
            .with_cause(cause)
    }

    #[test]
    fn a_taint_held_by_pods_is_reported_once_for_each_policy_and_key() {
        let id = |policy, key, value, pod: &str| {
            report_id(&held(policy, key, value).with_pods([pod.to_owned()]))
        };
        let first = id("gpu", "t", "one", "default/a");
        assert_eq!(first, id("gpu", "t", "two", "default/b"));
        assert_ne!(first, id("web", "t", "one", "default/a"));
        assert_ne!(first, id("gpu", "u", "one", "default/a"));
    }

    #[test]
    fn a_taint_held_by_a_failed_pod_list_is_reported_for_each_error() {
        assert_ne!(
            report_id(&held("gpu", "t", "Forbidden")),
            report_id(&held("gpu", "t", "Unreachable"))
        );
    }
}
