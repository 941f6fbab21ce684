//! Looks up fields in a provider's table of pool fields.

use serde_json::{Map, Value};

use super::scalar::ScalarType;
use super::value::text;
use super::{aks, eks, gke};
use crate::model::spec::CloudSpec;

pub const GKE: Schema = Schema {
    section: "gke",
    get_section: |spec| spec.gke.as_ref(),
    table: gke::FIELDS,
    taints_path: "config.taints",
    ignores_case: false,
    quotes_integers: true,
};
pub const EKS: Schema = Schema {
    section: "eks",
    get_section: |spec| spec.eks.as_ref(),
    table: eks::FIELDS,
    taints_path: "taints",
    ignores_case: false,
    quotes_integers: false,
};
pub const AKS: Schema = Schema {
    section: "aks",
    get_section: |spec| spec.aks.as_ref(),
    table: aks::FIELDS,
    taints_path: "nodeTaints",
    ignores_case: true,
    quotes_integers: false,
};
pub const ALL: [Schema; 3] = [GKE, EKS, AKS];

/// The fields of a pool in one provider's API.
#[derive(Clone, Copy)]
pub struct Schema {
    /// The provider's name under `spec.cloud`.
    pub section: &'static str,
    get_section: fn(&CloudSpec) -> Option<&Map<String, Value>>,
    /// One row for each object: its dotted path, and the names of its fields, separated by
    /// whitespace. The suffix `[]` marks a list, and `{}` marks a free-form map. After that comes
    /// the type, unless it is text: `:bool`, `:int`, `:float`, or `=` and the values of an enum.
    table: &'static [(&'static str, &'static str)],
    pub(super) taints_path: &'static str,
    /// Whether field names match case-insensitively.
    ignores_case: bool,
    /// Whether the API itself sends integers as strings, and accepts them so.
    quotes_integers: bool,
}

pub(super) struct Field {
    /// The dotted path, with each name as the table writes it.
    pub path: String,
    pub shape: Shape,
    /// The type of the value, or of each item of a list.
    scalar_type: ScalarType,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Shape {
    Scalar,
    /// An object with known fields, which has its own row in the table.
    Object,
    List,
    /// A map with arbitrary keys.
    Map,
}

impl Schema {
    /// This provider's part of `spec.cloud`.
    pub fn section_of(self, spec: &CloudSpec) -> Option<&Map<String, Value>> {
        (self.get_section)(spec)
    }

    /// Flattens nested objects into dotted paths, with each name as the table writes it. Lists
    /// and free-form maps stay single values, and nulls are omitted.
    pub fn leaves(self, object: &Map<String, Value>) -> Vec<(String, &Value)> {
        self.leaves_below("", object)
    }

    fn leaves_below<'a>(
        self,
        parent: &str,
        object: &'a Map<String, Value>,
    ) -> Vec<(String, &'a Value)> {
        let mut leaves = Vec::new();
        for (name, value) in object {
            match (self.field(parent, name), value) {
                (_, Value::Null) => {}
                (Some(field), Value::Object(inner)) if field.shape == Shape::Object => {
                    leaves.extend(self.leaves_below(&field.path, inner));
                }
                (Some(field), _) => leaves.push((field.path, value)),
                (None, _) => leaves.push((join_path(parent, name), value)),
            }
        }
        leaves
    }

    /// Checks a scalar, or each scalar in a list, against the type of the field at `path`, which is
    /// dotted and has no list indexes. The error is a sentence that names the field and the value.
    ///
    /// Unknown fields, wrong shapes and taints pass, because validation has errors for those. A
    /// provider can add enum values at any time, so a failure should be no more than a warning.
    pub fn check_value(self, path: &str, value: &Value) -> Result<(), String> {
        let (parent, name) = path.rsplit_once('.').unwrap_or(("", path));
        let field = self.field(parent, name);
        let Some(field) = field.filter(|_| parent != self.taints_path) else {
            return Ok(());
        };
        match value {
            Value::Null | Value::Object(_) => Ok(()),
            Value::Array(items) => items
                .iter()
                .try_for_each(|item| self.check_value(path, item)),
            scalar => field
                .scalar_type
                .check(scalar)
                .map_err(|problem| format!("`{path}` in cloud.{} {problem}", self.section)),
        }
    }

