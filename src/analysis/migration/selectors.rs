//! The workloads and other readers of node labels that only blue suits, and why.

use std::collections::{HashMap, HashSet};

use super::pools::Pools;
use crate::analysis::at_risk::platform::is_system;
use crate::analysis::impact::{NodeFilter, Role};
use crate::analysis::workloads::placement::{
    IfUnknown, NodeInfo, Placement, Requirement, is_platform_label,
};
use crate::analysis::workloads::workload::WorkloadId;
use crate::model::diagnostic::Diagnostic;
use crate::model::finding_set::FindingSet;
use crate::model::key::Key;
use crate::model::rule::{Rule, Severity};
use crate::model::taint::Taint;
use crate::model::well_known::{EXCLUDE_FROM_BALANCERS, HOSTNAME_LABEL};

/// Why no remaining node suits a placement.
enum Obstacle<'a> {
    NodeName,
    PoolName,
    Label(&'a Requirement),
    Taint(&'a Taint, &'a NodeInfo),
    Combination,
}

/// `reported` are the objects that already have a finding through their pods.
pub(super) fn check(pools: &Pools<'_>, reported: &HashSet<WorkloadId>, findings: &mut FindingSet) {
    let blue = pools.inputs.blue;
    let mut verdicts = HashMap::new();
    let mut seen = HashSet::new();
    for (id, role, filter) in pools.inputs.objects.dependents.filters() {
        if matches!(*filter, NodeFilter::Unparsable(_)) {
            let message =
                format!("its selector cannot be parsed, so it may match only pool {blue}");
            let finding = Diagnostic::new(Rule::Unchecked, message, "check the selector by hand");
            findings.add(Diagnostic {
                severity: Severity::Warning,
                ..finding.for_object(id)
            });
            continue;
        }
        let needs_blue = *verdicts
            .entry(filter.clone())
            .or_insert_with(|| needs_blue(pools, &filter));
        if !needs_blue || reported.contains(id) || !seen.insert(id) {
            continue;
        }
        let finding = match (role, filter.placement()) {
            (Role::Field(_), _) | (_, None) => {
                let field = match role {
                    Role::Field(path) => format!("its `{path}`"),
                    _ => "it".to_owned(),
                };
                let message = format!("{field} matches only nodes of pool {blue}");
                let fix =
                    "make it match the nodes that remain, or delete it if it is no longer needed";
                Diagnostic::new(Rule::Impact, message, fix)
            }
            (_, Some(placement)) => {
                let mut finding = no_node(pools, placement);
                // A platform has a DaemonSet for each kind of machine, and most of them have no node.
                let is_for_machine = matches!(obstacle(pools, placement),
                    Obstacle::Label(requirement) if is_platform_label(requirement.key()));
                if role == Role::DaemonSet && is_for_machine {
                    finding.severity = Severity::Warning;
                }
                finding
            }
        };
        findings.add(finding.for_object(id));
    }
    findings.extend(load_balancers(pools));
}

fn needs_blue(pools: &Pools<'_>, filter: &NodeFilter) -> bool {
    let reads = |label: &str| filter.reads_label(label);
    is_suited_by_blue(pools, |node| filter.accepts(node), reads)
        && !pools.remaining().any(|node| filter.accepts(node))
}

/// An empty pool's labels are mostly unknown, and would match anything, so a known one has to be read.
pub(super) fn is_suited_by_blue(
    pools: &Pools<'_>,
    accepts: impl Fn(&NodeInfo) -> bool,
    reads_label: impl Fn(&str) -> bool,
) -> bool {
    match &pools.empty_blue {
        Some(node) => accepts(node) && node.labels.iter().any(|(key, _)| reads_label(key)),
        None => pools.blue_infos().any(accepts),
    }
}

