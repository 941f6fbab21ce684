//! A rollout that `apply` moves one step at a time: which nodes count, and the finding that says
//! what remains.

use std::collections::BTreeSet;

use super::target::Target;
use crate::cluster::ApiClient;
use crate::model::decision::Decision;
use crate::model::diagnostic::Diagnostic;
use crate::model::message::pluralize;
use crate::model::name::PolicyName;
use crate::model::policy::Policy;
use crate::model::rule::Rule;
use crate::plan::Planner;
use crate::plan::{Census, progress_finding};
use crate::reconcile;

/// `decision` is the command's own. Returns `None` if it holds the revision or finishes its rollout.
pub fn finding(
    target: &Target,
    newest: &Policy,
    decision: &Decision,
    census: &Census,
) -> Option<Diagnostic> {
    let Some(rollout) = &decision.rollout else {
        let stable = decision.stable.as_ref();
        let is_stable = stable.is_some_and(|stable| stable.revision == newest.revision);
        return (decision.held.is_none() && !is_stable).then(|| suspended(newest));
    };
    let reached = census.reached_by(rollout);
    let remaining = pluralize(census.nodes().len() - reached.len(), "node");
    let left_out = reached
        .iter()
        .filter(|changed| !changed.is_updated && !target.selects(&changed.node))
        .count();

    let mut finding = progress_finding(newest, rollout, census)?;
    finding.message = format!("after apply, {}, with {remaining} to go", finding.message);
    if left_out > 0 {
        let left_out = pluralize(left_out, "node");
        finding.message += &format!("; the filter leaves out {left_out} of this step");
        let command = target.apply_command_for_all_nodes();
        finding.fix = format!("the next step waits for them; to include them, run `{command}`");
    } else if !rollout.at_limit {
        let command = target.apply_command();
        finding.fix = format!("each `{command}` takes one step; check the nodes between steps");
    }
    Some(finding)
}

fn suspended(newest: &Policy) -> Diagnostic {
    let revision = &newest.revision;
    let message = format!("revision {revision} is pending, because the policy is suspended");
    Diagnostic::new(Rule::RollingOut, message, "set `suspend: false` to resume")
        .for_policy(&newest.name)
        .for_revision(revision)
}

/// A node whose only change is a held taint gets no write, so nothing on it could show that it has had
/// its turn, and every run would stop at it. Like a paused node, it is therefore not counted.
pub async fn leave_out_held_nodes(
    api: &ApiClient,
    planner: &Planner,
    policy: &PolicyName,
    census: &mut Census,
) {
    let with_newest = planner.assuming_newest(policy);
    let mut held = BTreeSet::new();
    for changed in census
        .nodes()
        .iter()
        .filter(|node| node.is_updated && !node.is_stamped)
    {
        let plan = reconcile::plan(api, &with_newest, &changed.node).await;
        if !plan
            .changes
            .iter()
            .any(|change| change.policy.as_ref() == Some(policy))
        {
            held.insert(changed.node.name.clone());
        }
    }
    census.remove(&held);
}
