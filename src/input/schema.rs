//! Validates a policy document against its JSON Schema. Invalid parts are reported and removed,
//! and the others are coerced to their canonical form, so that the result always deserializes.
//!
//! A schema crate would only validate. It would not coerce, or know each part's line.

use std::collections::HashSet;

use serde_json::Value;

use super::errors::duplicate_key;
use super::tree::{Content, Tree};
use crate::model::diagnostic::Diagnostic;
use crate::model::effect::Effect;
use crate::model::location::{FieldPath, Span};
use crate::model::message::quoted;
use crate::model::rule::Rule;
use crate::model::suggest::{did_you_mean, missing_space_fix};

/// The methods that validate a part return whether it stays in the document.
#[derive(Default)]
pub struct SchemaValidator {
    /// Each has the path of the invalid field.
    pub errors: Vec<Diagnostic>,
    /// Forms that poolkeeper accepts and kubectl does not.
    pub warnings: Vec<Diagnostic>,
    /// The path of the part that is being validated.
    path: Vec<String>,
}

impl SchemaValidator {
    pub fn validate(&mut self, tree: &mut Tree, schema: &Value) -> bool {
        match schema["type"].as_str() {
            Some("object") => self.validate_object(tree, schema),
            Some("array") => self.validate_list(tree, schema),
            Some("string") => self.validate_string(tree, schema),
            Some("integer") => self.coerce(tree, "a whole number", |text| text.parse::<i32>().ok()),
            Some("boolean") => self.coerce(tree, "true or false", parse_boolean),
            _ => self.validate_untyped(tree),
        }
    }

    /// Any value is valid unless it has a duplicate key.
    fn validate_untyped(&mut self, tree: &Tree) -> bool {
        let Err(error) = tree.clone().into_json() else {
            return true;
        };
        self.add_error(error);
        false
    }

    fn validate_object(&mut self, tree: &mut Tree, schema: &Value) -> bool {
        let is_taint = schema["properties"]["effect"].is_object();
        if is_taint {
            self.expand_short_taint(tree, schema);
        }
        if tree.is_null() {
            tree.content = Content::Map(Vec::new());
        }
        let Content::Map(entries) = &mut tree.content else {
            let first_word = tree.text().and_then(|text| text.split(' ').next());
            let fix = first_word
                .and_then(missing_space_fix)
                .unwrap_or_else(|| "write `key: value` lines".into());
            self.wrong_type(tree, "a map", fix);
            return false;
        };
        let mut given = HashSet::new();
        entries.retain_mut(|(key, value)| {
            let name = key.text().unwrap_or_default();
            self.path.push(name.to_owned());
            let is_valid = if given.insert(name.to_owned()) {
                self.validate_entry(key, value, schema)
            } else {
                self.add_error(duplicate_key(name).at(key.span));
                false
            };
            self.path.pop();
            is_valid
        });
        self.check_required_fields(tree, schema, &given)
    }

    fn validate_entry(&mut self, key: &Tree, value: &mut Tree, object_schema: &Value) -> bool {
        let name = key.text().unwrap_or_default();
        let Some(fields) = object_schema["properties"].as_object() else {
            // The object is a map with free keys, such as `labels`.
            let value_schema = &object_schema["additionalProperties"];
            if value.is_null() && missing_space_fix(name).is_none() && value_schema.is_object() {
                let message = "the value is left out, and is read as an empty string";
                self.warn(key.span, message, format!("write `{name}: \"\"`"));
            }
            return self.validate(value, value_schema);
        };
        let Some(field_schema) = fields.get(name) else {
            let fix = missing_space_fix(name)
                .unwrap_or_else(|| suggest(name, &field_names(object_schema)));
            self.error(key.span, format!("unknown field {}", quoted(name)), fix);
            return false;
        };
        // Null is the same as omitting an optional field. The exception is `pools`, the list that
        // must not be empty, because omitting it would make the policy match more nodes.
        let is_omitted = value.is_null()
            && field_schema["minItems"].is_null()
            && !keyword_strings(&object_schema["required"]).contains(&name);
        !is_omitted && self.validate(value, field_schema)
    }

