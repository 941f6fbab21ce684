//! Parses YAML into builder events, reading a line at a time.

use std::cell::RefCell;
use std::io::{BufRead, BufReader, Read};

use serde_saphyr::granit_parser::{
    self as parser, ErrorKind, Event, Parser, ScalarStyle, ScanError,
};

use super::builder::Builder;
use super::decode::{BYTE_ORDER_MARK, MALFORMED, MALFORMED_PLACEHOLDER};
use super::errors::{malformed_text, no_break_space, token_too_long, too_deep, unreadable};
use super::limits::MAX_TOKEN_BYTES;
use super::tree::Content;
use crate::model::diagnostic::Diagnostic;
use crate::model::location::Span;
use crate::model::rule::Rule;

/// How many lines after a no-break space the parser may report the error that it causes.
const MAX_LINES_UNTIL_ERROR: u32 = 2;

/// `lines_before` is how many lines of the file come before the reader's first.
pub fn read(
    reader: impl Read,
    lines_before: u32,
    builder: &mut Builder<'_>,
) -> Result<(), Diagnostic> {
    let line_reader = RefCell::new(LineReader {
        inner: BufReader::new(reader),
        bytes_since_event: 0,
        has_malformed_bytes: false,
        error: None,
        line_number: lines_before,
        last_no_break_space: None,
    });
    let characters = std::iter::from_fn(|| line_reader.borrow_mut().next_line()).flatten();
    for event in Parser::new_from_iter(characters) {
        let mut line_reader = line_reader.borrow_mut();
        if let Some(error) = line_reader.error.take() {
            return Err(error);
        }
        line_reader.bytes_since_event = 0;
        let (event, span) = event.map_err(|error| {
            let error = parse_error(&error, lines_before);
            let line = error.span().line;
            let nearby = line.saturating_sub(MAX_LINES_UNTIL_ERROR)..=line;
            match line_reader.last_no_break_space {
                Some(span) if nearby.contains(&span.line) => no_break_space().at(span),
                _ => error,
            }
        })?;
        let span = to_span(span, lines_before);
        if let Event::Scalar { value, .. } = &event
            && line_reader.has_malformed_bytes
            && value.contains(MALFORMED_PLACEHOLDER)
        {
            return Err(malformed_text().at(span));
        }
        // A key that is indented with no-break spaces would silently move to an outer map.
        if let Event::Scalar {
            value,
            style: ScalarStyle::Plain { .. },
            ..
        } = &event
            && line_reader.last_no_break_space.is_some()
            && !builder.expects_value()
            && has_no_break_space_as_syntax(value)
        {
            return Err(no_break_space().at(span));
        }
        emit(event, span, builder)?;
    }
    Ok(())
}

/// Whether a no-break space stands where YAML needs a space: in the indentation or after a colon.
fn has_no_break_space_as_syntax(text: &str) -> bool {
    text.trim_start_matches(' ').starts_with('\u{a0}') || text.contains(":\u{a0}")
}

fn emit(event: Event<'_>, span: Span, builder: &mut Builder<'_>) -> Result<(), Diagnostic> {
    match event {
        Event::Scalar {
            value,
            style,
            anchor_id,
            tag,
            ..
        } => builder.scalar(span, anchor_id, || {
            let has_string_tag = tag.is_some_and(|tag| tag.to_string().ends_with("str"));
            if has_string_tag || !matches!(style, ScalarStyle::Plain { .. }) {
                Content::string(&*value)
            } else if matches!(&*value, "" | "~" | "null" | "Null" | "NULL") {
                Content::Null
            } else {
                Content::unquoted(&*value)
            }
        }),
        Event::SequenceStart { anchor_id, .. } => builder.begin_list(|| span, anchor_id),
        Event::MappingStart { anchor_id, .. } => builder.begin_map(|| span, anchor_id),
        Event::SequenceEnd { .. } | Event::MappingEnd { .. } => builder.end(),
        Event::Alias { anchor_id, .. } => builder.alias(span, anchor_id),
        _ => Ok(()),
    }
}

