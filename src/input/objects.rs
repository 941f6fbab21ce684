//! Reads the objects in a file, however they are wrapped: in a `List`, in an array, as one object
//! or as several documents.

use serde::de::DeserializeOwned;
use serde_json::Value;

pub use super::builder::Layout;
use super::builder::Part;
use super::errors::{truncated, truncated_list};
use super::source::Source;
use super::stream;
use super::tree::{Content, Tree};
use crate::model::diagnostic::Diagnostic;
use crate::model::location::Span;
use crate::model::message::quoted;
use crate::model::rule::Rule;

/// Kubernetes objects, without their status.
pub(super) const OBJECT_LAYOUT: Layout = Layout {
    lists: &["items"],
    skip: &["status"],
    trim: None,
};

pub struct Object {
    pub value: Value,
    /// Where the object starts.
    pub at: Span,
}

impl Object {
    pub(super) fn from_tree(tree: Tree) -> Result<Self, Diagnostic> {
        Ok(Self {
            at: tree.span,
            value: tree.into_json()?,
        })
    }

    pub fn kind(&self) -> Option<&str> {
        self.value["kind"].as_str()
    }

    /// `expected` describes `T` in the error message, as in "a node".
    pub fn parse<T: DeserializeOwned>(&self, expected: &str) -> Result<T, Diagnostic> {
        serde_path_to_error::deserialize(&self.value).map_err(|error| {
            let message = format!(
                "this is not {expected}: {}",
                without_type_name(&error.to_string())
            );
            let fix = "fix it, or write the file again in case it is truncated";
            Diagnostic::invalid_input(message, fix).at(self.at)
        })
    }
}

/// serde names the Rust type that it expected, which means nothing to a user.
fn without_type_name(message: &str) -> String {
    match message.rsplit_once("expected struct ") {
        Some((start, name)) if name.chars().all(char::is_alphanumeric) => {
            format!("{start}expected an object")
        }
        _ => message.to_owned(),
    }
}

/// Calls `visit` with every item of the layout's lists, and with every document. A document comes
/// after its items, and is omitted if it is a Kubernetes `List`.
///
/// An empty file is an error, because it is usually the output of a command that failed.
pub fn read(
    source: Source,
    layout: Layout,
    mut visit: impl FnMut(Object) -> Result<(), Diagnostic>,
) -> Result<(), Diagnostic> {
    let file = source.name().to_owned();
    let has_content = read_trees(source, layout, &mut |tree| visit(Object::from_tree(tree)?))?;
    if !has_content {
        let fix = "check that the command that wrote it succeeded";
        return Err(Diagnostic::invalid_input("the file is empty", fix).in_file(&file));
    }
    Ok(())
}

/// Like `read`, but keeps the position of every field, and returns `false` for an empty file.
pub(super) fn read_trees(
    source: Source,
    layout: Layout,
    visit: &mut dyn FnMut(Tree) -> Result<(), Diagnostic>,
) -> Result<bool, Diagnostic> {
    stream::read(source, layout, &mut |part| match part {
        Part::Document(tree) if is_kubernetes_list(&tree)? => Ok(()),
        Part::Item(tree) | Part::Document(tree) => match tree.content {
            Content::Map(_) => visit(tree),
            _ => Err(not_an_object(&tree)),
        },
    })
}

fn not_an_object(tree: &Tree) -> Diagnostic {
    let (rule, message) = if tree.text().is_some() {
        (Rule::PlainText, "expected an object, found plain text")
    } else {
        (Rule::InvalidInput, "expected an object, found a list")
    };
    let fix = "use JSON or YAML objects, and check that the file is not truncated";
    Diagnostic::new(rule, message, fix).at(tree.span)
}

/// Fails if the list was cut off before the end of its `kind`.
fn is_kubernetes_list(document: &Tree) -> Result<bool, Diagnostic> {
    if document.get("items").is_none() {
        return Ok(false);
    }
    match document.get("kind").and_then(Tree::text) {
        Some(kind) if kind.ends_with("List") => Ok(true),
        Some(kind) if "List".starts_with(kind) => {
            Err(truncated(&format!("its kind is {}", quoted(kind))))
        }
        Some(_) => Ok(false),
        None if document.get("apiVersion").is_some() => Err(truncated_list()),
        None => Ok(true),
    }
}
