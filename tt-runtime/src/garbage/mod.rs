//! Garbage: elements whose value on a card is not the model's to say. No output may depend on them.
//!
//! # Algorithm
//!
//! Garbage starts as a tensor's padding, as memory that nothing wrote, or as what a popped page left in its slot. The
//! engine keeps [`PageMarks`] beside each page and [`SlotMarks`] beside each slot of DST. Marks are layers: a set of
//! elements, and the [`GarbageOrigin`] that an error would name. A transfer moves marks with the data. A tile operation
//! spreads them by its [`Rule`]: a row sum, for example, makes garbage of each row that has any. At the end of a launch,
//! an element of a tensor that is marked is an error.
//!
//! Garbage may be anything, infinity and NaN included. It is removed only by being overwritten, by a zero factor on a
//! unit where that gives zero for every value, or by a condition that selects something else.
//!
//! Whether a factor is zero is known if a kernel stored it. Otherwise the product is only *suspect*. If that reaches an
//! output, `verify` is undecided, and a run is repeated with every factor computed first.
//!
//! # Invariants
//!
//! - An element without a mark does not depend on garbage. A rule may mark too much, and never too little.
//! - A rule needs no values, so `verify` follows garbage as a run does.
//! - A page with no garbage has no marks and no layer is empty, so the common paths test only one pointer.

mod origin;
mod page;
mod slot;
mod tile;

pub(crate) use origin::{GarbageOrigin, Source};
pub(crate) use page::PageMarks;
pub(crate) use slot::{Factor, SlotMarks, sorted};
pub(crate) use tile::{Known, TileMarks};
pub(crate) use tt_kernel_ir::elements::{Axis, Mask, Rule};
pub(crate) use tt_kernel_order::Site;