/// The parser takes a plain iterator of characters, which cannot fail. So this ends the input when
/// it has an error, and the event loop looks here before it accepts each event.
struct LineReader<R> {
    inner: BufReader<R>,
    bytes_since_event: usize,
    has_malformed_bytes: bool,
    error: Option<Diagnostic>,
    line_number: u32,
    last_no_break_space: Option<Span>,
}

impl<R: Read> LineReader<R> {
    fn next_line(&mut self) -> Option<Vec<char>> {
        let mut line = String::new();
        let mut limited = self.inner.by_ref().take(MAX_TOKEN_BYTES as u64 + 1);
        let result = limited.read_line(&mut line);
        self.bytes_since_event += line.len();
        // The limit is checked first, because the read fails if the limit splits a character.
        if limited.limit() == 0 || self.bytes_since_event > MAX_TOKEN_BYTES {
            self.error = Some(token_too_long());
        } else if let Err(error) = result {
            self.error = Some(unreadable(&error));
        }
        if line.is_empty() || self.error.is_some() {
            return None;
        }
        self.line_number += 1;
        if !line.is_ascii() && has_no_break_space_as_syntax(&line) {
            self.last_no_break_space = Some(Span {
                line: self.line_number,
                column: line.chars().take_while(|&c| c != '\u{a0}').count() as u32 + 1,
                width: 1,
            });
        }
        if line.contains(MALFORMED) {
            self.has_malformed_bytes = true;
            line = line.replace(MALFORMED, MALFORMED_PLACEHOLDER);
        }
        // Files joined with `cat` have a byte order mark wherever one of them began.
        Some(line.trim_start_matches(BYTE_ORDER_MARK).chars().collect())
    }
}

fn to_span(span: parser::Span, lines_before: u32) -> Span {
    let width = span.end.index().saturating_sub(span.start.index());
    Span {
        line: lines_before + span.start.line() as u32,
        column: span.start.col() as u32 + 1,
        width: width as u32,
    }
}

fn parse_error(error: &ScanError, lines_before: u32) -> Diagnostic {
    let diagnostic = match error.kind() {
        ErrorKind::TabNotAllowed
        | ErrorKind::TabInBlockIndentation
        | ErrorKind::TabInIndentation
        | ErrorKind::TabAtBlockScalarStart
        | ErrorKind::TabInPlainScalar => Diagnostic::new(
            Rule::InvalidYaml,
            "YAML does not allow a tab for indentation",
            "indent with spaces",
        ),
        ErrorKind::UnexpectedEof
        | ErrorKind::UnexpectedEofFlowSequence
        | ErrorKind::UnexpectedEofFlowMapping
        | ErrorKind::UnexpectedEofImplicitFlowMapping
        | ErrorKind::UnexpectedEofBlockSequence
        | ErrorKind::UnexpectedEofBlockMapping
        | ErrorKind::UnclosedFlowCollection { .. }
        | ErrorKind::UnclosedQuotedScalar => Diagnostic::invalid_input(
            format!(
                "the file is truncated, or has an unclosed quote or bracket: {}",
                error.info()
            ),
            "close the quote or bracket, or write the file again",
        ),
        ErrorKind::RecursionLimitExceeded => too_deep(),
        ErrorKind::UnknownAnchor | ErrorKind::MissingAnchorOrAliasName => {
            Diagnostic::invalid_input(
                "this alias has no anchor",
                "put a value that starts with `*` or `&` in quotes",
            )
        }
        _ => Diagnostic::new(
            Rule::InvalidYaml,
            format!("this is not valid YAML: {}", error.info()),
            "check the indentation and the space after each colon, and that the file is not truncated",
        ),
    };
    let position = *error.marker();
    diagnostic.at(to_span(parser::Span::new(position, position), lines_before))
}
