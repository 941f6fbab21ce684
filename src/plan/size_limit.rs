//! Keeps a node's annotations within the API server's limit, beyond which it refuses the whole
//! write. Every key takes room, because the record is an annotation too.

use std::collections::BTreeSet;

use super::node_plan::Plan;
use crate::model::key::{Key, MAX_ANNOTATION_BYTES};
use crate::model::node::Node;
use crate::model::record::{RECORD_ANNOTATION, Record, RecordEntry, RecordSize};
use crate::model::text::Text;

/// A key whose value or record entry is to change, with the state that it should have.
pub struct KeyUpdate<'a> {
    pub key: &'a Key,
    pub value: Option<&'a Text>,
    pub entry: Option<&'a RecordEntry>,
    /// Whether the update may be left out of the write. If so, no room that it frees can be used.
    pub may_wait: bool,
}

/// The size of a node's annotations, as the API server counts it.
pub fn annotation_bytes(node: &Node) -> usize {
    let pairs = node.annotations.iter();
    pairs.map(|(name, value)| name.len() + value.len()).sum()
}

/// Whether one of poolkeeper's own annotations can have this value, on top of everything in the plan.
pub fn has_room(node: &Node, plan: &Plan, name: &str, value: &Text) -> bool {
    let mut after = plan.applied_to(node);
    after.annotations.put(&name.into(), Some(value.clone()));
    annotation_bytes(&after) <= MAX_ANNOTATION_BYTES
}

/// The keys whose updates have to be left out for the others to fit.
///
/// What is on the node keeps its room, and an update that needs no more room always fits. The rest
/// goes to taints, then labels, then annotations, each by priority and name. A key that is left out
/// would therefore be left out again after the write.
pub fn overflowing<'a>(
    node: &Node,
    record: &Record,
    mut updates: Vec<KeyUpdate<'a>>,
) -> BTreeSet<&'a Key> {
    let mut overflowing = BTreeSet::new();
    if updates.is_empty() {
        return overflowing;
    }
    let mut usage = Usage::new(node, record);
    updates.retain(|update| {
        let next = usage.after(update, node, record);
        let grows = next.total() > usage.total();
        if !grows && !update.may_wait {
            usage = next;
        }
        grows
    });
    updates.sort_by_key(|update| {
        let is_annotation = matches!(update.key, Key::Annotation(_));
        let rank = update.entry.map(RecordEntry::rank);
        (!update.key.is_taint(), is_annotation, rank, update.key)
    });
    for update in updates {
        let next = usage.after(&update, node, record);
        if next.total() <= MAX_ANNOTATION_BYTES {
            usage = next;
        } else {
            overflowing.insert(update.key);
        }
    }
    overflowing
}

#[derive(Clone, Copy)]
struct Usage {
    /// The bytes of every annotation but the record.
    others: usize,
    record: RecordSize,
}

impl Usage {
    fn new(node: &Node, record: &Record) -> Self {
        let stored_record = node.annotations.get(RECORD_ANNOTATION);
        let stored_bytes = stored_record.map_or(0, |text| RECORD_ANNOTATION.len() + text.len());
        Self {
            others: annotation_bytes(node) - stored_bytes,
            record: RecordSize::of(record),
        }
    }

    fn after(mut self, update: &KeyUpdate<'_>, node: &Node, record: &Record) -> Self {
        let key = update.key;
        if let Key::Annotation(name) = key {
            let bytes = |value: Option<&Text>| value.map_or(0, |value| name.len() + value.len());
            self.others = self.others + bytes(update.value) - bytes(node.get(key));
        }
        self.record.replace(key, record.0.get(key), update.entry);
        self
    }

    fn total(self) -> usize {
        self.others + self.record.annotation_bytes()
    }
}
