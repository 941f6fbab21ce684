//! `wrong-os`: nothing keeps a pod off the nodes of another operating system. The scheduler looks
//! neither at a pod's images nor at its `os` field.

use super::finding::FieldFinding;
use super::placement::{IfUnknown, NodeInfo, Placement};
use super::simulate::SimulatedNode;
use crate::model::diagnostic::Diagnostic;
use crate::model::rule::Rule;
use crate::model::well_known::OS_LABEL;

const LINUX: &str = "linux";
const WINDOWS: &str = "windows";

/// A pod with a requirement on one of these has chosen its operating systems.
const OS_LABELS: [&str; 3] = [
    OS_LABEL,
    "beta.kubernetes.io/os",
    "node.kubernetes.io/windows-build",
];

pub fn check(placement: &Placement, candidates: &[&SimulatedNode]) -> Option<FieldFinding> {
    if placement.is_incomplete {
        return None;
    }
    let (own, other) = match placement.os.as_deref() {
        Some(WINDOWS) => (WINDOWS, LINUX),
        _ => (LINUX, WINDOWS),
    };
    let eligible = |os: &'static str| {
        let nodes = candidates.iter().map(|node| &node.info);
        nodes.filter(move |node| {
            node.labels
                .get(OS_LABEL)
                .is_some_and(|label| &**label == os)
                && placement.can_run_on(node, IfUnknown::NoMatch)
        })
    };
    let wrong: Vec<&NodeInfo> = eligible(other).collect();
    if wrong.is_empty() {
        return None;
    }
    // A pod that does not say what it needs is taken to be for Linux, unless it shows otherwise.
    let may_be_for_windows = || {
        eligible(LINUX).next().is_none()
            || selects_os(placement)
            || wrong
                .iter()
                .any(|node| names_windows_taint(placement, node))
    };
    if placement.os.is_none() && may_be_for_windows() {
        return None;
    }

    let message = if placement.os.is_some() {
        format!(
            "its `os` is {own}, but it can be scheduled on {other} nodes, whose kubelet rejects it"
        )
    } else {
        "it selects no operating system, so it can be scheduled on Windows nodes, where a Linux image cannot start"
            .to_owned()
    };
    let fix = format!("add `{OS_LABEL}: {own}` to its `nodeSelector`");
    let diagnostic = Diagnostic::new(Rule::WrongOs, message, fix)
        .for_named_key(OS_LABEL)
        .with_cause(placement.os.as_ref().map_or("unset", |_| own));
    Some(FieldFinding::new("nodeSelector", diagnostic).in_pools_of(wrong))
}

fn selects_os(placement: &Placement) -> bool {
    let selects = |key: &str| OS_LABELS.contains(&key);
    let alternatives = placement.alternatives();
    let mut alternatives = alternatives.iter();
    alternatives.all(|all| all.iter().any(|requirement| selects(requirement.key())))
}

/// Whether the pod tolerates a taint such as `os=windows` by its key, and not just every taint.
fn names_windows_taint(placement: &Placement, node: &NodeInfo) -> bool {
    let taints = node.taints.iter();
    taints
        .filter(|taint| taint.to_string().to_ascii_lowercase().contains(WINDOWS))
        .any(|taint| {
            let mut tolerations = placement.tolerations.iter();
            tolerations.any(|toleration| !toleration.key.is_empty() && toleration.tolerates(taint))
        })
}
