//! Formats a result as GitHub Actions' workflow commands, which annotate the lines of a pull request.

use super::annotation::{Annotation, merged_annotations};
use super::block::Block;
use super::overview::{Document, Overview};
use super::terminal;
use crate::model::rule::Severity;

pub fn render(document: &Document<'_>) -> String {
    let mut lines = Vec::new();
    if document.is_fleet {
        lines.extend(terminal::lines(&document.cluster_table()));
    }
    let mut all = merged_annotations(&document.sections);
    // GitHub shows only a step's first few annotations, so those that need attention come first.
    all.sort_by_key(|annotation| (annotation.waiver.accepts(), annotation.severity));
    lines.extend(all.iter().map(command));
    let summary = if document.is_fleet {
        document.fleet_summary()
    } else {
        document.overviews().map(Overview::summary).collect()
    };
    lines.extend(terminal::lines(&Block::Paragraph(summary)));
    lines.join("\n") + "\n"
}

fn command(annotation: &Annotation) -> String {
    let level = match annotation.severity {
        _ if annotation.waiver.accepts() => "notice",
        Severity::Error => "error",
        Severity::Warning => "warning",
        Severity::Info => "notice",
    };
    let mut properties = Vec::new();
    if let Some(place) = annotation.places.first() {
        properties.push(format!(
            "file={}",
            escape_property(&place.path.to_string_lossy())
        ));
        properties.push(format!("line={}", place.span.line));
        if place.span.column > 0 {
            properties.push(format!("col={}", place.span.column));
        }
    }
    properties.push(format!("title={}", escape_property(&annotation.title)));
    // The job's log shows the message without the title, so the message has to name its subject too.
    let message = annotation.text();
    format!(
        "::{level} {}::{}",
        properties.join(","),
        escape_message(&message)
    )
}

fn escape_message(text: &str) -> String {
    text.replace('%', "%25")
        .replace('\r', "%0D")
        .replace('\n', "%0A")
}

fn escape_property(text: &str) -> String {
    escape_message(text).replace(':', "%3A").replace(',', "%2C")
}
