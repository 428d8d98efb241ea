//! Moves the bytes and the garbage of a transfer.
//!
//! Both move when the transfer is issued. No program can tell, since touching either end before the transfer is over is
//! an error. A shuffled schedule moves the bytes at their own times instead, as a *parcel*, which puts that claim to
//! the test.

use std::ops::Range;

use super::contents::Contents;
use super::{Areas, TileMath};
use crate::engine::address::Extent;
use crate::garbage::{PageMarks, Site};

#[inline(always)]
pub(in crate::engine) fn copy_bytes<'p>(
    areas: &mut impl Areas<'p>,
    from: &Extent,
    to: &Extent,
    math: &mut TileMath<'_>,
) {
    for (index, cell) in (0..).zip(from.cells()) {
        let contents = areas.area(from.area).get(cell);
        areas.area(to.area).put(contents, index, from, to, math);
    }
}

/// Gives the pages of `to` the garbage of those of `from`. `is_popped` is false if the pop of a page there, on another
/// core, may be yet to come.
#[inline(always)]
pub(in crate::engine) fn copy_garbage<'p>(
    areas: &mut impl Areas<'p>,
    from: &Extent,
    to: &Extent,
    is_popped: bool,
    site: Site,
) {
    let is_whole = from.is_whole() && to.is_whole();
    for (source, target) in from.cells().zip(to.cells()) {
        let marks = areas.area(from.area).marks(source);
        if marks.is_empty() && is_whole {
            areas.area(to.area).set_marks(target, marks);
        } else {
            let part = (!is_whole).then(|| to.bytes.clone());
            let elements = areas.area(from.area).elements_in(&from.bytes);
            copy_marks(areas.area(to.area), target, part, (marks, elements), is_popped, site);
        }
    }
}

/// Gives a cell, or some bytes that are a `part` of it, the garbage of some elements of another page.
#[inline(never)]
fn copy_marks(
    area: &mut super::Area<'_>,
    cell: u32,
    part: Option<Range<u32>>,
    (mut marks, elements): (PageMarks, Range<u32>),
    is_popped: bool,
    site: Site,
) {
    if !is_popped {
        marks.keep_leftovers(elements.clone());
    }
    let Some(bytes) = part else {
        marks.read_at(site);
        return area.set_marks(cell, marks);
    };
    let first = area.elements_in(&bytes).start;
    let len = area.page_elements();
    area.marks_mut(cell).copy_part(first, len, (&marks, elements), site);
}

tt_kernel_ir::id! {
    pub(in crate::engine) struct ParcelId;
}

/// The bytes of a transfer that is under way.
struct Parcel<'p> {
    from: Extent,
    targets: Vec<Extent>,
    contents: Vec<Contents<'p>>,
    undelivered: usize,
}

#[derive(Default)]
pub(in crate::engine) struct Parcels<'p>(Vec<Parcel<'p>>);

impl<'p> Parcels<'p> {
    pub fn add(&mut self, from: Extent, targets: Vec<Extent>) -> ParcelId {
        ParcelId::push(&mut self.0, Parcel { from, undelivered: targets.len(), targets, contents: Vec::new() })
    }

    /// Takes a parcel's bytes from its source.
    pub fn send(&mut self, id: ParcelId, areas: &mut impl Areas<'p>) {
        let parcel = &mut self.0[id];
        let area = areas.area(parcel.from.area);
        parcel.contents = parcel.from.cells().map(|cell| area.get(cell)).collect();
    }

    /// Writes them to its target number `target`.
    pub fn deliver(&mut self, id: ParcelId, target: u32, areas: &mut impl Areas<'p>, math: &mut TileMath<'_>) {
        let parcel = &mut self.0[id];
        let to = &parcel.targets[target as usize];
        for (index, contents) in (0..).zip(&parcel.contents) {
            areas.area(to.area).put(contents.clone(), index, &parcel.from, to, math);
        }
        parcel.undelivered -= 1;
        if parcel.undelivered == 0 {
            parcel.contents = Vec::new();
            parcel.targets = Vec::new();
        }
    }
}
