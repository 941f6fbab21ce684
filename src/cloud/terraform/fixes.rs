//! The `fix` text of each finding: what to do about the change in the Terraform configuration.

use std::collections::BTreeSet;

use super::change::Change;
use super::effect::Effect;
use super::resources::{ResourceKind, UPDATABLE_SINCE};
use crate::cloud::fields::is_within;
use crate::model::diagnostic::Subject;
use crate::model::rule::Rule;
use crate::model::shell::quote;
use crate::model::verdict::Verdict;

const IGNORE_NODE_CONFIG: &str = "with `remove_default_node_pool`, the cluster's own `node_config` \
    applies to no pool: add `lifecycle { ignore_changes = [node_config] }`";
const USE_RUNBOOK: &str = "replace it blue/green with the steps below";

/// The blocks of a cluster resource that describe pools.
const INLINE_POOL_BLOCKS: [&str; 3] = ["node_config", "node_pool", "default_node_pool"];

/// `new_address` is where the plan creates a resource of the same type and name, if it does.
pub fn for_deletion(change: &Change, subject: &Subject, new_address: Option<&str>) -> String {
    let destination = match new_address {
        Some(address) => format!("`{address}`"),
        None => "its new address".to_owned(),
    };
    format!(
        "if only its address changed, as with a renamed `for_each` key, add a `moved` block from \
         `{}` to {destination}; {}",
        change.address,
        allow_hint(Rule::PoolDeleted, subject)
    )
}

pub fn for_removed_pool(subject: &Subject) -> String {
    let allow = allow_hint(Rule::PoolDeleted, subject);
    format!("drain those nodes first; {allow}")
}

/// Lists the alternatives, least disruptive first. A fix for particular attributes is offered
/// only if it covers all of `replace_paths`.
pub fn for_replacement(
    change: &Change,
    subject: &Subject,
    replace_paths: &BTreeSet<String>,
) -> String {
    let mut fixes = Vec::new();
    if change.reason == "replace_because_tainted" {
        fixes.push("if it is healthy, run `terraform untaint` on it".to_owned());
    }
    if change.has_no_default_pool() && all_paths(replace_paths, is_node_config) {
        fixes.push(IGNORE_NODE_CONFIG.into());
    } else if let Some(fix) = provider_upgrade(change, replace_paths) {
        fixes.push(fix);
    }
    if all_paths(replace_paths, |path| is_taint(path) || is_label(path)) {
        fixes.push("undo the edit and let a poolkeeper policy set it in place".into());
    }
    if replace_paths.contains("name") && change.value("after_unknown", "/name") == true {
        let fix = "if its name comes from a `random_id`, as in the update-variant GKE modules, \
            undo the edit to that resource's `keepers`";
        fixes.push(fix.into());
    }
    let last_resort = if change.resource_type.kind == ResourceKind::AutoScalingGroup {
        "undo the edit, add a second group with the change, and drain this one before you remove it"
    } else if !change.resource_type.is_cluster() {
        USE_RUNBOOK
    } else if all_paths(replace_paths, is_in_inline_pool) {
        "undo the edit, and make it in a pool that is a separate resource"
    } else {
        "undo the edit, or add a second cluster and move the workloads before you remove this one"
    };
    fixes.push(last_resort.into());

    let allow = allow_hint(Rule::DefinitionChange, subject);
    format!("{}; {allow}", fixes.join("; or "))
}

/// `verdict` is the worst of the verdicts in `effects`.
pub fn for_update(
    change: &Change,
    subject: &Subject,
    verdict: Verdict,
    effects: &[Effect],
) -> String {
    let mut advice: Vec<String> = vec![match verdict {
        Verdict::InPlace => "no pool needs to be replaced".into(),
        Verdict::Shrink => shrink_advice(change, effects),
        Verdict::Roll => roll_advice(change).into(),
        Verdict::Unknown => {
            "look it up in the provider's documentation, or try it on a test cluster".into()
        }
        Verdict::ReplacePool | Verdict::ReplaceCluster => {
            let allow = allow_hint(Rule::DefinitionChange, subject);
            format!("{USE_RUNBOOK}; {allow}")
        }
    }];
    let mut warnings: BTreeSet<&str> = effects.iter().filter_map(|effect| effect.warning).collect();
    if effects.iter().any(|effect| is_taint(effect.path)) {
        warnings.insert(
            "a new `NoExecute` taint evicts pods immediately, regardless of disruption budgets",
        );
    }
    advice.extend(
        warnings
            .iter()
            .map(|warning| format!("note that {warning}")),
    );
    advice.join("; ")
}

fn shrink_advice(change: &Change, effects: &[Effect]) -> String {
    let advice = match change.resource_type.kind {
        ResourceKind::EksPool | ResourceKind::AutoScalingGroup => {
            "AWS chooses the nodes and ignores disruption budgets, so drain and terminate nodes first"
        }
        _ => "check that the remaining nodes have room for the pods",
    };
    let is_size = |effect: &Effect| {
        let names = ["node_count", "desired_size", "desired_capacity"];
        names.iter().any(|name| effect.path.ends_with(name))
    };
    if effects.iter().any(is_size) {
        format!("{advice}; if an autoscaler owns the size, add it to `ignore_changes`")
    } else {
        advice.to_owned()
    }
}

fn roll_advice(change: &Change) -> &'static str {
    match change.resource_type.kind {
        ResourceKind::EksPool if change.value("after", "/force_update_version") == true => {
            "`force_update_version` terminates nodes even where a disruption budget blocks the \
             drain, so turn it off unless the pods can all stop at once"
        }
        ResourceKind::AutoScalingGroup => {
            "an instance refresh does not drain nodes, so check that a termination handler does"
        }
        _ => "check the disruption budgets and the surge settings before you apply it",
    }
}

fn allow_hint(rule: Rule, subject: &Subject) -> String {
    let value = match subject.allow_scopes().first() {
        Some(scope) => quote(&format!("{rule}:{scope}")),
        None => rule.to_string(),
    };
    format!("if this is intended, accept it with `--allow {value}`")
}

/// Suggests a provider upgrade, if newer releases update all of `replace_paths` without a
/// replacement.
fn provider_upgrade(change: &Change, replace_paths: &BTreeSet<String>) -> Option<String> {
    if replace_paths.is_empty() {
        return None;
    }
    let mut requirements = BTreeSet::new();
    for path in replace_paths {
        let entry = UPDATABLE_SINCE.iter().find(|entry| {
            entry.resource_type == change.resource_type.name && is_within(path, entry.attribute)
        })?;
        requirements.insert(format!("`{}` since {}", entry.attribute, entry.release));
    }
    Some(format!(
        "upgrade the provider, which can update {}",
        Vec::from_iter(requirements).join(" and ")
    ))
}

/// Whether there is at least one path, and all of them satisfy `predicate`.
fn all_paths(paths: &BTreeSet<String>, predicate: impl Fn(&str) -> bool) -> bool {
    !paths.is_empty() && paths.iter().all(|path| predicate(path))
}

fn is_node_config(path: &str) -> bool {
    is_within(path, "node_config")
}

fn is_in_inline_pool(path: &str) -> bool {
    INLINE_POOL_BLOCKS
        .iter()
        .any(|block| is_within(path, block))
}

fn is_taint(path: &str) -> bool {
    path.split('.')
        .any(|name| matches!(name, "taint" | "node_taints"))
}

fn is_label(path: &str) -> bool {
    path.split('.')
        .any(|name| matches!(name, "labels" | "node_labels"))
}
