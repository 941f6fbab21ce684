//! The record: a node annotation that stores what each policy set on the node and the value that
//! was there before, so that changes can be undone exactly.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::key::Key;
use super::machine::MACHINE_ANNOTATION;
use super::name::PolicyName;
use super::node::Node;
use super::reserved::{always_reserved_by, is_restricted};
use super::taint::Taint;
use super::text::Text;

pub const RECORD_ANNOTATION: &str = "poolkeeper.io/managed";
pub const VERSION: u64 = 1;

/// The record's annotation, as a key.
pub fn key() -> Key {
    Key::Annotation(RECORD_ANNOTATION.into())
}

/// Whether `key` is the record, or the annotation beside it that names the machine.
pub fn is_annotation(key: &Key) -> bool {
    matches!(key, Key::Annotation(name) if [RECORD_ANNOTATION, MACHINE_ANNOTATION].contains(&&**name))
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Record(pub BTreeMap<Key, RecordEntry>);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RecordEntry {
    pub policy: PolicyName,
    #[serde(default, skip_serializing_if = "is_default")]
    pub priority: i32,
    /// Whether this is a `once` key. It has had its initial value, and others may change it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub once: bool,
    /// The value that the policy set. `None` for an `absent` key, and for a `once` key that
    /// already had a value.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub set: Option<Text>,
    /// The value before the policy set it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub was: Option<Text>,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl RecordEntry {
    /// A sort key for precedence, which is the same as that of the entry's policy.
    pub fn rank(&self) -> (Reverse<i32>, &PolicyName) {
        (Reverse(self.priority), &self.policy)
    }

    /// The value that the key would have without poolkeeper. A `current` value that differs from
    /// `set` was written by someone else, and so counts as that value.
    fn original_value<'a>(&'a self, current: Option<&'a Text>) -> Option<&'a Text> {
        if current == self.set.as_ref() {
            self.was.as_ref()
        } else {
            current
        }
    }

    /// The value that undo restores. It is the value without poolkeeper, except where a kubelet
    /// could gain something by forging its node's record: a label that it may not set, or a
    /// taint that is not on the node.
    pub fn restorable_value<'a>(
        &'a self,
        key: &Key,
        current: Option<&'a Text>,
    ) -> Option<&'a Text> {
        let original = self.original_value(current);
        let forgeable = is_restricted(key) || (key.is_taint() && current.is_none());
        if forgeable && original != current {
            None
        } else {
            original
        }
    }
}

/// Each message completes a sentence that starts with "the record".
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum RecordError {
    #[error("has version {0}, from a newer poolkeeper")]
    Newer(u64),
    #[error("cannot be read")]
    Damaged,
}

/// The annotation's JSON. Old and new releases run side by side, so this form must not change.
#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct StoredRecord {
    version: u64,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    labels: BTreeMap<Text, RecordEntry>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    annotations: BTreeMap<Text, RecordEntry>,
    /// Keyed by `key:Effect`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    taints: BTreeMap<Text, RecordEntry>,
}

/// The only field that every version of the record is guaranteed to have.
#[derive(Deserialize)]
struct VersionOnly {
    version: u64,
}

impl Record {
    /// Reads a node's record. A node without the annotation has an empty record.
    pub fn of(node: &Node) -> Result<Self, RecordError> {
        match node.annotations.get(RECORD_ANNOTATION) {
            Some(json) => Self::parse(json),
            None => Ok(Self::default()),
        }
    }

    fn parse(json: &str) -> Result<Self, RecordError> {
        if let Ok(stored) = serde_json::from_str::<StoredRecord>(json)
            && stored.version == VERSION
        {
            return Self::from_stored(stored);
        }
        match serde_json::from_str::<VersionOnly>(json) {
            Ok(VersionOnly { version }) if version > VERSION => Err(RecordError::Newer(version)),
            _ => Err(RecordError::Damaged),
        }
    }

    fn from_stored(stored: StoredRecord) -> Result<Self, RecordError> {
        let mut record = Self::default();
        for (name, entry) in stored.labels {
            record.insert_checked(Key::Label(name), entry)?;
        }
        for (name, entry) in stored.annotations {
            record.insert_checked(Key::Annotation(name), entry)?;
        }
        for (name, entry) in stored.taints {
            let taint = Taint::parse(&name).ok_or(RecordError::Damaged)?;
            record.insert_checked(taint.identity(), entry)?;
        }
        Ok(record)
    }

    /// Rejects an entry that no valid policy could have produced, so that undo never sends it to
    /// the API server.
    fn insert_checked(&mut self, key: Key, entry: RecordEntry) -> Result<(), RecordError> {
        let key_is_valid = key.check().is_ok() && always_reserved_by(&key).is_none();
        let values_are_valid = [&entry.set, &entry.was]
            .into_iter()
            .flatten()
            .all(|value| key.check_value(value).is_ok());
        if !key_is_valid || !values_are_valid {
            return Err(RecordError::Damaged);
        }
        self.0.insert(key, entry);
        Ok(())
    }

