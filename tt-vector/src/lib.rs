//! Functions for the vector unit (the SFPU) of a Tensix core. Use this crate through `tt_kernel::vector`.
//!
//! ```text
//! #[vector] --> source --expand--> graph --compile--> routine --+--> model
//!                            |                          |       +--> spell, as C++
//!                 pressure, at `cargo check`          verify
//! ```
//!
//! `operation` and `mad` define what the instructions compute, and `waits` when their results are ready.

// Lets the library use the attribute.
extern crate self as tt_vector;

mod accuracy;
mod compile;
mod expand;
mod function;
mod instruction;
pub mod library;
mod mad;
mod message;
mod model;
mod operation;
mod routine;
mod source;
mod spell;
mod verify;
mod waits;

pub use accuracy::Accuracy;
pub use function::{Compiled, Function, Target, Values};
pub use tt_vector_macros::vector;

/// What generated code and the other crates of this workspace need. It is not part of the API.
#[doc(hidden)]
pub mod __private {
    pub use crate::expand::graph::MAX_VALUES;
    pub use crate::function::{Function, Marked, OrdinaryFunction, check, function, untyped};
    pub use crate::library;
    pub use crate::library::methods::routine_of;
    pub use crate::mad::mad;
    pub use crate::model::{ELEMENTS, Input, Path};
    pub use crate::operation::Operation;
    pub use crate::routine::{Routine, Scalars, SlotPart};
    pub use crate::source::{Constant, Operator, Source, Step, Type};
}
