//! Reads a NodePool's `requirements`, which limit the labels that Karpenter may choose for a node
//! (kubernetes-sigs/karpenter, `pkg/scheduling/requirement.go`).

use std::collections::BTreeSet;

use serde_json::Value;

use crate::cloud::fields::{items, text};
use crate::model::label_range::{LabelRange, LabelRanges};
use crate::model::text::Text;

/// Karpenter treats each of these deprecated labels as the same label as its successor.
const ALIASES: [[&str; 2]; 5] = [
    ["beta.kubernetes.io/arch", "kubernetes.io/arch"],
    ["beta.kubernetes.io/os", "kubernetes.io/os"],
    [
        "beta.kubernetes.io/instance-type",
        "node.kubernetes.io/instance-type",
    ],
    [
        "failure-domain.beta.kubernetes.io/zone",
        "topology.kubernetes.io/zone",
    ],
    [
        "failure-domain.beta.kubernetes.io/region",
        "topology.kubernetes.io/region",
    ],
];

pub fn label_ranges(requirements: &Value) -> LabelRanges {
    let mut ranges = LabelRanges::new();
    for requirement in items(requirements) {
        let key = text(&requirement["key"]);
        let only_name = [key.as_str()];
        let aliases = ALIASES.iter().find(|names| names.contains(&key.as_str()));
        for name in aliases.map_or(&only_name[..], |names| &names[..]) {
            narrow(ranges.entry((*name).into()).or_default(), requirement);
        }
    }
    ranges
}

/// A requirement that allows only one value gives every node that label.
pub fn required_label(requirement: &Value) -> Option<(String, String)> {
    match requirement["values"].as_array()?.as_slice() {
        [value] if requirement["operator"] == "In" => {
            Some((text(&requirement["key"]), text(value)))
        }
        _ => None,
    }
}

/// An operator or a bound that cannot be read narrows nothing, so that it causes no finding.
fn narrow(range: &mut LabelRange, requirement: &Value) {
    let values: BTreeSet<Text> = items(&requirement["values"])
        .map(|value| text(value).into())
        .collect();
    let bound = text(&requirement["values"][0]).parse::<i64>().ok();
    match (text(&requirement["operator"]).as_str(), bound) {
        ("In", _) => range.restrict_to(values),
        ("Exists", _) => {}
        ("Gt", Some(bound)) => range.require_at_least(bound.saturating_add(1)),
        ("Gte", Some(bound)) => range.require_at_least(bound),
        ("Lt", Some(bound)) => range.require_at_most(bound.saturating_sub(1)),
        ("Lte", Some(bound)) => range.require_at_most(bound),
        // A node without the label satisfies these two.
        ("NotIn", _) => return range.excluded.extend(values),
        ("DoesNotExist", _) => return range.restrict_to(BTreeSet::new()),
        _ => return,
    }
    range.is_required = true;
}