    /// Whether the field at `path` takes a Boolean or a number, and `value` is not one. Unlike a new
    /// value of an enum, that is wrong in any release of the API.
    pub fn has_wrong_type(self, path: &str, value: &Value) -> bool {
        let (parent, name) = path.rsplit_once('.').unwrap_or(("", path));
        let field = self.field(parent, name);
        let is_enum = field.is_some_and(|field| matches!(field.scalar_type, ScalarType::Enum(_)));
        !is_enum && self.check_value(path, value).is_err()
    }

    /// Gives every scalar in the value of the field at `path` the type that the API expects, because
    /// a policy may write `"9"` for `9`, or the reverse.
    pub fn coerce(self, path: &str, value: &Value) -> Value {
        self.map_scalars(path, value, &ScalarType::coerce, &"".into())
    }

    /// Like `coerce`, for a whole pool from a file that may have been edited by hand. A value whose
    /// JSON type the API accepts stays as it was written.
    pub fn coerce_pool(self, pool: &mut Map<String, Value>) {
        let convert = |scalar_type: ScalarType, value: &Value| match (scalar_type, value) {
            (ScalarType::Integer, Value::String(_)) if self.quotes_integers => value.clone(),
            (ScalarType::Float, Value::Number(_)) | (ScalarType::Enum(_), _) => value.clone(),
            _ => scalar_type.coerce(value),
        };
        for (name, value) in pool {
            *value = self.map_scalars(name, value, &convert, &Value::Null);
        }
    }

    /// A null in a map becomes `null_in_map`. In a policy it is an empty label, whereas az prints one
    /// for each field that is not set.
    fn map_scalars(
        self,
        path: &str,
        value: &Value,
        convert: &impl Fn(ScalarType, &Value) -> Value,
        null_in_map: &Value,
    ) -> Value {
        let (parent, name) = path.rsplit_once('.').unwrap_or(("", path));
        let Some(field) = self.field(parent, name) else {
            return value.clone();
        };
        match value {
            Value::Null => Value::Null,
            Value::Array(items) => items
                .iter()
                .map(|item| self.map_scalars(path, item, convert, null_in_map))
                .collect(),
            Value::Object(entries) => {
                let coerce_entry = |name: &str, value: &Value| match (field.shape, value) {
                    (Shape::Map, Value::Null) => null_in_map.clone(),
                    (Shape::Map, Value::Bool(_) | Value::Number(_)) => text(value).into(),
                    _ => self.map_scalars(&join_path(path, name), value, convert, null_in_map),
                };
                entries
                    .iter()
                    .map(|(name, value)| (name.clone(), coerce_entry(name, value)))
                    .collect()
            }
            scalar => convert(field.scalar_type, scalar),
        }
    }

    /// The path of every field that a change is reported for: scalars, lists and maps, but not
    /// what is inside a list.
    #[cfg(test)]
    pub fn leaf_paths(self, parent: &str) -> Vec<String> {
        self.field_names(parent)
            .filter_map(|name| self.field(parent, name))
            .flat_map(|field| match field.shape {
                Shape::Object => self.leaf_paths(&field.path),
                _ => vec![field.path],
            })
            .collect()
    }

    /// Whether the table has a field at the dotted `path`.
    #[cfg(test)]
    pub fn has(self, path: &str) -> bool {
        let (parent, name) = path.rsplit_once('.').unwrap_or(("", path));
        self.field_names(parent).any(|known| known == name)
    }

    /// The field `name` of the object at `parent`.
    pub(super) fn field(self, parent: &str, name: &str) -> Option<Field> {
        let entry = self
            .row(parent)?
            .split_whitespace()
            .find(|entry| self.names_match(strip_suffix(entry), name))?;
        let path = join_path(parent, strip_suffix(entry));
        let suffix = &entry[strip_suffix(entry).len()..];
        let shape = if suffix.starts_with("[]") {
            Shape::List
        } else if suffix.starts_with("{}") {
            Shape::Map
        } else {
            self.item_shape(&path)
        };
        Some(Field {
            path,
            shape,
            scalar_type: ScalarType::parse(suffix.trim_start_matches("[]")),
        })
    }

