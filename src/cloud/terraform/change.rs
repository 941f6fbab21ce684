//! One entry of a plan's `resource_changes`, for a pool or a cluster.

use std::collections::BTreeSet;

use serde_json::Value;

use super::diff::{self, ChangedAttribute};
use super::resources::{ResourceKind, ResourceType};
use crate::cloud::fields::items;
use crate::model::diagnostic::{Diagnostic, Subject};
use crate::model::location::Span;
use crate::model::name::PoolName;
use crate::model::rule::Rule;
use crate::model::text::Text;

/// GKE's name for the pool that a cluster's own `node_config` describes.
pub const GKE_DEFAULT_POOL: &str = "default-pool";

/// Together with its name and its cluster, these say where a pool or a cluster is.
const PLACE_POINTERS: [&str; 5] = [
    "/project",
    "/location",
    "/region",
    "/resource_group_name",
    "/kubernetes_cluster_id",
];

/// The tags that put an Auto Scaling group in a cluster, whose name is the rest of the key.
const CLUSTER_TAGS: [&str; 2] = ["kubernetes.io/cluster/", "k8s.io/cluster/"];
const AUTOSCALER_TAGS: &str = "k8s.io/cluster-autoscaler/";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Create,
    Update,
    Delete,
    Replace(ReplaceOrder),
    /// An action that a newer version of Terraform has added.
    Unknown,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ReplaceOrder {
    DeleteFirst,
    CreateFirst,
}

pub struct Change {
    pub address: Text,
    pub resource_type: &'static ResourceType,
    pub action: Action,
    /// The plan's `action_reason`, or an empty string.
    pub reason: String,
    /// The entry's `change` object: `before`, `after`, `after_unknown`, `before_sensitive`,
    /// `after_sensitive` and `replace_paths`.
    pub body: Value,
    /// Where the entry is in its file.
    pub span: Span,
}

impl Change {
    /// The value at a JSON pointer in one section of the body, such as `before` or `after`. It may
    /// be a secret, so it must never be printed.
    pub fn value(&self, section: &str, pointer: &str) -> &Value {
        self.body[section].pointer(pointer).unwrap_or(&Value::Null)
    }

    /// Whether the value at a JSON pointer, or a part of it, is only known after the apply.
    pub fn is_unknown(&self, pointer: &str) -> bool {
        diff::contains_true(self.value("after_unknown", pointer))
    }

    /// The name at a JSON pointer, if it is safe to print.
    pub fn name_at(&self, pointer: &str) -> Option<Text> {
        if self.is_sensitive(pointer) {
            return None;
        }
        let section = if self.action == Action::Create {
            "after"
        } else {
            "before"
        };
        self.value(section, pointer)
            .as_str()
            .filter(|name| !name.is_empty())
            .map(Text::from)
    }

    /// Whether the value or a block that contains it is marked as sensitive, before or after.
    fn is_sensitive(&self, pointer: &str) -> bool {
        let ancestors = pointer.match_indices('/').map(|(end, _)| &pointer[..end]);
        ancestors.chain([pointer]).any(|pointer| {
            self.value("before_sensitive", pointer) == true
                || self.value("after_sensitive", pointer) == true
        })
    }

    /// The name of the pool or cluster in its cloud, if it is safe to print.
    pub fn name(&self) -> Option<Text> {
        self.name_at(self.resource_type.name_pointer)
    }

    /// The name of the cluster that the resource is, or is in, if it is safe to print.
    fn cluster(&self) -> Option<Text> {
        let pointer = match self.resource_type.cluster_pointer {
            Some(pointer) => pointer.to_owned(),
            None => self.tag_pointer("before", &CLUSTER_TAGS)?,
        };
        Some(last_segment(&self.name_at(&pointer)?).into())
    }

    /// The pointer to the key of an Auto Scaling group's first tag that has one of `prefixes`.
    fn tag_pointer(&self, section: &str, prefixes: &[&str]) -> Option<String> {
        let index = items(self.value(section, "/tag")).position(|tag| {
            let key = tag["key"].as_str().unwrap_or_default();
            prefixes.iter().any(|prefix| key.starts_with(prefix))
        })?;
        Some(format!("/tag/{index}/key"))
    }

