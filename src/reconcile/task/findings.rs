//! The findings for requests that fail.

use crate::cluster::Error;
use crate::model::change::Change;
use crate::model::diagnostic::Diagnostic;
use crate::model::node::Node;
use crate::model::rule::Rule;
use crate::reconcile::retry::Failure;

/// It quotes the server's reason without the node's name, so that the same failure on many nodes is
/// one finding.
pub(super) fn write_failed(node: &Node, failure: Failure, error: &Error) -> Diagnostic {
    let quoted_name = format!(" \"{}\"", node.name);
    let reason = match failure {
        Failure::Conflict => "the node keeps changing before the write arrives".to_owned(),
        _ => error.to_string().replace(&quoted_name, ""),
    };
    let fix = match failure {
        Failure::Refused if reason.contains("metadata.annotations: Too long") => {
            "remove a large annotation from the node: a rollout needs room for one of its own, and waits for this node"
        }
        Failure::Refused => "remove the key from the policy, or change the rule that rejects it",
        Failure::Throttled => {
            "give poolkeeper more seats in API Priority and Fairness, or wait until the API server is less busy"
        }
        Failure::TimedOut | Failure::ServerError => {
            "check the admission webhooks that match nodes, and the API server's log"
        }
        Failure::Conflict => "find the controller that keeps changing the node's taints or labels",
        Failure::Unavailable | Failure::NoAccess => error.fix(),
    };
    Diagnostic::new(
        Rule::WriteRefused,
        format!("the write failed: {reason}"),
        fix,
    )
    .with_cause(error.cause().replace(&quoted_name, ""))
}

pub(super) fn altered(change: &Change) -> Diagnostic {
    let message = format!(
        "the write was accepted, but a mutating webhook or admission policy reverted or changed {}",
        change.key
    );
    let fix = "change the webhook or admission policy, or remove the key from the policy";
    Diagnostic::new(Rule::WriteRefused, message, fix)
        .for_key(&change.key)
        .for_policy(change.policy.as_ref())
        .with_cause("altered")
}

pub(super) fn rollback_failed() -> Diagnostic {
    let message = "a webhook changed a write, and the write that would have repaired it failed";
    let fix = "the node may have lost its startup taint or a `once` key: \
               check it with `poolkeeper explain`, and cordon it until the webhook is fixed";
    Diagnostic::new(Rule::WriteRefused, message, fix).with_cause("rollback")
}

pub(super) fn never_settles() -> Diagnostic {
    let message =
        "every write leaves the node in need of another, so something changes it in response";
    let fix = "look for a mutating webhook or admission policy that changes the labels that policies match";
    Diagnostic::new(Rule::WriteRefused, message, fix).with_cause("never-settles")
}

pub(super) fn audit_abandoned() -> Diagnostic {
    let message = "a NoExecute taint was set, but poolkeeper stopped before it could see whether a pod was bound meanwhile";
    Diagnostic::new(
        Rule::Displaced,
        message,
        "look for evictions in the node's Events",
    )
    .with_cause("stopped")
}

pub(super) fn audit_failed(error: &Error) -> Diagnostic {
    let message = format!(
        "a NoExecute taint was set, but the node's pods could not be read again to see whether one was bound meanwhile: {error}"
    );
    Diagnostic::new(Rule::Displaced, message, error.fix()).with_cause(error.cause())
}

/// One finding for each change that has to wait because the node's pods cannot be read.
pub fn pods_unreadable(changes: &[Change], error: &Error) -> Vec<Diagnostic> {
    let finding = |change: &Change| {
        let key = &change.key;
        let message = format!("{key} is held because the node's pods cannot be read: {error}");
        Diagnostic::new(Rule::Held, message, error.fix())
            .for_key(key)
            .for_policy(change.policy.as_ref())
            .with_cause(error.cause())
    };
    changes.iter().map(finding).collect()
}
