//! Builds trees from a parser's events and emits them one list item at a time, so that memory use
//! depends on the size of an item and not on that of the file. It also enforces the limits on
//! nesting, aliases and memory.

use std::collections::{HashMap, HashSet};

use super::errors::too_deep;
use super::limits::{MAX_ALIAS_BYTES, MAX_BYTES_IN_MEMORY, MAX_DEPTH};
use super::tree::{Content, Tree};
use crate::model::diagnostic::Diagnostic;
use crate::model::location::Span;
use crate::model::rule::Rule;

/// Which parts of a document to stream, and which to discard.
#[derive(Clone, Copy)]
pub struct Layout {
    /// Top-level fields whose list items are emitted one at a time.
    pub lists: &'static [&'static str],
    /// Fields of a document or item that are not needed. They are read as null, so that their
    /// presence still shows what kind of file this is.
    pub skip: &'static [&'static str],
    pub trim: Option<Trim>,
}

/// A field of a document or item, of whose own fields all but a few are skipped.
#[derive(Clone, Copy)]
pub struct Trim {
    pub field: &'static str,
    pub keep: &'static [&'static str],
}

/// What the builder emits.
pub enum Part {
    /// An item of a top-level array, or of one of the layout's lists.
    Item(Tree),
    /// A document. It is emitted after its items, and their list in it is empty.
    Document(Tree),
}

pub type Sink<'a> = &'a mut dyn FnMut(Part) -> Result<(), Diagnostic>;

/// The YAML parser's number for an anchor.
pub type AnchorId = usize;
pub const NO_ANCHOR: AnchorId = 0;

/// What happens to the children of a map or list.
#[derive(Clone, Copy, PartialEq)]
enum Retention {
    Keep,
    Skip,
    Stream,
}

/// A tree with the measurements that the limits apply to.
#[derive(Clone)]
struct SizedTree {
    tree: Tree,
    /// An estimate of the memory that it uses.
    bytes: usize,
    /// How many levels of maps and lists it has.
    depth: usize,
}

/// A map or list whose end has not been read yet.
struct OpenCollection {
    partial: SizedTree,
    /// In a map, the key whose value comes next.
    pending_key: Option<Tree>,
    anchor: AnchorId,
    retention: Retention,
}

pub struct Builder<'a> {
    layout: Layout,
    sink: Sink<'a>,
    /// The outermost comes first.
    stack: Vec<OpenCollection>,
    anchors: HashMap<AnchorId, SizedTree>,
    bytes_in_memory: usize,
    alias_bytes: usize,
    has_content: bool,
}

impl<'a> Builder<'a> {
    pub fn new(layout: Layout, sink: Sink<'a>) -> Self {
        Self {
            layout,
            sink,
            stack: Vec::new(),
            anchors: HashMap::new(),
            bytes_in_memory: 0,
            alias_bytes: 0,
            has_content: false,
        }
    }

    /// Whether any document so far was not null.
    pub fn has_content(&self) -> bool {
        self.has_content
    }

    pub fn is_between_documents(&self) -> bool {
        self.stack.is_empty()
    }

    /// Whether the next scalar is discarded, unless it has an anchor.
    pub fn is_skipping(&self) -> bool {
        let parent = self.stack.last();
        parent.is_some_and(|parent| parent.retention == Retention::Skip)
    }

    /// Whether the next scalar is a map's value or a list's item, and not a key or a whole document.
    pub fn expects_value(&self) -> bool {
        self.stack.last().is_some_and(|parent| {
            parent.pending_key.is_some()
                || parent.retention == Retention::Skip
                || matches!(parent.partial.tree.content, Content::List(_))
        })
    }

    /// Adds a scalar or a null. `content` is not called for one that is skipped, which saves
    /// copying most of the text of a dump.
    pub fn scalar(
        &mut self,
        span: Span,
        anchor: AnchorId,
        content: impl FnOnce() -> Content,
    ) -> Result<(), Diagnostic> {
        if anchor == NO_ANCHOR && self.is_skipping() {
            return Ok(());
        }
        let tree = Tree::new(span, content());
        let bytes = size_of::<Tree>() + tree.text().map_or(0, str::len);
        self.reserve(bytes, span)?;
        let scalar = SizedTree {
            tree,
            bytes,
            depth: 0,
        };
        self.complete(scalar, anchor)
    }