    /// `given` has the names that the object had before its invalid entries were removed.
    fn check_required_fields(
        &mut self,
        object: &Tree,
        schema: &Value,
        given: &HashSet<String>,
    ) -> bool {
        let mut missing = keyword_strings(&schema["required"]);
        missing.retain(|name| object.get(name).is_none());
        if missing.is_empty() {
            return true;
        }
        let known = field_names(schema);
        let mistyped: HashSet<&str> = given
            .iter()
            .filter(|name| !known.contains(&name.as_str()))
            .filter_map(|name| did_you_mean(name, known.iter().copied()))
            .collect();
        for name in missing {
            // A field that was invalid or mistyped has been reported already.
            if given.contains(name) || mistyped.contains(name) {
                continue;
            }
            let choices = keyword_strings(&schema["properties"][name]["enum"]);
            let fix = if choices.is_empty() {
                format!("add `{name}`")
            } else {
                format!("add `{name}`: one of {}", choices.join(", "))
            };
            self.error(object.span, format!("`{name}` is missing"), fix);
        }
        false
    }

    /// Rewrites kubectl's `key=value:Effect` as a map.
    fn expand_short_taint(&mut self, tree: &mut Tree, schema: &Value) {
        let Some(text) = tree.text() else { return };
        let (key_and_value, effect) = match text.rsplit_once(':') {
            Some((key_and_value, effect)) => (key_and_value, Some(effect)),
            None => (text, None),
        };
        let allows_value = schema["properties"]["value"].is_object();
        let mut fields = match key_and_value.split_once('=') {
            Some((key, value)) if allows_value => vec![("key", key), ("value", value)],
            _ => vec![("key", key_and_value)],
        };
        if let Some(effect) = effect {
            fields.push(("effect", effect));
        }
        let long_form: Vec<String> = fields
            .iter()
            .map(|(name, value)| format!("{name}: {}", quoted(value)))
            .collect();
        self.warn(
            tree.span,
            "the taint is in the short form of `kubectl taint`",
            format!("write `{{{}}}`", long_form.join(", ")),
        );
        let scalar = |text: &str| Tree::new(tree.span, Content::string(text));
        let entries = fields
            .iter()
            .map(|(name, value)| (scalar(name), scalar(value)));
        tree.content = Content::Map(entries.collect());
    }

    fn validate_list(&mut self, tree: &mut Tree, schema: &Value) -> bool {
        if tree.is_null() {
            tree.content = Content::List(Vec::new());
        }
        let Content::List(items) = &mut tree.content else {
            let fix = "put it in brackets, or start each item's line with `- `";
            self.wrong_type(tree, "a list", fix);
            return false;
        };
        let mut index = 0;
        items.retain_mut(|item| {
            self.path.push(index.to_string());
            let is_valid = self.validate(item, &schema["items"]);
            self.path.pop();
            index += 1;
            is_valid
        });
        true
    }

    fn validate_string(&mut self, tree: &mut Tree, schema: &Value) -> bool {
        if !tree.is_null() && tree.text().is_none() {
            self.wrong_type(tree, "a string", "put the value in quotes");
            return false;
        }
        let mut text = tree.text().unwrap_or_default().to_owned();
        if tree.is_unquoted() && (parse_boolean(&text).is_some() || is_numeric(&text)) {
            let fix = format!("write {} in quotes", quoted(&text));
            self.warn(tree.span, &format!("{text} is read as a string"), fix);
        }
        if schema["enum"].is_array() {
            text = self.coerce_to_choice(text, tree.span, &keyword_strings(&schema["enum"]));
        }
        tree.content = Content::string(text);
        true
    }

    /// Translates a cloud API's name for a taint effect, such as `NO_SCHEDULE`. Any other text
    /// that is not one of the choices is reported and returned as it is.
    fn coerce_to_choice(&mut self, text: String, span: Span, choices: &[&str]) -> String {
        if choices.contains(&text.as_str()) {
            return text;
        }
        if let Some(effect) = Effect::parse(&text)
            && choices.contains(&effect.name())
        {
            let message = format!("{text} is a cloud API's name for the effect");
            self.warn(span, &message, format!("write `{effect}`"));
            return effect.to_string();
        }
        let message = format!("{} is not a valid {}", quoted(&text), self.field_name());
        self.error(span, message, suggest(&text, choices));
        text
    }

