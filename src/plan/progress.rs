//! The finding that says how far a rollout has come, and what it is waiting for.

use super::census::Census;
use crate::model::decision::{Halt, Rollout};
use crate::model::diagnostic::Diagnostic;
use crate::model::message::pluralize;
use crate::model::policy::Policy;
use crate::model::rule::Rule;

/// `rollout` is that of `newest`. Returns `None` while the cause of a halt lasts, because that has
/// findings of its own.
pub fn progress_finding(newest: &Policy, rollout: &Rollout, census: &Census) -> Option<Diagnostic> {
    let settings = newest.rollout.as_ref()?;
    let revision = &newest.revision;
    let soak = humantime::format_duration(settings.soak);
    let reached = census.reached_by(rollout).len();
    let total = pluralize(census.nodes().len(), "node");
    let extent = format!("{reached} of the {total} that it changes");
    let go_back = "to go back, restore the previous spec";
    let finding = match (rollout.halt, settings.limit) {
        (Some(Halt { recovered_at: None }), _) => return None,
        (Some(_), _) => Diagnostic::new(
            Rule::Halted,
            format!("revision {revision} is halted at {extent}; the cause is gone, so it resumes after a soak of {soak}"),
            format!("wait, or set `approved: {revision}` in the policy to resume now"),
        )
        .with_cause("recovering"),
        (None, Some(limit)) if rollout.at_limit => {
            let go_on = if reached == census.nodes().len() {
                "to make it stable, remove `rollout.limit`"
            } else {
                "to go on, raise or remove `rollout.limit`"
            };
            Diagnostic::new(
                Rule::RollingOut,
                format!("revision {revision} is at its limit of {limit}, on {extent}"),
                format!("{go_on}; {go_back}"),
            )
            .with_cause(format!("limit {limit}"))
        }
        (None, _) => {
            let step = rollout.step + 1;
            let steps = settings.steps.len().max(rollout.step) + 1;
            Diagnostic::new(
                Rule::RollingOut,
                format!("revision {revision} is at step {step} of {steps}, on {extent}"),
                format!("wait for the next step, which follows a soak of {soak}; {go_back}"),
            )
            .with_cause(format!("step {step}"))
        }
    };
    Some(finding.for_policy(&newest.name).for_revision(revision))
}
