//! Whether a pod can be scheduled on a node, by the scheduler's rules for node names, labels and
//! taints.

use std::fmt;

use super::instance_type::{DECIDING_LABELS, derived_labels};
use crate::analysis::at_risk::platform::is_system;
use crate::model::effect::Effect;
use crate::model::key::Key;
use crate::model::label;
use crate::model::label_range::{LabelRange, LabelRanges};
use crate::model::name::{NodeName, PoolName};
use crate::model::pool::POOL_LABELS;
use crate::model::selector::{Operator, Term};
use crate::model::string_map::StringMap;
use crate::model::taint::Taint;
use crate::model::text::Text;
use crate::model::toleration::Toleration;

/// The path to the required node affinity in a pod spec.
pub const NODE_AFFINITY: &str =
    "affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution";

/// A node as the scheduler sees it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct NodeInfo {
    /// `None` for a node that a pool has yet to create.
    pub name: Option<NodeName>,
    pub pool: Option<PoolName>,
    pub labels: StringMap,
    /// Only the taints that block scheduling and are not transient.
    pub taints: Vec<Taint>,
    /// The labels whose values cannot be predicted.
    pub unknown_labels: Vec<Text>,
    /// The labels that a future node gets from a policy or not at all, whatever their domain.
    pub policy_labels: Vec<Text>,
    /// The values that an autoscaler may choose for a future node's labels.
    pub ranges: LabelRanges,
}

impl NodeInfo {
    /// Whether the label's value cannot be predicted. A node that does not exist yet will get
    /// labels from its kubelet and its cloud that no pool definition lists.
    pub fn is_unknown(&self, key: &Text) -> bool {
        self.unknown_labels.contains(key)
            || self.range_of(key).is_some()
            || (self.name.is_none()
                && self.labels.get(key).is_none()
                && is_platform_label(key)
                && !self.policy_labels.contains(key))
    }

    /// The values that the label may get, if an autoscaler has yet to choose among them.
    pub fn range_of(&self, key: &Text) -> Option<&LabelRange> {
        let range = self.ranges.get(key)?;
        let is_open = self.labels.get(key).is_none() && !self.unknown_labels.contains(key);
        is_open.then_some(range)
    }
}

/// Whether `key` describes the machine, such as its zone or its GPU, and not its pool.
pub fn is_platform_label(key: &Text) -> bool {
    is_system(&Key::Label(key.clone())) && !POOL_LABELS.iter().any(|(label, _)| **label == **key)
}

/// One condition of a selector or of an affinity term.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Requirement {
    Label(Term),
    /// `Gt` or `Lt` on a label.
    Compare {
        key: Text,
        operator: Comparison,
        /// As it is written, so it may not be a number.
        bound: Text,
    },
    /// An item of `matchFields`. The only field that it supports is the node's name.
    NodeName(Term),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::EnumString)]
pub enum Comparison {
    Gt,
    Lt,
}

/// The scheduler accepts a bound only if it is both a label value and an integer, so a bound
/// cannot have a sign.
pub fn parse_bound(bound: &str) -> Option<i64> {
    label::check_value(bound).ok()?;
    bound.parse().ok()
}

/// How to evaluate a requirement on a label whose value cannot be predicted. Each check chooses
/// the result that does not lead to a finding.
#[derive(Clone, Copy, PartialEq)]
pub enum IfUnknown {
    Match,
    NoMatch,
}

impl IfUnknown {
    pub fn opposite(self) -> Self {
        match self {
            Self::Match => Self::NoMatch,
            Self::NoMatch => Self::Match,
        }
    }
}

impl Requirement {
    pub fn key(&self) -> &Text {
        match self {
            Self::Label(term) | Self::NodeName(term) => &term.key,
            Self::Compare { key, .. } => key,
        }
    }

    pub fn label_term(&self) -> Option<&Term> {
        match self {
            Self::Label(term) => Some(term),
            Self::Compare { .. } | Self::NodeName(_) => None,
        }
    }

