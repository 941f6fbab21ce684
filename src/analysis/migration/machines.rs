//! Nodes whose operating system or architecture blue does not have. The scheduler does not know
//! what an image was built for, so it places pods there that may never start.

use std::collections::{BTreeMap, HashSet};

use super::landing::Mover;
use super::pools::Pools;
use crate::model::diagnostic::Diagnostic;
use crate::model::finding_set::FindingSet;
use crate::model::rule::{Rule, Severity};
use crate::model::text::Text;
use crate::model::well_known::{ARCH_LABEL, OS_LABEL};

pub(super) fn check(pools: &Pools<'_>, movers: &[Mover<'_>], findings: &mut FindingSet) {
    for label in [OS_LABEL, ARCH_LABEL] {
        for (value, positions) in unlike_blue(pools, label) {
            // A pod that selects by the label has said where its images run.
            let exposed = movers.iter().filter(|mover| {
                positions.iter().any(|position| mover.nodes[*position])
                    && !mover.pod.spec.placement.reads_label(label)
            });
            let pods: Vec<String> = exposed.map(|mover| mover.pod.qualified_name()).collect();
            if pods.is_empty() {
                continue;
            }
            let message = format!(
                "pool {} has no node with {label}={value}, and these pods can be scheduled on one",
                pools.inputs.blue
            );
            let fix = format!("check that their images are built for {value}, or select {label}");
            let finding = Diagnostic::new(Rule::Unchecked, message, fix)
                .with_cause(label)
                .with_cause(value);
            findings.add(Diagnostic {
                severity: Severity::Warning,
                ..finding.with_pods(pods)
            });
        }
    }
}

/// Each value of the label that blue lacks, with the positions of its nodes in `Pools::remaining`.
fn unlike_blue<'a>(pools: &'a Pools<'_>, label: &str) -> BTreeMap<&'a Text, Vec<usize>> {
    let on_blue: HashSet<&Text> = pools
        .blue_infos()
        .filter_map(|node| node.labels.get(label))
        .collect();
    let mut unlike: BTreeMap<&Text, Vec<usize>> = BTreeMap::new();
    for (position, node) in pools.remaining().enumerate() {
        if let Some(value) = node.labels.get(label)
            && !on_blue.is_empty()
            && !on_blue.contains(value)
        {
            unlike.entry(value).or_default().push(position);
        }
    }
    unlike
}
