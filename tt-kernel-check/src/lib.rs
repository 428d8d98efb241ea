//! The parser and the compile-time checks behind tt-kernel's macros.
//!
//! This crate is an implementation detail: depend on `tt-kernel`. It is apart from the macros so that tests can check
//! and run generated programs without a compiler in between.

mod check;
mod discard;
mod error;
mod finding;
mod flow;
mod link;
mod nesting;
mod ownership;
mod parse;
mod sample;
mod source;
mod term;
mod transfers;
mod unit;
mod witness;

pub use check::check;
pub use discard::{Discard, Source, Step, Untyped};
pub use error::{Error, FunctionId, Spans};
pub use nesting::check_nesting;
pub use parse::{Assumption, Assumptions, LinkSource, ParsedFunction};
pub use source::{Compiled, compile};
pub use unit::{BufferDecl, Class, FormulaDecl, KernelDecl, Limits, ParamDecl, Unit};
pub use witness::Witness;
