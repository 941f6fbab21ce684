//! Notices that a new machine has taken over a node, so that it gets the `once` keys again, and
//! plans the annotation that names the machine.

use std::collections::BTreeSet;

use super::node_plan::Plan;
use super::planner::{Mode, Planner, UndoTargets};
use super::size_limit;
use crate::model::key::Key;
use crate::model::machine::{MACHINE_ANNOTATION, MachineAnnotation};
use crate::model::node::Node;
use crate::model::record::Record;

fn stored(node: &Node) -> Option<MachineAnnotation> {
    MachineAnnotation::parse(node.annotations.get(MACHINE_ANNOTATION)?)
}

fn once_keys(record: &Record) -> impl Iterator<Item = &Key> {
    let entries = record.0.iter();
    entries.filter(|(_, entry)| entry.once).map(|(key, _)| key)
}

/// The `once` keys that the record lists as done, but that were set for an earlier machine.
pub fn due_keys(node: &Node, record: &Record) -> BTreeSet<Key> {
    let Some(stored) = stored(node) else {
        return BTreeSet::new();
    };
    let is_replaced = node
        .machine
        .as_ref()
        .is_some_and(|machine| machine.differs_from(&stored.machine));
    once_keys(record)
        .filter(|key| is_replaced || stored.due.contains(key))
        .cloned()
        .collect()
}

/// Adds the annotation's new value to a plan that is otherwise complete. `due_before` and
/// `due_after` are the due keys without and with the plan.
pub fn plan_annotation(
    planner: &Planner,
    node: &Node,
    next_record: &Record,
    due_before: &BTreeSet<Key>,
    due_after: BTreeSet<Key>,
    plan: &mut Plan,
) {
    // An older release undoes `once` keys without removing the annotation.
    let removes_everything = matches!(planner.mode, Mode::Release(UndoTargets::All));
    // A due key that has its initial value already needs no change. It must still be marked as
    // done, or it would be set again as soon as the new machine has changed it.
    let settles_a_key = *due_before != due_after;
    if !plan.needs_write() && !settles_a_key && !removes_everything {
        return;
    }
    let mut value = None;
    if once_keys(next_record).next().is_some() {
        let machine = node.machine.clone().or_else(|| Some(stored(node)?.machine));
        value = machine.map(|machine| {
            let due = due_after;
            MachineAnnotation { machine, due }.to_text()
        });
    }
    // Keys come first. An outdated annotation cannot stay, because the keys would always be due.
    let value = value.filter(|value| size_limit::has_room(node, plan, MACHINE_ANNOTATION, value));
    if value.as_ref() != node.annotations.get(MACHINE_ANNOTATION) {
        plan.machine = Some(value);
    }
}
