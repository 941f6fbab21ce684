//! Short ways to build policies, planners and nodes.

use std::sync::Arc;

use crate::model::diagnostic::Diagnostic;
use crate::model::key::Key;
use crate::model::name::NodeName;
use crate::model::node::Node;
use crate::model::policy::{Policy, Scope};
use crate::model::policy_set::{InvalidPolicy, PolicySet};
use crate::model::record;
use crate::model::reserved::Conventions;
use crate::model::rule::Rule;
use crate::model::taint::Taint;
use crate::model::validate::validate;
use crate::plan::{Mode, NodePods, Plan, Planner, UndoTargets};

/// A policy's name and spec, as [`policy`] takes them.
pub type NamedSpec<'a> = (&'a str, &'a str);

/// Policy `p`, which sets the label `a=1`.
pub const POLICY_SETTING_A: NamedSpec<'_> = ("p", "labels: {a: '1'}");
/// Policy `p` with no keys.
pub const POLICY_WITHOUT_KEYS: NamedSpec<'_> = ("p", "");

/// `spec` is a YAML flow mapping without its braces. With no `pools`, `names` or `selector`, the
/// policy matches every node.
pub fn policy(name: &str, spec: &str) -> Arc<Policy> {
    let has_scope = ["pools:", "names:", "selector:"]
        .iter()
        .any(|field| spec.contains(field));
    let default_scope = if has_scope { "" } else { "selector: {}, " };
    let spec = format!("{{{default_scope}{spec}}}");
    let validated = validate(
        serde_saphyr::from_str(&spec).unwrap(),
        &Conventions::default(),
    );
    assert_eq!(validated.errors, [], "{spec}");
    Arc::new(validated.into_policy(name.parse().unwrap(), None).unwrap())
}

fn planner(policy_set: PolicySet, mode: Mode) -> Planner {
    Planner::new(Arc::new(policy_set), Conventions::default(), mode)
}

pub fn planner_for_set(policy_set: PolicySet, prune: UndoTargets) -> Planner {
    let mode = Mode::Reconcile {
        prune,
        removes_startup_taint: true,
    };
    planner(policy_set, mode)
}

pub fn planner_for(policies: Vec<Arc<Policy>>, prune: UndoTargets) -> Planner {
    planner_for_set(PolicySet::new(policies, Vec::new(), false), prune)
}

pub fn planner_for_specs(specs: &[NamedSpec<'_>], prune: UndoTargets) -> Planner {
    let policies = specs.iter().map(|(name, spec)| policy(name, spec));
    planner_for(policies.collect(), prune)
}

/// A planner under `--prune` with one valid policy and one invalid one. `name` and `pool` are what
/// could be parsed of the invalid policy.
pub fn planner_with_invalid(name: Option<&str>, pool: Option<&str>) -> Planner {
    let scope = Scope {
        pools: pool.map(|pool| vec![pool.into()]),
        ..Scope::default()
    };
    let name = name.map(|name| name.parse().unwrap());
    let finding = Diagnostic::new(Rule::InvalidPolicy, "", "").for_policy(name.as_ref());
    let invalid = vec![InvalidPolicy { scope, finding }];
    let policy_set = PolicySet::new(vec![policy("valid", "")], invalid, false);
    planner_for_set(policy_set, UndoTargets::All)
}

pub fn release_planner(targets: UndoTargets) -> Planner {
    planner(PolicySet::default(), Mode::Release(targets))
}

/// A node named n1 with these keys, in the syntax of [`edit`].
pub fn node(keys: &str) -> Node {
    let mut node = Node {
        name: NodeName::new("n1"),
        ..Node::default()
    };
    edit(&mut node, keys);
    node
}

/// Applies space-separated edits in a syntax like kubectl's: `label=v`, `taint=v:Effect` or
/// `@annotation=v`. A trailing `-` removes the key.
pub fn edit(node: &mut Node, edits: &str) {
    for edit in edits.split_whitespace() {
        let is_removal = edit.ends_with('-');
        let edit = edit.trim_end_matches('-');
        let (name, value) = edit.split_once('=').unwrap_or((edit, ""));
        let (key, value) = match (name.strip_prefix('@'), Taint::parse(edit)) {
            (Some(name), _) => (Key::Annotation(name.into()), value.into()),
            (_, Some(taint)) => (taint.identity(), taint.value),
            _ => (Key::Label(name.into()), value.into()),
        };
        node.put(&key, if is_removal { None } else { Some(value) });
    }
}

/// A node's keys in the syntax of [`edit`], sorted, without poolkeeper's own annotations.
pub fn format_keys(node: &Node) -> String {
    let labels_and_taints = node
        .scheduling_keys()
        .map(|(key, value)| key.with_value(value));
    let annotations = node
        .annotations
        .iter()
        .filter(|(name, _)| !record::is_annotation(&Key::Annotation((*name).clone())))
        .map(|(name, value)| format!("@{name}={value}"));
    let mut keys: Vec<String> = labels_and_taints.chain(annotations).collect();
    keys.sort();
    keys.join(" ")
}

/// Plans a node that has no pods, and applies the plan to it.
pub fn reconcile(planner: &Planner, node: &mut Node) -> Plan {
    let plan = planner.plan(node, NodePods::Known(&[]));
    *node = plan.applied_to(node);
    plan
}