fn load_balancers(pools: &Pools<'_>) -> Option<Diagnostic> {
    let is_backend = |node: &NodeInfo| node.labels.get(EXCLUDE_FROM_BALANCERS).is_none();
    let is_cut_off = pools.blue.iter().any(|member| is_backend(&member.info))
        && pools.remaining().next().is_some()
        && !pools.remaining().any(is_backend);
    is_cut_off.then(|| {
        let message = format!("every remaining node has the label {EXCLUDE_FROM_BALANCERS}, so load balancers would have no node");
        Diagnostic::new(Rule::Impact, message, "remove the label from some of them")
            .for_key(&Key::Label(EXCLUDE_FROM_BALANCERS.into()))
    })
}

/// The finding for a placement that no remaining node suits.
pub(super) fn no_node(pools: &Pools<'_>, placement: &Placement) -> Diagnostic {
    let blue = pools.inputs.blue;
    let select_instead = || match shared_label(pools) {
        Some(label) => format!("select {label} instead, which both pools have"),
        None => "select a label that a policy gives to both pools instead".to_owned(),
    };
    let (cause, message, fix) = match obstacle(pools, placement) {
        Obstacle::NodeName => (
            "node".to_owned(),
            format!("it selects a node of pool {blue} by name"),
            select_instead(),
        ),
        Obstacle::PoolName => (
            "pool".to_owned(),
            format!("it selects pool {blue} by name"),
            select_instead(),
        ),
        Obstacle::Label(requirement) => (
            requirement.to_string(),
            format!("it selects {requirement}, which no remaining node matches"),
            "give the remaining nodes that label, or change the selector".to_owned(),
        ),
        Obstacle::Taint(taint, node) => {
            let place = node
                .pool
                .as_ref()
                .map_or("the nodes in no pool".to_owned(), |pool| {
                    format!("pool {pool}")
                });
            (
                format!("{taint} {}", node.pool.as_deref().unwrap_or_default()),
                format!(
                    "it does not tolerate the taint {taint} on {place}, and no other node suits it"
                ),
                "add a toleration, or remove the taint".to_owned(),
            )
        }
        Obstacle::Combination => (
            "selector".to_owned(),
            "no remaining node matches all that it selects".to_owned(),
            "add nodes that do, or change its selector and node affinity".to_owned(),
        ),
    };
    Diagnostic::new(Rule::NoNode, message, fix).with_cause(cause)
}

fn obstacle<'a>(pools: &'a Pools<'_>, placement: &'a Placement) -> Obstacle<'a> {
    if placement.node_name.is_some() {
        return Obstacle::NodeName;
    }
    let selected = pools
        .remaining()
        .filter(|node| placement.selects(node, IfUnknown::Match));
    if let Some(node) = selected.min_by_key(|node| !pools.is_green(node))
        && let Some(taint) = node
            .taints
            .iter()
            .find(|taint| placement.is_blocked_by(taint))
    {
        return Obstacle::Taint(taint, node);
    }
    let unmet = placement.requirements().find(|requirement| {
        let matches = |node| requirement.matches(node, IfUnknown::Match);
        pools.blue_infos().any(matches) && !pools.remaining().any(matches)
    });
    match unmet {
        Some(Requirement::NodeName(_)) => Obstacle::NodeName,
        Some(requirement) if &**requirement.key() == HOSTNAME_LABEL => Obstacle::NodeName,
        Some(requirement)
            if pools.is_pool_label(requirement.key()) && requirement.lists_allowed_values() =>
        {
            Obstacle::PoolName
        }
        Some(requirement) => Obstacle::Label(requirement),
        None => Obstacle::Combination,
    }
}

/// A label of the user's own that all of blue and green have, and as few other nodes as possible.
fn shared_label(pools: &Pools<'_>) -> Option<String> {
    let mut green = pools
        .remaining()
        .filter(|node| pools.is_green(node))
        .peekable();
    let labels = green.peek()?.labels.iter();
    let both = green.chain(pools.blue_infos());
    let shared = labels.filter(|(key, value)| {
        !is_system(&Key::Label((*key).clone()))
            && both.clone().all(|node| node.labels.get(key) == Some(value))
    });
    let (key, value) = shared.min_by_key(|(key, value)| {
        pools
            .remaining()
            .filter(|node| node.labels.get(key) == Some(value))
            .count()
    })?;
    Some(format!("{key}={value}"))
}