    /// `span` is not called inside a value that is skipped.
    pub fn begin_list(
        &mut self,
        span: impl FnOnce() -> Span,
        anchor: AnchorId,
    ) -> Result<(), Diagnostic> {
        self.begin(span, Content::List(Vec::new()), anchor)
    }

    pub fn begin_map(
        &mut self,
        span: impl FnOnce() -> Span,
        anchor: AnchorId,
    ) -> Result<(), Diagnostic> {
        self.begin(span, Content::Map(Vec::new()), anchor)
    }

    /// Ends the innermost map or list.
    pub fn end(&mut self) -> Result<(), Diagnostic> {
        let Some(mut collection) = self.stack.pop() else {
            return Ok(());
        };
        if let Content::Map(entries) = &mut collection.partial.tree.content {
            resolve_merge_keys(entries)?;
        }
        self.complete(collection.partial, collection.anchor)
    }

    /// Adds a copy of the value that has the anchor.
    pub fn alias(&mut self, span: Span, anchor: AnchorId) -> Result<(), Diagnostic> {
        let Some(&SizedTree { bytes, depth, .. }) = self.anchors.get(&anchor) else {
            let message = "this alias is inside the value that it refers to";
            let fix = "replace the alias with a value";
            return Err(Diagnostic::invalid_input(message, fix).at(span));
        };
        self.alias_bytes += bytes;
        if self.alias_bytes > MAX_ALIAS_BYTES || self.bytes_in_memory + bytes > MAX_BYTES_IN_MEMORY
        {
            let message = "the file exceeds the limit on YAML alias expansion";
            let fix = "use fewer nested aliases";
            return Err(Diagnostic::new(Rule::InvalidYaml, message, fix).at(span));
        }
        if self.stack.len() + depth > MAX_DEPTH {
            return Err(too_deep().at(span));
        }
        self.reserve(bytes, span)?;
        self.complete(self.anchors[&anchor].clone(), NO_ANCHOR)
    }

    fn begin(
        &mut self,
        span: impl FnOnce() -> Span,
        content: Content,
        anchor: AnchorId,
    ) -> Result<(), Diagnostic> {
        if self.stack.len() >= MAX_DEPTH {
            return Err(too_deep().at(span()));
        }
        let span = match self.stack.last() {
            Some(parent) if anchor == NO_ANCHOR && self.is_skipping() => parent.partial.tree.span,
            _ => span(),
        };
        let empty = Tree::new(span, content);
        let is_list = matches!(empty.content, Content::List(_));
        let retention = match &self.stack[..] {
            [] if is_list => Retention::Stream,
            [root] if is_list && root.pending_key_is_in(self.layout.lists) => Retention::Stream,
            // An alias may copy the value to a field that is not skipped.
            _ if anchor != NO_ANCHOR => Retention::Keep,
            _ if self.skips_next_value() => Retention::Skip,
            _ => Retention::Keep,
        };
        let bytes = size_of::<Tree>();
        self.reserve(bytes, empty.span)?;
        self.stack.push(OpenCollection {
            partial: SizedTree {
                tree: empty,
                bytes,
                depth: 1,
            },
            pending_key: None,
            anchor,
            retention,
        });
        Ok(())
    }

    fn skips_next_value(&self) -> bool {
        match &self.stack[..] {
            [.., parent] if parent.retention == Retention::Skip => true,
            [document] => document.pending_key_is_in(self.layout.skip),
            [.., list, item] if list.retention == Retention::Stream => {
                item.pending_key_is_in(self.layout.skip)
            }
            [document, field] => self.trims_next_value(document, field),
            [.., list, item, field] if list.retention == Retention::Stream => {
                self.trims_next_value(item, field)
            }
            _ => false,
        }
    }

