//! Improves the diagnostics of a policy file by looking at its text.

use crate::input::decode::MALFORMED;
use crate::model::diagnostic::Diagnostic;
use crate::model::location::Span;
use crate::model::message::quoted;
use crate::model::rule::Rule;
use crate::model::suggest::missing_space_fix;

const MAX_QUOTED_LINE_BYTES: usize = 200;
const NO_BREAK_SPACE: char = '\u{a0}';
/// How many lines after a missing space the YAML parser may report its error.
const MAX_LINES_UNTIL_ERROR: u32 = 2;

/// Gives each diagnostic the line that it points at.
pub fn add_source_lines(diagnostics: &mut [Diagnostic], lines: &[&str]) {
    for diagnostic in diagnostics {
        let index = (diagnostic.span().line as usize).checked_sub(1);
        let Some(line) = index.and_then(|index| lines.get(index)) else {
            continue;
        };
        // All of a JSON file, with thousands of errors, can be on one line.
        if line[..line.floor_char_boundary(MAX_QUOTED_LINE_BYTES)].contains(NO_BREAK_SPACE) {
            diagnostic.fix =
                "the line has a no-break space, which is common in pasted text; retype it".into();
        }
        if line.len() <= MAX_QUOTED_LINE_BYTES {
            let printable = line.replace('\t', " ").replace(MALFORMED, "\u{fffd}");
            diagnostic.location_mut().source_line = Some(printable.into());
        }
    }
}

/// A more helpful error, if a missing space is the likely cause of `parse_error`. Among other
/// keys, `team:payments` breaks the syntax, but the parser only notices on a later line.
pub fn missing_space_error(parse_error: &Diagnostic, text: &str) -> Option<Diagnostic> {
    let location = parse_error.location()?;
    let error_line = location.span.line;
    let nearby = error_line.saturating_sub(MAX_LINES_UNTIL_ERROR)..=error_line;
    let error = (1..)
        .zip(text.lines())
        .filter(|(number, _)| nearby.contains(number))
        .filter_map(|(number, line)| missing_space_in_line(number, line))
        .last()?;
    Some(error.in_file(&location.file))
}

fn missing_space_in_line(line_number: u32, line: &str) -> Option<Diagnostic> {
    let without_comment = line.split(" #").next()?.trim();
    if without_comment.contains(' ') {
        return None;
    }
    let fix = missing_space_fix(without_comment)?;
    let indent = line.len() - line.trim_start().len();
    let span = Span {
        line: line_number,
        column: indent as u32 + 1,
        width: without_comment.len() as u32,
    };
    let message = format!("{} is not a key with a value", quoted(without_comment));
    Some(Diagnostic::new(Rule::InvalidPolicy, message, fix).at(span))
}