    /// Rewrites a number or a boolean in its canonical form.
    fn coerce<T: ToString>(
        &mut self,
        tree: &mut Tree,
        expected: &str,
        parse: fn(&str) -> Option<T>,
    ) -> bool {
        let Some(value) = tree.text().and_then(parse) else {
            self.wrong_type(tree, expected, format!("write {expected}"));
            return false;
        };
        let text = value.to_string();
        if !tree.is_unquoted() {
            let message = format!("the quotes around {text} are ignored");
            self.warn(tree.span, &message, "remove the quotes");
        }
        tree.content = Content::unquoted(text);
        true
    }

    /// The last segment of the path that is not a list index.
    fn field_name(&self) -> &str {
        self.path
            .iter()
            .rfind(|segment| segment.parse::<usize>().is_err())
            .map_or("", String::as_str)
    }

    fn wrong_type(&mut self, tree: &Tree, expected: &str, fix: impl Into<String>) {
        let name = self.field_name();
        let is_list_item = self.path.last().is_some_and(|last| last != name);
        let subject = if is_list_item {
            format!("each item of `{name}`")
        } else {
            format!("`{name}`")
        };
        let message = format!("{subject} must be {expected}, not {}", tree.describe());
        self.error(tree.span, message, fix);
    }

    fn error(&mut self, span: Span, message: String, fix: impl Into<String>) {
        self.add_error(Diagnostic::new(Rule::InvalidPolicy, message, fix).at(span));
    }

    fn add_error(&mut self, error: Diagnostic) {
        let field = FieldPath {
            segments: self.path.clone(),
            points_at_name: false,
        };
        self.errors.push(Diagnostic {
            rule: Rule::InvalidPolicy,
            ..error.at_field(field)
        });
    }

    fn warn(&mut self, span: Span, message: &str, fix: impl Into<String>) {
        let message = format!("{message}; kubectl rejects this");
        self.warnings
            .push(Diagnostic::new(Rule::KubectlRejects, message, fix).at(span));
    }
}

/// The strings of a schema keyword such as `required` or `enum`. Empty if it is absent.
fn keyword_strings(keyword: &Value) -> Vec<&str> {
    let items = keyword.as_array().into_iter().flatten();
    items.filter_map(Value::as_str).collect()
}

fn field_names(object_schema: &Value) -> Vec<&str> {
    let fields = object_schema["properties"]
        .as_object()
        .into_iter()
        .flatten();
    fields.map(|(name, _)| name.as_str()).collect()
}

/// The fix for a word that is not one of the choices.
fn suggest(word: &str, choices: &[&str]) -> String {
    match did_you_mean(word, choices.iter().copied()) {
        Some(nearest) => format!("did you mean `{nearest}`?"),
        None => format!("use one of {}", choices.join(", ")),
    }
}

/// Accepts the booleans of YAML 1.1, because that is the version that kubectl reads.
fn parse_boolean(text: &str) -> Option<bool> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "yes" | "y" | "on" => Some(true),
        "false" | "no" | "n" | "off" => Some(false),
        _ => None,
    }
}

/// Whether kubectl would read the unquoted text as a number.
fn is_numeric(text: &str) -> bool {
    let digits = text.replace('_', "");
    // Without the test for a digit, `inf` and `nan` would count.
    let is_decimal =
        digits.bytes().any(|byte| byte.is_ascii_digit()) && digits.parse::<f64>().is_ok();
    let is_in_base = |prefix, radix| {
        digits
            .strip_prefix(prefix)
            .is_some_and(|rest| u64::from_str_radix(rest, radix).is_ok())
    };
    is_decimal || is_in_base("0x", 16) || is_in_base("0o", 8) || is_in_base("0b", 2)
}
