//! The part of a streamed text that is in memory, with the line and column at which it starts.

use std::io::{Cursor, Read};

use super::errors::{token_too_long, unreadable};
use super::limits::MAX_TOKEN_BYTES;
use crate::model::diagnostic::Diagnostic;
use crate::model::location::Span;

/// A fuzzer's inputs are short, and have to be split between reads too.
pub const READ_BYTES: usize = if cfg!(feature = "fuzzing") {
    256
} else {
    1 << 16
};

pub struct Window<R> {
    reader: R,
    buffer: Vec<u8>,
    /// How many bytes of `buffer` have been consumed.
    consumed: usize,
    position: Position,
}

/// A place in the buffer. It is moved only on request, because most of a dump needs no position.
#[derive(Clone, Copy)]
pub struct Position {
    offset: usize,
    pub line: u32,
    /// How many characters of the line come before it.
    pub column: u32,
}

impl<R: Read> Window<R> {
    pub fn new(reader: R) -> Self {
        Self {
            reader,
            buffer: Vec::new(),
            consumed: 0,
            position: Position {
                offset: 0,
                line: 1,
                column: 0,
            },
        }
    }

    /// The bytes that have been read and not consumed.
    pub fn rest(&self) -> &[u8] {
        &self.buffer[self.consumed..]
    }

    pub fn consume(&mut self, bytes: usize) {
        self.consumed += bytes;
    }

    /// Where `rest` starts.
    pub fn position(&mut self) -> Position {
        self.position.move_to(self.consumed, &self.buffer);
        self.position
    }

    /// `rest`, and a function that gives the position of any later byte of it.
    pub fn rest_with_positions(&mut self) -> (&[u8], impl FnMut(usize) -> Position) {
        let (buffer, consumed, position) = (&self.buffer, self.consumed, &mut self.position);
        let position_of = move |offset| {
            position.move_to(consumed + offset, buffer);
            *position
        };
        (&buffer[consumed..], position_of)
    }

    /// Reads more, because `rest` is at most the start of a token. Returns false at the end of the text.
    pub fn extend(&mut self) -> Result<bool, Diagnostic> {
        let here = self.position().next_character();
        self.buffer.drain(..self.consumed);
        (self.consumed, self.position.offset) = (0, 0);
        let Some(room) = MAX_TOKEN_BYTES.checked_sub(self.buffer.len()) else {
            return Err(token_too_long().at(here));
        };
        // A long token is parsed again after each read, so the reads double.
        let wanted = self.buffer.len().max(READ_BYTES).min(room + 1);
        let mut limited = self.reader.by_ref().take(wanted as u64);
        match limited.read_to_end(&mut self.buffer) {
            Ok(length) => Ok(length > 0),
            Err(error) => Err(unreadable(&error).at(here)),
        }
    }

    /// All the text that has not been consumed.
    pub fn into_reader(self) -> impl Read {
        let mut rest = Cursor::new(self.buffer);
        rest.set_position(self.consumed as u64);
        rest.chain(self.reader)
    }
}

impl Position {
    /// The span of the `width` characters before it.
    pub fn last_characters(self, width: usize) -> Span {
        let width = width as u32;
        Span {
            line: self.line,
            column: self.column.saturating_sub(width) + 1,
            width,
        }
    }

    pub fn next_character(self) -> Span {
        Span {
            line: self.line,
            column: self.column + 1,
            width: 1,
        }
    }

    fn move_to(&mut self, offset: usize, buffer: &[u8]) {
        let mut passed = &buffer[self.offset..offset];
        if let Some(last) = memchr::memrchr(b'\n', passed) {
            self.line += memchr::memchr_iter(b'\n', passed).count() as u32;
            self.column = 0;
            passed = &passed[last + 1..];
        }
        let starts_a_character = |byte: &&u8| !(0x80..0xc0).contains(*byte);
        self.column += passed.iter().filter(starts_a_character).count() as u32;
        self.offset = offset;
    }
}
