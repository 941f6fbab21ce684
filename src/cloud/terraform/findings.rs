//! Turns one resource change into findings, with a verdict and the attributes that cause it.

use std::collections::BTreeSet;

use super::change::{Action, Change, ReplaceOrder};
use super::diff::join_paths;
use super::plan::Plan;
use super::resources::ResourceKind;
use super::{fixes, refusals, runbook, update};
use crate::cloud::tools::Tools;
use crate::model::diagnostic::Diagnostic;
use crate::model::rule::Rule;
use crate::model::verdict::Verdict;

/// A change that will be refused also gets the finding for what it would do, because that is what
/// happens once the obstacle is removed.
pub fn for_change(change: &Change, plan: &Plan, tools: &Tools) -> Vec<Diagnostic> {
    let mut findings = match change.action {
        Action::Create => Vec::new(),
        Action::Delete | Action::Replace(_) if change.is_abandoned() => Vec::new(),
        Action::Update => update::findings(change, plan, tools),
        Action::Delete => vec![deletion(change, plan)],
        Action::Replace(order) => vec![replacement(change, order, tools)],
        Action::Unknown => vec![unknown_action(change)],
    };
    findings.extend(refusals::finding(change));
    findings
}

fn unknown_action(change: &Change) -> Diagnostic {
    let message = "poolkeeper does not recognize the plan's action for this resource";
    let fix = "review the plan yourself, and upgrade poolkeeper";
    change
        .finding(Rule::DefinitionChange, None, message.into(), fix.into())
        .with_verdict(Verdict::Unknown)
}

fn deletion(change: &Change, plan: &Plan) -> Diagnostic {
    let noun = change.resource_type.noun();
    let new_address = recreated_at(change, plan);
    let mut message = format!("the plan deletes this {noun} with all its nodes");
    let respects_budgets = "/node_drain_config/0/respect_pdb_during_node_pool_deletion";
    if change.resource_type.kind == ResourceKind::GkePool
        && change.value("before", respects_budgets) != true
    {
        message += ", regardless of disruption budgets";
    }
    if let Some(address) = new_address {
        message += &format!(", and creates one with the same name at `{address}`");
    }
    let fix = fixes::for_deletion(change, &change.subject(None), new_address);
    change.finding(Rule::PoolDeleted, None, message, fix)
}

/// The other address at which the plan creates the same pool or cluster.
fn recreated_at<'a>(deleted: &Change, plan: &'a Plan) -> Option<&'a str> {
    let created = plan.changes.iter().find(|other| {
        other.action == Action::Create
            && other.address != deleted.address
            && deleted.is_recreated_by(other)
    })?;
    Some(&created.address)
}

fn replacement(change: &Change, order: ReplaceOrder, tools: &Tools) -> Diagnostic {
    let is_cluster = change.resource_type.is_cluster();
    let replace_paths = change.replace_paths();
    let noun = change.resource_type.noun();
    let reason = replacement_reason(change, &replace_paths);
    let consequence = if is_cluster {
        "every pool, workload and object in it is lost"
    } else if order == ReplaceOrder::DeleteFirst {
        "all its nodes are deleted before the new pool is created"
    } else {
        "the old pool is deleted as soon as the new one exists, even if that is not ready for pods"
    };
    let message = format!("the plan replaces this {noun} {reason}: {consequence}");

    let subject = change.subject(None);
    let fix = fixes::for_replacement(change, &subject, &replace_paths);
    let finding = change
        .finding(Rule::DefinitionChange, None, message, fix)
        .for_named_key(replace_paths.first().map(String::as_str));
    if is_cluster {
        finding.with_verdict(Verdict::ReplaceCluster)
    } else if change.resource_type.kind == ResourceKind::AutoScalingGroup {
        // No label says which self-managed group a node is in, so no command could select them.
        finding.with_verdict(Verdict::ReplacePool)
    } else {
        finding
            .with_verdict(Verdict::ReplacePool)
            .with_commands(runbook::steps(change, change.name().as_deref(), tools))
    }
}

/// Completes the sentence "the plan replaces this pool …".
fn replacement_reason(change: &Change, replace_paths: &BTreeSet<String>) -> String {
    if !replace_paths.is_empty() {
        return format!("because of {}", join_paths(replace_paths));
    }
    match change.reason.as_str() {
        "replace_because_tainted" => "because Terraform has it marked as tainted".into(),
        "replace_by_request" => "because `-replace` names it".into(),
        "replace_by_triggers" => "because of its `replace_triggered_by`".into(),
        _ => {
            let paths: BTreeSet<String> = change
                .changed_attributes()
                .into_iter()
                .filter(|attribute| !attribute.is_known_after_apply)
                .map(|attribute| attribute.path)
                .collect();
            if paths.is_empty() {
                "and gives no reason".into()
            } else {
                format!("and gives no reason, but changes {}", join_paths(paths))
            }
        }
    }
}
