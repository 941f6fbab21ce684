//! The guarded write: one JSON patch that first tests every field that its plan depends on.
//!
//! Server-side apply would replace other writers' taints, because the list is atomic, and would
//! recreate a node that had just been deleted. A `resourceVersion` precondition would fail on every
//! heartbeat. Testing the fields themselves avoids both problems.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Serialize;

use super::api::ApiClient;
use super::encoding::NODE;
use super::{Error, nodes};
use crate::model::effect::Effect;
use crate::model::key::Key;
use crate::model::machine::MACHINE_ANNOTATION;
use crate::model::node::{Node, PAUSE_ANNOTATION};
use crate::model::record;
use crate::model::string_map::StringMap;
use crate::model::taint::Taint;
use crate::model::text::Text;
use crate::plan::Plan;

/// The server's entire message for a failed `test`. An invalid value or a denial has a reason.
pub const FAILED_TEST: &str = "the server rejected our request due to an error in our request";

/// Returns the whole node as the server has stored it. A mutating webhook can make that differ from
/// what was sent, and a reply with only the metadata would not show it for taints.
pub async fn write(
    api: &ApiClient,
    node: &Node,
    plan: &Plan,
    deadline: Duration,
) -> Result<Node, Error> {
    let url = nodes::collection(None).object_url(&node.name);
    let after = plan.applied_to(node);
    let patch = build_patch(node, &after, plan);
    api.json_patch(&url, &patch, &NODE, deadline).await
}

/// Whether a write's error says that the node has changed or has been deleted since it was planned.
pub fn is_conflict(error: &Error) -> bool {
    match error {
        Error::Api {
            code: 404 | 409, ..
        } => true,
        Error::Api {
            code: 422, message, ..
        } => message.starts_with(FAILED_TEST) || message.starts_with("testing value"),
        _ => false,
    }
}

pub fn build_patch<'a>(before: &'a Node, after: &'a Node, plan: &Plan) -> Vec<Operation<'a>> {
    let always_tested = [
        record::RECORD_ANNOTATION,
        MACHINE_ANNOTATION,
        PAUSE_ANNOTATION,
    ]
    .map(|name| Key::Annotation(name.into()));
    let changed_keys = plan.changes.iter().map(|change| &change.key);
    let changes_no_execute = changed_keys
        .clone()
        .any(|key| key.effect() == Some(Effect::NoExecute));
    let bookkeeping: Vec<Key> = plan
        .bookkeeping
        .iter()
        .map(|(name, _)| Key::Annotation(name.clone()))
        .collect();
    let mut keys: Vec<&Key> = plan
        .preconditions
        .iter()
        .chain(&plan.rerecorded)
        .chain(&bookkeeping)
        .chain(&always_tested)
        .chain(changed_keys)
        .collect();
    keys.sort();
    keys.dedup();
    let names_of = |kind: &str| {
        keys.iter()
            .filter(|key| key.kind() == kind)
            .map(|key| key.name())
            .collect::<Vec<_>>()
    };

    let mut patch = Patch::default();
    patch.test("/metadata/uid", Some(Operand::Text(&before.uid)));
    patch.test_and_edit_map(
        "/metadata/labels",
        &before.labels,
        &after.labels,
        &names_of("label"),
    );
    patch.test_and_edit_map(
        "/metadata/annotations",
        &before.annotations,
        &after.annotations,
        &names_of("annotation"),
    );
    if keys.iter().any(|key| key.is_taint()) {
        let expected = (!before.taints.is_empty()).then_some(Operand::Taints(&before.taints));
        patch.test("/spec/taints", expected);
        if before.taints != after.taints {
            patch.set_or_remove("/spec/taints", Some(Operand::Taints(&after.taints)));
        }
    }
    // On a cordoned node the planner lets a `NoExecute` taint evict DaemonSet pods, so the node
    // must still be cordoned.
    if before.cordoned && changes_no_execute {
        patch.test("/spec/unschedulable", Some(Operand::Bool(true)));
    }
    patch.tests.into_iter().chain(patch.edits).collect()
}

/// One operation of a JSON patch.
#[derive(Serialize)]
#[serde(tag = "op", rename_all = "lowercase")]
pub enum Operation<'a> {
    /// A test for null passes if the field is missing.
    Test {
        path: String,
        value: Option<Operand<'a>>,
    },
    Add {
        path: String,
        value: Operand<'a>,
    },
    Remove {
        path: String,
    },
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Operand<'a> {
    Bool(bool),
    Text(&'a Text),
    Map(BTreeMap<&'a Text, &'a Text>),
    Taints(&'a [Taint]),
}

/// All the tests run before the first edit.
#[derive(Default)]
struct Patch<'a> {
    tests: Vec<Operation<'a>>,
    edits: Vec<Operation<'a>>,
}

impl<'a> Patch<'a> {
    fn test(&mut self, path: &str, value: Option<Operand<'a>>) {
        let path = path.to_owned();
        self.tests.push(Operation::Test { path, value });
    }

    fn set_or_remove(&mut self, path: &str, value: Option<Operand<'a>>) {
        let path = path.to_owned();
        self.edits.push(match value {
            Some(value) => Operation::Add { path, value },
            None => Operation::Remove { path },
        });
    }

    /// Tests the entries called `names` in the map at `path`, and edits those that differ.
    fn test_and_edit_map(
        &mut self,
        path: &str,
        before: &'a StringMap,
        after: &'a StringMap,
        names: &[&Text],
    ) {
        if before.is_empty() && !names.is_empty() {
            // The map is missing, so its entries cannot be addressed and it is added in one piece.
            self.test(path, None);
            if !after.is_empty() {
                self.set_or_remove(path, Some(Operand::Map(after.iter().collect())));
            }
            return;
        }
        for name in names {
            let path = format!("{path}/{}", name.replace('~', "~0").replace('/', "~1"));
            let (old, new) = (before.get(name), after.get(name));
            self.test(&path, old.map(Operand::Text));
            if old != new {
                self.set_or_remove(&path, new.map(Operand::Text));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::plan::tests::fixtures::{edit, node, planner_for_specs, reconcile, release_planner};
    use crate::plan::{NodePods, UndoTargets};

    /// A repair that timed out can still land, and it does not change the record.
    #[test]
    fn a_missing_key_must_still_be_missing_when_it_leaves_the_record() {
        let spec = "labels: {a: b}, taints: [{key: t, effect: NoSchedule}]";
        let mut node = node("other=x");
        reconcile(
            &planner_for_specs(&[("p", spec)], UndoTargets::None),
            &mut node,
        );
        edit(&mut node, "a- t:NoSchedule-");

        let plan = release_planner(UndoTargets::All).plan(&node, NodePods::NotFetched);
        assert_eq!((&plan.changes[..], &plan.record), (&[][..], &Some(None)));
        let patch = json!(build_patch(&node, &plan.applied_to(&node), &plan));
        for path in ["/metadata/labels/a", "/spec/taints"] {
            let test = json!({"op": "test", "path": path, "value": null});
            assert!(patch.as_array().unwrap().contains(&test), "{path}");
        }
    }

    #[test]
    fn the_machines_annotation_is_tested_even_if_it_does_not_change() {
        let node = Node {
            annotations: StringMap::from_iter([(MACHINE_ANNOTATION, "a/b")]),
            ..Node::default()
        };
        let patch = json!(build_patch(&node, &node, &Plan::default()));
        let path = "/metadata/annotations/poolkeeper.io~1machine";
        let test = json!({"op": "test", "path": path, "value": "a/b"});
        assert!(patch.as_array().unwrap().contains(&test));
    }
}
