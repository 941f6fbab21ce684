//! The planner. From the policies and one node, it computes the changes to make, the findings and
//! the node's next record. Nothing here does I/O or reads a clock, so `run`, `apply` and `drift`
//! cannot disagree. Start reading at [`Planner::plan`].

mod audit;
mod census;
mod claims;
mod conflicts;
pub mod decide;
mod eviction;
mod hidden_labels;
mod holder;
mod keys;
mod machine;
mod newer_record;
mod no_match;
mod node_plan;
mod phase;
mod planner;
mod progress;
pub mod report;
mod restrictions;
mod rollback;
mod scenarios;
mod size_limit;
pub mod stamp;
mod startup_taint;
mod transition;
mod unwritable;
mod view;

#[cfg(test)]
pub(crate) mod tests;

pub use audit::EvictionAudit;
pub use census::Census;
pub use eviction::{NodePods, evicting_taint, ignores_daemon_sets};
pub use hidden_labels::hidden_label_warnings;
pub use no_match::no_match_findings;
pub use node_plan::Plan;
pub use phase::Phase;
pub use planner::{Mode, Planner, UndoTargets};
pub use progress::progress_finding;
pub use restrictions::{Restrictions, StartupTaintRemoval};
pub use rollback::Rollback;
pub use startup_taint::is_uninitialized;
pub use transition::{Transition, Transitions, is_any_guarded};
pub use unwritable::unwritable_key_warnings;
pub use view::NodeView;

use self::keys::KeyPlanner;
use self::startup_taint::Blocker;
use crate::model::diagnostic::Diagnostic;
use crate::model::key::Key;
use crate::model::name::PolicyName;
use crate::model::node::{Node, PAUSE_ANNOTATION};
use crate::model::record::{RECORD_ANNOTATION, Record, RecordError};
use crate::model::rule::Rule;

impl Planner {
    /// Computes what to write to `node`, and what to report about it.
    pub fn plan(&self, node: &Node, pods: NodePods<'_>) -> Plan {
        self.plan_restricted(node, pods, &Restrictions::default())
    }

    /// Like [`Self::plan`], but leaves out the changes that `restrictions` rule out for now.
    pub fn plan_restricted(
        &self,
        node: &Node,
        pods: NodePods<'_>,
        restrictions: &Restrictions,
    ) -> Plan {
        self.for_node(node).plan_in_force(node, pods, restrictions)
    }

    fn plan_in_force(&self, node: &Node, pods: NodePods<'_>, restrictions: &Restrictions) -> Plan {
        let parsed_record = Record::of(node);
        let empty_record = Record::default();
        let record = parsed_record.as_ref().unwrap_or(&empty_record);
        let view = NodeView::new(self, node, record);
        let mut plan = Plan {
            pool: view.pool.clone(),
            matched: self.matched_policies(&view, record),
            behind: self
                .pending
                .upcoming
                .iter()
                .map(|policy| policy.name.clone())
                .collect(),
            ..Plan::default()
        };

        if let Some(finding) = self.reason_to_skip(node, parsed_record.as_ref().err()) {
            let is_newer = matches!(parsed_record, Err(RecordError::Newer(_)));
            plan.findings = if is_newer && !node.is_paused() {
                newer_record::findings(node, &view, finding)
            } else {
                vec![finding]
            };
            startup_taint::report_blocked(self, node, Blocker::NodeNotWritable, &mut plan);
            return plan;
        }
        let record_lost = parsed_record.is_err();
        if record_lost {
            plan.findings.push(record_replaced());
        }

        let key_planner = KeyPlanner {
            planner: self,
            node,
            view: &view,
            record,
            record_lost,
            pods,
            restrictions,
        };
        let outcome = key_planner.plan_keys(&mut plan);
        let taints_pending = outcome.taints_pending;
        startup_taint::plan_removal(self, node, &view, taints_pending, restrictions, &mut plan);

        let next_record = outcome.next_record;
        if parsed_record.as_ref() != Ok(&next_record) {
            plan.record = Some(next_record.to_text());
            plan.rerecorded = record.keys_differing_from(&next_record).cloned().collect();
        }
        let due_before = &view.due_once_keys;
        let due_after = outcome.due_once_keys;
        machine::plan_annotation(self, node, &next_record, due_before, due_after, &mut plan);
        if plan.needs_write() {
            stamp::update(node, &self.pending, &next_record, &mut plan);
            for name in plan.changes.iter().flat_map(|change| &change.policy) {
                if let Some(revision) = self.known_revision(name) {
                    plan.revisions.insert(name.clone(), revision.clone());
                }
            }
            let deciding = view.deciding_keys(self);
            let taints = next_record.0.into_keys().filter(Key::is_taint);
            plan.preconditions = deciding.into_iter().chain(taints).collect();
        } else if let Mode::Release(targets) = &self.mode {
            stamp::plan_release(node, targets, restrictions, &mut plan);
        }
        plan
    }

    /// The names for [`Plan::matched`], sorted.
    fn matched_policies(&self, view: &NodeView<'_>, record: &Record) -> Vec<PolicyName> {
        match &self.mode {
            Mode::Reconcile { .. } => view
                .matched
                .iter()
                .map(|policy| policy.name.clone())
                .collect(),
            Mode::Release(targets) => holder::recorded_policies(record)
                .into_iter()
                .filter(|name| targets.includes(name))
                .cloned()
                .collect(),
        }
    }

    /// Returns a finding if nothing at all may be written to the node.
    fn reason_to_skip(
        &self,
        node: &Node,
        record_error: Option<&RecordError>,
    ) -> Option<Diagnostic> {
        if node.is_paused() {
            let message = format!("the node is paused by the annotation {PAUSE_ANNOTATION}");
            let fix = format!("to resume, run `kubectl annotate node NAME {PAUSE_ANNOTATION}-`");
            return Some(Diagnostic::new(Rule::Paused, message, fix));
        }
        let error = record_error?;
        let (cause, fix) = match (error, &self.mode) {
            (RecordError::Newer(version), _) => (
                format!("version {version}"),
                "upgrade poolkeeper; until then the node is not changed",
            ),
            // The damaged record may list `once` keys of policies that are not being released.
            // Without the record, those keys would look as if they had never been set.
            (RecordError::Damaged, Mode::Release(UndoTargets::Named(_))) => (
                "damaged".to_owned(),
                "run `apply` to replace the record, or `release --all` to remove it",
            ),
            (RecordError::Damaged, _) => return None,
        };
        let message = format!("the record in {RECORD_ANNOTATION} {error}");
        Some(Diagnostic::new(Rule::BadRecord, message, fix).with_cause(cause))
    }
}

/// The finding for a damaged record that the plan overwrites.
fn record_replaced() -> Diagnostic {
    let message = format!(
        "the record in {RECORD_ANNOTATION} cannot be read, so the keys' previous values are lost"
    );
    let fix = "poolkeeper replaces the record and undoes no key; \
               manually remove any key that it set and that no policy lists any more";
    Diagnostic::new(Rule::BadRecord, message, fix).with_cause("replaced")
}
