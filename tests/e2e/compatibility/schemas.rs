//! The CRD, the policy file's JSON Schema, and the chart's values schema and default values.

use serde_json::{Value, json};
use testbed::{Scratch, programs};

use super::release::assert_compatible;
use super::surface::Surface;
use super::{json, offline, read};

/// Keywords that do not decide what is valid.
const ANNOTATIONS: [&str; 7] = [
    "$schema",
    "$comment",
    "$id",
    "title",
    "description",
    "examples",
    "definitions",
];

#[derive(Clone, Copy, PartialEq)]
enum Dialect {
    /// An object keeps unknown fields only if it says so.
    Crd,
    /// An object accepts unknown fields unless it says otherwise.
    JsonSchema,
}

struct Schema<'a> {
    root: &'a Value,
    dialect: Dialect,
}

impl Schema<'_> {
    fn flatten(&self, surface: &mut Surface, path: &str, node: &Value) {
        surface.add_subject(path);
        if self.accepts_any_field(node) {
            surface.add_subject(&format!("{path}.*"));
        }
        if node["type"] == "array" {
            surface.add_subject(&format!("{path}[]"));
        }
        for (keyword, value) in node.as_object().into_iter().flatten() {
            self.flatten_keyword(surface, path, keyword, value);
        }
    }

    fn flatten_keyword(&self, surface: &mut Surface, path: &str, keyword: &str, value: &Value) {
        let items = value.as_array().into_iter().flatten();
        match keyword {
            _ if ANNOTATIONS.contains(&keyword) => {}
            "$ref" => {
                let pointer = value.as_str().unwrap().trim_start_matches('#');
                self.flatten(surface, path, self.root.pointer(pointer).unwrap());
            }
            "allOf" => {
                for part in items {
                    self.flatten(surface, path, part);
                }
            }
            "properties" => {
                for (name, field) in value.as_object().unwrap() {
                    self.flatten(surface, &format!("{path}.{name}"), field);
                }
            }
            "items" => self.flatten(surface, &format!("{path}[]"), value),
            "additionalProperties" if value.is_object() => {
                self.flatten(surface, &format!("{path}.*"), value);
            }
            "additionalProperties" | "x-kubernetes-preserve-unknown-fields" => {}
            "propertyNames" => {
                for (keyword, limit) in value.as_object().unwrap() {
                    surface.add_limit(path, &format!("propertyNames.{keyword}"), limit);
                }
            }
            "required" => {
                for name in items {
                    surface.add_limit(path, keyword, name);
                }
            }
            "x-kubernetes-validations" => {
                for validation in items {
                    surface.add_limit(path, "rule", &validation["rule"]);
                }
            }
            "type" if value == "number" => {
                surface.add_limit(path, keyword, &json!(["integer", "number"]));
            }
            "type" if value.is_string() => surface.add_limit(path, keyword, &json!([value])),
            // These change what the API server stores, so they may neither come nor go.
            "default" | "x-kubernetes-list-type" | "x-kubernetes-list-map-keys" => {
                surface.add(path, keyword, value);
                surface.add_limit(path, keyword, value);
            }
            _ => surface.add_limit(path, keyword, value),
        }
    }

    fn accepts_any_field(&self, node: &Value) -> bool {
        let additional = &node["additionalProperties"];
        if additional.is_null() {
            node["x-kubernetes-preserve-unknown-fields"] == true
                || (self.dialect == Dialect::JsonSchema && node["type"] == "object")
        } else {
            *additional != false
        }
    }
}

fn schema_surface(name: &str, root: &Value, dialect: Dialect) -> Surface {
    let mut surface = Surface::default();
    Schema { root, dialect }.flatten(&mut surface, name, root);
    surface
}

fn printed_by(arguments: &str) -> Value {
    offline(&Scratch::default(), arguments)
        .run()
        .exits(0)
        .json()
}

#[test]
fn the_crd_accepts_all_that_it_did() {
    let mut crd = printed_by("crd -o json");
    let mut surface = Surface::default();
    for version in crd["spec"]["versions"].as_array_mut().unwrap() {
        let root = &mut version["schema"]["openAPIV3Schema"].take();
        // This default only stands in for a status that poolkeeper has not written yet, so it
        // changes nothing that a user stores. The `deploy` tests check it.
        let status = root["properties"]["status"].as_object_mut().unwrap();
        status.remove("default");
        let name = version["name"].as_str().unwrap();
        Schema {
            root,
            dialect: Dialect::Crd,
        }
        .flatten(&mut surface, name, root);
        version.as_object_mut().unwrap().remove("schema");
    }
    json::add(&mut surface, "crd", &crd);
    assert_compatible("crd", &surface);
}

#[test]
fn the_policy_file_schema_accepts_all_that_it_did() {
    let schema = printed_by("schema");
    assert_compatible(
        "policy-schema",
        &schema_surface("policy", &schema, Dialect::JsonSchema),
    );
}

