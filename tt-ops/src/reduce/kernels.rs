//! The reader of a reduction, and the pieces of its writer.

use tt_kernel::prelude::*;

use crate::helpers::{fill_row_from, spread};
use crate::share::{Share, own_channel, read_blocks, write_blocks};

/// What the elements that reduce to one lie along.
#[device]
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Along {
    Rows,
    Columns,
    LeadingAxis,
}

/// The reduction of one axis in one launch. A *result* is a tile that other tiles, its *terms*, are merged into.
#[device]
#[derive(Clone, Copy)]
pub struct Fold {
    pub along: Along,
    /// The elements along the axis.
    pub len: u32,
    /// The terms of a result, and the distance between them.
    pub count: u32,
    pub stride: u32,
    /// The rows or columns of a matrix that are each reduced to one element.
    pub lines: u32,
    /// The rows of a tile that can hold elements.
    pub rows_read: u32,
    /// How much of each line is in use in the last term, if the reader must clear the rest.
    pub filled: Option<u32>,
    pub parts: u32,
    /// Whether the lines' results are written as a column. Otherwise they are the row of their part.
    pub gives_column: bool,
    /// What a mean divides by.
    pub divisor: Option<f32>,
}

/// What one core merges.
#[device]
#[derive(Clone, Copy)]
pub struct Work {
    pub results: Share,
    pub terms: Span,
    pub part: u32,
}

#[device]
impl Fold {
    /// The lines of a result that hold elements.
    fn lines_of(&self, result: u32) -> u32 {
        (self.lines - result % self.lines.div_ceil(32) * 32).min(32)
    }

    /// The page that a part of a result goes to.
    fn page_of(&self, result: u32, part: u32) -> u32 {
        let (across, unit) =
            if self.along == Along::LeadingAxis { (self.stride, 1) } else { (self.lines.div_ceil(32), 32) };
        (result / across * self.parts.div_ceil(unit) + part / unit) * across + result % across
    }
}

/// Starts to read a core's term number `index`. Returns its result, and whether it is that one's last term.
#[device]
fn start_term<F: Plain>(
    noc: Noc0,
    x: Input<F>,
    fold: &Fold,
    work: &Work,
    index: u32,
    tile: &mut Back<F>,
) -> (u32, bool) {
    let result = work.results.item(index / work.terms.len());
    let term = work.terms.start + index % work.terms.len();
    let page = x.page((result / fold.stride * fold.count + term) * fold.stride + result % fold.stride);
    if fold.rows_read <= 8 {
        let len = 16 * fold.rows_read;
        noc.read(page.part(0..len), &mut tile[0..len]);
        noc.read(page.part(256..256 + len), &mut tile[256..256 + len]);
    } else {
        noc.read(page, tile);
    }
    (result, term + 1 == fold.count)
}

/// Pushes the terms of each of a core's results.
#[device]
pub fn read_terms<F: Plain>(noc: Noc0, x: Input<F>, fold: &Fold, work: &Work, block: u32, to: &mut Producer<F>) {
    read_blocks(noc, work.results.count * work.terms.len(), block, to, |index, tile| {
        start_term(noc, x, fold, work, index, tile);
    });
}

/// The same, with padding that holds `neutral`, and so changes nothing. `spare` is a tile for the reader's own use.
#[device]
pub fn read_filled_terms<F: Plain>(
    noc: Noc0,
    x: Input<F>,
    fold: &Fold,
    work: &Work,
    block: u32,
    neutral: F::Value,
    spare: &mut Back<F>,
    to: &mut Producer<F>,
) {
    let filled = fold.filled.expect("the terms are ragged");
    if fold.along == Along::Columns && work.terms.end == fold.count {
        fill_row_from(noc, spare, 0, 0, neutral);
        spread(noc, spare, (true, false));
    }
    read_blocks(noc, work.results.count * work.terms.len(), block, to, |index, tile| {
        let (result, is_last) = start_term(noc, x, fold, work, index, tile);
        if is_last {
            noc.read_barrier();
            if fold.along == Along::Rows {
                for row in 0..fold.lines_of(result) {
                    fill_row_from(noc, tile, row, filled, neutral);
                }
            } else {
                for face in 0..4 {
                    let first = face * 256 + 16 * filled.saturating_sub(face / 2 * 16).min(16);
                    noc.read(&spare[first..face * 256 + 256], &mut tile[first..face * 256 + 256]);
                }
            }
        }
    });
}