    /// The shape of the single value at `path`, or of each item if `path` is a list.
    pub(super) fn item_shape(self, path: &str) -> Shape {
        if self.row(path).is_some() {
            Shape::Object
        } else {
            Shape::Scalar
        }
    }

    /// The names of the fields of the object at `parent`.
    pub(super) fn field_names(self, parent: &str) -> impl Iterator<Item = &'static str> + use<> {
        self.row(parent)
            .unwrap_or_default()
            .split_whitespace()
            .map(strip_suffix)
    }

    /// The path of the first field with this name at any depth, ignoring case.
    pub(super) fn find_at_any_depth(self, name: &str) -> Option<String> {
        self.table.iter().find_map(|(parent, _)| {
            let found = self
                .field_names(parent)
                .find(|known| known.eq_ignore_ascii_case(name))?;
            Some(join_path(parent, found))
        })
    }

    fn names_match(self, known: &str, name: &str) -> bool {
        if self.ignores_case {
            known.eq_ignore_ascii_case(name)
        } else {
            known == name
        }
    }

    fn row(self, path: &str) -> Option<&'static str> {
        self.table
            .iter()
            .find(|(object, _)| *object == path)
            .map(|(_, fields)| *fields)
    }
}

/// A table entry without its shape and type.
fn strip_suffix(entry: &str) -> &str {
    entry.split(['[', '{', ':', '=']).next().unwrap_or(entry)
}

/// Joins two dotted paths, either of which may be empty.
pub(super) fn join_path(parent: &str, name: &str) -> String {
    format!("{parent}.{name}").trim_matches('.').to_owned()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_value_of_the_right_type_passes_however_it_is_written() {
        for (schema, path, value) in [
            (GKE, "config.spot", json!(true)),
            (GKE, "config.spot", json!("Yes")),
            (GKE, "config.spot", Value::Null),
            (GKE, "config.diskSizeGb", json!("200")),
            (GKE, "config.diskSizeGb", json!(200.0)),
            (GKE, "config.machineType", json!(7)),
            (GKE, "config.taints.effect", json!("NoSchedule")),
            (GKE, "autoscaling.locationPolicy", json!("balanced")),
            (GKE, "config.noSuchField", json!("x")),
            (AKS, "spotMaxPrice", json!(-0.5)),
            (AKS, "osDiskSizeGB", json!(64)),
        ] {
            assert_eq!(schema.check_value(path, &value), Ok(()), "{path}");
        }
    }

    #[test]
    fn a_value_of_the_wrong_type_is_described() {
        let capabilities = "config.containerdConfig.registryHosts.hosts.capabilities";
        for (schema, path, value, expected) in [
            (GKE, "config.spot", json!("ture"), "true or false, not"),
            (GKE, "config.diskSizeGb", json!("200GB"), "a whole number"),
            (GKE, capabilities, json!(["x"]), "HOST_CAPABILITY_PULL"),
            (EKS, "scalingConfig.maxSize", json!(2.5), "a whole number"),
            (EKS, "capacityType", json!("SPTO"), "such as SPOT"),
            (AKS, "mode", json!("Worker"), "one of System, User"),
            (AKS, "spotMaxPrice", json!("inf"), "a number"),
        ] {
            let error = schema.check_value(path, &value).unwrap_err();
            assert!(error.contains(expected), "{error}");
        }
    }

    #[test]
    fn a_type_does_not_hide_the_name_or_the_shape_of_a_field() {
        let paths = GKE.leaf_paths("");
        assert!(paths.contains(&"config.spot".to_owned()));
        assert!(paths.contains(&"config.accelerators".to_owned()));
        let hosts = "config.containerdConfig.registryHosts.hosts";
        assert!(GKE.field(hosts, "capabilities").unwrap().shape == Shape::List);
    }
}
