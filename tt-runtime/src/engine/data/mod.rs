//! Data: the bytes that an effect moves, and the garbage that goes with them.
//!
//! Pages are immutable and shared, so a whole page moves as a pointer. Tile math is only recorded here, and done by
//! [`crate::math`]. The rules by which garbage spreads are in [`crate::garbage`]. A run without data does all the same,
//! with pages whose bytes are unknown. This job knows no clock and no cycle, and cannot block a kernel.

mod area;
mod compute;
mod contents;
mod copies;
mod element;
mod scalars;
mod show;
mod transfer;

pub(super) use area::Area;
pub(super) use compute::{Compute, Input, Section, TileMath};
pub(crate) use contents::DatumId;
pub(super) use contents::Element;
pub(super) use copies::Copies;
pub(super) use element::{element_to_store, loaded_word};
pub(crate) use scalars::StatedLoad;
pub(super) use scalars::UnknownScalars;
pub(super) use show::{show_page, show_scalar};
pub(super) use transfer::{ParcelId, Parcels, copy_bytes, copy_garbage};

use super::address::AreaId;

/// The areas that an effect can reach.
pub(super) trait Areas<'p> {
    fn area(&mut self, area: AreaId) -> &mut Area<'p>;
}
