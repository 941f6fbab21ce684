//! A public surface as sorted one-line entries, and which changes to it are compatible.

use std::collections::BTreeSet;
use std::fmt::{self, Display};

use serde_json::Value;

const SEPARATOR: &str = " | ";
const EXISTS: &str = "exists";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Surface(BTreeSet<Entry>);

/// Written as `subject | property | value`, as in `drift --output | accepts | json`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Entry {
    subject: String,
    property: String,
    value: String,
}

impl Surface {
    /// Adds something that users may rely on. Losing or changing it is a break.
    pub fn add(&mut self, subject: &str, property: &str, value: impl Display) {
        let value = value.to_string();
        self.0.insert(Entry {
            subject: subject.into(),
            property: property.into(),
            value,
        });
    }

    pub fn add_subject(&mut self, subject: &str) {
        self.add(subject, EXISTS, "yes");
    }

    /// Adds a limit on input, named by its JSON Schema keyword. Dropping or loosening it is
    /// compatible. Tightening it, or putting a new one on a released subject, is a break.
    pub fn add_limit(&mut self, subject: &str, keyword: &str, value: &Value) {
        self.add(subject, &format!("limit {keyword}"), value);
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn parse(text: &str) -> Self {
        let mut surface = Self::default();
        for line in text.lines() {
            let parts: Vec<&str> = line.splitn(3, SEPARATOR).collect();
            let [subject, property, value] = parts[..] else {
                panic!("not an entry: {line}")
            };
            surface.add(subject, property, value);
        }
        surface
    }

    /// This released surface, without the entries that `current` lost and with the limits that
    /// `current` made stricter. It equals `self` exactly when `current` is compatible.
    pub fn as_kept_by(&self, current: &Self) -> Self {
        let kept = self
            .0
            .iter()
            .filter(|entry| entry.limit().is_some() || current.0.contains(entry));
        let stricter = current.0.iter().filter(|entry| self.is_tightened_by(entry));
        Self(kept.chain(stricter).cloned().collect())
    }

    fn is_tightened_by(&self, entry: &Entry) -> bool {
        let Some(keyword) = entry.limit() else {
            return false;
        };
        let Some(subject) = self.released_subject(&entry.subject) else {
            return false;
        };
        let mut released = self
            .0
            .iter()
            .filter(|old| old.subject == subject && old.property == entry.property);
        !released.any(|old| allows_as_much(keyword, &old.value, &entry.value))
    }

    /// The subject whose limits applied to `subject` in the release. A field that the release did
    /// not name was still accepted if its object took any field, which is written `object.*`.
    fn released_subject(&self, subject: &str) -> Option<String> {
        let any_field = subject
            .rsplit_once('.')
            .map(|(object, _)| format!("{object}.*"));
        [Some(subject.to_owned()), any_field]
            .into_iter()
            .flatten()
            .find(|candidate| {
                self.0
                    .iter()
                    .any(|entry| entry.subject == *candidate && entry.property == EXISTS)
            })
    }
}

impl Entry {
    fn limit(&self) -> Option<&str> {
        self.property.strip_prefix("limit ")
    }
}

/// Whether the current limit allows all that the released one did. Patterns and CEL rules cannot
/// be compared, so they must be the same, except that they may gain an alternative at their end.
fn allows_as_much(keyword: &str, released: &str, current: &str) -> bool {
    let released: Value = serde_json::from_str(released).unwrap();
    let current: Value = serde_json::from_str(current).unwrap();
    match (
        keyword.trim_start_matches("propertyNames."),
        &released,
        &current,
    ) {
        ("maximum" | "maxItems" | "maxLength" | "maxProperties", ..) => {
            current.as_f64() >= released.as_f64()
        }
        ("minimum" | "minItems" | "minLength" | "minProperties", ..) => {
            current.as_f64() <= released.as_f64()
        }
        ("type" | "enum" | "anyOf", Value::Array(old), Value::Array(new)) => {
            old.iter().all(|choice| new.contains(choice))
        }
        // Only `?:` binds more loosely than `||`.
        ("rule", Value::String(old), Value::String(new)) if !new.contains('?') => {
            new == old || new.starts_with(&format!("{old} || "))
        }
        // Nothing binds more loosely than `|`, but an open `\Q` would quote it.
        ("pattern", Value::String(old), Value::String(new)) if !old.contains(r"\Q") => {
            new == old || new.starts_with(&format!("{old}|"))
        }
        _ => current == released,
    }
}

impl Display for Surface {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for Entry {
            subject,
            property,
            value,
        } in &self.0
        {
            writeln!(f, "{subject}{SEPARATOR}{property}{SEPARATOR}{value}")?;
        }
        Ok(())
    }
}

#[test]
fn a_lost_or_changed_entry_is_a_break_and_an_added_one_is_not() {
    let released = Surface::parse("--output | accepts | json\n--output | default | table");
    assert_eq!(Surface::parse(&released.to_string()), released);

    let added = Surface::parse(&format!(
        "{released}--output | accepts | sarif\n--new | exists | yes"
    ));
    assert_eq!(released.as_kept_by(&added), released);

    let lost = Surface::parse("--output | accepts | json");
    assert_eq!(released.as_kept_by(&lost), lost);

    let changed = Surface::parse("--output | accepts | json\n--output | default | json");
    assert_eq!(released.as_kept_by(&changed), lost);
}
