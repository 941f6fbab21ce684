//! Reads Kubernetes manifests as kubectl and Helm do, and keeps the position of each field.

use std::collections::HashSet;

use serde::de::DeserializeOwned;

use super::builder::{Layout, Part};
use super::errors::{duplicate_key, truncated_list};
use super::objects::Object;
use super::source::Source;
use super::stream;
use super::tree::{Content, Tree};
use crate::model::diagnostic::Diagnostic;
use crate::model::label::is_placeholder;
use crate::model::location::{FieldPath, Span};

/// Skips the contents of ConfigMaps and Secrets.
pub const MANIFEST_LAYOUT: Layout = Layout {
    lists: &["items"],
    skip: &["data", "binaryData", "stringData"],
    trim: None,
};

/// One Kubernetes object. Its methods take dotted paths, such as `spec.template`.
pub struct Manifest {
    /// Empty if the object has none.
    pub api_version: String,
    pub kind: String,
    /// It has no duplicate keys.
    tree: Tree,
}

impl Manifest {
    /// The position of the field's name, or of its nearest ancestor that exists.
    pub fn span_of(&self, path: &str) -> Span {
        self.tree.span_of(&FieldPath {
            segments: path.split('.').map(String::from).collect(),
            points_at_name: true,
        })
    }

    /// Whether the field exists and is not null.
    pub fn has(&self, path: &str) -> bool {
        self.field(path).is_some_and(|field| !field.is_null())
    }

    /// Whether the field has yet to be rendered by a tool such as Helm, Jinja or envsubst.
    pub fn has_placeholder(&self, path: &str) -> bool {
        self.field(path).is_some_and(has_placeholder)
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, Diagnostic> {
        Object::from_tree(self.tree.clone())?.parse(&format!("a valid {}", self.kind))
    }

    fn field(&self, path: &str) -> Option<&Tree> {
        path.split('.').try_fold(&self.tree, Tree::get)
    }
}

fn has_placeholder(tree: &Tree) -> bool {
    match &tree.content {
        Content::Null => false,
        Content::Scalar { text, .. } => is_placeholder(text),
        Content::List(items) => items.iter().any(has_placeholder),
        Content::Map(entries) => entries
            .iter()
            .any(|(key, value)| has_placeholder(key) || has_placeholder(value)),
    }
}

/// Charts often write a label twice, and Helm and kubectl use the later one.
fn keep_last_of_each_key(tree: &mut Tree) {
    match &mut tree.content {
        Content::List(items) => {
            for item in items {
                keep_last_of_each_key(item);
            }
        }
        Content::Map(entries) => {
            let mut seen = HashSet::new();
            entries.reverse();
            entries.retain(|(key, _)| seen.insert(key.text().map(String::from)));
            entries.reverse();
            for (_, value) in entries {
                keep_last_of_each_key(value);
            }
        }
        Content::Null | Content::Scalar { .. } => {}
    }
}

/// Calls `visit` with every Kubernetes object, and skips everything else. Returns whether the file
/// had any such object. An empty `List` counts as one.
pub fn read(
    source: Source,
    visit: impl FnMut(Manifest) -> Result<(), Diagnostic>,
) -> Result<bool, Diagnostic> {
    let mut reader = ManifestReader {
        visit,
        untyped_items: Vec::new(),
        has_objects: false,
    };
    stream::read(source, MANIFEST_LAYOUT, &mut |part| reader.add(part))?;
    Ok(reader.has_objects)
}

struct ManifestReader<F> {
    visit: F,
    /// The items of a PodList, as the API server sends it, have no kind of their own. They are
    /// kept until the list's kind has been read.
    untyped_items: Vec<Tree>,
    has_objects: bool,
}

impl<F: FnMut(Manifest) -> Result<(), Diagnostic>> ManifestReader<F> {
    fn add(&mut self, part: Part) -> Result<(), Diagnostic> {
        let is_item = matches!(part, Part::Item(_));
        let (Part::Item(mut tree) | Part::Document(mut tree)) = part;
        check_single_kind(&tree)?;
        keep_last_of_each_key(&mut tree);
        let api_version = string_field(&tree, "apiVersion");
        let kind = string_field(&tree, "kind");
        let is_list = !is_item && tree.get("items").is_some();
        match (api_version, kind) {
            (Some(api_version), kind) if is_list => self.finish_list(&api_version, kind),
            (Some(api_version), Some(kind)) => {
                self.has_objects = true;
                (self.visit)(Manifest {
                    api_version,
                    kind,
                    tree,
                })
            }
            _ if is_item => {
                if tree.get("metadata").is_some() {
                    self.untyped_items.push(tree);
                }
                Ok(())
            }
            // This may be a workload whose `apiVersion` was forgotten, which the caller reports.
            (None, Some(kind)) if tree.get("apiVersion").is_none() => {
                self.untyped_items.clear();
                (self.visit)(Manifest {
                    api_version: String::new(),
                    kind,
                    tree,
                })
            }
            _ => {
                self.untyped_items.clear();
                Ok(())
            }
        }
    }

    fn finish_list(&mut self, api_version: &str, kind: Option<String>) -> Result<(), Diagnostic> {
        let list_kind = kind.unwrap_or_default();
        let is_cut_off = list_kind != "List" && "List".starts_with(&list_kind);
        if is_cut_off {
            return Err(truncated_list());
        }
        self.has_objects = true;
        for tree in self.untyped_items.drain(..) {
            (self.visit)(Manifest {
                api_version: api_version.to_owned(),
                kind: list_kind.trim_end_matches("List").to_owned(),
                tree,
            })?;
        }
        Ok(())
    }
}

fn string_field(tree: &Tree, name: &str) -> Option<String> {
    tree.get(name)?.text().map(String::from)
}

/// A second `kind` means that the `---` between two objects is missing.
fn check_single_kind(tree: &Tree) -> Result<(), Diagnostic> {
    let second_kind = tree
        .entries()
        .iter()
        .filter(|(key, _)| key.text() == Some("kind"))
        .nth(1);
    match second_kind {
        Some((key, _)) if tree.get("apiVersion").is_some() => {
            Err(duplicate_key("kind").at(key.span))
        }
        _ => Ok(()),
    }
}