    /// Whether this value of its key satisfies it. `None` means that the key is absent.
    pub fn accepts(&self, value: Option<&Text>) -> bool {
        match self {
            Self::Label(term) | Self::NodeName(term) => term.accepts(value),
            Self::Compare {
                operator, bound, ..
            } => {
                let number = value.and_then(|value| value.parse::<i64>().ok());
                let (Some(number), Some(bound)) = (number, parse_bound(bound)) else {
                    return false;
                };
                match operator {
                    Comparison::Gt => number > bound,
                    Comparison::Lt => number < bound,
                }
            }
        }
    }

    pub fn matches(&self, node: &NodeInfo, if_unknown: IfUnknown) -> bool {
        match self {
            Self::NodeName(_) => self.accepts(node.name.as_ref().map(NodeName::as_text)),
            _ if !node.is_unknown(self.key()) => self.accepts(node.labels.get(self.key())),
            _ => {
                let Some(range) = node.range_of(self.key()) else {
                    return if_unknown == IfUnknown::Match;
                };
                let values = range.representatives(self.operands());
                let mut results = values.iter().map(|value| self.accepts(value.as_ref()));
                match if_unknown {
                    IfUnknown::Match => results.any(|is_accepted| is_accepted),
                    IfUnknown::NoMatch => {
                        !values.is_empty() && results.all(|is_accepted| is_accepted)
                    }
                }
            }
        }
    }

    /// The values or the bound that it compares with.
    fn operands(&self) -> &[Text] {
        match self {
            Self::Label(term) | Self::NodeName(term) => &term.values,
            Self::Compare { bound, .. } => std::slice::from_ref(bound),
        }
    }

    /// Whether it is an `In` on a label.
    pub fn lists_allowed_values(&self) -> bool {
        self.label_term()
            .is_some_and(|term| term.operator == Operator::In)
    }
}

/// Whether the node meets all of the requirements at once.
pub fn all_match<'a>(
    requirements: impl Iterator<Item = &'a Requirement> + Clone,
    node: &NodeInfo,
    if_unknown: IfUnknown,
) -> bool {
    let mut each = requirements.clone();
    if !each.all(|requirement| requirement.matches(node, if_unknown)) {
        return false;
    }
    if node.ranges.is_empty() || if_unknown == IfUnknown::NoMatch {
        return true;
    }
    // An autoscaler has to find one value for each label, and one machine that has them all.
    let requirements: Vec<&Requirement> = requirements.collect();
    let mut keys = requirements.iter().map(|requirement| requirement.key());
    keys.all(|key| has_common_value(key, &requirements, node))
        && DECIDING_LABELS
            .iter()
            .all(|label| has_instance_type(label, &requirements, node))
}

fn has_common_value(key: &Text, requirements: &[&Requirement], node: &NodeInfo) -> bool {
    let Some(range) = node.range_of(key) else {
        return true;
    };
    let on_key = || requirements.iter().filter(|one| one.key() == key);
    let values = range.representatives(on_key().flat_map(|one| one.operands()));
    let mut values = values.iter();
    values.any(|value| on_key().all(|one| one.accepts(value.as_ref())))
}

/// True unless the pool or the pod lists types or families under `label`, and the other one rules them
/// all out.
fn has_instance_type(label: &str, requirements: &[&Requirement], node: &NodeInfo) -> bool {
    let key = Text::from(label);
    let listed_by_pool = node
        .ranges
        .get(&key)
        .and_then(|range| range.listed.as_ref());
    let listed_by_pod = requirements
        .iter()
        .find(|one| *one.key() == key && one.lists_allowed_values());
    let types: Vec<&Text> = match (listed_by_pod, listed_by_pool) {
        (Some(requirement), _) => requirement.operands().iter().collect(),
        (None, Some(listed)) => listed.iter().collect(),
        (None, None) => return true,
    };
    let is_allowed = |key: &Text, value: &Text| {
        let mut on_key = requirements.iter().filter(|one| one.key() == key);
        node.ranges
            .get(key)
            .is_none_or(|range| range.allows(Some(value)))
            && on_key.all(|one| one.accepts(Some(value)))
    };
    types.into_iter().any(|instance_type| {
        let derived = derived_labels(label, instance_type);
        is_allowed(&key, instance_type) && derived.iter().all(|(key, value)| is_allowed(key, value))
    })
}

