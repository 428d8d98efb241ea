//! The parser behind tt-kernel's macros. It runs the checks of `tt-kernel-check`, and shows their findings at tokens.
//!
//! This crate is an implementation detail: depend on `tt-kernel`. It is apart from the macros so that tests can check
//! and run generated programs without a compiler in between.

mod check;
mod error;
mod link;
mod nesting;
mod parse;
mod source;
mod unit;

pub use check::check;
pub use error::{Error, FunctionId, Spans};
pub use nesting::check_nesting;
pub use parse::{Assumption, Assumptions, LinkSource, ParsedFunction};
pub use source::{Compiled, compile};
pub use tt_kernel_check::Witness;
pub use tt_kernel_check::ownership::{Discard, Source, Step, Untyped};
pub use unit::{BufferDecl, Class, FormulaDecl, KernelDecl, ParamDecl, Unit};