    /// False for an Auto Scaling group that no tag marks as a group of Kubernetes nodes.
    pub fn is_kubernetes(&self) -> bool {
        let has_tag = |section| {
            self.tag_pointer(section, &CLUSTER_TAGS).is_some()
                || self.tag_pointer(section, &[AUTOSCALER_TAGS]).is_some()
        };
        self.resource_type.kind != ResourceKind::AutoScalingGroup
            || has_tag("before")
            || has_tag("after")
    }

    /// Whether what `other` creates has the same name and place as this resource has now.
    pub fn is_recreated_by(&self, other: &Self) -> bool {
        let strings = |pointer| {
            let old = self.value("before", pointer).as_str();
            let new = other.value("after", pointer).as_str();
            (old.filter(|old| !old.is_empty()), new)
        };
        let (old_name, new_name) = strings(self.resource_type.name_pointer);
        let is_same_cluster = self.resource_type.cluster_pointer.is_none_or(|pointer| {
            let (old, new) = strings(pointer);
            old.map(last_segment) == new.map(last_segment)
        });
        // The provider fills in a project or a region that the configuration leaves out.
        let is_same_place = PLACE_POINTERS.iter().all(|pointer| match strings(pointer) {
            (Some(old), Some(new)) => old.eq_ignore_ascii_case(new),
            _ => true,
        });
        self.resource_type.name == other.resource_type.name
            && old_name.is_some()
            && old_name == new_name
            && is_same_cluster
            && is_same_place
    }

    /// Whether destroying the resource only removes it from the state.
    pub fn is_abandoned(&self) -> bool {
        self.value("before", "/deletion_policy") == "ABANDON"
    }

    /// Whether a GKE cluster's own `node_config` describes no pool. The state lists the cluster's
    /// pools, and one of them may have been given the default pool's name.
    pub fn has_no_default_pool(&self) -> bool {
        self.value("before", "/remove_default_node_pool") == true
            && self.value("after", "/remove_default_node_pool") == true
            && !items(self.value("before", "/node_pool"))
                .any(|pool| pool["name"] == GKE_DEFAULT_POOL)
    }

    /// The subject of a finding about this resource. For a cluster, `inline_pool` narrows it to a
    /// pool that is declared inside the cluster's resource.
    pub fn subject(&self, inline_pool: Option<Text>) -> Subject {
        let is_cluster = self.resource_type.is_cluster();
        let pool = if is_cluster { inline_pool } else { self.name() };
        Subject {
            object: Some(self.address.clone()),
            // With a cluster and no pool, a pool's finding would be accepted along with the cluster.
            cluster: self.cluster().filter(|_| is_cluster || pool.is_some()),
            pool: pool.map(PoolName::new),
            ..Subject::default()
        }
    }

    pub fn finding(
        &self,
        rule: Rule,
        inline_pool: Option<Text>,
        message: String,
        fix: String,
    ) -> Diagnostic {
        Diagnostic {
            subject: Box::new(self.subject(inline_pool)),
            ..Diagnostic::new(rule, message, fix)
        }
    }

    pub fn changed_attributes(&self) -> Vec<ChangedAttribute> {
        diff::changed_attributes(&self.body)
    }

    /// The attributes that force a replacement. Terraform does not always list them.
    pub fn replace_paths(&self) -> BTreeSet<String> {
        items(&self.body["replace_paths"])
            .filter_map(|steps| attribute_path(steps.as_array()?))
            .collect()
    }
}

/// A pool may refer to its cluster by an ID, which ends with the cluster's name.
fn last_segment(id: &str) -> &str {
    id.rsplit('/').next().unwrap_or(id)
}

/// Converts an entry of `replace_paths` to a dotted attribute path.
///
/// Block names and list indexes alternate down to the attribute. A name directly after a name is
/// a map key, and an object is an element of a set. Both are values and may be secrets, so the
/// path stops before them.
fn attribute_path(steps: &[Value]) -> Option<String> {
    let mut names = Vec::new();
    for pair in steps.chunks(2) {
        let Some(name) = pair[0].as_str() else { break };
        names.push(name);
        if !pair.get(1).is_some_and(Value::is_number) {
            break;
        }
    }
    if names.is_empty() {
        None
    } else {
        Some(names.join("."))
    }
}
