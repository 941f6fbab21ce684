//! Parses JSON into builder events. The input is one value, or several in a row. After a `---`, the
//! rest may be YAML.
//!
//! serde_json is not used here, because it gives neither a value's position nor a number as it was
//! written, and `1.10` must not become `1.1`.

use std::io::{self, Read};

use json_event_parser::{JsonEvent, JsonSyntaxError, LowLevelJsonParser};

use super::builder::{Builder, NO_ANCHOR};
use super::decode::MALFORMED;
use super::errors::{malformed_text, truncated};
use super::tree::Content;
use super::window::{Position, Window};
use super::{format, yaml};
use crate::model::diagnostic::Diagnostic;
use crate::model::message::escape_control;
use crate::model::rule::Rule;

/// Each of several concatenated files may start with it.
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// How much of a document is looked at to tell JSON from YAML.
const LOOKAHEAD_BYTES: usize = 64;

/// What follows a value.
enum Next {
    Json,
    /// A YAML document, after `---`.
    Yaml,
    End,
}

pub fn read(reader: impl Read, builder: &mut Builder<'_>) -> Result<(), Diagnostic> {
    let mut text = Window::new(reader);
    loop {
        match skip_to_value(&mut text)? {
            Next::Json => read_value(&mut text, builder)?,
            Next::Yaml => {
                let position = text.position();
                let indentation = io::repeat(b' ').take(position.column.into());
                let rest = indentation.chain(text.into_reader());
                return yaml::read(rest, position.line - 1, builder);
            }
            Next::End => return Ok(()),
        }
    }
}

/// Skips whitespace, byte order marks, comments and `---`.
fn skip_to_value(text: &mut Window<impl Read>) -> Result<Next, Diagnostic> {
    let mut dashes = 0;
    let mut in_comment = false;
    loop {
        if text.rest().len() < LOOKAHEAD_BYTES {
            text.extend()?;
        }
        let rest @ [byte, ..] = text.rest() else {
            return Ok(Next::End);
        };
        let follows_marker = dashes >= 3;
        match *byte {
            b'\n' => in_comment = false,
            _ if in_comment => {}
            b'#' => in_comment = true,
            // After the marker, `- ` starts a YAML list.
            b'-' if !(follows_marker && rest.starts_with(b"- ")) => dashes += 1,
            byte if byte.is_ascii_whitespace() || BYTE_ORDER_MARK.contains(&byte) => {}
            _ if follows_marker && !format::may_be_json(rest) => return Ok(Next::Yaml),
            _ => return Ok(Next::Json),
        }
        text.consume(1);
    }
}

fn read_value(text: &mut Window<impl Read>, builder: &mut Builder<'_>) -> Result<(), Diagnostic> {
    let mut parser = LowLevelJsonParser::new();
    let mut parsed_bytes = 0;
    let mut is_at_end = false;
    loop {
        let (rest, mut position_of) = text.rest_with_positions();
        let result = parser.parse_next(rest, is_at_end);
        let has_event = result.event.is_some();
        let consumed = result.consumed_bytes;
        match result.event {
            Some(Ok(event)) => emit(event, || position_of(consumed), builder)?,
            // The parser is told of the end only after it has asked for more.
            Some(Err(_)) | None if is_at_end => {
                let (error, offset) = error_at_end(rest);
                return Err(error.at(position_of(offset).last_characters(1)));
            }
            Some(Err(error)) => {
                let offset = error.location().start.offset.saturating_sub(parsed_bytes) as usize;
                let span = position_of(offset).next_character();
                return Err(syntax_error(&error, rest.get(offset)).at(span));
            }
            None => {}
        }
        drop(position_of);
        text.consume(consumed);
        parsed_bytes += consumed as u64;
        if !has_event {
            is_at_end = !text.extend()?;
        } else if builder.is_between_documents() {
            return Ok(());
        }
    }
}

/// `end` gives the position after the event's token.
fn emit(
    event: JsonEvent<'_>,
    end: impl FnOnce() -> Position,
    builder: &mut Builder<'_>,
) -> Result<(), Diagnostic> {
    let (width, content) = match event {
        JsonEvent::StartArray => return builder.begin_list(|| end().last_characters(1), NO_ANCHOR),
        JsonEvent::StartObject => return builder.begin_map(|| end().last_characters(1), NO_ANCHOR),
        JsonEvent::EndArray | JsonEvent::EndObject => return builder.end(),
        _ if builder.is_skipping() => return Ok(()),
        JsonEvent::String(text) | JsonEvent::ObjectKey(text) => {
            (text.chars().count() + "\"\"".len(), Content::string(text))
        }
        JsonEvent::Number(text) => (text.len(), Content::unquoted(text)),
        JsonEvent::Boolean(value) => {
            let text = value.to_string();
            (text.len(), Content::unquoted(text))
        }
        JsonEvent::Null => ("null".len(), Content::Null),
    };
    builder.scalar(end().last_characters(width), NO_ANCHOR, || content)
}

/// The error for text that ends in `rest`, and the offset after the character that it points at.
fn error_at_end(rest: &[u8]) -> (Diagnostic, usize) {
    let text = rest.trim_ascii_end();
    match memchr::memchr(b'\n', text) {
        Some(line_end) if text.starts_with(b"\"") => {
            (invalid_json("this string has no closing quote"), line_end)
        }
        _ => (
            truncated("it ends in the middle of a JSON value"),
            rest.len(),
        ),
    }
}

fn syntax_error(error: &JsonSyntaxError, first_byte: Option<&u8>) -> Diagnostic {
    if first_byte.is_some_and(|byte| char::from(*byte) == MALFORMED) {
        return malformed_text();
    }
    invalid_json(&escape_control(error.message()))
}

fn invalid_json(cause: &str) -> Diagnostic {
    Diagnostic::new(
        Rule::InvalidJson,
        format!("this is not valid JSON: {cause}"),
        "fix it here, or write the file again",
    )
}
