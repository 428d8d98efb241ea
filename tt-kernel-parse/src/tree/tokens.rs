//! Splits source text into tokens, only as finely as finding its items needs.
//!
//! rustc's lexer gives a macro no line numbers, and `syn` takes too long over a whole file in an unoptimised build. So
//! this skips over bodies, and only the items that a program names are parsed in full.

use std::ops::Range;

/// A word, a literal, one character of punctuation, or a pair of brackets with all that is between them.
#[derive(Clone, Copy)]
pub(super) struct Token<'a> {
    pub(super) text: &'a str,
    /// Where it starts in the file.
    pub(super) start: usize,
}

impl<'a> Token<'a> {
    pub(super) fn end(self) -> usize {
        self.start + self.text.len()
    }

    /// The identifier or keyword that it is, without `r#`.
    pub(super) fn word(self) -> Option<&'a str> {
        let is_word = is_in_word(self.text.as_bytes()[0]) && !self.text.ends_with(['"', '#']);
        is_word.then(|| self.text.trim_start_matches("r#"))
    }

    pub(super) fn is_group(self) -> bool {
        self.text.len() > 1 && matches!(self.text.as_bytes(), [b'(' | b'[' | b'{', .., b')' | b']' | b'}'])
    }

    pub(super) fn is_braced(self) -> bool {
        self.is_group() && self.text.starts_with('{')
    }

    /// What lies between the brackets of a group.
    pub(super) fn inside(self) -> Range<usize> {
        self.start + 1..self.end() - 1
    }
}

/// The tokens of `range`, without comments. Text that is not Rust gives some tokens too.
pub(super) fn tokens(text: &str, range: Range<usize>) -> Vec<Token<'_>> {
    let bytes = &text.as_bytes()[..range.end];
    let mut found = Vec::new();
    let mut start = range.start;
    while start < bytes.len() {
        let end =
            if matches!(bytes[start], b'(' | b'[' | b'{') { group_end(bytes, start) } else { end_of(bytes, start) };
        if !matches!(bytes[start..end], [b' ' | b'\t' | b'\r' | b'\n'] | [b'/', b'/' | b'*', ..]) {
            found.extend(text.get(start..end).map(|text| Token { text, start }));
        }
        start = end;
    }
    found
}

/// The tokens of `range` at every depth, in order, without their brackets.
pub(super) fn leaves(text: &str, range: Range<usize>) -> Vec<Token<'_>> {
    let mut found = Vec::new();
    let mut pending: Vec<_> = tokens(text, range).into_iter().rev().collect();
    while let Some(token) = pending.pop() {
        if token.is_group() {
            pending.extend(tokens(text, token.inside()).into_iter().rev());
        } else {
            found.push(token);
        }
    }
    found
}

fn is_in_word(byte: u8) -> bool {
    matches!(byte, b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | 0x80..)
}

fn group_end(bytes: &[u8], mut at: usize) -> usize {
    let mut depth = 0;
    while at < bytes.len() {
        match bytes[at] {
            b'(' | b'[' | b'{' => depth += 1,
            b')' | b']' | b'}' if depth == 1 => return at + 1,
            b')' | b']' | b'}' => depth -= 1,
            b' ' | b'\n' => {}
            _ => at = end_of(bytes, at) - 1,
        }
        at += 1;
    }
    at
}

/// The end of the comment, literal, word or single character that starts at `start`.
fn end_of(bytes: &[u8], start: usize) -> usize {
    let end = match bytes[start] {
        b'/' if bytes.get(start + 1) == Some(&b'/') => find(bytes, start, b'\n'),
        b'/' if bytes.get(start + 1) == Some(&b'*') => comment_end(bytes, start),
        b'"' => quoted_end(bytes, start),
        b'\'' if is_character(&bytes[start + 1..]) => quoted_end(bytes, start),
        byte if is_in_word(byte) => word_end(bytes, start),
        _ => start + 1,
    };
    if end > bytes.len() { bytes.len() } else { end }
}

fn find(bytes: &[u8], mut at: usize, wanted: u8) -> usize {
    while at < bytes.len() && bytes[at] != wanted {
        at += 1;
    }
    at
}

/// Whether what follows a `'` is a character, and no lifetime.
fn is_character(rest: &[u8]) -> bool {
    match rest {
        [b'\\', ..] => true,
        [first, ..] => rest.get(first.leading_ones().max(1) as usize) == Some(&b'\''),
        [] => false,
    }
}

fn quoted_end(bytes: &[u8], start: usize) -> usize {
    let mut at = start + 1;
    while at < bytes.len() && bytes[at] != bytes[start] {
        at += if bytes[at] == b'\\' { 2 } else { 1 };
    }
    at + 1
}

fn comment_end(bytes: &[u8], mut at: usize) -> usize {
    let mut depth = 0;
    while at < bytes.len() {
        match bytes[at..] {
            [b'/', b'*', ..] => depth += 1,
            [b'*', b'/', ..] if depth == 1 => return at + 2,
            [b'*', b'/', ..] => depth -= 1,
            _ => at -= 1,
        }
        at += 2;
    }
    at
}

/// The end of a word, of a raw identifier, or of a raw string.
fn word_end(bytes: &[u8], start: usize) -> usize {
    let mut end = start;
    while end < bytes.len() && is_in_word(bytes[end]) {
        end += 1;
    }
    if end - start > 2 || !matches!(bytes[start..end], [b'r'] | [b'b' | b'c', b'r']) {
        return end;
    }
    let hashes = bytes[end..].iter().take_while(|byte| **byte == b'#').count();
    let mut at = end + hashes;
    if bytes.get(at) != Some(&b'"') {
        return end + hashes + bytes[at..].iter().take_while(|byte| is_in_word(**byte)).count();
    }
    loop {
        at = find(bytes, at + 1, b'"');
        if at >= bytes.len() || bytes[at + 1..].starts_with(&bytes[end..end + hashes]) {
            return at + 1 + hashes;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::tokens;

    fn texts(text: &str) -> Vec<&str> {
        tokens(text, 0..text.len()).into_iter().map(|token| token.text).collect()
    }

    #[test]
    fn brackets_in_literals_and_comments_close_nothing() {
        let body = r####"{ '}' '\'' 'é' "}\"}" br##"}"#}"## /* } /* } */ } */ &'a r#fn // }
        }"####;
        assert_eq!(texts(&format!("a {body} b")), ["a", body, "b"]);
    }

    #[test]
    fn text_that_ends_too_soon_ends_the_tokens() {
        let text = r##"fn f() { "é\" r#"x"# '\u{e9}' /* /* */ */ } r#"##;
        for (end, _) in text.char_indices().skip(2) {
            assert_eq!(texts(&text[..end])[0], "fn");
        }
    }
}
