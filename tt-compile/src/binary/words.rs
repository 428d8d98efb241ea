//! The stored form of programs and types: words, with a space between them.
//!
//! A value is its variant's stored name, if it has one, and then its fields in the order in which its table lists them.
//! The tables are the format, and Rust's names and orders are no part of it. A list stands between `[` and `]`, an absent
//! value is `_`, and a text starts with `'`, which also stands for each of its spaces.
//!
//! A table names every variant and field, so a change to a type breaks the build here. Then keep reading all that earlier
//! releases wrote: add a variant, or write the `Stored` by hand.

use std::fmt::{Debug, Display, Write};
use std::iter::Peekable;
use std::str::SplitAsciiWhitespace;

use serde::{Deserialize, Deserializer, Serializer, de, ser};
use tt_vector::__private::Source;

/// How deep statements, expressions and types may lie inside each other.
pub(super) const MAX_DEPTH: usize = 256;
const MAX_TEXT_BYTES: usize = 4096;

/// The error says what is wrong with the words.
pub(super) type Parsed<T> = Result<T, String>;

pub(super) trait Stored: Sized {
    fn write(&self, out: &mut Writer);
    fn read(from: &mut Reader<'_>) -> Parsed<Self>;
}

#[derive(Default)]
pub(super) struct Writer {
    text: String,
    /// The first value that has no stored form.
    refused: Option<String>,
    /// The vector functions that the words name by their positions, each after those that it calls.
    pub vectors: Vec<&'static Source>,
}

impl Writer {
    pub fn word(&mut self, word: impl Display) {
        let space = if self.text.is_empty() { "" } else { " " };
        write!(self.text, "{space}{word}").expect("a string takes any text");
    }

    pub fn list<T: Stored>(&mut self, items: &[T]) {
        self.word("[");
        for item in items {
            item.write(self);
        }
        self.word("]");
    }

    /// An export puts texts in comments and strings, so what could end one of those is replaced.
    pub fn text(&mut self, text: &str) {
        let spell = |letter: char| match letter {
            '"' | '\'' | '\\' => '`',
            _ if letter.is_whitespace() || letter.is_control() => '\'',
            _ => letter,
        };
        let spelled: String = text.chars().take(MAX_TEXT_BYTES / 4).map(spell).collect();
        self.word(format_args!("'{}", spelled.replace("*/", "*'/")));
    }

    pub fn refuse(&mut self, value: &dyn Debug) {
        self.refused.get_or_insert_with(|| format!("{value:?}"));
    }

    /// The words since the last call.
    pub fn take(&mut self) -> Parsed<String> {
        match self.refused.take() {
            Some(value) => Err(format!("{value} has no stored form")),
            None => Ok(std::mem::take(&mut self.text)),
        }
    }
}

pub(super) struct Reader<'a> {
    words: Peekable<SplitAsciiWhitespace<'a>>,
    depth: usize,
    /// How many more elements the arrays in it may have together.
    pub elements_left: u64,
    pub vectors: Vec<&'static Source>,
}

impl<'a> Reader<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { words: text.split_ascii_whitespace().peekable(), depth: 0, elements_left: 0, vectors: Vec::new() }
    }

    pub fn word(&mut self) -> Parsed<&'a str> {
        self.words.next().ok_or_else(|| "it ends too soon".into())
    }

    /// Takes the next word if it is this one.
    fn skip(&mut self, word: &str) -> bool {
        self.words.next_if_eq(&word).is_some()
    }

    pub fn is_at_end(&mut self) -> bool {
        self.words.peek().is_none()
    }

    /// Reads a value after which no word is left.
    pub fn whole<T: Stored>(&mut self) -> Parsed<T> {
        let value = T::read(self)?;
        self.words.next().map_or(Ok(value), |word| Err(unexpected(word, "the end")))
    }

    pub fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth == MAX_DEPTH {
            return Err(format!("it nests deeper than the limit of {MAX_DEPTH}"));
        }
        self.depth += 1;
        let value = read(self);
        self.depth -= 1;
        value
    }
}

pub(super) fn unexpected(word: &str, wanted: &str) -> String {
    format!("`{}` stands in the place of {wanted}", word.chars().take(40).collect::<String>())
}

/// Fails with `complaint` unless `holds`.
pub(super) fn ensure(holds: bool, complaint: &str) -> Parsed<()> {
    if holds { Ok(()) } else { Err(complaint.into()) }
}

/// The table of an enum: what an error calls it, and each variant's stored name and fields. After `short` come the
/// functions to and from a single word for the most common values.
macro_rules! stored_enum {
    ($($ty:ty as $what:literal $(short($shorten:path, $expand:path))? {
        $($name:literal => $variant:ident $(($($item:ident),*))? $({ $($field:ident),* })?,)*
        $(_ => $refused:pat,)?
    })*) => {$(
        impl Stored for $ty {
            fn write(&self, out: &mut Writer) {
                $(if let Some(word) = $shorten(self) {
                    return out.word(word);
                })?
                match self {
                    $(Self::$variant $(($($item),*))? $({ $($field),* })? => {
                        out.word($name);
                        $($(Stored::write($item, out);)*)?
                        $($(Stored::write($field, out);)*)?
                    })*
                    $($refused => out.refuse(self),)?
                }
            }

            fn read(from: &mut Reader<'_>) -> Parsed<Self> {
                let word = from.word()?;
                $(if let Some(value) = $expand(word) {
                    return Ok(value);
                })?
                // A function for each variant keeps this frame, which recursion repeats, small.
                let read: fn(&mut Reader<'_>) -> Parsed<Self> = match word {
                    $($name => |_from| {
                        $($(let $item = Stored::read(_from)?;)*)?
                        $($(let $field = Stored::read(_from)?;)*)?
                        Ok(Self::$variant $(($($item),*))? $({ $($field),* })?)
                    },)*
                    other => return Err($crate::binary::words::unexpected(other, $what)),
                };
                from.nested(read)
            }
        }
    )*};
}