    /// The keys that only one of the two has, or that have different entries.
    pub fn keys_differing_from<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = &'a Key> {
        let changed = self
            .0
            .iter()
            .filter(|(key, entry)| other.0.get(key) != Some(entry));
        let added = other.0.keys().filter(|key| !self.0.contains_key(key));
        changed.map(|(key, _)| key).chain(added)
    }

    /// The annotation's value. `None` for an empty record, which needs no annotation.
    pub fn to_text(&self) -> Option<Text> {
        if self.0.is_empty() {
            return None;
        }
        let mut stored = StoredRecord {
            version: VERSION,
            ..StoredRecord::default()
        };
        for (key, entry) in &self.0 {
            let (section, name) = match key {
                Key::Label(name) => (&mut stored.labels, name.clone()),
                Key::Annotation(name) => (&mut stored.annotations, name.clone()),
                Key::Taint(..) => (&mut stored.taints, key.with_value("").into()),
            };
            section.insert(name, entry.clone());
        }
        let json = serde_json::to_string(&stored).expect("maps with string keys always serialize");
        Some(json.into())
    }
}

/// The exact size of a record's annotation, which can be updated without serializing all of it.
#[derive(Clone, Copy, Default)]
pub struct RecordSize {
    /// The bytes of each section's entries, with a comma after every entry.
    labels: usize,
    annotations: usize,
    taints: usize,
}

impl RecordSize {
    pub fn of(record: &Record) -> Self {
        let mut size = Self::default();
        for (key, entry) in &record.0 {
            size.replace(key, None, Some(entry));
        }
        size
    }

    pub fn replace(&mut self, key: &Key, old: Option<&RecordEntry>, new: Option<&RecordEntry>) {
        let (section, name_bytes) = match key {
            Key::Label(name) => (&mut self.labels, name.len()),
            Key::Annotation(name) => (&mut self.annotations, name.len()),
            Key::Taint(..) => (&mut self.taints, key.with_value("").len()),
        };
        let bytes = |entry: &RecordEntry| {
            let json = serde_json::to_string(entry).expect("strings and numbers always serialize");
            name_bytes + json.len() + r#""":,"#.len()
        };
        *section = *section + new.map_or(0, bytes) - old.map_or(0, bytes);
    }

    /// The bytes of the annotation's name and value.
    pub fn annotation_bytes(self) -> usize {
        let section = |opening: &str, entries: usize| match entries {
            0 => 0,
            // The closing brace takes the place of the last comma.
            _ => opening.len() + entries,
        };
        let sections = section(r#","labels":{"#, self.labels)
            + section(r#","annotations":{"#, self.annotations)
            + section(r#","taints":{"#, self.taints);
        match sections {
            0 => 0,
            _ => RECORD_ANNOTATION.len() + r#"{"version":1}"#.len() + sections,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::effect::Effect;

    /// Existing nodes have records in this form, so it must always stay readable.
    const VERSION_1: &str = concat!(
        r#"{"version":1,"labels":{"legacy":{"policy":"gpu","was":"yes"},"#,
        r#""workload":{"policy":"gpu","priority":5,"set":"gpu","was":"cpu"}},"#,
        r#""annotations":{"owner":{"policy":"gpu","set":"a \"b\""}},"#,
        r#""taints":{"driver:NoSchedule":{"policy":"gpu","once":true,"set":""}}}"#
    );

    #[test]
    fn version_1_round_trips() {
        let record = Record::parse(VERSION_1).unwrap();
        let workload = &record.0[&Key::Label("workload".into())];
        assert_eq!(
            (workload.priority, workload.was.as_deref()),
            (5, Some("cpu"))
        );
        assert!(record.0[&Key::Taint("driver".into(), Effect::NoSchedule)].once);
        assert_eq!(record.to_text().as_deref(), Some(VERSION_1));
    }

    #[test]
    fn the_size_is_exact_as_entries_are_removed() {
        let mut record = Record::parse(VERSION_1).unwrap();
        let mut size = RecordSize::of(&record);
        while let Some(text) = record.to_text() {
            assert_eq!(
                size.annotation_bytes(),
                RECORD_ANNOTATION.len() + text.len()
            );
            let (key, entry) = record.0.pop_first().unwrap();
            size.replace(&key, Some(&entry), None);
        }
        assert_eq!(size.annotation_bytes(), 0);
    }

    #[test]
    fn a_record_that_no_policy_could_have_made_is_damaged() {
        for text in [
            "",
            "{}",
            r#"{"version":0}"#,
            r#"{"version":1,"labels":{"a b":{"policy":"p"}}}"#,
            r#"{"version":1,"labels":{"a":{"policy":"p","was":"not valid"}}}"#,
            r#"{"version":1,"taints":{"node.kubernetes.io/unschedulable:NoSchedule":{"policy":"p","set":""}}}"#,
            r#"{"version":1,"annotations":{"poolkeeper.io/paused":{"policy":"p","was":"true"}}}"#,
        ] {
            assert_eq!(Record::parse(text), Err(RecordError::Damaged), "{text}");
        }
    }

    #[test]
    fn a_newer_version_is_recognized_whatever_its_shape() {
        assert_eq!(
            Record::parse(r#"{"version":2,"labels":[1]}"#),
            Err(RecordError::Newer(2))
        );
    }
}
