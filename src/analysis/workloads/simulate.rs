//! One node as the scheduler will see it, for `check` and for the guard.

use super::placement::{IfUnknown, NodeInfo, Requirement};
use crate::analysis::at_risk::platform::is_transient_taint;
use crate::model::change::Change;
use crate::model::effect::Effect;
use crate::model::key::Key;
use crate::model::name::{NodeName, PoolName};
use crate::model::node::Node;
use crate::model::node_template::{NodeTemplate, PoolTemplate};
use crate::model::policy::DesiredValue;
use crate::model::pool::POOL_LABELS;
use crate::model::record::Record;
use crate::model::taint::Taint;
use crate::model::text::Text;
use crate::model::well_known::{HOSTNAME_LABEL, KARPENTER_POOL_LABEL, OS_LABEL};
use crate::plan::{NodePods, Planner};

/// The name of a node that does not exist yet. Node names are lowercase, so no selector names this
/// one, and only a bare `*` in a policy's `names` matches it.
pub const NEW_NODE: &str = "NEW";

pub struct SimulatedNode {
    pub info: NodeInfo,
    /// The labels that a policy keeps in sync.
    pub managed_labels: Vec<Text>,
    /// The taints that a policy keeps in sync.
    pub managed_taints: Vec<Key>,
    /// `None` if the node that will replace it gets the same labels.
    pub replacement: Option<Box<Replacement>>,
    pub pending: Option<Box<PendingChanges>>,
}

impl SimulatedNode {
    pub fn once_replaced(&self) -> &NodeInfo {
        let replacement = self.replacement.as_ref();
        replacement.map_or(&self.info, |replacement| &replacement.info)
    }

    /// The node before the pending changes, after them, and once it has been replaced.
    pub fn states(&self) -> Vec<&NodeInfo> {
        let mut states = vec![&self.info];
        states.extend(self.pending.as_ref().map(|pending| &pending.before));
        states.extend(
            self.replacement
                .as_ref()
                .map(|replacement| &replacement.info),
        );
        states
    }
}

/// The node that will take another's place, once the policies are applied to it.
pub struct Replacement {
    pub info: NodeInfo,
    /// The labels that it does not register with, and that no policy gives it.
    pub lost_labels: Vec<(Text, LabelLoss)>,
}

/// Why a replacement lacks a label.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LabelLoss {
    SetByHand,
    PolicyMissing,
    LeftNodePool,
}

/// The changes that the policies are about to make to a node's labels and taints.
pub struct PendingChanges {
    pub before: NodeInfo,
    pub changes: Vec<Change>,
}

/// A Karpenter pool always needs one, unless it is static: Karpenter chooses a machine type for each
/// node, so the existing nodes do not show what it can create.
pub fn needs_future_node(template: &PoolTemplate, has_nodes: bool) -> bool {
    match template.static_replicas {
        Some(replicas) => replicas > 0 && !has_nodes,
        None => !has_nodes || is_karpenter_pool(template),
    }
}

pub fn is_karpenter_pool(template: &PoolTemplate) -> bool {
    template.keys.labels.get(KARPENTER_POOL_LABEL).is_some()
}

/// The node that a pool would create, once the policies are applied to it.
pub fn future_node(planner: &Planner, pool: &PoolName, template: &PoolTemplate) -> SimulatedNode {
    let os_label = Text::from(OS_LABEL);
    let defined_os = template.keys.labels.get(&os_label).cloned();
    let mut node = node_from_template(planner, pool, template);
    // Policies often select Linux nodes, and their taints would be missed without this label.
    if defined_os.is_none() {
        node.labels.put(&os_label, Some("linux".into()));
    }
    let planner = &*planner.for_node(&node);
    let plan = planner.plan(&node, NodePods::Known(&[]));

    let mut simulated = self::node(planner, &plan.applied_to(&node));
    let info = &mut simulated.info;
    info.labels.put(&os_label, defined_os);
    info.name = None;
    info.pool = Some(pool.clone());
    info.ranges = template.ranges.clone();
    let possible_labels = labels_that_policies_may_add(planner, pool, info);
    info.unknown_labels.extend(possible_labels);
    simulated
}