/// The table of a struct: its fields, and perhaps a function that checks what has been read.
macro_rules! stored_struct {
    ($($ty:ty { $($field:ident),* } $(where $check:path)?;)*) => {$(
        impl Stored for $ty {
            fn write(&self, out: &mut Writer) {
                let Self { $($field),* } = self;
                $(Stored::write($field, out);)*
            }

            fn read(from: &mut Reader<'_>) -> Parsed<Self> {
                let value = Self { $($field: Stored::read(from)?),* };
                $($check(&value)?;)?
                Ok(value)
            }
        }
    )*};
}

/// A type that is one word: what an error calls it, and the functions to and from that word.
macro_rules! stored_word {
    ($($ty:ty as $what:literal: $write:expr, $read:expr;)*) => {$(
        impl Stored for $ty {
            fn write(&self, out: &mut Writer) {
                out.word($write(*self));
            }

            fn read(from: &mut Reader<'_>) -> Parsed<Self> {
                let word = from.word()?;
                $read(word).ok_or_else(|| $crate::binary::words::unexpected(word, $what))
            }
        }
    )*};
}

pub(super) use {stored_enum, stored_struct, stored_word};

pub(super) fn parse<T: std::str::FromStr>(word: &str) -> Option<T> {
    word.parse().ok()
}

stored_word! {
    bool as "`true` or `false`": bool::from, parse;
    u8 as "a number": u8::from, parse;
    i8 as "a number": i8::from, parse;
    i16 as "a number": i16::from, parse;
    u32 as "a number": u32::from, parse;
    usize as "a number": usize::from, parse;
    i128 as "a number": i128::from, parse;
    f32 as "the bits of a float": f32::to_bits, |word| parse(word).map(f32::from_bits);
}

impl Stored for String {
    fn write(&self, out: &mut Writer) {
        out.text(self);
    }

    fn read(from: &mut Reader<'_>) -> Parsed<Self> {
        let word = from.word()?;
        let text = word.strip_prefix('\'').filter(|text| is_plain(text)).ok_or_else(|| unexpected(word, "a text"))?;
        Ok(text.replace('\'', " "))
    }
}

/// Whether [`Writer::text`] could have left this.
fn is_plain(text: &str) -> bool {
    let is_banned = |letter: char| matches!(letter, '"' | '\\') || letter.is_whitespace() || letter.is_control();
    text.len() <= MAX_TEXT_BYTES && !text.contains(is_banned) && !text.contains("*/")
}

impl<T: Stored> Stored for Vec<T> {
    fn write(&self, out: &mut Writer) {
        out.list(self);
    }

    fn read(from: &mut Reader<'_>) -> Parsed<Self> {
        if !from.skip("[") {
            return Err(unexpected(from.word()?, "a list"));
        }
        let mut items = Vec::new();
        while !from.skip("]") {
            items.push(T::read(from)?);
        }
        Ok(items)
    }
}

impl<T: Stored, const N: usize> Stored for [T; N] {
    fn write(&self, out: &mut Writer) {
        for item in self {
            item.write(out);
        }
    }

    fn read(from: &mut Reader<'_>) -> Parsed<Self> {
        let mut items = Vec::with_capacity(N);
        for _ in 0..N {
            items.push(T::read(from)?);
        }
        Ok(items.try_into().ok().expect("it has read that many"))
    }
}

impl<T: Stored> Stored for Option<T> {
    fn write(&self, out: &mut Writer) {
        match self {
            Some(value) => value.write(out),
            None => out.word("_"),
        }
    }

    fn read(from: &mut Reader<'_>) -> Parsed<Self> {
        if from.skip("_") { Ok(None) } else { T::read(from).map(Some) }
    }
}

impl<T: Stored> Stored for Box<T> {
    fn write(&self, out: &mut Writer) {
        T::write(self, out);
    }

    fn read(from: &mut Reader<'_>) -> Parsed<Self> {
        T::read(from).map(Box::new)
    }
}

impl<A: Stored, B: Stored> Stored for (A, B) {
    fn write(&self, out: &mut Writer) {
        self.0.write(out);
        self.1.write(out);
    }

    fn read(from: &mut Reader<'_>) -> Parsed<Self> {
        Ok((A::read(from)?, B::read(from)?))
    }
}

/// With [`deserialize`], it makes a field of the manifest a string of words.
pub(super) fn serialize<T: Stored, S: Serializer>(value: &T, serializer: S) -> Result<S::Ok, S::Error> {
    let mut out = Writer::default();
    value.write(&mut out);
    serializer.serialize_str(&out.take().map_err(ser::Error::custom)?)
}

pub(super) fn deserialize<'de, T: Stored, D: Deserializer<'de>>(deserializer: D) -> Result<T, D::Error> {
    Reader::new(&String::deserialize(deserializer)?).whole().map_err(de::Error::custom)
}
