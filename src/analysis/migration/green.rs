//! Whether green has the keys that blue has from a policy or by hand, and blue's DaemonSets.

use std::collections::{BTreeMap, BTreeSet};

use super::pools::{Member, Pools};
use crate::analysis::at_risk::at_risk;
use crate::analysis::workloads::placement::NodeInfo;
use crate::model::diagnostic::Diagnostic;
use crate::model::effect::Effect;
use crate::model::finding_set::FindingSet;
use crate::model::key::Key;
use crate::model::name::{PolicyName, PoolName};
use crate::model::pool::Pool;
use crate::model::record::Record;
use crate::model::rule::{Rule, Severity};
use crate::model::text::Text;

/// A key that every node of blue has.
struct BlueKey {
    /// `None` if the nodes have different values.
    value: Option<Text>,
    /// `None` if it was set by hand.
    policy: Option<PolicyName>,
}

pub(super) fn check(pools: &Pools<'_>, findings: &mut FindingSet) {
    let Some(green) = pools.inputs.green else {
        return;
    };
    let keys = common_keys(pools);
    if pools.is_green_assumed() {
        findings.extend(unmatched_policies(pools, green, &keys));
        return;
    }
    for (key, blue_key) in &keys {
        let lacking: Vec<&Member<'_>> = pools
            .green()
            .filter(|member| lacks(member, key, blue_key))
            .collect();
        let mut future = pools.future.iter().filter(|node| node.pool == *green);
        let will_lack =
            pools.green().next().is_none() && future.any(|node| will_lack(&node.info, key));
        if !lacking.is_empty() || will_lack {
            findings.add(missing_key(pools, green, key, blue_key, &lacking));
        }
    }
    findings.extend(missing_daemon_sets(pools, green));
}

fn common_keys(pools: &Pools<'_>) -> BTreeMap<Key, BlueKey> {
    let mut each = pools.blue.iter().map(|member| own_keys(pools, member));
    let mut common = each.next().unwrap_or_default();
    for keys in each {
        common.retain(|key, common| {
            let Some(own) = keys.get(key) else {
                return false;
            };
            common
                .value
                .take_if(|value| own.value.as_ref() != Some(value));
            true
        });
    }
    common
}

fn own_keys(pools: &Pools<'_>, member: &Member<'_>) -> BTreeMap<Key, BlueKey> {
    let mut keys = BTreeMap::new();
    for risk in at_risk(pools.inputs.planner, member.node, pools.inputs.templates) {
        keys.insert(
            risk.key,
            BlueKey {
                value: Some(risk.value),
                policy: None,
            },
        );
    }
    for (key, entry) in Record::of(member.node).unwrap_or_default().0 {
        let value = member.node.get(&key).cloned();
        if entry.once {
            keys.remove(&key);
        } else if entry.set.is_some() && value.is_some() {
            keys.insert(
                key,
                BlueKey {
                    value,
                    policy: Some(entry.policy),
                },
            );
        }
    }
    keys
}

/// A policy may give green another value on purpose, as a template with the pool's name does.
fn lacks(member: &Member<'_>, key: &Key, blue_key: &BlueKey) -> bool {
    let Some(value) = member.node.get(key) else {
        return true;
    };
    blue_key.value.as_ref().is_some_and(|blue| blue != value)
        && !Record::of(member.node)
            .unwrap_or_default()
            .0
            .contains_key(key)
}

/// A future node shows neither annotations nor taints that block nothing.
fn will_lack(node: &NodeInfo, key: &Key) -> bool {
    match key {
        Key::Label(name) => node.labels.get(name).is_none() && !node.is_unknown(name),
        Key::Taint(_, Effect::PreferNoSchedule) | Key::Annotation(_) => false,
        Key::Taint(..) => !node.taints.iter().any(|taint| taint.identity() == *key),
    }
}

