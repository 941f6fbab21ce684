//! A parsed document that keeps each scalar as it was written, and the position of every part.

use std::collections::HashMap;

use serde_json::map::Entry;
use serde_json::{Map, Number, Value};

use super::errors::duplicate_key;
use crate::model::diagnostic::Diagnostic;
use crate::model::location::{FieldPath, Span};
use crate::model::message::quoted;

#[derive(Clone, Debug)]
pub struct Tree {
    pub span: Span,
    pub content: Content,
}

#[derive(Clone, Debug)]
pub enum Content {
    Null,
    Scalar {
        text: String,
        /// An unquoted scalar may be meant as a number or a boolean.
        is_unquoted: bool,
    },
    List(Vec<Tree>),
    /// Keys and values in the order of the file, duplicate keys included.
    Map(Vec<(Tree, Tree)>),
}

impl Content {
    /// A scalar that is certainly a string.
    pub fn string(text: impl Into<String>) -> Self {
        Self::Scalar {
            text: text.into(),
            is_unquoted: false,
        }
    }

    pub fn unquoted(text: impl Into<String>) -> Self {
        Self::Scalar {
            text: text.into(),
            is_unquoted: true,
        }
    }
}

impl Tree {
    pub fn new(span: Span, content: Content) -> Self {
        Self { span, content }
    }

    pub fn is_null(&self) -> bool {
        matches!(self.content, Content::Null)
    }

    pub fn is_unquoted(&self) -> bool {
        matches!(self.content, Content::Scalar { is_unquoted, .. } if is_unquoted)
    }

    /// The text of a scalar.
    pub fn text(&self) -> Option<&str> {
        match &self.content {
            Content::Scalar { text, .. } => Some(text),
            _ => None,
        }
    }

    /// Empty unless this is a list.
    pub fn items(&self) -> &[Tree] {
        match &self.content {
            Content::List(items) => items,
            _ => &[],
        }
    }

    /// Empty unless this is a map.
    pub fn entries(&self) -> &[(Tree, Tree)] {
        match &self.content {
            Content::Map(entries) => entries,
            _ => &[],
        }
    }

    /// The key and value of the first entry named `name`.
    pub fn entry(&self, name: &str) -> Option<(&Tree, &Tree)> {
        self.entries()
            .iter()
            .find(|(key, _)| key.text() == Some(name))
            .map(|(key, value)| (key, value))
    }

    pub fn get(&self, name: &str) -> Option<&Tree> {
        self.entry(name).map(|(_, value)| value)
    }

    /// What an error message calls this value.
    pub fn describe(&self) -> String {
        match &self.content {
            Content::Null => "null".into(),
            Content::Scalar { text, .. } => quoted(text),
            Content::List(_) => "a list".into(),
            Content::Map(_) => "a map".into(),
        }
    }

    /// See [`Spans::of`].
    pub fn span_of(&self, path: &FieldPath) -> Span {
        Spans::new(self).of(path)
    }

    /// Fails if a map has a duplicate key.
    pub fn into_json(self) -> Result<Value, Diagnostic> {
        match self.content {
            Content::Null => Ok(Value::Null),
            Content::Scalar { text, is_unquoted } if is_unquoted => Ok(unquoted_to_json(text)),
            Content::Scalar { text, .. } => Ok(Value::String(text)),
            Content::List(items) => items.into_iter().map(Self::into_json).collect(),
            Content::Map(entries) => {
                let mut map = Map::with_capacity(entries.len());
                for (key, value) in entries {
                    let value = value.into_json()?;
                    let name = match key.content {
                        Content::Scalar { text, .. } => text,
                        _ => String::new(),
                    };
                    match map.entry(name) {
                        Entry::Vacant(entry) => entry.insert(value),
                        Entry::Occupied(entry) => {
                            return Err(duplicate_key(entry.key()).at(key.span));
                        }
                    };
                }
                Ok(Value::Object(map))
            }
        }
    }
}

/// Finds the positions of a document's fields. It indexes each map that it looks into, because one
/// map can have thousands of errors.
pub struct Spans<'a> {
    document: &'a Tree,
    /// The first entry of each name, by the path of its map.
    maps: HashMap<Vec<String>, HashMap<&'a str, &'a (Tree, Tree)>>,
}

impl<'a> Spans<'a> {
    pub fn new(document: &'a Tree) -> Self {
        Self {
            document,
            maps: HashMap::new(),
        }
    }

    /// The position of the field at `path`, or of its nearest ancestor that exists.
    pub fn of(&mut self, path: &FieldPath) -> Span {
        let mut current = self.document;
        let mut key_span = current.span;
        for (depth, segment) in path.segments.iter().enumerate() {
            let Some((key, value)) = self.child(current, &path.segments[..depth], segment) else {
                return key_span;
            };
            current = value;
            key_span = key.span;
        }
        if path.points_at_name || current.text().is_none() {
            key_span
        } else {
            current.span
        }
    }

    /// The key and value at `segment` of `parent`, which is at `path`. A list item is its own key.
    fn child(
        &mut self,
        parent: &'a Tree,
        path: &[String],
        segment: &str,
    ) -> Option<(&'a Tree, &'a Tree)> {
        if let Content::List(items) = &parent.content {
            let item = items.get(segment.parse::<usize>().ok()?)?;
            return Some((item, item));
        }
        let index = self.maps.entry(path.to_vec()).or_insert_with(|| {
            let entries = parent.entries().iter().rev();
            entries
                .filter_map(|entry| Some((entry.0.text()?, entry)))
                .collect()
        });
        index.get(segment).map(|(key, value)| (key, value))
    }
}

/// The scalar becomes a number or a boolean only if that prints as the same text, so `1.10`,
/// `010` and `no` remain strings.
fn unquoted_to_json(text: String) -> Value {
    match text.as_str() {
        "true" => Value::Bool(true),
        "false" => Value::Bool(false),
        _ => exact_number(&text).map_or(Value::String(text), Value::Number),
    }
}

fn exact_number(text: &str) -> Option<Number> {
    if !text.starts_with(|first: char| first == '-' || first.is_ascii_digit()) {
        return None;
    }
    let number: Number = text.parse().ok()?;
    (number.to_string() == text).then_some(number)
}

/// For an object from the API server, which has no position in any file.
impl From<&Value> for Tree {
    fn from(value: &Value) -> Self {
        let content = match value {
            Value::Null => Content::Null,
            Value::String(text) => Content::string(text),
            Value::Bool(_) | Value::Number(_) => Content::unquoted(value.to_string()),
            Value::Array(items) => Content::List(items.iter().map(Self::from).collect()),
            Value::Object(map) => {
                let entries = map.iter().map(|(name, value)| {
                    let key = Self::new(Span::default(), Content::string(name));
                    (key, Self::from(value))
                });
                Content::Map(entries.collect())
            }
        };
        Self::new(Span::default(), content)
    }
}
