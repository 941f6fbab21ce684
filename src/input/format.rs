//! Recognizes a file's format from the start of its text.

use super::decode::MALFORMED;
use crate::model::diagnostic::Diagnostic;
use crate::model::rule::Rule;

pub enum Format {
    Json,
    Yaml,
}

/// Fails if the file is recognizably something else.
pub fn detect(head: &str) -> Result<Format, Diagnostic> {
    if let Some(error) = unsupported_format(head) {
        Err(error)
    } else if is_json(head.as_bytes()) {
        Ok(Format::Json)
    } else {
        Ok(Format::Yaml)
    }
}

/// Whether the first line of content could start a Kubernetes manifest.
pub fn looks_like_manifest(head: &str) -> bool {
    let starts = ["apiVersion:", "kind:", "metadata:", "spec:", "{"];
    head.lines()
        .map(str::trim)
        .find(|line| !line.is_empty() && !line.starts_with(['#', '-']))
        .is_some_and(|line| starts.iter().any(|start| line.starts_with(start)))
}

/// Like `is_json`, for bytes that may stop before they show the first key.
pub fn may_be_json(start: &[u8]) -> bool {
    let mut visible = start.iter().filter(|byte| !byte.is_ascii_whitespace());
    is_json(start) || visible.all(|byte| b"[{".contains(byte))
}

/// YAML can start with a brace too, but then its first key is not in quotes.
fn is_json(head: &[u8]) -> bool {
    let start: Vec<u8> = head
        .iter()
        .copied()
        .filter(|byte| !byte.is_ascii_whitespace())
        .take(3)
        .collect();
    matches!(
        start[..],
        [b'{', b'"' | b'}', ..] | [b'[', b'{', b'"' | b'}'] | [b'[', b']' | b'[' | b'"', ..]
    )
}

/// Before YAML, such a warning is only one more field.
fn is_json_after_warnings(head: &str) -> bool {
    let is_warning = |line: &&str| line.starts_with("Warning: ") || line.starts_with("WARNING: ");
    let warnings = head.split_inclusive('\n').take_while(is_warning);
    let length: usize = warnings.map(str::len).sum();
    length > 0 && head[length..].trim_start().starts_with(['{', '['])
}

fn unsupported_format(head: &str) -> Option<Diagnostic> {
    let first_line = head.trim_start().lines().next().unwrap_or_default();
    let is_table_heading =
        first_line.starts_with("NAME") && first_line.contains("  ") && !first_line.contains(':');
    // gzip starts with the bytes 1f 8b, and the second of those is not UTF-8.
    let is_gzip = head.chars().take(2).eq(['\x1f', MALFORMED]);
    let (description, fix) = if head.starts_with("PK\x03\x04") {
        (
            "a zip archive, such as a binary Terraform plan",
            "for a plan, run `terraform show -json PLAN > plan.json`",
        )
    } else if is_gzip {
        (
            "compressed with gzip",
            "unpack it, or pipe it in: `gunzip -c FILE | poolkeeper … -`",
        )
    } else if head.contains('\0') {
        ("binary data", "use a JSON or YAML file, in UTF-8 or UTF-16")
    } else if is_table_heading {
        (
            "table output, such as kubectl prints by default",
            "use `kubectl get … -o json`, or `--format=json` with gcloud",
        )
    } else if first_line.starts_with("```") {
        (
            "a Markdown code block",
            "remove the lines of backticks around it",
        )
    } else if first_line.starts_with("//") || first_line.starts_with("/*") {
        (
            "text with a `//` or `/*` comment",
            "remove the comment, or start it with `#`",
        )
    } else if is_json_after_warnings(head) {
        (
            "JSON with a command's warning before it",
            "remove the warning, and save the output without `2>&1`",
        )
    } else if first_line.starts_with("Name:  ") {
        (
            "the output of `kubectl describe`",
            "use `kubectl get … -o json`",
        )
    } else {
        return None;
    };
    let message = format!("this is not JSON or YAML: it is {description}");
    Some(Diagnostic::new(Rule::WrongInput, message, fix))
}
