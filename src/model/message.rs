//! Formats values for messages.

use std::borrow::Cow;
use std::fmt::Display;

use super::workflow_command;

const MAX_QUOTED_CHARS: usize = 80;

/// Escapes the characters that could move a terminal's cursor, change colours or reorder a line,
/// and those that would make a CI runner read the line as a command.
pub fn escape_control(text: &str) -> Cow<'_, str> {
    let mut command_marks = workflow_command::marks(text).into_iter().peekable();
    if command_marks.peek().is_none() && !text.contains(needs_escape) {
        return text.into();
    }
    let mut escaped = String::new();
    for (index, c) in text.char_indices() {
        if command_marks.next_if_eq(&index).is_some() {
            escaped.extend(c.escape_unicode());
        } else if needs_escape(c) {
            escaped.extend(c.escape_default());
        } else {
            escaped.push(c);
        }
    }
    escaped.into()
}

/// Control characters, and Unicode's line separators and bidirectional overrides.
pub fn needs_escape(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Quotes user input for a message, and truncates it if it is long.
pub fn quoted(text: &str) -> String {
    match text.char_indices().nth(MAX_QUOTED_CHARS) {
        Some((end, _)) => format!("{:?}…", &text[..end]),
        None => format!("{text:?}"),
    }
}

/// A count with its noun, such as "1 node", "3 nodes" or "2 policies".
pub fn pluralize(count: usize, noun: &str) -> String {
    if count == 1 {
        return format!("1 {noun}");
    }
    match noun.strip_suffix("cy") {
        Some(stem) => format!("{count} {stem}cies"),
        None => format!("{count} {noun}s"),
    }
}

/// Lists at most `limit` items and counts the rest, as in "a, b, c and 12 more".
pub fn join_truncated<T: Display>(items: impl IntoIterator<Item = T>, limit: usize) -> String {
    let mut items = items.into_iter();
    let shown: Vec<String> = items
        .by_ref()
        .take(limit)
        .map(|item| item.to_string())
        .collect();
    match items.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_and_line_breaks_are_escaped() {
        assert_eq!(
            escape_control("a\x1b[2J\nb\u{202e}é"),
            "a\\u{1b}[2J\\nb\\u{202e}é"
        );
    }
}
