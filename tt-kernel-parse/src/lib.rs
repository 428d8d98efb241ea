//! The parser behind tt-kernel's macros. It runs the checks of `tt-kernel-check`, and shows their findings at tokens.
//!
//! This crate is an implementation detail: depend on `tt-kernel`. It is apart from the macros so that tests can check
//! and run generated programs without a compiler in between.

mod check;
mod error;
mod link;
mod macro_names;
mod nesting;
mod parse;
mod source;
mod tree;
mod unit;

pub use check::check;
pub use error::{Error, FunctionId, Spans};
pub use macro_names::{can_name_a_macro, is_for_host};
pub use nesting::check_nesting;
pub use parse::{
    Assumption, Assumptions, FunctionKind, LinkSource, ParsedFunction, STAND_IN, method_probe, path_probe,
};
pub use source::{Compiled, ProgramInFile, compile, errors_of_item, programs_in};
pub use tree::{Package, Position};
pub use tt_kernel_check::ownership::{Discard, Source, Step, Untyped};
pub use tt_kernel_check::{Checked, Coverage, Witness};
pub use unit::{
    BufferDecl, CarriedKernel, Class, Form, FormulaDecl, Import, KernelDecl, MethodBlock, ParamDecl, SharedKernel,
    Surroundings, TypeDecl, Unit, generic_marker, generic_name, lower_case_imports, mentions, remove_roles,
    shared_imports, with_static_lifetimes,
};
