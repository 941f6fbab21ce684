//! One pool's cloud-side definition, from any provider.

use serde_json::Value;

use super::field::FlagFormat;
use super::fields::{self, entries, is_within, items, text};
use super::provider_info::ProviderInfo;
use super::values::is_zero_value;
use crate::model::cloud::taint;
use crate::model::diagnostic::Diagnostic;
use crate::model::label;
use crate::model::message::quoted;
use crate::model::name::PoolName;
use crate::model::node_template::NodeTemplate;
use crate::model::taint::Taint;

/// The fix for a definition that is malformed.
pub const REGENERATE_FILE: &str = "regenerate the file with the provider's command-line tool";

#[derive(Clone)]
pub struct Definition {
    pub(super) provider: &'static ProviderInfo,
    pub(super) name: PoolName,
    pub(super) cluster: ClusterRef,
    /// The pool as JSON, with the field names of the provider's API.
    pub(super) fields: Value,
    /// `None` if the source does not include it.
    pub(super) control_plane_version: Option<String>,
    /// Set if only the labels and taints are known, because the source is a node's annotations.
    pub(super) is_partial: bool,
}

/// Identifies a pool's cluster. A part is `None` if the source does not include it.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct ClusterRef {
    /// The GCP project, AWS account or Azure subscription.
    pub account: Option<String>,
    /// The GCP location, AWS region or Azure resource group.
    pub location: Option<String>,
    pub name: Option<String>,
}

/// The name that follows one of `collections` in a resource path. For example, `P` follows
/// `projects` in `projects/P/locations/L`.
pub fn resource_name(path: &str, collections: &[&str]) -> Option<String> {
    let segments: Vec<&str> = path.split('/').collect();
    let pair = segments.windows(2).find(|pair| {
        collections
            .iter()
            .any(|collection| collection.eq_ignore_ascii_case(pair[0]))
    })?;
    Some(pair[1].to_owned())
}

impl Definition {
    /// Fails if the labels or taints are malformed, because a command that replaces the whole set
    /// would silently drop the ones that could not be read.
    pub(super) fn new(
        provider: &'static ProviderInfo,
        name: &Value,
        cluster: ClusterRef,
        mut fields: Value,
    ) -> Result<Self, Diagnostic> {
        let name = text(name);
        if name.is_empty() || label::check_value(&name).is_err() {
            let message = format!("{} is not a pool name", quoted(&name));
            return Err(Diagnostic::invalid_input(message, REGENERATE_FILE));
        }
        if let Some(field) = malformed_key_field(provider, &fields) {
            let message = format!("{field} of pool {name} cannot be read");
            return Err(Diagnostic::invalid_input(message, REGENERATE_FILE));
        }
        // Commands copy these values into the JSON of their requests.
        if let (Some(schema), Some(pool)) = (provider.schema, fields.as_object_mut()) {
            schema.coerce_pool(pool);
        }
        Ok(Self {
            provider,
            name: PoolName::new(name),
            cluster,
            fields,
            control_plane_version: None,
            is_partial: false,
        })
    }

    /// The label selector for the pool's nodes, as `key=value`.
    pub fn selector(&self) -> String {
        format!("{}={}", self.provider.pool_label, self.name)
    }

    pub(super) fn get(&self, field: &str) -> &Value {
        fields::get(&self.fields, field)
    }

    /// The field's value, or its default if the API omitted it.
    pub(super) fn get_or_default(&self, field: &str) -> Value {
        match (self.get(field), self.provider.default_of(field)) {
            (Value::Null, Some(default)) => default.into(),
            (value, _) => value.clone(),
        }
    }

    /// Whether a switch is missing, so that the provider may have turned it either on or off.
    pub(super) fn leaves_to_provider(&self, field: &str) -> bool {
        let format = self.provider.flag(field).map(|flag| flag.format);
        matches!(format, Some(FlagFormat::OptionalSwitch(_))) && self.get(field).is_null()
    }

    pub(super) fn text(&self, field: &str) -> String {
        text(self.get(field))
    }

    pub(super) fn set(&mut self, field: &str, value: impl Into<Value>) {
        fields::set(&mut self.fields, field, value.into());
    }

    pub(super) fn unset(&mut self, field: &str) {
        fields::remove(&mut self.fields, field);
    }

    pub(super) fn differs(&self, other: &Self, field: &str) -> bool {
        self.get(field) != other.get(field)
    }

    /// The path and value of each field, with lists and free-form maps as single values.
    pub(super) fn leaves(&self) -> Vec<(String, &Value)> {
        match (self.provider.schema, self.fields.as_object()) {
            (Some(schema), Some(fields)) => schema.leaves(fields),
            _ => Vec::new(),
        }
    }

