//! MLIR's text, as far as TTIR uses it.
//!
//! The parser reads modules, functions and operations. Of an attribute it only finds the end: the operation that takes
//! it knows what it must be, and reads it with [`Scanner`]'s methods. So attributes of any dialect can be skipped.
//! Nothing here is recursive, and memory grows only with the text that has been read.

mod dense;
mod parser;
mod scanner;
mod source;
mod values;

use std::collections::HashMap;
use std::ops::Range;

pub(super) use self::dense::Dense;
pub(super) use self::scanner::Scanner;
pub(super) use self::source::Source;
use crate::Type;

/// A range of the source's bytes.
pub(super) type Span = Range<usize>;

/// All functions of a file, whichever of its modules they stand in.
pub(super) struct Module<'a> {
    pub source: &'a Source,
    pub functions: Vec<Function<'a>>,
    /// The index of each function.
    pub symbols: HashMap<&'a str, usize>,
    /// What `#name`, `!name` and `dense_resource<name>` stand for. The first two keep their sign.
    definitions: HashMap<&'a str, Span>,
}

pub(super) struct Function<'a> {
    pub name: &'a str,
    pub is_private: bool,
    pub arguments: Vec<(Name<'a>, Type)>,
    pub results: Vec<Type>,
    /// It ends with its only `func.return`. A declaration has none.
    pub body: Option<Vec<Operation<'a>>>,
}

/// A value's name without its `%`. `%x#1` has the index 1, and `%x` the index 0.
#[derive(Clone, Copy)]
pub(super) struct Name<'a> {
    pub text: &'a str,
    pub index: usize,
    /// Where it stands.
    pub start: usize,
}

pub(super) struct Operation<'a> {
    /// With its dialect, such as `ttir.add`.
    pub name: &'a str,
    pub span: Span,
    pub line: usize,
    /// The function that a `func.call` calls.
    pub callee: Option<&'a str>,
    pub operands: Vec<(Name<'a>, Type)>,
    pub results: Vec<(Name<'a>, Type)>,
    pub attributes: Vec<Attribute<'a>>,
}

pub(super) struct Attribute<'a> {
    pub name: &'a str,
    /// Where its name stands.
    pub span: Span,
    /// Its value, or what that is an alias of. It is empty if the attribute is only a name.
    pub value: Span,
}

impl Name<'_> {
    pub fn span(&self) -> Span {
        self.start..self.start + 1 + self.text.len()
    }
}
