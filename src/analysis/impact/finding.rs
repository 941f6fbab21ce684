//! The `impact` findings: one error for an edit that is held, and warnings for one that passes.

use std::collections::BTreeMap;
use std::fmt;

use super::dependents::Role;
use super::harm::{Harm, HarmKind, Impact, KeptOff, Loss, Victim};
use crate::model::change::Change;
use crate::model::diagnostic::Diagnostic;
use crate::model::key::Key;
use crate::model::message::{escape_control, join_truncated, pluralize};
use crate::model::name::PolicyName;
use crate::model::policy::Policy;
use crate::model::rule::{Rule, Severity};

/// How many changes or pools one line names.
const MAX_LISTED: usize = 3;

/// The edit that a finding is about.
#[derive(Clone, Copy)]
pub enum Judged<'a> {
    Revision(&'a Policy),
    Prune(&'a PolicyName),
}

impl Judged<'_> {
    /// The node counts and the objects are no part of its identity, because both drift.
    /// `condition` says when the harm arises, unless that is as soon as the edit is everywhere.
    pub fn held_for_harm(self, impact: &Impact<'_>, condition: Option<&str>) -> Diagnostic {
        let mut lines: Vec<String> = condition.into_iter().map(String::from).collect();
        lines.extend(describe_harms(&impact.harms));
        if impact.unnamed > 0 {
            lines.push(format!("  and {} more", impact.unnamed));
        }
        let mut finding = self.held(&lines, "change them first").with_cause("harm");
        finding.affected.objects = impact.victims.iter().map(Victim::to_string).collect();
        match impact
            .harms
            .iter()
            .flat_map(|harm| harm.loss.causes.keys())
            .min()
        {
            Some(key) => finding.for_key(key),
            None => finding,
        }
    }

    /// `reason` says what could not be read, and how to make it readable.
    pub fn held_for_failed_read(self, reason: &Diagnostic) -> Diagnostic {
        let line = format!("the guard cannot read {}", reason.message);
        self.held(&[line], &reason.fix)
            .with_cause("unreadable")
            .with_cause(&reason.subject.cause)
    }

    pub fn warnings(self, impact: &Impact<'_>) -> Vec<Diagnostic> {
        let mut warnings: Vec<Diagnostic> = impact.kept_off.iter().map(kept_off).collect();
        for (victim, label) in &impact.unparsable {
            let message = format!(
                "its selector cannot be parsed, so it was not judged, and it mentions label {label}, which changes"
            );
            let fix = "check that the selector is valid, and that it still matches its nodes";
            let warning = Diagnostic::new(Rule::Impact, message, fix)
                .for_object(victim)
                .for_key(&Key::Label(label.clone()));
            warnings.push(warning.with_cause("unparsable"));
        }
        let as_warning = |warning| Diagnostic {
            severity: Severity::Warning,
            ..self.about(warning)
        };
        warnings.into_iter().map(as_warning).collect()
    }

    fn held(self, lines: &[String], remedy: &str) -> Diagnostic {
        let (mut message, way_past) = match self {
            Self::Revision(Policy { revision, .. }) => (
                format!("revision {revision} is held"),
                format!(
                    "set `approved: {revision}` in the policy, or pass `--approve {revision}` to a one-shot command"
                ),
            ),
            Self::Prune(name) => (
                format!("the prune of policy {name} is held"),
                format!("run `poolkeeper release {name}`, which is never held"),
            ),
        };
        for line in lines {
            message.push('\n');
            message += &escape_control(line);
        }
        let mut finding =
            Diagnostic::new(Rule::Impact, message, format!("{remedy}, or {way_past}"));
        if let Self::Revision(Policy {
            approved: Some(other),
            ..
        }) = self
        {
            finding.fix +=
                &format!("; `approved: {other}` names another revision, so it has no effect");
            finding = finding.with_cause(other);
        }
        self.about(finding)
    }

    fn about(self, finding: Diagnostic) -> Diagnostic {
        match self {
            Self::Revision(policy) => finding
                .for_policy(&policy.name)
                .for_revision(&policy.revision),
            Self::Prune(name) => finding.for_policy(name),
        }
    }
}

/// A heading for each kind of harm and cause, with a row for each object.
fn describe_harms(harms: &[Harm<'_>]) -> Vec<String> {
    let mut groups: BTreeMap<(HarmKind, String), Vec<&Harm<'_>>> = BTreeMap::new();
    for harm in harms {
        let causes = join_truncated(harm.loss.causes.values().map(describe_change), MAX_LISTED);
        groups
            .entry((harm.loss.kind, causes))
            .or_default()
            .push(harm);
    }
    let names = harms.iter().map(|harm| harm.victim.to_string());
    let width = names
        .map(|name| name.chars().count())
        .max()
        .unwrap_or_default();
    let mut lines = Vec::new();
    for ((kind, causes), harms) in groups {
        let consequence = match kind {
            HarmKind::NoNode => "would leave these without a node",
            HarmKind::LosesPods => "would take running pods from these",
            HarmKind::NoNodeOnceReplaced => {
                "would leave these without a node once today's nodes are replaced"
            }
        };
        lines.push(format!("{causes} {consequence}:"));
        for harm in harms {
            let name = harm.victim.to_string();
            lines.push(format!(
                "  {name:width$}    {}",
                describe_counts(&harm.loss)
            ));
        }
    }
    lines
}

fn describe_change(change: &Change) -> String {
    let key = &change.key;
    match (&change.from, &change.to) {
        (None, Some(to)) => format!("adding {} {}", key.kind(), key.with_value(to)),
        (Some(from), None) => format!("removing {} {}", key.kind(), key.with_value(from)),
        (Some(from), Some(to)) if from != to => format!("changing {key} from {from:?} to {to:?}"),
        // Its value could not be predicted before the edit.
        _ => format!("no longer setting {key}"),
    }
}

fn describe_counts(loss: &Loss) -> String {
    let nodes = pluralize(loss.nodes_before, "node");
    let pools = pluralize(loss.pools_before, "pool");
    let before = match (loss.nodes_before, loss.pools_before) {
        (_, 0) => nodes,
        (0, _) => format!("new nodes of {pools}"),
        _ => format!("{nodes} and new nodes of {pools}"),
    };
    format!("{before} → {}", loss.nodes_after)
}

fn kept_off(kept_off: &KeptOff<'_>) -> Diagnostic {
    let taints = join_truncated(&kept_off.taints, MAX_LISTED);
    let places = kept_off.pools.iter().map(|pool| match pool {
        Some(pool) => format!("pool {pool}"),
        None => "nodes in no pool".to_owned(),
    });
    let places = join_truncated(places, MAX_LISTED);
    let message =
        format!("{taints} evicts nothing, but keeps this DaemonSet's new pods off {places}");
    let fix = "if it should run there, add a toleration to the DaemonSet";
    let finding = Diagnostic::new(Rule::Impact, message, fix)
        .for_object(kept_off.daemon_set)
        .with_cause("kept-off");
    match kept_off.taints.first() {
        Some(key) => finding.for_key(key),
        None => finding,
    }
}

impl fmt::Display for Victim<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self::Object(id, dependent) = self else {
            return f.write_str("external load balancers");
        };
        write!(f, "{id}")?;
        // A Calico BGPPeer selects both ends of a peering.
        if dependent.role == Role::Field("spec.peerSelector") {
            f.write_str(" (peerSelector)")?;
        }
        Ok(())
    }
}