fn missing_key(
    pools: &Pools<'_>,
    green: &PoolName,
    key: &Key,
    blue_key: &BlueKey,
    lacking: &[&Member<'_>],
) -> Diagnostic {
    let is_selected = matches!(key, Key::Label(name) if is_selected(pools, name));
    let shown = match &blue_key.value {
        Some(value) => format!("{} {}", key.kind(), key.with_value(value)),
        None => key.to_string(),
    };
    let source = match &blue_key.policy {
        Some(policy) => format!("from policy {policy}"),
        None => "by hand".to_owned(),
    };
    let mut message = format!(
        "it lacks {shown}, which all of pool {} has {source}",
        pools.inputs.blue
    );
    if is_selected {
        message += ", and which is used to select nodes";
    }
    let is_due = !lacking.is_empty()
        && lacking.iter().all(|member| {
            let mut changes = pools
                .inputs
                .drift
                .get(&member.node.name)
                .into_iter()
                .flatten();
            changes.any(|change| change.key == *key)
        });
    let fix = match &blue_key.policy {
        _ if is_due => "wait for the daemon to set it, or apply the policies yourself".to_owned(),
        Some(policy) => format!("make policy {policy} match pool {green} too, and apply it"),
        None => format!("put it in a policy for pool {green}; `poolkeeper import` writes one"),
    };
    let mut finding = Diagnostic::new(Rule::GreenDiffers, message, fix)
        .for_pool(green)
        .for_key(key);
    finding.affected.nodes = lacking
        .iter()
        .map(|member| member.node.name.clone())
        .collect();
    if !is_selected && !key.is_taint() {
        finding.severity = Severity::Warning;
    }
    finding
}

fn is_selected(pools: &Pools<'_>, label: &Text) -> bool {
    let objects = pools.inputs.objects;
    let mut specs = objects.pods.iter().map(|pod| &pod.spec);
    objects.dependents.reads_label(label)
        || specs.any(|spec| {
            spec.placement.reads_label(label)
                || spec.topology_keys.contains(label)
                || spec
                    .anti_affinity
                    .iter()
                    .any(|term| term.topology_key == *label)
        })
}

/// Before green exists, only its name shows whether a policy will reach it.
fn unmatched_policies(
    pools: &Pools<'_>,
    green: &PoolName,
    keys: &BTreeMap<Key, BlueKey>,
) -> Vec<Diagnostic> {
    let in_use: BTreeSet<&PolicyName> = keys
        .values()
        .filter_map(|key| key.policy.as_ref())
        .collect();
    // The same key will show green's name, and that key decides whether a bare `*` matches it.
    let pool_keys = &pools.inputs.planner.conventions.pool_keys;
    let blue = pools
        .blue
        .first()
        .and_then(|member| pool_keys.pool_of_node(member.node));
    let future_green = blue.map(|blue| Pool {
        name: green.clone(),
        ..blue
    });
    let mut found = Vec::new();
    for policy in pools.inputs.planner.policy_set.policies() {
        if in_use.contains(&policy.name) && !policy.scope.matches_node_pool(future_green.as_ref()) {
            let message = format!(
                "the policy sets keys on pool {}, and will not match this one",
                pools.inputs.blue
            );
            let fix = format!("add {green} to the policy's `pools`");
            found.push(Diagnostic {
                severity: Severity::Warning,
                ..Diagnostic::new(Rule::GreenDiffers, message, fix)
                    .for_pool(green)
                    .for_policy(&policy.name)
            });
        }
    }
    found
}

/// A DaemonSet that would have no node at all is reported as `no-node` instead.
fn missing_daemon_sets(pools: &Pools<'_>, green: &PoolName) -> Vec<Diagnostic> {
    let mut found = Vec::new();
    for (id, filter) in pools.inputs.objects.dependents.daemon_sets() {
        let is_on_blue =
            !pools.blue.is_empty() && pools.blue_infos().all(|node| filter.accepts(node));
        let mut accepted = pools
            .remaining()
            .filter(|node| filter.accepts(node))
            .peekable();
        if is_on_blue && accepted.peek().is_some() && !accepted.any(|node| pools.is_green(node)) {
            let message = format!(
                "it runs on all of pool {}, and cannot run on this one",
                pools.inputs.blue
            );
            let fix = "if the pods that move need it, change its selector or its tolerations";
            found.push(Diagnostic {
                severity: Severity::Warning,
                ..Diagnostic::new(Rule::GreenDiffers, message, fix)
                    .for_pool(green)
                    .for_object(id)
            });
        }
    }
    found
}