/// Writes all of a core's results along a leading axis, `burst` at a time.
#[device]
pub fn write_merged<F: Format>(noc: Noc1, y: Output<F>, fold: &Fold, work: &Work, burst: u32, from: &mut Consumer<F>) {
    let channel = noc.virtual_channel(own_channel(noc));
    write_blocks(noc, work.results.count, burst, from, |index, tile| {
        channel.write(tile, y.page(fold.page_of(work.results.item(index), work.part)));
    });
}

/// Writes a core's result number `index`: all of the tile, or its first row to the row of the core's part.
#[device]
pub fn write_result<F: Plain>(noc: Noc1, y: Output<F>, fold: &Fold, work: &Work, index: u32, tile: &Front<F>) {
    let page = y.page(fold.page_of(work.results.item(index), work.part));
    if fold.gives_column {
        noc.write(tile, page);
    } else {
        let first = tile_index(work.part % 32, 0);
        noc.write(&tile[0..16], page.part(first..first + 16));
        noc.write(&tile[256..272], page.part(first + 256..first + 272));
    }
}

/// Pushes a tile for each of `count` groups of `rows` rows of `merged`, with that group at its top.
#[device]
pub fn push_groups<F: Plain>(noc: Noc1, merged: &Front<F>, count: u32, rows: u32, to: &mut Producer<F>) {
    // From the group's first row in the left face to its last in the right one.
    let len = 256 + 16 * rows;
    for group in 0..count {
        let first = tile_index(group * rows, 0);
        let mut tile = to.reserve(1);
        noc.read(&merged[first..first + len], &mut tile[0][..len]);
        noc.read_barrier();
        tile.push();
    }
}

/// Turns the bits of a float into an integer that sorts alike, with NaN at the ends, and such an integer back.
#[device]
fn sortable(bits: i32) -> i32 {
    bits ^ (bits >> 31) & i32::MAX
}

/// The sum, the maximum or the minimum of a line of a tile. No element steers a branch, so `verify` can follow it.
#[device]
fn reduce_line(tile: &Front<F32>, fold: &Fold, line: u32, is_sum: bool, is_maximum: bool) -> f32 {
    let along_rows = fold.along == Along::Rows;
    let terms = fold.len.min(32);
    let first = if along_rows { tile_index(line, 0) } else { tile_index(0, line) };
    let (to_next, to_second_face) = if along_rows { (1, 256) } else { (16, 512) };
    // With all its bits inverted, the least is the greatest.
    let inverted = if is_maximum { 0 } else { -1 };
    let mut greatest = i32::MIN;
    let mut sum = 0.0f32;
    for face in 0..terms.div_ceil(16) {
        let start = first + face * to_second_face;
        let indices = Span::new(start, start + (terms - 16 * face).min(16) * to_next);
        if is_sum {
            for index in indices.step_by(to_next) {
                sum += tile.load(index);
            }
        } else {
            for index in indices.step_by(to_next) {
                greatest = greatest.max(sortable(tile.load_bits(index) as i32) ^ inverted);
            }
        }
    }
    if is_sum { sum } else { f32::from_bits(sortable(greatest ^ inverted) as u32) }
}

/// Stores the result of each line of a core's result number `index`.
#[device]
pub fn reduce_lines<F: Plain<Value = f32>>(
    noc: Noc1,
    fold: &Fold,
    work: &Work,
    index: u32,
    merged: &Front<F32>,
    results: &mut Back<F>,
    is_sum: bool,
    is_maximum: bool,
) {
    for line in 0..fold.lines_of(work.results.item(index)) {
        let mut value = reduce_line(merged, fold, line, is_sum, is_maximum);
        if let Some(divisor) = fold.divisor {
            value /= divisor;
        }
        noc.store(results, if fold.gives_column { tile_index(line, 0) } else { tile_index(0, line) }, value);
    }
}