/// In the syntax of `kubectl --selector`.
impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Label(term) | Self::NodeName(term) => write!(f, "{term}"),
            Self::Compare {
                key,
                operator,
                bound,
            } => match operator {
                Comparison::Gt => write!(f, "{key}>{bound}"),
                Comparison::Lt => write!(f, "{key}<{bound}"),
            },
        }
    }
}

/// `Gt` and `Lt` in tolerations work only behind a feature gate, so their effect is unknown.
pub fn has_numeric_toleration(tolerations: &[Toleration]) -> bool {
    tolerations
        .iter()
        .any(|toleration| matches!(&*toleration.operator, "Gt" | "Lt"))
}

/// The fields of a pod spec that decide which nodes are eligible.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Placement {
    pub node_name: Option<NodeName>,
    pub node_selector: Vec<Requirement>,
    /// The terms of required node affinity, of which one must match. An empty term never matches.
    pub affinity: Option<Vec<Vec<Requirement>>>,
    pub tolerations: Vec<Toleration>,
    /// Whether the pod may tolerate or select more than these fields show, for example through a
    /// RuntimeClass.
    pub is_incomplete: bool,
    /// Whether the pod needs a device or has required pod affinity. Those also restrict its nodes,
    /// but are not simulated.
    pub has_other_constraints: bool,
    /// The pod's `os.name`. The scheduler ignores it.
    pub os: Option<Text>,
}

impl Placement {
    /// Whether `nodeName`, `nodeSelector` and the required node affinity all match the node.
    pub fn selects(&self, node: &NodeInfo, if_unknown: IfUnknown) -> bool {
        let matches_with = |term: &[Requirement]| {
            all_match(self.node_selector.iter().chain(term), node, if_unknown)
        };
        if self.node_name.is_some() && self.node_name != node.name {
            return false;
        }
        match &self.affinity {
            Some(terms) => terms
                .iter()
                .any(|term| !term.is_empty() && matches_with(term)),
            None => matches_with(&[]),
        }
    }

    /// A pod with `nodeName` bypasses the scheduler, and the kubelet enforces only `NoExecute`.
    pub fn is_blocked_by(&self, taint: &Taint) -> bool {
        (self.node_name.is_none() || taint.effect == Effect::NoExecute)
            && !self
                .tolerations
                .iter()
                .any(|toleration| toleration.tolerates(taint))
    }

    /// Whether the pod selects the node and no taint blocks it.
    pub fn can_run_on(&self, node: &NodeInfo, if_unknown: IfUnknown) -> bool {
        self.selects(node, if_unknown) && !node.taints.iter().any(|taint| self.is_blocked_by(taint))
    }

    /// The placement of a pod once admission has added the `scheduling` of its RuntimeClass.
    pub fn with_runtime_class(&self, scheduling: &Self) -> Self {
        let mut merged = self.clone();
        merged
            .node_selector
            .extend_from_slice(&scheduling.node_selector);
        merged
            .tolerations
            .extend_from_slice(&scheduling.tolerations);
        merged.is_incomplete = has_numeric_toleration(&merged.tolerations);
        merged
    }

    /// Each set of requirements that is enough to select a node: the `nodeSelector` combined with
    /// one term of the affinity.
    pub fn alternatives(&self) -> Vec<Vec<&Requirement>> {
        let Some(terms) = &self.affinity else {
            return vec![self.node_selector.iter().collect()];
        };
        terms
            .iter()
            .filter(|term| !term.is_empty())
            .map(|term| self.node_selector.iter().chain(term).collect())
            .collect()
    }

    /// The requirements of the `nodeSelector` and of every term of the affinity.
    pub fn requirements(&self) -> impl Iterator<Item = &Requirement> {
        self.node_selector
            .iter()
            .chain(self.affinity.iter().flatten().flatten())
    }

    pub fn reads_label(&self, label: &str) -> bool {
        self.requirements()
            .any(|requirement| **requirement.key() == *label)
    }

    /// The field of the pod spec that `requirement` comes from.
    pub fn field_of(&self, requirement: &Requirement) -> &'static str {
        if self.node_selector.contains(requirement) {
            "nodeSelector"
        } else {
            NODE_AFFINITY
        }
    }
}
