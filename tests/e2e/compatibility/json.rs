//! Flattens JSON output into surface entries: each path with its value or its type.

use serde_json::Value;

use super::surface::Surface;

/// Fields of which only the type is promised: prose, generated code and times.
const TYPE_ONLY: [&str; 21] = [
    "message",
    "fix",
    "help",
    "reason",
    "owner",
    "commands",
    "description",
    "expression",
    "timestamp",
    "lastTransitionTime",
    "changes",
    "keys",
    "error",
    "next",
    "wayBack",
    "generatedAt",
    "lastWrittenAt",
    "startedAt",
    "stepStartedAt",
    "stepAppliedAt",
    "recoveredAt",
];

/// A decision's counter, whose value depends on timing.
const SERIAL: &str = "serial";

/// Fields that identify a list item other than a finding, so that order does not matter.
const IDENTIFIERS: [&str; 4] = ["kind", "action", "name", "key"];

pub fn add(surface: &mut Surface, path: &str, value: &Value) {
    match value {
        Value::Object(fields) => {
            surface.add(path, "type", "object");
            for (name, field) in fields {
                let path = format!("{path}.{name}");
                if TYPE_ONLY.contains(&name.as_str()) && is_text(field) {
                    surface.add(&path, "type", type_of(field));
                } else if name == SERIAL && field.is_number() {
                    surface.add(&path, "type", "number");
                } else {
                    add(surface, &path, field);
                }
            }
        }
        Value::Array(items) => {
            surface.add(path, "type", "array");
            for item in items {
                add(surface, &format!("{path}[{}]", identify(item)), item);
            }
        }
        scalar => surface.add(path, "value", scalar),
    }
}

fn is_text(value: &Value) -> bool {
    value.is_string() || value[0].is_string()
}

fn type_of(text: &Value) -> &'static str {
    if text.is_array() {
        "array of strings"
    } else {
        "string"
    }
}

/// A finding is identified by its code and verdict alone, because it may gain a field such as `key`.
/// A warning of `validate`, which has a `place`, was released without a code.
fn identify(item: &Value) -> String {
    let fields: &[&str] = if item["code"].is_string() && item["place"].is_null() {
        &["code", "verdict"]
    } else {
        &IDENTIFIERS
    };
    let values: Vec<&str> = fields
        .iter()
        .filter_map(|field| item[field].as_str())
        .collect();
    values.join(",")
}

#[test]
fn output_may_gain_fields_and_items_and_be_reworded_but_not_change() {
    let surface_of = |text: &str| {
        let mut surface = Surface::default();
        add(
            &mut surface,
            "drift",
            &serde_saphyr::from_str(text).unwrap(),
        );
        surface
    };
    let released = surface_of("findings: [{code: held, line: 1, message: a}]");
    for (current, is_compatible) in [
        ("findings: [{code: held, line: 1, message: b}]", true),
        (
            "findings: [{code: new}, {code: held, line: 1, message: a, key: k}]",
            true,
        ),
        (
            "findings: [{code: held, message: a}, {code: new, line: 1}]",
            false,
        ),
        ("findings: [{code: held, line: '1', message: a}]", false),
        ("findings: [{code: held, line: 1, message: [a]}]", false),
        ("findings: [{code: hold, line: 1, message: a}]", false),
    ] {
        let kept = released.as_kept_by(&surface_of(current));
        assert_eq!(kept == released, is_compatible, "{current}");
    }
}