    /// The paths of the fields that have another value here than in `earlier`.
    pub(super) fn changed_fields(&self, earlier: &Self) -> Vec<String> {
        let mut paths: Vec<String> = self
            .leaves()
            .into_iter()
            .chain(earlier.leaves())
            .map(|(path, _)| path)
            .collect();
        paths.sort();
        paths.dedup();
        paths.retain(|path| self.differs(earlier, path));
        paths
    }

    /// The pool without the fields that the provider fills in, for a request that creates it.
    pub(super) fn settable_fields(&self) -> Value {
        let mut settable = self.fields.clone();
        for path in self.provider.fields.iter().filter_map(|row| row.api) {
            if !self.provider.is_settable(path) {
                fields::remove(&mut settable, path);
            }
        }
        settable
    }

    /// `first` and `second` exclude each other. If the `requested` paths set only one of them, this
    /// removes the other.
    pub(super) fn choose_alternative(
        &mut self,
        first: &[&str],
        second: &[&str],
        requested: &[&str],
    ) {
        let is_chosen = |alternative: &[&str]| {
            requested.iter().any(|path| {
                alternative.iter().any(|field| is_within(path, field))
                    && !is_zero_value(self.get(path))
            })
        };
        let replaced = match (is_chosen(first), is_chosen(second)) {
            (true, false) => second,
            (false, true) => first,
            _ => return,
        };
        for field in replaced {
            self.unset(field);
        }
    }

    /// The version that the nodes run, which can be more exact than the one that was asked for.
    pub(super) fn running_version(&self) -> String {
        let fields = [
            self.provider.running_version_field,
            self.provider.version_field,
        ];
        let mut versions = fields.into_iter().flatten().map(|field| self.text(field));
        versions
            .find(|version| !version.is_empty())
            .unwrap_or_default()
    }

    pub(super) fn taints_in(&self, field: &str) -> Vec<Taint> {
        items(self.get(field)).filter_map(taint).collect()
    }

    pub(super) fn set_taints(&mut self, field: &str, taints: &[Taint]) {
        let list: Value = taints.iter().map(self.provider.taint_to_json).collect();
        self.set(field, list);
    }

    pub(super) fn startup_taints(&self) -> Vec<Taint> {
        match self.provider.startup_taints_field {
            Some(field) => self.taints_in(field),
            None => Vec::new(),
        }
    }

    /// The labels and taints that the definition lists, without those that the provider adds.
    pub(super) fn listed_keys(&self) -> NodeTemplate {
        let labels = entries(self.get(self.provider.labels_field))
            .map(|(key, value)| (key.as_str(), text(value)))
            .collect();
        let mut taints = self.taints_in(self.provider.taints_field);
        taints.extend(self.startup_taints());
        NodeTemplate { labels, taints }
    }

    /// Rewrites the labels and the taints only if they change, so that `differs` stays accurate.
    pub(super) fn set_listed_keys(&mut self, keys: &NodeTemplate) {
        let previous = self.listed_keys();
        if keys.labels != previous.labels {
            let labels: Value = keys
                .labels
                .iter()
                .map(|(key, value)| (key.to_string(), value.to_string()))
                .collect();
            self.set(self.provider.labels_field, labels);
        }
        if keys.taints != previous.taints {
            let previous_startup = self.startup_taints();
            let (startup, permanent): (Vec<Taint>, Vec<Taint>) = keys
                .taints
                .iter()
                .cloned()
                .partition(|taint| previous_startup.contains(taint));
            self.set_taints(self.provider.taints_field, &permanent);
            if let Some(field) = self.provider.startup_taints_field
                && !self.get(field).is_null()
            {
                self.set_taints(field, &startup);
            }
        }
    }

    /// Adds or moves `taint` to the startup taints. Does nothing if the provider has no such field.
    pub(super) fn declare_startup_taint(&mut self, taint: Taint) {
        let Some(field) = self.provider.startup_taints_field else {
            return;
        };
        let mut keys = self.listed_keys();
        keys.put(&taint.identity(), None);
        self.set_listed_keys(&keys);

        let mut startup_taints = self.taints_in(field);
        startup_taints.push(taint);
        self.set_taints(field, &startup_taints);
    }
}

/// The first field that should hold labels or taints, but holds something else.
fn malformed_key_field(provider: &ProviderInfo, pool: &Value) -> Option<&'static str> {
    let labels = fields::get(pool, provider.labels_field);
    if !labels.is_null() && !labels.is_object() {
        return Some(provider.labels_field);
    }
    std::iter::once(provider.taints_field)
        .chain(provider.startup_taints_field)
        .find(|field| !is_taint_list(fields::get(pool, field)))
}

fn is_taint_list(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Array(items) => items.iter().all(|item| taint(item).is_some()),
        _ => false,
    }
}
