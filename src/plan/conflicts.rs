//! Reports policies of the same priority that disagree about a key.

use super::claims::Claim;
use super::view::NodeView;
use crate::model::diagnostic::Diagnostic;
use crate::model::key::Key;
use crate::model::node::Node;
use crate::model::policy::Policy;
use crate::model::rule::Rule;

/// Without a limit, the findings of one node would be as many as its policies times its keys.
const MAX_LOSERS_NAMED: usize = 10;

/// One finding for each of the first claims that have the winner's priority but ask for something
/// else, and one for the rest of them.
pub fn conflicts(
    key: &Key,
    claims: &[Claim<'_>],
    node: &Node,
    view: &NodeView<'_>,
) -> Vec<Diagnostic> {
    let [winner, losers @ ..] = claims else {
        return Vec::new();
    };
    let is_tied = |loser: &Claim<'_>| loser.policy.priority == winner.policy.priority;
    // The claims are ranked, so with no tie for first place no template needs to be rendered.
    if !losers.first().is_some_and(is_tied) {
        return Vec::new();
    }
    let desired_state = |claim: &Claim<'_>| (claim.is_once(), claim.value(key, node, view));
    let winning_state = desired_state(winner);
    let mut disagreeing = losers
        .iter()
        .take_while(|loser| is_tied(loser))
        .filter(|loser| desired_state(loser) != winning_state);
    let Policy { name, priority, .. } = winner.policy;
    let mut findings = Vec::new();
    for loser in disagreeing.by_ref().take(MAX_LOSERS_NAMED) {
        let loser = &loser.policy.name;
        let tie = format!("policies {name} and {loser} both have priority {priority}");
        findings.push(conflict(key, winner.policy, &tie, loser));
    }
    let rest = disagreeing.count();
    if rest > 0 {
        let tie = format!("policy {name} and {rest} more have priority {priority}");
        findings.push(conflict(key, winner.policy, &tie, "(more)").with_circumstance(rest));
    }
    findings
}

fn conflict(key: &Key, winner: &Policy, tie: &str, loser: &str) -> Diagnostic {
    let name = &winner.name;
    let message =
        format!("{tie} and disagree about {key}; {name} wins because its name sorts first");
    let fix =
        "raise the `priority` of the policy that should win, or remove the key from the other";
    Diagnostic::new(Rule::Conflict, message, fix)
        .for_policy(name)
        .for_key(key)
        .with_cause(loser)
        .with_cause(winner.priority)
}