#[test]
fn the_chart_accepts_all_values_that_it_did_and_keeps_their_defaults() {
    let chart = programs::root().join("deploy/helm/poolkeeper");
    let schema = serde_json::from_str(&read(chart.join("values.schema.json"))).unwrap();
    assert_compatible(
        "values-schema",
        &schema_surface("values", &schema, Dialect::JsonSchema),
    );

    let mut defaults: Value = serde_saphyr::from_str(&read(chart.join("values.yaml"))).unwrap();
    // Which taints the pods tolerate by default is not promised. The `deploy` tests check it.
    defaults["tolerations"].as_array_mut().unwrap().clear();
    // The pods keep their user and group, which now come from the image.
    let dockerfile = read(programs::root().join("Dockerfile"));
    let image_user = dockerfile
        .lines()
        .find_map(|line| line.strip_prefix("USER "));
    let (user, group) = image_user.unwrap().split_once(':').unwrap();
    let context = defaults["podSecurityContext"].as_object_mut().unwrap();
    for (field, id) in [("runAsUser", user), ("runAsGroup", group)] {
        context
            .entry(field)
            .or_insert(id.parse::<u32>().unwrap().into());
    }
    let mut surface = Surface::default();
    json::add(&mut surface, "values", &defaults);
    assert_compatible("values-defaults", &surface);
}

#[test]
fn a_schema_may_grow_and_loosen_but_not_shrink_or_tighten() {
    const RELEASED: &str = "
        type: object
        required: [mode]
        additionalProperties: false
        x-kubernetes-validations: [{rule: has(self.mode), message: old}]
        definitions: {port: {type: integer, minimum: 1, maximum: 100}}
        properties:
          mode: {enum: [a, b], description: old}
          name: {type: string, pattern: ^a$}
          note: {type: string}
          port: {$ref: '#/definitions/port'}
          list: {type: array, maxItems: 5, x-kubernetes-list-type: set}
          open: {type: object}";
    let is_compatible = |old: &str, new: &str| {
        assert!(RELEASED.contains(old), "{old}");
        let [released, current] = [RELEASED, &RELEASED.replace(old, new)].map(|text| {
            schema_surface(
                "root",
                &serde_saphyr::from_str(text).unwrap(),
                Dialect::JsonSchema,
            )
        });
        released.as_kept_by(&current) == released
    };
    let new_field = "properties:\n          new: {type: object, required: [x], maxProperties: 1}";
    for (old, new) in [
        ("properties:", new_field),
        (": old", ": new"),
        ("[a, b]", "[c, b, a]"),
        ("required: [mode]", ""),
        ("additionalProperties: false", ""),
        ("{rule: has(self.mode), message: old}", ""),
        ("has(self.mode)", "has(self.mode) || has(self.name)"),
        (", pattern: ^a$", ""),
        ("^a$", "^a$|^b$"),
        ("maxItems: 5", "maxItems: 10"),
        ("minimum: 1", "minimum: 0"),
        ("type: integer", "type: number"),
        ("note: {type: string}", "note: {type: [string, integer]}"),
    ] {
        assert!(
            is_compatible(old, new),
            "{old:?} to {new:?} should be accepted"
        );
    }
    for (old, new) in [
        ("note: {type: string}", ""),
        ("note: {type: string}", "note: {type: integer}"),
        ("note: {type: string}", "note: {type: string, pattern: ^a$}"),
        ("note: {type: string}", "note: {type: string, enum: [a]}"),
        ("note: {type: string}", "note: {type: string, default: a}"),
        ("[a, b]", "[a, c]"),
        ("required: [mode]", "required: [mode, name]"),
        ("has(self.mode)", "has(self.name)"),
        ("has(self.mode)", "has(self.mode) && has(self.name)"),
        ("message: old}", "message: old}, {rule: has(self.name)}"),
        ("^a$", "^b$"),
        ("^a$", "^a$b|^b$"),
        ("^a$", "^b$|^c$"),
        ("maxItems: 5", "maxItems: 4"),
        ("maxItems: 5", "maxItems: 5, items: {type: string}"),
        (", x-kubernetes-list-type: set", ""),
        ("minimum: 1", "minimum: 2"),
        ("maximum: 100", "maximum: 99"),
        (
            "open: {type: object}",
            "open: {type: object, additionalProperties: false}",
        ),
        (
            "open: {type: object}",
            "open: {type: object, additionalProperties: {type: string}}",
        ),
        (
            "open: {type: object}",
            "open: {type: object, properties: {x: {type: string}}}",
        ),
        (
            "open: {type: object}",
            "open: {type: object, propertyNames: {maxLength: 9}}",
        ),
    ] {
        assert!(
            !is_compatible(old, new),
            "{old:?} to {new:?} should be a break"
        );
    }
}
