//! The DSL as tables: its types, its methods and its functions.
//!
//! The parser, the proofs that it has rustc check, ownership, lowering and the builder all read these tables, and none
//! of them spells a name of the DSL itself. The tile operations have a table of their own, [`crate::TileOp`].

mod functions;
mod methods;
mod types;

pub use functions::Builtin;
pub use methods::{Family, Intrinsic, Protocol, Receivers, Takes};
pub use types::{DslType, Guard, TypeClass};