    fn trims_next_value(&self, object: &OpenCollection, field: &OpenCollection) -> bool {
        self.layout.trim.is_some_and(|trim| {
            object.pending_key_is_in(&[trim.field])
                && field.pending_key.is_some()
                && !field.pending_key_is_in(trim.keep)
        })
    }

    /// Counts `bytes` against the memory limit.
    fn reserve(&mut self, bytes: usize, span: Span) -> Result<(), Diagnostic> {
        self.bytes_in_memory += bytes;
        if self.bytes_in_memory > MAX_BYTES_IN_MEMORY {
            let message = "an object exceeds the limit of 32 MiB in memory";
            let fix = "check that it is the right file";
            return Err(Diagnostic::invalid_input(message, fix).at(span));
        }
        Ok(())
    }

    /// Adds a finished value to its parent, emits it or discards it.
    fn complete(&mut self, mut value: SizedTree, anchor: AnchorId) -> Result<(), Diagnostic> {
        if anchor != NO_ANCHOR {
            self.reserve(value.bytes, value.tree.span)?;
            self.anchors.insert(anchor, value.clone());
        }
        if self.skips_next_value() {
            value.tree.content = Content::Null;
        }
        let Some(parent) = self.stack.last_mut() else {
            return self.complete_document(value.tree);
        };
        if parent.retention == Retention::Keep {
            return parent.add(value);
        }
        self.bytes_in_memory -= value.bytes;
        if parent.retention == Retention::Stream && !value.tree.is_null() {
            (self.sink)(Part::Item(value.tree))?;
        }
        Ok(())
    }

    fn complete_document(&mut self, document: Tree) -> Result<(), Diagnostic> {
        self.bytes_in_memory = 0;
        self.anchors = HashMap::new();
        self.has_content |= !document.is_null();
        match document.content {
            // The items of a top-level list have been emitted already.
            Content::Null | Content::List(_) => Ok(()),
            _ => (self.sink)(Part::Document(document)),
        }
    }
}

impl OpenCollection {
    fn pending_key_is_in(&self, names: &[&str]) -> bool {
        self.pending_key
            .as_ref()
            .and_then(Tree::text)
            .is_some_and(|key| names.contains(&key))
    }

    /// Adds a list's next item, or a map's next key or value.
    fn add(&mut self, child: SizedTree) -> Result<(), Diagnostic> {
        self.partial.bytes += child.bytes;
        self.partial.depth = self.partial.depth.max(child.depth + 1);
        let child = child.tree;
        match (&mut self.partial.tree.content, self.pending_key.take()) {
            (Content::List(items), _) => items.push(child),
            (Content::Map(entries), Some(key)) => entries.push((key, child)),
            _ if child.text().is_some() => self.pending_key = Some(child),
            _ => {
                let message = format!("a key must be a string, not {}", child.describe());
                let fix =
                    "put a value that starts with `{{` in quotes; render a Helm template first";
                return Err(Diagnostic::invalid_input(message, fix).at(child.span));
            }
        }
        Ok(())
    }
}

/// Resolves YAML's `<<` key. The map's own keys win, then those of the earlier merged map.
fn resolve_merge_keys(entries: &mut Vec<(Tree, Tree)>) -> Result<(), Diagnostic> {
    let merges: Vec<(Tree, Tree)> = entries
        .extract_if(.., |(key, _)| key.is_unquoted() && key.text() == Some("<<"))
        .collect();
    if merges.is_empty() {
        return Ok(());
    }
    let mut names: HashSet<String> = entries
        .iter()
        .filter_map(|(key, _)| key.text())
        .map(String::from)
        .collect();
    for (merge_key, merged) in merges {
        let maps = match merged.content {
            Content::List(maps) => maps,
            _ => vec![merged],
        };
        for map in maps {
            let Content::Map(merged_entries) = map.content else {
                let message = "the value of `<<` must be a map or a list of maps";
                let fix = "write `<<: *anchor`";
                return Err(Diagnostic::invalid_input(message, fix).at(merge_key.span));
            };
            for (key, value) in merged_entries {
                if names.insert(key.text().unwrap_or_default().to_owned()) {
                    entries.push((key, value));
                }
            }
        }
    }
    Ok(())
}
