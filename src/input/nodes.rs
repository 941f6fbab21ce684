//! Reads nodes from the output of `kubectl get nodes`.

use std::collections::BTreeMap;

use strsim::osa_distance;

use super::builder::{Layout, Trim};
use super::objects::{self, OBJECT_LAYOUT, Object};
use super::source::Source;
use crate::analysis::migration::NodeStatuses;
use crate::model::diagnostic::Diagnostic;
use crate::model::message::quoted;
use crate::model::node::Node;
use crate::model::rule::Rule;
use crate::model::text::Interner;

const HOW_TO_DUMP: &str = "make the dump with `kubectl get nodes -o json --show-managed-fields`";

/// Of a node's status, only the machine's IDs are needed.
const NODE_LAYOUT: Layout = Layout {
    skip: &[],
    trim: Some(Trim {
        field: "status",
        keep: &["nodeInfo"],
    }),
    ..OBJECT_LAYOUT
};

const STATUS_LAYOUT: Layout = Layout {
    trim: Some(Trim {
        field: "status",
        keep: &["nodeInfo", "allocatable", "conditions", "volumesAttached"],
    }),
    ..NODE_LAYOUT
};

/// Returns the nodes sorted by name. Other kinds are skipped, unless the file has no node at all.
pub fn read(source: Source) -> Result<Vec<Node>, Diagnostic> {
    read_into(source, None)
}

/// Like [`read`], and in the same pass collects each node's status.
pub fn read_with_statuses(
    source: Source,
    statuses: &mut NodeStatuses,
) -> Result<Vec<Node>, Diagnostic> {
    read_into(source, Some(statuses))
}

fn read_into(
    source: Source,
    mut statuses: Option<&mut NodeStatuses>,
) -> Result<Vec<Node>, Diagnostic> {
    let layout = if statuses.is_some() {
        STATUS_LAYOUT
    } else {
        NODE_LAYOUT
    };
    let file = source.name().to_owned();
    let mut nodes = BTreeMap::new();
    let mut interner = Interner::default();
    let mut first_wrong_kind = None;
    objects::read(source, layout, |mut object| {
        if !is_node(&object)? {
            first_wrong_kind.get_or_insert_with(|| wrong_kind(&object));
            return Ok(());
        }
        // A hand-written dump may have anything as its status. One that cannot be read is not Ready.
        let status = statuses
            .is_some()
            .then(|| object.parse("a node").unwrap_or_default());
        if !object.value["status"]["nodeInfo"].is_object() {
            object.value["status"] = serde_json::Value::Null;
        }
        let mut node: Node = object.parse("a node")?;
        node.intern(&mut interner);
        if let (Some(statuses), Some(status)) = (&mut statuses, status) {
            statuses.insert(node.name.clone(), status);
        }
        if let Some(duplicate) = nodes.insert(node.name.clone(), node) {
            let message = format!("node {} is in the dump twice", quoted(&duplicate.name));
            return Err(Diagnostic::invalid_input(message, HOW_TO_DUMP).at(object.at));
        }
        Ok(())
    })?;
    match first_wrong_kind {
        Some(error) if nodes.is_empty() => Err(error.in_file(&file)),
        _ => Ok(nodes.into_values().collect()),
    }
}

/// Fails if the kind looks like a typo for `Node`, because skipping it would silently lose a node.
fn is_node(object: &Object) -> Result<bool, Diagnostic> {
    match object.kind() {
        Some("Node") => Ok(true),
        Some(kind) if !kind.is_ascii() || osa_distance(&kind.trim().to_lowercase(), "node") < 2 => {
            let message = format!("{} is not a kind", quoted(kind));
            Err(Diagnostic::invalid_input(message, "write `kind: Node`").at(object.at))
        }
        Some(_) => Ok(false),
        // The items of a NodeList, as the API server sends it, have no kind of their own.
        None => {
            let metadata = &object.value["metadata"];
            Ok(metadata.is_object() && metadata["namespace"].is_null())
        }
    }
}

fn wrong_kind(object: &Object) -> Diagnostic {
    let message = match object.kind() {
        Some(kind) => format!("expected nodes, found a {}", quoted(kind)),
        None => "expected nodes, found an object that is not from Kubernetes".to_owned(),
    };
    Diagnostic::new(Rule::WrongInput, message, HOW_TO_DUMP).at(object.at)
}
