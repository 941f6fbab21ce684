//! The annotation that says which staged rollout last changed a node.
//!
//! If a policy's stable revision is unknown, nothing else tells a node that has had its turn from one
//! that the revision does not change. It is written only along with another change.

use std::collections::BTreeMap;

use super::node_plan::Plan;
use super::planner::UndoTargets;
use super::restrictions::Restrictions;
use super::transition::PendingRevisions;
use crate::model::change::Change;
use crate::model::key::Key;
use crate::model::name::PolicyName;
use crate::model::node::Node;
use crate::model::policy::Policy;
use crate::model::record::Record;
use crate::model::text::Text;

/// Its value is a list such as `gpu=r3f9a1c2,web=r0b44e17`.
pub const REVISIONS_ANNOTATION: &str = "poolkeeper.io/revisions";

fn stamps(node: &Node) -> BTreeMap<&str, &str> {
    let value = node.annotations.get(REVISIONS_ANNOTATION);
    let entries = value.into_iter().flat_map(|value| value.split(','));
    entries.filter_map(|entry| entry.split_once('=')).collect()
}

pub fn was_changed_by(node: &Node, revision: &Policy) -> bool {
    stamps(node).get(&*revision.name) == Some(&&*revision.revision)
}

/// Adds the annotation's new value to a plan that writes the node anyway.
pub(super) fn update(
    node: &Node,
    pending: &PendingRevisions,
    next_record: &Record,
    plan: &mut Plan,
) {
    let old_value = node.annotations.get(REVISIONS_ANNOTATION);
    if old_value.is_none() && pending.staged.is_empty() {
        return;
    }
    let is_changed_by = |policy: &str| {
        let mut policies = plan
            .changes
            .iter()
            .filter_map(|change| change.policy.as_deref());
        policies.any(|name| name == policy)
    };
    let has_keys = |policy: &str| next_record.0.values().any(|entry| &*entry.policy == policy);
    let mut stamps = stamps(node);
    stamps.retain(|policy, revision| {
        let mut staged = pending.staged.iter();
        let is_current =
            staged.any(|staged| &*staged.name == *policy && &*staged.revision == *revision);
        is_current || (has_keys(policy) && !is_changed_by(policy))
    });
    for staged in pending
        .staged
        .iter()
        .filter(|staged| is_changed_by(&staged.name))
    {
        stamps.insert(&staged.name, &staged.revision);
    }
    // If there is no room for it, the server refuses the write. Leaving it out would be worse, because
    // the node would not count towards the rollout's limit.
    let new_value = to_value(&stamps);
    if new_value.as_ref() != old_value {
        plan.bookkeeping
            .push((REVISIONS_ANNOTATION.into(), new_value));
    }
}

/// Removes the stamps of released policies from a node that needs no other write. A revision that
/// takes a policy's last key off a node leaves a stamp and no record.
pub(super) fn plan_release(
    node: &Node,
    targets: &UndoTargets,
    restrictions: &Restrictions,
    plan: &mut Plan,
) {
    let mut stamps = stamps(node);
    let names = stamps.keys().filter_map(|name| name.parse().ok());
    let released: Vec<PolicyName> = names.filter(|name| targets.includes(name)).collect();
    if released.is_empty() {
        return;
    }
    for name in &released {
        stamps.remove(&**name);
    }
    let change = Change {
        key: Key::Annotation(REVISIONS_ANNOTATION.into()),
        from: node.annotations.get(REVISIONS_ANNOTATION).cloned(),
        to: to_value(&stamps),
        policy: released.first().cloned(),
    };
    if restrictions.defers(&change) {
        plan.deferred.push(change);
    } else {
        plan.changes.push(change);
    }
    plan.matched.extend(released);
}

fn to_value(stamps: &BTreeMap<&str, &str>) -> Option<Text> {
    let entries: Vec<String> = stamps
        .iter()
        .map(|(policy, revision)| format!("{policy}={revision}"))
        .collect();
    (!entries.is_empty()).then(|| entries.join(",").into())
}
