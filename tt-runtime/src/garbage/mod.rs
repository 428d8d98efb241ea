//! Garbage: elements whose value on a card is not the model's to say. No output may depend on them.
//!
//! Garbage starts as a tensor's padding, as memory that nothing wrote, or as what a popped page left in its slot. The
//! engine keeps [`PageMarks`] beside each page and [`TileMarks`] beside each slot of DST, and moves them with the data.
//! Arithmetic spreads them by the rules in `slot`, which need no values, so `verify` follows garbage as a run does.
//!
//! Garbage may be anything, infinity and NaN included. It is removed only by being overwritten, by a zero factor on a
//! unit where that gives zero for every value, or by a condition that selects something else.
//!
//! Whether a factor is zero is known if a kernel stored it. Otherwise the product is only *suspect*. If that reaches an
//! output, `verify` is undecided, and a run is repeated with every factor computed first.
//!
//! A page with no garbage has no marks, and that is all that the common paths test.

mod mask;
mod origin;
mod page;
mod slot;
mod tile;

pub(crate) use mask::Mask;
pub(crate) use origin::{Origin, Site, Source};
pub(crate) use page::PageMarks;
pub(crate) use slot::{Factor, Rule, SlotMarks};
pub(crate) use tile::{Known, TileMarks};
