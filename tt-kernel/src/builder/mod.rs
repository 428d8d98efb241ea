//! Programs that are made at run time.
//!
//! A [`ProgramBuilder`] records what a closure does with [`Value`]s, which have the methods of a kernel's types. The
//! record is the syntax that the macros would have stored, so it is lowered, verified and checked in the same way.
//!
//! ```
//! use tt_kernel::builder::ProgramBuilder;
//! use tt_kernel::prelude::*;
//!
//! let program = ProgramBuilder::new("loopback");
//! program.buffer("pages", 2);
//! program.reader("read", |k| {
//!     let noc = k.param::<Noc0>("noc");
//!     let x = k.param::<Input<Bf16>>("x");
//!     let pages = k.param::<Producer<Bf16>>("pages");
//!     k.for_each(k.argument::<Span>("work"), |tile| {
//!         let page = pages.reserve(1);
//!         noc.read(x.page(tile), page.at(0));
//!         noc.read_barrier();
//!         page.push();
//!     });
//! });
//! program.writer("write", |k| {
//!     let noc = k.param::<Noc1>("noc");
//!     let y = k.param::<Output<Bf16>>("y");
//!     let pages = k.param::<Consumer<Bf16>>("pages");
//!     k.for_each(k.argument::<Span>("work"), |tile| {
//!         let page = pages.wait(1);
//!         noc.write(page.at(0), y.page(tile));
//!         noc.write_barrier();
//!         page.pop();
//!     });
//! });
//! let loopback = program.build()?;
//! assert!(loopback.to_string().contains("buffer pages: depth 2"));
//! # Ok::<(), tt_kernel::builder::Diagnostic>(())
//! ```
//!
//! No method fails or panics. The builder keeps the first mistake, with the line that made it, and
//! [`build`](ProgramBuilder::build) returns it.

mod body;
mod calls;
mod control;
mod declarations;
mod launch;
mod operand;
mod parts;
mod program;
mod recorder;
mod running;
mod slot;
mod tree;
mod value;

pub use body::{Body, FormatChoice, Handle};
pub use calls::Helper;
pub use launch::{Arguments, BuiltProgram};
pub use operand::Operand;
pub use program::ProgramBuilder;
pub use slot::Slot;
pub use tt_kernel_ir::{Code, Diagnostic, TileOp};
pub use value::{Value, Variable};

/// A line of the user's code.
type Caller = &'static std::panic::Location<'static>;

/// The result of one step of recording. The caller adds the place.
type Recorded<T> = Result<T, Box<Diagnostic>>;

fn mistake(code: Code, message: impl Into<String>, help: impl Into<String>) -> Box<Diagnostic> {
    Box::new(Diagnostic::new(code, message).help(help))
}

fn label(error: Diagnostic, caller: Caller) -> Diagnostic {
    let mut location = tt_kernel_ir::Location::default();
    location.file = caller.file().into();
    location.line = caller.line();
    location.column = caller.column();
    error.label(&location, "")
}

/// Names go into the exported C++ and Python.
fn check_name(name: &str) -> Recorded<()> {
    const MAX_LEN: usize = 64;
    let is_word = name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
    if is_word && name.starts_with(|first: char| first.is_ascii_alphabetic()) && name.len() <= MAX_LEN {
        return Ok(());
    }
    let help = format!("start with a letter, and use at most {MAX_LEN} letters, digits and underscores");
    Err(mistake(Code::Declaration, format!("{name:?} cannot be a name"), help))
}
