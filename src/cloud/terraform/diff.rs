//! Finds the attributes that differ between a resource's `before` and `after` values.

use std::collections::BTreeSet;
use std::fmt::Display;

use serde_json::Value;
use serde_json::value::Index;

use crate::model::message::join_truncated;

/// How many attributes a message names before it counts the rest.
const MAX_ATTRIBUTES_NAMED: usize = 8;

pub struct ChangedAttribute {
    /// The names of its blocks and its own name, such as `node_config.labels`. It never includes
    /// a map key, because keys are part of the map's value and may be secrets.
    pub path: String,
    /// Where it is in `before` and `after`, as a JSON pointer.
    pub pointer: String,
    /// The new value is only known after the apply, so it may turn out to be unchanged.
    pub is_known_after_apply: bool,
}

impl ChangedAttribute {
    /// The pointer to another attribute of the same block.
    pub fn sibling(&self, name: &str) -> String {
        let (block, _) = self.pointer.rsplit_once('/').unwrap_or_default();
        format!("{block}/{name}")
    }
}

pub fn join_paths(paths: impl IntoIterator<Item = impl Display>) -> String {
    let quoted = paths.into_iter().map(|path| format!("`{path}`"));
    join_truncated(quoted, MAX_ATTRIBUTES_NAMED)
}

/// One block or attribute, as it appears in each of three sections of a change.
#[derive(Clone, Copy)]
struct Sections<'a> {
    before: &'a Value,
    after: &'a Value,
    /// Has the shape of `after`, with `true` for each value that is only known after the apply.
    after_unknown: &'a Value,
}

impl Sections<'_> {
    fn child(self, index: impl Index) -> Self {
        Self {
            before: &self.before[&index],
            after: &self.after[&index],
            after_unknown: &self.after_unknown[&index],
        }
    }
}

/// `change` is the `change` object of an entry in `resource_changes`.
pub fn changed_attributes(change: &Value) -> Vec<ChangedAttribute> {
    let resource = Sections {
        before: &change["before"],
        after: &change["after"],
        after_unknown: &change["after_unknown"],
    };
    let mut changed = Vec::new();
    compare_block(resource, "", "", &mut changed);
    changed
}

fn compare_block(
    block: Sections,
    path_prefix: &str,
    block_pointer: &str,
    changed: &mut Vec<ChangedAttribute>,
) {
    let names: BTreeSet<&String> = [block.before, block.after, block.after_unknown]
        .into_iter()
        .filter_map(Value::as_object)
        .flat_map(|fields| fields.keys())
        .collect();
    for name in names {
        let path = format!("{path_prefix}{name}");
        let pointer = format!("{block_pointer}/{name}");
        compare_field(block.child(name), path, pointer, changed);
    }
}

/// Compares an attribute, or a list of nested blocks.
fn compare_field(
    field: Sections,
    path: String,
    pointer: String,
    changed: &mut Vec<ChangedAttribute>,
) {
    let blocks_before = count_blocks(field.before);
    let blocks_after = count_blocks(field.after);
    let block_count = blocks_before.max(blocks_after);
    let is_known_after_apply = contains_true(field.after_unknown);

    let is_changed = if field.after_unknown == true || block_count == 0 {
        is_known_after_apply || !are_equivalent(field.before, field.after)
    } else {
        let earlier_count = changed.len();
        let path_prefix = format!("{path}.");
        for index in 0..block_count {
            let block_pointer = format!("{pointer}/{index}");
            compare_block(field.child(index), &path_prefix, &block_pointer, changed);
        }
        // The list itself is reported only if no attribute inside it accounts for the change.
        changed.len() == earlier_count && (blocks_before != blocks_after || is_known_after_apply)
    };
    if is_changed {
        changed.push(ChangedAttribute {
            path,
            pointer,
            is_known_after_apply,
        });
    }
}

/// A plan writes nested blocks as a list of objects, even where there can be only one block.
fn count_blocks(value: &Value) -> usize {
    value
        .as_array()
        .filter(|items| items.iter().any(Value::is_object))
        .map_or(0, Vec::len)
}

pub fn contains_true(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(contains_true),
        Value::Object(fields) => fields.values().any(contains_true),
        scalar => scalar == true,
    }
}

/// The providers do not distinguish an unset attribute from an empty one, and plans show either.
fn are_equivalent(before: &Value, after: &Value) -> bool {
    before == after || (is_unset(before) && is_unset(after))
}

/// Stricter than `values::is_zero_value`, because a plan's values are typed: `"0"` and `"off"` are set.
fn is_unset(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
        scalar => scalar.is_null() || scalar == false || scalar == "" || scalar == 0,
    }
}