fn node_from_template(planner: &Planner, pool: &PoolName, template: &PoolTemplate) -> Node {
    let NodeTemplate {
        mut labels,
        mut taints,
    } = template.keys.clone();
    taints.retain(|taint| !template.startup_taints.contains(&taint.identity()));
    // A provider may have several pool labels. AKS sets two.
    if let Some(detected) = planner.conventions.pool_keys.pool_of(&labels) {
        for (key, provider) in POOL_LABELS.iter() {
            if *provider == detected.provider {
                labels.put(&Text::from(*key), Some(pool.as_text().clone()));
            }
        }
    }
    let name = NodeName::new(NEW_NODE);
    labels.put(&HOSTNAME_LABEL.into(), Some(name.as_text().clone()));
    Node {
        name,
        labels,
        taints,
        ..Node::default()
    }
}

/// The labels that a future node lacks, but gets if its unknown labels turn out to match a
/// policy's selector.
fn labels_that_policies_may_add(planner: &Planner, pool: &PoolName, node: &NodeInfo) -> Vec<Text> {
    let mut labels = Vec::new();
    for policy in planner.policy_set.policies() {
        let mut terms = policy.scope.selector.0.iter();
        let may_match = policy.scope.matches_pool(Some(pool))
            && policy.scope.may_match_generated_name()
            && terms.all(|term| Requirement::Label(term.clone()).matches(node, IfUnknown::Match));
        if !may_match {
            continue;
        }
        for (key, desired) in &policy.desired {
            if let Key::Label(name) = key
                && *desired != DesiredValue::Absent
                && node.labels.get(name).is_none()
            {
                labels.push(name.clone());
            }
        }
    }
    labels
}

/// The node as the scheduler will see it once it has finished starting up.
pub fn node(planner: &Planner, node: &Node) -> SimulatedNode {
    let record = Record::of(node).unwrap_or_default();
    let mut managed_labels = Vec::new();
    let mut managed_taints = Vec::new();
    let mut unknown_labels = Vec::new();
    for key in record.0.keys() {
        if key.is_taint() && is_managed(&record, key) {
            managed_taints.push(key.clone());
        }
        let Key::Label(name) = key else {
            continue;
        };
        if is_managed(&record, key) {
            managed_labels.push(name.clone());
        } else if has_initial_value(node, &record, key) {
            unknown_labels.push(name.clone());
        }
    }
    let mut taints = node.taints.clone();
    taints.retain(|taint| {
        taint.effect != Effect::PreferNoSchedule && !is_transient(planner, taint, node, &record)
    });
    let pool = planner.conventions.pool_keys.pool_of_node(node);
    SimulatedNode {
        info: NodeInfo {
            name: Some(node.name.clone()),
            pool: pool.map(|pool| pool.name),
            labels: node.labels.clone(),
            taints,
            unknown_labels,
            ..NodeInfo::default()
        },
        managed_labels,
        managed_taints,
        replacement: None,
        pending: None,
    }
}

fn is_transient(planner: &Planner, taint: &Taint, node: &Node, record: &Record) -> bool {
    let key = taint.identity();
    if planner.conventions.reserved_by(&key).is_some() || has_initial_value(node, record, &key) {
        return true;
    }
    // A taint that a policy manages is permanent, whatever its name.
    !is_managed(record, &key) && is_transient_taint(&taint.key)
}

/// Whether a policy keeps the key set.
fn is_managed(record: &Record, key: &Key) -> bool {
    let entry = record.0.get(key);
    entry.is_some_and(|entry| !entry.once && entry.set.is_some())
}

/// Whether a `once` key still has the value that poolkeeper gave it. Another controller is expected
/// to remove such a taint, or to change such a label.
fn has_initial_value(node: &Node, record: &Record, key: &Key) -> bool {
    let entry = record.0.get(key);
    entry.is_some_and(|entry| entry.once && entry.set.as_ref() == node.get(key))
}
