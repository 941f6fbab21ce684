//! Each change follows the revision that the decision puts in force on its node. A staged revision
//! reaches only nodes within the position, and new nodes if the stable revision is unknown.

use super::invariant::{Invariant, has_startup_taint, recorded_value, require};
use super::view::View;
use crate::daemon::simulation::coverage::RevisionPath;
use crate::daemon::simulation::facts::{Fact, SentWrite};
use crate::daemon::simulation::world::World;
use crate::model::change::Change;
use crate::model::decision::NodeOrder;
use crate::model::policy::Policy;

pub struct RevisionInForce;

impl Invariant for RevisionInForce {
    fn check(&mut self, fact: &Fact, world: &World<'_>) -> Result<(), String> {
        let Fact::Sent(node, Some(write)) = fact else {
            return Ok(());
        };
        let view = View::of(world);
        for change in write.plan.changes.iter().filter(|_| !write.is_rollback) {
            let Some(newest) = change
                .policy
                .as_ref()
                .and_then(|name| view.policies.get(name))
            else {
                continue;
            };
            require!(
                !newest.suspend,
                "{node} gets {change} from a suspended policy"
            );
            let Some(path) = justification(change, write, newest, &view, world) else {
                return Err(format!(
                    "{node} gets {change} from a revision that is not in force"
                ));
            };
            world.coverage.count(path);
            if view.is_agent && path == RevisionPath::WroteStableRevision {
                world.coverage.count(RevisionPath::AgentObeyedDecision);
            }
        }
        Ok(())
    }
}

/// The rule that allows the change, if there is one.
fn justification(
    change: &Change,
    write: &SentWrite,
    newest: &Policy,
    view: &View,
    world: &World<'_>,
) -> Option<RevisionPath> {
    let node = &*write.before;
    let follows = |policy: &Policy| {
        let spec = &world.server.specs[&policy.revision];
        match spec.value_for(&newest.name, &change.key, node) {
            Some(value) => change.to.as_deref() == Some(value),
            None => write.plan.undone.contains(&change.key),
        }
    };
    let decision = view
        .decisions
        .get(&newest.name)
        .cloned()
        .unwrap_or_default();
    let is_stable =
        decision.stable.as_ref().map(|stable| &stable.revision) == Some(&newest.revision);
    if is_stable || (!view.is_guarded() && newest.rollout.is_none()) {
        return follows(newest).then_some(RevisionPath::WroteNewestRevision);
    }
    if let Some(rollout) = &decision.rollout {
        if Some(NodeOrder::of(&node.name)) <= rollout.position {
            return follows(&rollout.policy).then_some(RevisionPath::WroteStagedRevision);
        }
        let is_new = has_startup_taint(node) || node.created >= Some(rollout.started_at);
        if is_new && decision.stable.is_none() && follows(&rollout.policy) {
            return Some(RevisionPath::WroteStagedRevisionToNewNode);
        }
    }
    match &decision.stable {
        Some(stable) => follows(stable).then_some(RevisionPath::WroteStableRevision),
        None => (change.to.is_some() && change.to == recorded_value(node, &change.key))
            .then_some(RevisionPath::WroteRecordedValue),
    }
}
