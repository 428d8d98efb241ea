//! Sets of a tile's elements, and how operations move them. The engine and the checks follow garbage with these.
#![allow(missing_docs, reason = "each type explains its variants, and most methods are the usual ones of a set")]

mod mask;
mod rule;

pub use self::mask::{Axis, Mask};
pub use self::rule::Rule;
