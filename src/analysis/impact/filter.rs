//! The nodes that an object can use, whichever syntax it selects them in.

use super::calico::{Expression, is_key_character};
use crate::analysis::workloads::placement::{IfUnknown, NodeInfo, Placement};
use crate::model::taint::Taint;
use crate::model::text::Text;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum NodeFilter {
    /// Pods, which taints keep away too.
    Pods(Placement),
    /// Anything else with a Kubernetes selector. Taints do not affect it.
    Labels(Placement),
    Calico(Expression),
    /// A selector as it is written. Nothing is claimed about it, so it accepts every node.
    Unparsable(Text),
}

impl NodeFilter {
    /// As for `check`, a label whose value cannot be predicted is taken to match.
    pub fn accepts(&self, node: &NodeInfo) -> bool {
        self.selects(node) && !node.taints.iter().any(|taint| self.is_blocked_by(taint))
    }

    pub fn selects(&self, node: &NodeInfo) -> bool {
        match self {
            Self::Pods(placement) | Self::Labels(placement) => {
                placement.selects(node, IfUnknown::Match)
            }
            Self::Calico(expression) => expression.matches(node, IfUnknown::Match),
            Self::Unparsable(_) => true,
        }
    }

    /// False for pods that may have tolerations which cannot be seen.
    pub fn is_blocked_by(&self, taint: &Taint) -> bool {
        matches!(self, Self::Pods(placement) if !placement.is_incomplete && placement.is_blocked_by(taint))
    }

    pub fn reads_label(&self, label: &str) -> bool {
        match self {
            Self::Pods(placement) | Self::Labels(placement) => placement.reads_label(label),
            Self::Calico(expression) => expression.reads_label(label),
            Self::Unparsable(text) => text
                .split(|character| !is_key_character(character))
                .any(|word| word == label),
        }
    }

    pub fn placement(&self) -> Option<&Placement> {
        match self {
            Self::Pods(placement) | Self::Labels(placement) => Some(placement),
            Self::Calico(_) | Self::Unparsable(_) => None,
        }
    }
}
