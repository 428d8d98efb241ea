//! The device program that tt-kernel's macros, runtime and exporter share.
//!
//! This crate is an implementation detail: depend on `tt-kernel`, which re-exports what a program needs.

pub mod dsl;
pub mod elements;
pub mod fault;
pub mod ir;
pub mod layout;
pub mod machine;
pub mod metalium;
pub mod program;
pub mod scalar;
pub mod syntax;
pub mod unknown;
pub mod verify;

mod code;
mod diagnostic;
mod format;
mod grid;
mod hardware;
mod id;
mod in_flight;
mod mesh;
mod own_type;
mod shape;
mod sharing;
#[cfg(test)]
mod testing;
mod tile_op;

pub use code::Code;
pub use diagnostic::{Diagnostic, Label, Location};
pub use format::{DataFormat, PageShape, TILE_ELEMENTS, TILE_SIDE, index_in_tile, tile_index};
pub use grid::{Core, Cores, Span};
pub use hardware::{Arch, DstMode, Fidelity, NocId, Product};
pub use in_flight::TransferEnd;
pub use mesh::{ChipCoord, Direction, MeshId};
pub use own_type::{OwnType, TypeDef, Variant};
pub use tile_op::{Effect, Operands, PackMode, TileOp, Work};
