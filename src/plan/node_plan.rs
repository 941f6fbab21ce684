//! The planner's result for one node.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::change::Change;
use crate::model::diagnostic::Diagnostic;
use crate::model::key::Key;
use crate::model::machine;
use crate::model::name::{PolicyName, PoolName};
use crate::model::node::Node;
use crate::model::pool::Pool;
use crate::model::record;
use crate::model::revision::Revision;
use crate::model::text::Text;

/// What to write to one node, and what to report about it.
#[derive(Clone, Debug, Default)]
pub struct Plan {
    pub pool: Option<Pool>,
    /// The policies that match the node. In a release, the policies that are undone on the node.
    pub matched: Vec<PolicyName>,
    /// The policies whose newest revision is not in force on the node.
    pub behind: Vec<PolicyName>,
    pub changes: Vec<Change>,
    /// The revision of each policy in `changes`, where it is known.
    pub revisions: BTreeMap<PolicyName, Revision>,
    /// The new value of the record annotation. `None` leaves the annotation unchanged, and
    /// `Some(None)` removes it.
    pub record: Option<Option<Text>>,
    /// New values for poolkeeper's other annotations. They are no reason for a write by themselves.
    pub bookkeeping: Vec<(Text, Option<Text>)>,
    /// The new value of the annotation that names the machine, in the same form as `record`.
    pub machine: Option<Option<Text>>,
    pub findings: Vec<Diagnostic>,
    /// The policies that are in the node's record but not in the policy set, and whose keys stay.
    pub orphans: BTreeSet<PolicyName>,
    /// The labels and annotations that decided which policies match, and the taints in the next
    /// record. If one changes before the write reaches the API server, the plan is no longer valid.
    pub preconditions: BTreeSet<Key>,
    /// The keys whose entry in the record is added, changed or dropped. The plan depends on their
    /// values even if it leaves them: a key that comes back just as its entry goes would stay for good.
    pub rerecorded: Vec<Key>,
    /// Changes to `NoExecute` taints that cannot be decided without the node's pods. The caller
    /// fetches the pods and plans again.
    pub awaiting_pods: Vec<Change>,
    /// Changes that are needed, but that the caller has ruled out for now.
    pub deferred: Vec<Change>,
    /// Those keys in `changes` that are being undone, because no policy claims them any more.
    pub undone: Vec<Key>,
}

impl Plan {
    pub fn needs_write(&self) -> bool {
        !self.changes.is_empty() || self.changes_record()
    }

    /// Whether it changes the record, or the annotation beside it that names the machine.
    pub fn changes_record(&self) -> bool {
        self.record.is_some() || self.machine.is_some()
    }

    pub fn needs_pods(&self) -> bool {
        !self.awaiting_pods.is_empty()
    }

    /// Every change that the node needs, whether or not this plan makes it.
    pub fn outstanding(&self) -> impl Iterator<Item = &Change> {
        self.changes
            .iter()
            .chain(&self.awaiting_pods)
            .chain(&self.deferred)
    }

    /// The node's pool, if a bare `*` does not match it.
    pub fn named_only_pool(&self) -> Option<&PoolName> {
        let pool = self.pool.as_ref().filter(|pool| !pool.matches_bare_star);
        pool.map(|pool| &pool.name)
    }

    pub fn pool_name(&self) -> Option<&PoolName> {
        self.pool.as_ref().map(|pool| &pool.name)
    }

    /// Whether the plan has a finding of this rule.
    #[cfg(test)]
    pub fn has_finding(&self, rule: crate::model::rule::Rule) -> bool {
        self.findings.iter().any(|finding| finding.rule == rule)
    }

    /// The node as it would be after this plan is written.
    pub fn applied_to(&self, node: &Node) -> Node {
        let mut node = node.clone();
        for change in &self.changes {
            node.put(&change.key, change.to.clone());
        }
        if let Some(value) = &self.record {
            node.annotations
                .put(&record::RECORD_ANNOTATION.into(), value.clone());
        }
        for (name, value) in &self.bookkeeping {
            node.annotations.put(name, value.clone());
        }
        if let Some(value) = &self.machine {
            node.put(&machine::key(), value.clone());
        }
        node
    }
}
