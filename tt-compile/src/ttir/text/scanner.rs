//! Reading tokens, lists and brackets.

use std::collections::HashMap;

use tt_runtime::{Error, Result};

use super::{Module, Source, Span};
use crate::error::printable;

/// How deep brackets and modules may nest.
pub(super) const MAX_NESTING: usize = 64;
/// The most operations, names, types and attributes of a file together. A constant's elements do not count.
const MAX_ITEMS: usize = 1 << 22;

/// A place in a part of the source. Its methods skip white space and comments before a token.
#[derive(Clone)]
pub(in crate::ttir) struct Scanner<'a> {
    pub(super) source: &'a Source,
    /// It and `end` lie between characters.
    pub(super) at: usize,
    end: usize,
    items: usize,
}

pub(super) type Definitions<'a> = HashMap<&'a str, Span>;

impl<'a> Module<'a> {
    pub fn scan(&self, span: Span) -> Scanner<'a> {
        Scanner::new(self.source, span)
    }
}

fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | b'.')
}

impl<'a> Scanner<'a> {
    pub(super) fn new(source: &'a Source, span: Span) -> Self {
        Self { source, at: span.start, end: span.end, items: 0 }
    }

    pub(super) fn rest(&self) -> &'a [u8] {
        &self.source.text.as_bytes()[self.at..self.end]
    }

    /// Takes bytes for which `is_taken` holds. It must treat all bytes outside ASCII alike.
    pub(super) fn take_while(&mut self, is_taken: impl Fn(u8) -> bool) -> &'a str {
        let start = self.at;
        let rest = self.rest();
        self.at += rest.iter().position(|&byte| !is_taken(byte)).unwrap_or(rest.len());
        &self.source.text[start..self.at]
    }

    /// Where the next token starts.
    pub(super) fn start(&mut self) -> usize {
        loop {
            match self.rest() {
                [b' ' | b'\t' | b'\r' | b'\n', ..] => self.at += 1,
                [b'/', b'/', ..] => _ = self.take_while(|byte| byte != b'\n'),
                _ => return self.at,
            }
        }
    }

    pub(super) fn peek(&mut self) -> Option<u8> {
        self.start();
        self.rest().first().copied()
    }

    /// Takes `token` if it is next, and is not only the start of a word.
    pub fn eat(&mut self, token: &str) -> bool {
        self.start();
        let Some(after) = self.rest().strip_prefix(token.as_bytes()) else { return false };
        if token.bytes().all(is_in_word) && after.first().copied().is_some_and(is_in_word) {
            return false;
        }
        self.at += token.len();
        true
    }

    pub fn expect(&mut self, token: &str) -> Result<()> {
        if self.eat(token) { Ok(()) } else { Err(self.expected(&format!("`{token}`"))) }
    }

    /// Fails unless all has been read.
    pub fn finish(&mut self) -> Result<()> {
        if self.peek().is_none() { Ok(()) } else { Err(self.expected("the end of the value")) }
    }

    /// The error for a next token that is not `wanted`.
    pub(super) fn expected(&mut self, wanted: &str) -> Error {
        let start = self.start();
        let text = &self.source.text[start..];
        let Some(first) = text.chars().next() else {
            let end = self.source.text.trim_end().len();
            return self.source.invalid(end..end, format!("expected {wanted}, and the file ends"));
        };
        let len = text.bytes().take(40).take_while(|&byte| is_in_word(byte)).count().max(first.len_utf8());
        self.source.invalid(start..start + len, format!("expected {wanted}, and found `{}`", printable(&text[..len])))
    }

    /// A bare name, such as `func.func`.
    pub fn word(&mut self, wanted: &str) -> Result<&'a str> {
        self.start();
        match self.take_while(is_in_word) {
            "" => Err(self.expected(wanted)),
            word => Ok(word),
        }
    }

    /// The name after a `%`, a `#` or a `!`.
    pub(super) fn suffix(&mut self) -> Result<&'a str> {
        match self.take_while(|byte| is_in_word(byte) || byte == b'-') {
            "" => Err(self.expected("a name")),
            name => Ok(name),
        }
    }

    /// What stands between quotes, with its escapes as they are.
    pub fn string(&mut self) -> Result<&'a str> {
        self.expect("\"")?;
        let start = self.at;
        loop {
            self.take_while(|byte| byte != b'"' && byte != b'\\' && byte != b'\n');
            match self.rest() {
                [b'"', ..] => break,
                [b'\\', b'"' | b'\\', ..] => self.at += 2,
                [b'\\', ..] => self.at += 1,
                _ => return Err(self.source.invalid(start - 1..start, "this string is not closed")),
            }
        }
        self.at += 1;
        Ok(&self.source.text[start..self.at - 1])
    }

    pub(super) fn word_or_string(&mut self, wanted: &str) -> Result<&'a str> {
        if self.peek() == Some(b'"') { self.string() } else { self.word(wanted) }
    }

    /// Counts things that take memory.
    pub(super) fn count_items(&mut self, count: usize) -> Result<()> {
        self.items = self.items.saturating_add(count);
        if self.items <= MAX_ITEMS {
            return Ok(());
        }
        let message = format!("the text has more than {MAX_ITEMS} operations, names, types and attributes");
        Err(self.source.past_limit(self.at..self.at, message))
    }

    /// One item or more, with commas between them.
    pub(super) fn separated<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while items.is_empty() || self.eat(",") {
            self.count_items(1)?;
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Any number of items between two tokens.
    pub(super) fn list<T>(
        &mut self,
        [open, close]: [&str; 2],
        item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.expect(open)?;
        if self.eat(close) {
            return Ok(Vec::new());
        }
        let items = self.separated(item)?;
        if self.eat(close) { Ok(items) } else { Err(self.expected(&format!("`,` or `{close}`"))) }
    }

    /// Skips any text with balanced brackets, up to a closing bracket or one of `stops` outside them.
    pub(super) fn skip_until(&mut self, stops: &[u8]) -> Result<Span> {
        let start = self.start();
        let mut open: Vec<(u8, usize)> = Vec::new();
        loop {
            let awaited = open.last().map(|&(closer, _)| closer);
            match *self.rest() {
                [] | [b')' | b']' | b'}' | b'>', ..] if open.is_empty() => break,
                [byte, ..] if open.is_empty() && stops.contains(&byte) => break,
                [b'"', ..] => _ = self.string()?,
                [b'/', b'/', ..] => _ = self.take_while(|byte| byte != b'\n'),
                [b'-', b'>', ..] => self.at += 2,
                // Affine sets compare inside parentheses.
                [b'<' | b'>', b'=', ..] if awaited == Some(b')') => self.at += 2,
                [byte @ (b'(' | b'[' | b'{' | b'<'), ..] => {
                    if open.len() == MAX_NESTING {
                        let message = format!("brackets nest more than {MAX_NESTING} deep");
                        return Err(self.source.past_limit(self.at..self.at + 1, message));
                    }
                    open.push((if byte == b'(' { b')' } else { byte + 2 }, self.at));
                    self.at += 1;
                }
                [byte, ..] if Some(byte) == awaited => {
                    open.pop();
                    self.at += 1;
                }
                [] | [b')' | b']' | b'}' | b'>', ..] => {
                    let (_, at) = open.pop().expect("a bracket is open");
                    let message = format!("this `{}` is not closed", &self.source.text[at..=at]);
                    return Err(self.source.invalid(at..at + 1, message));
                }
                _ => self.at += 1,
            }
        }
        Ok(start..start + self.source.text[start..self.at].trim_end().len())
    }

    /// Skips a pair of brackets, and gives what is between them.
    pub(super) fn skip_brackets(&mut self, [open, close]: [&str; 2]) -> Result<Span> {
        self.expect(open)?;
        let inside = self.skip_until(&[])?;
        self.expect(close)?;
        Ok(inside)
    }
}
