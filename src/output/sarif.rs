//! Formats a result as SARIF 2.1.0. A fleet is one run, with an invocation for each cluster, because
//! GitHub takes only a few runs from one file.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::{Value, json};

use super::annotation::{Annotation, Place, annotations, checkout_root};
use super::json;
use super::overview::{Document, Section};
use crate::model::revision::stable_hash;
use crate::model::rule::{Rule, Severity};

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";

pub fn render(document: &Document<'_>) -> String {
    let root = checkout_root();
    let mut invocations = Vec::new();
    let mut results = Vec::new();
    let mut rules = BTreeSet::new();
    for section in &document.sections {
        let mut notifications = Vec::new();
        for annotation in annotations(section, &root) {
            if section.overview.has_failed {
                notifications.push(json!({"level": "error", "message": message(&annotation)}));
            }
            // An error in a file is also a result, so that viewers show it on its line.
            if !section.overview.has_failed || !annotation.places.is_empty() {
                rules.insert(annotation.rule);
                results.push(result(&annotation, section.context));
            }
        }
        invocations.push(invocation(section, notifications));
    }
    json::to_string(&json!({
        "$schema": SCHEMA,
        "version": "2.1.0",
        "runs": [{
            "invocations": invocations,
            "tool": {"driver": {
                "name": "poolkeeper",
                "semanticVersion": env!("CARGO_PKG_VERSION"),
                "rules": Vec::from_iter(rules.into_iter().map(descriptor)),
            }},
            "columnKind": "unicodeCodePoints",
            "results": results,
        }],
    }))
}

fn invocation(Section { context, overview }: &Section<'_>, notifications: Vec<Value>) -> Value {
    let mut properties =
        json!({"status": overview.status().to_string(), "summary": overview.summary()});
    if let Some(context) = context {
        properties["context"] = json!(context);
    }
    json!({
        "properties": properties,
        "executionSuccessful": !overview.has_failed,
        "toolExecutionNotifications": notifications,
    })
}

fn descriptor(rule: Option<Rule>) -> Value {
    let (id, summary, severity, page) = match rule {
        Some(rule) => (
            rule.id(),
            rule.summary(),
            rule.severity(),
            rule.docs_anchor(),
        ),
        None => (
            "drift",
            "Nodes differ from their policy",
            Severity::Warning,
            "docs/reports.md#annotations-and-sarif".to_owned(),
        ),
    };
    json!({
        "id": id,
        "shortDescription": {"text": summary},
        "fullDescription": {"text": format!("{summary}.")},
        "help": {"text": format!("{summary}. See {page} in poolkeeper's manual.")},
        "defaultConfiguration": {"level": level(severity)},
    })
}

fn result(annotation: &Annotation, context: Option<&str>) -> Value {
    let subject = annotation
        .subject
        .as_deref()
        .or(context)
        .unwrap_or(annotation.code());
    let mut location = match annotation.places.first() {
        Some(place) => physical_location(place),
        // GitHub refuses a whole file if one of its results has no physical location.
        None => {
            let uri = format!(
                "no-file/{}",
                percent_encode(subject.replace([' ', '/'], "_").as_bytes())
            );
            json!({"physicalLocation": {"artifactLocation": {"uri": uri}}})
        }
    };
    location["logicalLocations"] = json!([{"fullyQualifiedName": subject}]);
    let mut result = json!({
        "ruleId": annotation.code(),
        "level": level(annotation.severity),
        "message": message(annotation),
        "locations": [location],
        "partialFingerprints": {"poolkeeper/v1": format!("{:016x}", stable_hash(&annotation.identity))},
    });
    if annotation.places.len() > 1 {
        let others = annotation.places.iter().enumerate().skip(1);
        let related = others.map(|(id, place)| {
            let mut location = physical_location(place);
            location["id"] = json!(id);
            location
        });
        result["relatedLocations"] = related.collect();
    }
    let justification = annotation.waiver.label();
    let suppression = justification.map(|text| json!({"kind": "external", "justification": text}));
    // SARIF requires either all of a run's results to have this list, or none.
    result["suppressions"] = suppression.into_iter().collect();
    if let Some(context) = context {
        result["properties"] = json!({"context": context});
    }
    result
}

fn physical_location(Place { path, span }: &Place) -> Value {
    let mut region = json!({"startLine": span.line});
    if span.column > 0 {
        region["startColumn"] = json!(span.column);
        region["endColumn"] = json!(span.column.saturating_add(span.width.max(1)));
    }
    json!({"physicalLocation": {"artifactLocation": {"uri": uri(path)}, "region": region}})
}

fn level(severity: Severity) -> &'static str {
    match severity {
        Severity::Error => "error",
        Severity::Warning => "warning",
        Severity::Info => "note",
    }
}

/// Even in SARIF's plain text, brackets make a link and braces a placeholder.
fn message(annotation: &Annotation) -> Value {
    let mut text = String::new();
    for c in annotation.text().chars() {
        match c {
            '\\' | '[' | ']' => text.extend(['\\', c]),
            '{' | '}' => text.extend([c, c]),
            c => text.push(c),
        }
    }
    json!({"text": text})
}

fn uri(path: &Path) -> String {
    let scheme = if path.is_absolute() { "file://" } else { "" };
    format!(
        "{scheme}{}",
        percent_encode(path.as_os_str().as_encoded_bytes())
    )
}

fn percent_encode(path: &[u8]) -> String {
    let mut encoded = String::new();
    for &byte in path {
        if byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte) {
            encoded.push(byte.into());
        } else {
            encoded += &format!("%{byte:02X}");
        }
    }
    encoded
}
