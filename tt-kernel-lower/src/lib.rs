//! From a function's syntax to the IR.
//!
//! Lowering is an interpreter whose values are trees with scalar expressions for leaves (`value`). A struct is its
//! fields, an enum a tag and the fields of its variants, a window a buffer and a count, and a closure what it captured.
//! Every call is inlined, so each value has one known shape, and only scalars are left in the IR.
//!
//! | Part | Job | Sees |
//! |---|---|---|
//! | `walk` | follows the syntax, and keeps the user's variables and calls | syntax, links, the emitter |
//! | `intrinsics` | says what each built-in method and function does | the emitter |
//! | `strict` | checks the types of a function that the builder made, which rustc has not seen | the emitter |
//! | `emit` | builds statements and variables, and infers the types of literals | only the IR |
//!
//! The macro lowers with the links that it can see, to check a kernel; a launch lowers with the links that rustc
//! resolved, to run it. Lowering goes on after an error, with an unknown value in place of the result.
//!
//! This crate is an implementation detail: depend on `tt-kernel`.

mod emit;
mod intrinsics;
mod source;
mod strict;
mod value;
mod walk;

use std::rc::Rc;

use self::emit::{Emitter, Payloads};
pub use self::source::{
    ArgumentSource, BufferSource, Flag, FormulaSource, FunctionSource, KernelSource, ParamType, ProgramSource,
};
use self::walk::Lowering;
use tt_kernel_ir::Diagnostic;
use tt_kernel_ir::ir::{self, Origin};
use tt_kernel_ir::syntax::SiteId;

/// A function is lowered again for each step by which a variant travels from one `mut` variable to another.
const MAX_PASSES: usize = 24;

/// Something that could not be lowered. A program with a refusal is not fit to run.
#[derive(Debug)]
pub struct Refusal {
    /// The error.
    pub error: Diagnostic,
    /// Where.
    pub origin: Origin,
    /// The code does not type-check, so at compile time rustc reports it.
    pub mistyped: bool,
    /// The name and site of a method that its receiver lacks. rustc reports it too, unless a trait supplies it.
    pub method: Option<(String, SiteId)>,
}

/// Why an expression has no value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stop {
    /// Control never gets past it.
    Diverged,
    /// It needs something that is unknown or was refused.
    Opaque,
}

type Lower<T> = Result<T, Stop>;

/// Lowers a kernel, a formula, or a helper on its own, and adds what was wrong with it to `refusals`.
pub fn lower(source: FunctionSource, refusals: &mut Vec<Refusal>) -> ir::Function {
    lower_for(false, source, refusals)
}

/// Lowers a constant as rustc evaluates it, with the host's 64-bit `usize` and `isize`.
pub fn lower_for_host(source: FunctionSource, refusals: &mut Vec<Refusal>) -> ir::Function {
    lower_for(true, source, refusals)
}

fn lower_for(is_for_host: bool, source: FunctionSource, refusals: &mut Vec<Refusal>) -> ir::Function {
    let linked = Rc::new(source.linked);
    let mut payloads = Payloads::default();
    let mut closures = Vec::new();
    let mut passes = 0;
    let mut out = loop {
        let mut out = Emitter::new(&linked.function.name, payloads, linked.function.is_built());
        out.types.is_for_host = is_for_host;
        let mut out = Lowering::new(out, &linked, &source.formats, &mut closures).top_level(&source.params);
        passes += 1;
        if !out.payloads.needs_another_pass() {
            break out;
        } else if passes == MAX_PASSES {
            out.loc = out.function.loc;
            let message = format!("a variant passes through more than {MAX_PASSES} `mut` variables of this function");
            out.refuse(message, "give some of them their values with `let`, in place of assigning later");
            break out;
        }
        payloads = out.payloads;
    };
    out.check_expressions();
    refusals.append(&mut out.refusals);
    let Emitter { mut function, types, block, .. } = out;
    function.body = block;
    ir::simplify(&mut function, &|ty| types.resolve(ty));
    function
}
